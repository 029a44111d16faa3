"""`--snapshot-update`: each new snapshot waits in the run's folder, and all are stored together or not at all."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from spatialtests.core.drawings import Drawing, remove_all_but
from spatialtests.core.errors import BaselineError
from spatialtests.core.run_dir import SharedFiles, SharedValues
from spatialtests.core.transaction import all_or_nothing
from spatialtests.engine.run import GateScores
from spatialtests.engine.setup import RunSetup
from spatialtests.gating.baselines.same_data import Conditions, ModelIdentity
from spatialtests.gating.baselines.snapshot import marked_as_forced, pictures_of, snapshot_text
from spatialtests.gating.gate import Gate


class BaselineUpdate:
    """The new snapshots of one run."""

    def __init__(self, setup: RunSetup) -> None:
        self._baselines, self._model = setup.baselines, setup.model
        self._staged = SharedFiles(setup.run_dir.folder, "snapshot")
        self._staged_pictures = SharedValues(setup.run_dir.folder, "snapshot-pictures", dict[str, str])

    def stage(self, gate_scores: GateScores) -> None:
        """Leave a gate's new snapshot in the run's folder. Whichever process has scored the gate calls this."""
        gate, parts = gate_scores.gate, gate_scores.parts
        pictures = (picture for part in parts.values() for score in part for picture in score.pictures)
        self._staged_pictures.put({picture.name: str(picture.held) for picture in pictures}, gate.name)
        conditions = {task.part: Conditions.of(gate_scores.provenance[task.name]) for task in gate.all_tasks}
        text = snapshot_text(gate.name, ModelIdentity(**self._model.facts), conditions, parts)
        header, *lines = text.splitlines(keepends=True)
        old = gate_scores.baseline.snapshot
        stays_forced = self._baselines.extending and old and old.header.forced
        self._staged.write([marked_as_forced(header) if stays_forced else header, *lines], gate.name)

    def commit(self, gates: Sequence[Gate], *, forced: bool) -> None:
        """Move the staged snapshots into place, as the run ends. `forced` is noted in each file."""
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
        with self._staged.path(gate.name).open("rb") as staged, path.open("wb") as file:
            header = staged.readline()
            file.write(marked_as_forced(header.decode()).encode() if forced else header)
            shutil.copyfileobj(staged, file)
        for name, source in self._pictures(gate).items():
            Drawing(name, Path(source)).keep_in(pictures_of(path))

    def _pictures(self, gate: Gate) -> dict[str, str]:
        """The path of each of a gate's pictures, by its name."""
        return self._staged_pictures.get(gate.name) or {}
