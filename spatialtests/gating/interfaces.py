"""Settles whether each task is answered in words or by drawing, and finds the protocols for the latter."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from spatialtests.errors import UsageError
from spatialtests.models import Recording
from spatialtests.settings import PICTURE, TEXT, Settings
from spatialtests.task import Task

if TYPE_CHECKING:
    from spatialtests.pictures.frozen import Frozen


class Interfaces:
    def __init__(self, settings: Settings) -> None:
        backend, _, name = (settings.model or "").partition(":")
        self._backend_draws = backend in ("diffusers", "openai-image")
        self._recording = Recording(path=Path(name), version=None) if backend == "replay" else None
        self._frozen: dict[tuple[str, Path | None], Frozen | None] = {}

    def settled(self, task: Task) -> Task:
        interface = task.settings.interface or (PICTURE if self._draws(task) else TEXT)
        task = replace(task, settings=replace(task.settings, interface=interface))
        return replace(task, frozen=self._protocols(task)) if task.draws else task

    def _draws(self, task: Task) -> bool:
        with suppress(UsageError):  # A run reports a bad recording when it looks for its model.
            return self._recording.draws(task.name) if self._recording else self._backend_draws
        return False

    def _protocols(self, task: Task) -> "Frozen | None":
        from spatialtests.pictures.frozen import find_frozen

        folder = task.settings.protocols
        if folder and "protocols" in task.settings.origins and not folder.is_dir():
            raise UsageError(f"--protocols: {folder} is not a folder. Name the one that build-protocol wrote to.")
        if (place := (task.benchmark.name, folder)) not in self._frozen:
            self._frozen[place] = find_frozen(*place)
        return self._frozen[place]
