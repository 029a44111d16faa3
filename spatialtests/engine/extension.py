"""`--extend-baseline`: the baseline's own model answers the rows that its snapshots lack, and no others."""

from collections.abc import Iterable, Mapping, Sequence

from spatialtests.answers.metrics import Scores
from spatialtests.answers.sample import Sample
from spatialtests.core.errors import UsageError
from spatialtests.core.printable import listed, shortened
from spatialtests.core.records import Reply
from spatialtests.gating.baselines.folder import StoredBaseline
from spatialtests.gating.baselines.same_data import ModelIdentity
from spatialtests.gating.gate import Gate
from spatialtests.models.backend import Backend
from spatialtests.running.task import Task

_NAMED = 3


def check_same_model(gate: Gate, stored: StoredBaseline, model: Backend) -> None:
    """Refuse to put another model's replies, or replies that were asked for in another way, among the baseline's."""
    if stored.snapshot is None:
        return
    then, now = stored.snapshot.header.model, ModelIdentity(**model.facts)
    problem = None
    if not now.is_same_as(then):
        problem = f"{now} is not known to be that model"
    elif unlike := [one.text for one in stored.differences if one.setting or model.is_built_by_arguments]:
        problem = f"this run asks in another way: {listed(unlike, _NAMED, separator='; ')}"
    elif sample := _first_contradiction(gate, stored.reused or {}, model):
        problem = f"this recording has another reply to the sample {shortened(sample)}"
    if problem:
        raise UsageError(
            f"--extend-baseline: the baseline of {gate.name} is that of {then}, and {problem}. Run that model as it "
            "was run, or leave this gate out with -k. To replace the baseline, use --snapshot-update."
        )


def _first_contradiction(gate: Gate, reused: Scores, model: Backend) -> str | None:
    """A recording's path says nothing of whose replies it holds, but those that the baseline has too do."""
    for task in gate.tasks if model.recording else ():
        for score in reused.get(task.part, ()):
            assert model.recording
            recorded = model.recording.replies(task.name, score.sample, depth=task.settings.depth)
            pairs = zip(recorded, (reading.reply for reading in score.readings), strict=True)
            if any(isinstance(new, Reply) and isinstance(old, Reply) and new.text != old.text for new, old in pairs):
                return score.sample.id
    return None


def unanswered_by(baselines: Iterable[StoredBaseline], task: Task, samples: Sequence[Sample]) -> list[Sample]:
    """Those of a task's samples that any of the baselines lacks."""
    held = [{score.sample.id for score in (stored.reused or {}).get(task.part, ())} for stored in baselines]
    return [sample for sample in samples if not all(sample.id in ids for ids in held)]


def extended(reused: Scores, asked: Scores, samples: Mapping[str, Sequence[Sample]]) -> Scores:
    """The scores of all `samples`: the baseline's where it has them, and else those that were just `asked` for."""
    by_id = {part: {one.sample.id: one for one in (*asked[part], *reused.get(part, ()))} for part in samples}
    return {part: [by_id[part][sample.id] for sample in own] for part, own in samples.items()}
