"""`--snapshot-update`: each new snapshot waits in the run's folder, and all are stored together or not at all."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from spatialtests.baselines.folder import BaselineFolder
from spatialtests.baselines.snapshot import marked_as_forced, pictures_of
from spatialtests.board import Board
from spatialtests.drawings import Drawing, remove_all_but
from spatialtests.errors import BaselineError
from spatialtests.gate import Gate
from spatialtests.transaction import all_or_nothing


class BaselineUpdate:
    def __init__(self, baselines: BaselineFolder, board: Board) -> None:
        self._baselines, self._board = baselines, board

    def stage(self, gate: Gate, text: str, pictures: Iterable[Drawing]) -> None:
        """In whichever process has scored the gate."""
        self._board.post("snapshot-pictures", gate.name, {picture.name: str(picture.held) for picture in pictures})
        self._board.write("snapshot", gate.name, [text])

    def commit(self, gates: Sequence[Gate], *, forced: bool) -> None:
        """In the process that ends the run. `forced` is noted in each file."""
        folder = self._baselines.folder
        try:
            with all_or_nothing(folder) as new:
                for gate in gates:
                    self._write(gate, new / self._baselines.path(gate).relative_to(folder), forced=forced)
        except OSError as cause:
            with suppress(OSError):
                folder.rmdir()  # Only if it is empty.
            raise BaselineError(
                f"cannot write the snapshots in {folder}: {cause.strerror}. None was stored, and any earlier ones are "
                "as they were."
            ) from cause
        for gate in gates:
            remove_all_but(self._pictures(gate), pictures_of(self._baselines.path(gate)))

    def _write(self, gate: Gate, path: Path, *, forced: bool) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._board.path("snapshot", gate.name).open("rb") as staged, path.open("wb") as file:
            header = staged.readline()
            file.write(marked_as_forced(header.decode()).encode() if forced else header)
            shutil.copyfileobj(staged, file)
        for name, source in self._pictures(gate).items():
            Drawing(name, Path(source)).keep_in(pictures_of(path))

    def _pictures(self, gate: Gate) -> dict[str, str]:
        """Where each lies, by its name."""
        pictures: dict[str, str] = self._board.note("snapshot-pictures", gate.name)
        return pictures
