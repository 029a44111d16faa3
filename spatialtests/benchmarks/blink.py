"""BLINK: Multimodal Large Language Models Can See but Not Perceive (arXiv 2404.12390)."""

from typing import Self

from pydantic import model_validator

from spatialtests.answers.metrics import Mean, Metric, group
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder
from spatialtests.benchmarks.loading.hub import load_from_hub
from spatialtests.benchmarks.loading.tables import Id, LetteredRow
from spatialtests.core.images import LazyImage

REPOSITORY = "BLINK-Benchmark/BLINK"

VAL_ROWS = {
    "Art_Style": 117,
    "Counting": 120,
    "Forensic_Detection": 132,
    "Functional_Correspondence": 130,
    "IQ_Test": 150,
    "Jigsaw": 150,
    "Multi-view_Reasoning": 133,
    "Object_Localization": 122,
    "Relative_Depth": 124,
    "Relative_Reflectance": 134,
    "Semantic_Correspondence": 139,
    "Spatial_Relation": 143,
    "Visual_Correspondence": 172,
    "Visual_Similarity": 135,
}

CONFIGS = {config.lower().replace("-", "_"): config for config in VAL_ROWS}


class BlinkRow(LetteredRow):
    """A multiple-choice question on up to four images."""

    idx: Id
    image_1: LazyImage | None = None
    image_2: LazyImage | None = None
    image_3: LazyImage | None = None
    image_4: LazyImage | None = None

    @property
    def images(self) -> tuple[LazyImage, ...]:
        return tuple(filter(None, (self.image_1, self.image_2, self.image_3, self.image_4)))

    @model_validator(mode="after")
    def _has_an_image(self) -> Self:
        if not self.images:
            raise ValueError("image_1 to image_4 hold no image")
        return self


def load(subset: str, source: Source) -> Rows:
    config = CONFIGS[subset]
    # The test split's answers are hidden.
    if source.folder:
        table = DataFolder(source.folder).table(f"{config}/val-*.parquet", f"{config}/val.parquet")
    else:
        table = load_from_hub(REPOSITORY, config, "val", revision=None, benchmark="blink")
    samples = [
        Sample(row.idx, (Question(row.prompt, row.images, row.form),), row.answer, row.images[0].digest)
        for row in table.rows(BlinkRow)
    ]
    return Rows(samples, table.origin, table.revision)


BLINK = Benchmark(
    name="blink",
    subsets={subset: Subset(VAL_ROWS[config], has_options=True) for subset, config in CONFIGS.items()},
    overall=Subset(sum(VAL_ROWS.values()), metrics={"accuracy": Metric(Mean(*map(group, CONFIGS)), human=0.957)}),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="Apache-2.0",
)
