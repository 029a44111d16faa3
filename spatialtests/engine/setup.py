"""The start of a run: it finds the model and refuses bad settings. No data is read, and no model loads."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from spatialtests.core.errors import RunError, UsageError
from spatialtests.core.run_dir import RunDir
from spatialtests.core.settings import Settings
from spatialtests.gating.baselines.folder import BaselineFolder
from spatialtests.gating.gate import Gate, members_of
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.models.backend import Backend
from spatialtests.models.registry import resolve
from spatialtests.running.cluster.config import Cluster
from spatialtests.running.convention import check_family_is_known, convention_for
from spatialtests.running.hosting import on_cluster
from spatialtests.running.judging.graders import Graders, judge_spec
from spatialtests.running.prompts import PromptBuilder


@dataclass(frozen=True)
class RunSetup:
    """What every process of a run is given."""

    thresholds: ThresholdsFile
    model: Backend
    baselines: BaselineFolder
    run_dir: RunDir

    @property
    def settings(self) -> Settings:
        return self.thresholds.settings

    def prompt_builder(self) -> PromptBuilder:
        return PromptBuilder(self.model, cache=self.settings.answers, run_dir=self.run_dir)

    def check(self, gates: Sequence[Gate]) -> None:
        """Refuse selected gates that lack a baseline or a judge, or whose settings do not fit."""
        self.baselines.check(gates)
        self.prompt_builder().check(task for gate in gates for task in gate.tasks)
        for gate in members_of(gates):
            for task in gate.tasks:
                check_family_is_known(task, self.model)
            for task in gate.tasks_needing("judge"):
                judge_spec(task, gate.name)
        graders = Graders(cache=self.settings.answers, run_dir=self.run_dir)
        for gate in members_of(gates):
            with suppress(RunError):  # An outage is the error of that gate alone, when its turn comes.
                for task in gate.all_tasks:
                    graders.find(task, gate.helpers_of(task))


@contextmanager
def set_up(
    thresholds: ThresholdsFile,
    *,
    updating: bool = False,
    forcing: bool = False,
    extending: bool = False,
    model: Backend | None = None,
) -> Iterator[RunSetup]:
    """Find the model unless it is given, and check the folders. The temporary folder lasts as long as the context."""
    baselines = BaselineFolder.of(thresholds.settings, updating=updating, forcing=forcing, extending=extending)
    if baselines.updating and thresholds.settings.origins.get("early_stop") == "--early-stop":
        raise UsageError("a run that stops early is no baseline. Leave --early-stop out of an update.")
    check_folder("--baseline", baselines.folder, access=os.W_OK if baselines.updating else os.R_OK)
    check_folder("--answers", thresholds.settings.answers, access=os.R_OK)  # A full cache need not be writable.
    baselines.recover()
    model = resolve_model(thresholds, model)
    with RunDir.create() as run_dir:
        yield RunSetup(thresholds, model, baselines, run_dir)


def resolve_model(thresholds: ThresholdsFile, model: Backend | None = None) -> Backend:
    """Find the model and check every gate's arguments for it, without loading it."""
    settings = thresholds.settings
    if settings.model is None:
        raise UsageError("no model to gate. Pass --model=SPEC, or set model under [settings].")
    argument_sets = [settings.model_arg, *(gate.settings.model_arg for gate in thresholds.gates.values())]
    model = model or resolve(
        settings.model, version=settings.model_version, cache=settings.answers, argument_sets=argument_sets
    )
    for arguments in argument_sets:
        model.settings(arguments)
    for task in (task for gate in thresholds.gates.values() for task in gate.tasks):
        convention_for(task, model)
    model = on_cluster(model, Cluster.of(settings), argument_sets)
    for arguments in argument_sets:
        model.check(arguments)
    return model


def check_folder(option: str, folder: Path, *, access: int) -> None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UsageError(f"{option} takes a folder, but {nearest} is not one. Name another.")
    if not os.access(nearest, access):
        raise UsageError(f"{option}: no permission to use {nearest}. Name another folder.")
