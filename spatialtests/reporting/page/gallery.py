"""Makes each task's rows, and chooses the samples that get pictures. A worker does this, since it has the images."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from spatialtests.answers.sample import Score
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage
from spatialtests.core.printable import printable
from spatialtests.core.run_dir import SharedFiles
from spatialtests.gating.gate import Gate
from spatialtests.gating.results import GateResult
from spatialtests.reporting.page import sample_rows
from spatialtests.reporting.page.illustrations import Illustration, frame_sheets, illustrate
from spatialtests.reporting.page.picture_files import PictureFiles, file_for_browsers
from spatialtests.running.task import Task

MAX_THUMBNAILS = 500
"""How many samples get thumbnails, which the page holds itself. This and the next limits are shared among the tasks."""

MAX_ILLUSTRATED = 5000
"""How many get pictures at all. Theirs lie beside the page."""

MAX_MEGABYTES_BESIDE = 200

MAX_VIDEOS = 32
"""How many are decoded. Any others are only named."""

_FEWEST_THUMBNAILS, _FEWEST_VIDEOS = 6, 3

_IF_NOT_PASSED = 4
"""How many times its share a gate gets if it failed or is inconclusive."""


class Gallery(BaseModel):
    """The samples of one task. Each list has the most telling first."""

    task: str
    ids: list[str]
    ranks: list[int]
    rows_file: Path
    """A `SampleRow` as JSON on each line. In memory, they would be the peak of a large run."""
    illustrations: dict[str, Illustration]
    """By id."""
    featured: int
    """How many of the first samples have thumbnails, and keep more of a long text."""

    def rows(self) -> Iterator[str]:
        with self.rows_file.open(encoding="utf-8") as lines:
            yield from (line.removesuffix("\n") for line in lines)


class GalleryBuilder:
    """Shares the report's pictures out among a run's tasks, and makes their galleries."""

    def __init__(self, gates: Sequence[Gate], *, run_folder: Path, cache: Path) -> None:
        """A task is shown by the first of the `gates` that takes it in."""
        self._run_folder, self._cache = run_folder, cache
        self._rows = SharedFiles(run_folder, "page-rows")
        self._shown_by = {task.name: gate.name for gate in reversed(gates) for task in gate.tasks}

    def gallery(
        self, task: Task, result: GateResult, scores: Sequence[Score], before: Sequence[Score | None] | None
    ) -> Gallery | None:
        """The task's gallery, or None if another gate shows the task."""
        if self._shown_by.get(task.name) != result.name:
            return None
        earlier = before or [None] * len(scores)
        ranks = list(map(sample_rows.rank_of, earlier, scores))
        order = sorted(range(len(scores)), key=ranks.__getitem__)
        broken = sum(rank <= sample_rows.BROKE_RANK for rank in ranks)
        featured = max(self._share(MAX_THUMBNAILS, result), _FEWEST_THUMBNAILS, broken if result.blocks else 0)
        featured = min(featured, MAX_THUMBNAILS)
        in_order = [(earlier[number], scores[number]) for number in order[:MAX_ILLUSTRATED]]

        files = PictureFiles(self._run_folder, self._cache, self._share(MAX_MEGABYTES_BESIDE * 10**6, result))
        videos = max(MAX_VIDEOS // len(self._shown_by), _FEWEST_VIDEOS)
        sheets = frame_sheets((score for _, score in in_order[:featured]), files, most=videos)
        illustrated = min(max(self._share(MAX_ILLUSTRATED, result), featured, broken), MAX_ILLUSTRATED, len(order))
        if illustrated > max(featured, broken) and not _is_only_copied(in_order[illustrated - 1][1]):
            illustrated = max(featured, broken)
        shown = {}
        # The most telling take the room first. Within each group they go by row, since parquet is read forwards.
        for place in sorted(range(illustrated), key=lambda place: (place >= broken, place >= featured, order[place])):
            if place < featured or files.has_room:
                shown[place] = illustrate(*in_order[place], files, sheets, with_thumbnails=place < featured)

        ids = [printable(scores[number].sample.id) for number in order]
        lengths = sample_rows.MAX_CHARACTERS, sample_rows.MAX_CHARACTERS_OF_OTHERS
        rows = (
            sample_rows.row_of(earlier[number], scores[number], rank=ranks[number], length=lengths[place >= featured])
            for place, number in enumerate(order)
        )
        self._rows.write((f"{row}\n" for row in rows), task.name)
        return Gallery(
            task=task.name,
            ids=ids,
            ranks=sorted(ranks),
            rows_file=self._rows.path(task.name),
            illustrations={ids[place]: shown[place] for place in sorted(shown)},
            featured=featured,
        )

    def _share(self, whole: int, result: GateResult) -> int:
        times = _IF_NOT_PASSED if result.verdict in ("fail", "inconclusive") else 1
        return min(whole * times // len(self._shown_by), whole)


def _is_only_copied(score: Score) -> bool:
    """Whether a sample's image needs no rendering or decoding, which would take too long for all of a task's."""
    first = next(iter(score.sample.original_questions[0].media), None)
    with suppress(DataError):
        return isinstance(first, LazyImage) and file_for_browsers(first) is not None
    return False
