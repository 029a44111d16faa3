"""Gates a model while transformers' Trainer trains it. Importing this module imports torch."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from accelerate.utils import broadcast_object_list
from transformers import TrainerCallback

from spatialtests.core.errors import ExitCode, RunError, SpatialTestsError, UsageError, describe
from spatialtests.engine.evaluation import Evaluator, PathName, absolute_path
from spatialtests.engine.setup import check_folder
from spatialtests.models.memory.backend import InMemory
from spatialtests.models.memory.unwrapping import SHARDED

_PREFIX = "eval_spatial/"
"""Trainer's loggers file a name that begins with eval_ under their evaluation charts."""

_log = logging.getLogger("spatialtests")

_Result = TypeVar("_Result")


class GateCallback(TrainerCallback):
    """Gates the trainer's model whenever it saves a checkpoint, or else `every` so many steps and after the last.

    The scores go to `trainer.log`. With `report`, each step leaves its reports in that folder, under `step-N`. The
    processor is by default the trainer's `processing_class`. The other arguments are those of `evaluate`.
    """

    def __init__(
        self,
        trainer: Any,
        processor: Any = None,
        thresholds: PathName | None = None,
        *,
        gates: str | Sequence[str] = (),
        every: int | None = None,
        report: PathName | None = None,
        **options: Any,
    ) -> None:
        _check(trainer, every)
        self._trainer, self._every = trainer, every
        self._processor = trainer.processing_class if processor is None else processor
        self._reports = absolute_path(report) if report else None
        # The scores of a run that stops early are biased, and these are meant for charts.
        self._evaluator = Evaluator(thresholds, gates, {"early_stop": False, **options})
        self._model_at(None)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Refuse bad data or settings now, and not hours into the run."""
        model = self._model_at(None)

        def check() -> None:
            if self._reports:
                check_folder("report", self._reports, access=os.W_OK)
            self._evaluator.check(model)

        self._in_the_first_process(check)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._every and (state.global_step % self._every == 0 or control.should_training_stop):
            self._gate(state.global_step, control)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self._every:
            self._gate(state.global_step, control)

    def _gate(self, step: int, control: Any) -> None:
        try:
            figures = self._in_the_first_process(lambda: self._figures(step))
        except SpatialTestsError as error:  # Training is worth more than one step's scores.
            _log.warning("spatialtests, step %d: %s", step, error)
            figures = {"passed": 0.0, "broken": 1.0}
        loss_is_due = control.should_log
        self._trainer.log({_PREFIX + name: value for name, value in figures.items()})
        control.should_log = loss_is_due  # Logging clears it, and this step's loss would go unlogged.

    def _figures(self, step: int) -> dict[str, float]:
        folder = self._reports / f"step-{step}" if self._reports else None
        found = self._evaluator.evaluate(self._model_at(step), folder)
        is_broken = found.exit_code is ExitCode.BROKEN
        if is_broken:
            errors = [f"{name} has no score: {result.error}" for name, result in found.gates.items() if result.error]
            _log.warning("spatialtests, step %d: %s", step, "\n".join(errors) or found.whereabouts)
        return {**found.scores, "passed": float(found.passed), "broken": float(is_broken)}

    def _model_at(self, step: int | None) -> InMemory:
        return InMemory.of(self._trainer.model, self._processor, name=self._trainer.args.output_dir, step=step)

    def _in_the_first_process(self, work: Callable[[], _Result]) -> _Result:
        """Every process returns its result, or raises its error, so that none waits for one that has given up."""
        if self._trainer.args.world_size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self._trainer.args.process_index == 0:
            try:
                outcome[0] = work()
            except Exception as error:
                outcome[1] = (UsageError if isinstance(error, UsageError) else RunError)(describe(error))
        result, failure = broadcast_object_list(outcome)
        if failure:
            raise failure
        return result  # type: ignore[no-any-return]


def _check(trainer: Any, every: int | None) -> None:
    if not hasattr(trainer, "accelerator"):
        raise UsageError("GateCallback takes the trainer first: trainer.add_callback(GateCallback(trainer)).")
    if every is not None and (type(every) is not int or every < 1):
        raise UsageError(f"every: expected a number of steps, such as 500, not {every!r}.")
    if every is None and trainer.args.save_strategy == "no":
        raise UsageError("this trainer saves no checkpoints, so the gates would never run. Pass every=STEPS.")
    state = trainer.accelerator.state
    zero_stage = getattr(getattr(state, "deepspeed_plugin", None), "zero_stage", None)
    parallelism = getattr(state, "parallelism_config", None)
    splits_the_model = parallelism and parallelism.total_size > parallelism.dp_replicate_size
    if trainer.is_fsdp_enabled or zero_stage == 3 or splits_the_model:
        raise UsageError(SHARDED)
