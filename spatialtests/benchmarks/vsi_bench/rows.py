"""VSI-Bench's rows and videos, in each layout that it has been published in."""

from collections.abc import Sequence
from contextlib import suppress
from math import inf
from string import ascii_uppercase
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from spatialtests.benchmarks.loading.folders import DataFolder, find_files, read_table
from spatialtests.benchmarks.loading.tables import Id, Row, label_among
from spatialtests.core.clips import LazyClip
from spatialtests.core.errors import DataError, VideoError
from spatialtests.core.files import read_text

DATASETS = ("arkitscenes", "scannet", "scannetpp")
DIFFICULTIES = ("easy", "medium", "hard")
COUNTING, DIRECTION = "object_counting", "object_rel_direction"
UNITS = {"object_abs_distance": "m", "object_size_estimation": "cm", "room_size_estimation": "m2"}
CHOICES = ("object_rel_distance", DIRECTION, "route_planning", "obj_appearance_order")

_DIRECTIONS = {f"{DIRECTION}_{difficulty}": difficulty for difficulty in DIFFICULTIES}
_TYPES = (COUNTING, *UNITS, *(subset for subset in CHOICES if subset != DIRECTION), *_DIRECTIONS)


class VsiRow(Row):
    """A question on the video of a room. Its options are already lettered."""

    id: Id
    dataset: Annotated[str, label_among(*DATASETS)]
    scene_name: str
    question_type: Annotated[str, label_among(*_TYPES)]
    question: str = Field(min_length=1)
    options: Annotated[tuple[str, ...], BeforeValidator(lambda cell: cell or ())] = ()
    ground_truth: str
    pruned: bool | None = None

    @property
    def difficulty(self) -> str | None:
        return _DIRECTIONS.get(self.question_type)

    @property
    def subset(self) -> str:
        return DIRECTION if self.difficulty else self.question_type

    @property
    def video(self) -> str:
        return f"{self.dataset}/{self.scene_name}.mp4"

    @property
    def bare_options(self) -> tuple[str, ...]:
        return tuple(option.partition(". ")[2] for option in self.options)

    @model_validator(mode="after")
    def _truth_can_be_given(self) -> Self:
        if self.subset not in CHOICES:
            with suppress(ValueError):
                if 0 < (number := float(self.ground_truth)) < inf and (self.subset in UNITS or number.is_integer()):
                    return self
            raise ValueError(f"the ground_truth {self.ground_truth!r} is no count or measurement above 0")
        letters = [option.partition(". ")[0] for option in self.options]
        if len(letters) < 2 or letters != list(ascii_uppercase[: len(letters)]):
            raise ValueError(f"the options must begin with 'A. ', 'B. ' and so on, and are {list(self.options)}")
        if self.ground_truth not in letters:
            raise ValueError(f"the ground_truth {self.ground_truth!r} is not one of {', '.join(letters)}")
        return self


def read_rows(folder: DataFolder, *, debiased: bool) -> tuple[list[VsiRow], str]:
    """Each row once, though the hub's folder holds it twice, and the files that were read."""
    loose = DataFolder(folder.root)  # Looking for a file that is absent must not unpack the videos.
    halves = loose.matching("test_debiased.parquet", "test_pruned.parquet")
    others = ("test.jsonl", "test-*.parquet", "test.parquet", "test_debiased.parquet")
    table = read_table(halves) if len(halves) > 1 else loose.table(*others)
    rows = list(table.rows(VsiRow))
    if debiased and any(row.pruned is None for row in rows):
        if not (listed := loose.file("pruned_ids.txt")):
            raise loose.lacks("pruned_ids.txt, and its rows have no column `pruned` to tell the debiased set by")
        pruned = set(read_text(listed, DataError).split())
        if not pruned or not all(map(str.isdecimal, pruned)):
            raise DataError(f"{listed} must hold an id on each line. Fetch it again.")
        return [row for row in rows if row.id not in pruned], table.origin
    return [row for row in rows if not (debiased and row.pruned)], table.origin


def videos_of(rows: Sequence[VsiRow], folder: DataFolder) -> dict[str, LazyClip]:
    """By name. A process reads each once to hash it, however many subsets have it."""
    fix = f"Fetch {', '.join(f'{dataset}.zip' for dataset in DATASETS)}."
    paths = find_files([row.video for row in rows], [folder], kind="videos", fix=fix)
    clips, faults = {}, []
    for name, path in paths.items():
        try:
            clips[name] = LazyClip.from_file(path)
        except VideoError as error:
            faults.append(str(error))
    if faults:
        raise VideoError("\n".join(faults))
    return clips
