"""RefSpatial-Bench, from RoboRefer (arXiv 2506.04308), and its Expand version."""

from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, Field

from spatialtests.answers.metrics import Mean, Metric, group
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.prompts import SUFFIX
from spatialtests.answers.places.targets import Target, share_inside
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder, images_from_files
from spatialtests.benchmarks.loading.hub import load_from_hub
from spatialtests.benchmarks.loading.masks import mask_pixels
from spatialtests.benchmarks.loading.tables import Id, Row, Table, label_among
from spatialtests.core.images import LazyImage
from spatialtests.core.regions import Mask

REPOSITORIES = {"refspatial": "BAAI/RefSpatial-Bench", "refspatial_expand": "JingkunAn/RefSpatial-Expand-Bench"}

_LICENCES = {"refspatial": "Apache-2.0"}

_STEPS = {"step": ("1", "2", "3", "4", "5")}

_SCENES = {"scene": ("indoor", "outdoor")}


class RefSpatialRow(Row):
    """A request to point at something, with its true mask."""

    id: Id
    image: LazyImage = Field(validation_alias=AliasChoices("image", "rgb"))
    mask: LazyImage
    object: str = Field(min_length=1)
    prompt: str = Field(min_length=1)
    suffix: str = SUFFIX
    step: int
    scene: Annotated[str, label_among(*_SCENES["scene"])] | None = None


class _Files(Row):
    """The columns that name a row's image and mask, in a copy that does not embed them."""

    rgb_path: str
    mask_path: str


def load(name: str, subset: str, source: Source) -> Rows:
    if source.folder:
        table = _local_table(DataFolder(source.folder), subset)
    else:
        table = load_from_hub(REPOSITORIES[name], "default", subset, revision=None, benchmark=name)
    return Rows([_sample(row) for row in table.rows(RefSpatialRow)], table.origin, table.revision)


def _local_table(root: DataFolder, subset: str) -> Table:
    table = root.table(f"{subset}-*.parquet", f"{subset}.parquet", f"{subset}/question.json")
    if table.has_images or not table.records:
        return table
    # Each split has its own image/0.png.
    folder, files = DataFolder(Path(table.origin).parent), list(table.rows(_Files))
    find = partial(images_from_files, folders=[folder], fix="Fetch the split's image and mask folders.")
    images, masks = find([row.rgb_path for row in files]), find([row.mask_path for row in files])
    return table.with_images(images).with_images(masks, column="mask")


def _sample(row: RefSpatialRow) -> Sample:
    parts = {"question": row.prompt, "object": row.object}
    question = Question(f"{row.prompt} {row.suffix}", (row.image,), Places(row.image, question=row.prompt), parts)
    mask = Mask(row.mask.digest, partial(mask_pixels, row.mask, row.image))
    slices = {"step": str(row.step), **({"scene": row.scene} if row.scene else {})}
    return Sample(row.id, (question,), Target(mask, share_inside), row.image.digest, slices)


def _benchmark(name: str, sizes: dict[str, int], slices: dict[str, tuple[str, ...]]) -> Benchmark:
    # `unseen` repeats rows of these two, so no average takes it in.
    tasks = {subset: group(subset) for subset in ("location", "placement")}
    metrics = {"accuracy": Metric(Mean(*tasks.values())), **{task: Metric(rows) for task, rows in tasks.items()}}
    return Benchmark(
        name=name,
        subsets={subset: Subset(size, slices, pointing=Pointing()) for subset, size in sizes.items()},
        overall=Subset(sum(sizes[task] for task in tasks), slices, metrics),
        load=partial(load, name),
        max_new_tokens=512,
        repository=REPOSITORIES[name],
        licence=_LICENCES.get(name),
    )


REFSPATIAL = _benchmark("refspatial", {"location": 100, "placement": 100, "unseen": 77}, {**_STEPS})

REFSPATIAL_EXPAND = _benchmark("refspatial_expand", {"location": 241, "placement": 200}, {**_STEPS, **_SCENES})
