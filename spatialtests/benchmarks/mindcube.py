"""MindCube: building a mental model of a scene from a few views (arXiv 2506.21458)."""

from pydantic import Field, field_validator

from spatialtests.answers.chance import with_blind_scores
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.choices import ChoiceRow
from spatialtests.benchmarks.loading.columns import ImagesOrPaths
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.photos import clusters_of, images_of

REPOSITORY = "MLL-Lab/MindCube"

PROMPT = (
    "[Task]\n"
    "Your task is to analyze the spatial arrangement of objects in the scene by examining the provided images, "
    "which show the scene from different viewpoints.\n"
    "[Answer Instruction]\n"
    "You only need to provide *ONE* correct answer selecting from the options listed below. For example, if you think "
    "the correct answer is 'A. Above' from 'A. Above B. Under C. Front D. Behind', your response should **only** be "
    "'<answer>A. Above</answer>'.\n"
    "\n"
    "[Question]\n"
)

SETTINGS = {"among": 600, "around": 250, "rotation": 200}

_IN_IDS = ("around", "rotation", "translation", "among")
"""A row's setting is the first of these that its id holds. The official headline leaves `translation` out."""


class MindCubeRow(ChoiceRow):
    """A question on two to four views. Its other columns give the solution away, and are never read."""

    id: str
    images: ImagesOrPaths
    answer: str = Field(validation_alias="gt_answer")

    @property
    def setting(self) -> str:
        return next(setting for setting in _IN_IDS if setting in self.id.lower())

    @field_validator("id")
    @classmethod
    def _names_a_setting(cls, id: str) -> str:
        if not any(setting in id.lower() for setting in _IN_IDS):
            raise ValueError(f"{id!r} holds none of {', '.join(_IN_IDS)}")
        return id


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, "data.zip", benchmark="mindcube")
    # The split `combined` repeats the other three, so only one of these is read.
    table = folder.shared_table("MindCube_tinybench.jsonl", "*tiny*/combined*.parquet", f"*tiny*/{subset}*.parquet")
    rows = [row for row in table.rows(MindCubeRow) if row.setting == subset]
    images = images_of([row.images for row in rows], folder, fix="Put data.zip in that folder, or all that it holds.")
    samples = [
        Sample(row.id, (Question(PROMPT + row.question, views, row.form),), row.truth, cluster)
        for row, views, cluster in zip(rows, images, clusters_of(images), strict=True)
    ]
    return Rows(with_blind_scores(samples), table.origin, table.revision)


MINDCUBE = Benchmark(
    name="mindcube",
    subsets={setting: Subset(size, has_options=True) for setting, size in SETTINGS.items()},
    overall=Subset(sum(SETTINGS.values())),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="MIT",
    download_megabytes=600,
)
