"""Records what a task's scores rest on."""

from collections.abc import Sequence
from statistics import fmean

from spatialtests.benchmarks import Rows
from spatialtests.models import ResolvedModel
from spatialtests.posing.convention import convention_for
from spatialtests.provenance import Asking, Coordinates, Provenance, Tokens
from spatialtests.reading import READER_VERSION
from spatialtests.records import Reply, Score
from spatialtests.scoring import SCORER_VERSION
from spatialtests.scoring.targets import Target
from spatialtests.settings import PICTURE
from spatialtests.task import Task


def asking_of(task: Task, *, model: ResolvedModel, depth_weights: str | None) -> Asking:
    """The part of it that is known before the model is asked."""
    convention = convention_for(task, model)
    asking = Asking(
        max_new_tokens=task.max_new_tokens,
        model_settings=model.settings(task.settings.model_arg),
        prompt=task.settings.prompt,
        depth=task.settings.depth,
        depth_weights=depth_weights,
        coordinates=str(convention.frame) if convention else None,
        ask_for=convention.wanted if convention else None,
    )
    if task.draws:
        from spatialtests.gating.protocol_use import protocol_used

        asking.interface, asking.protocol = PICTURE, protocol_used(task)
    return asking


def provenance_of(
    task: Task, rows: Rows, scores: Sequence[Score], *, model: ResolvedModel, depth_weights: str | None
) -> Provenance:
    replies = (reading.reply for score in scores for reading in score.readings)
    receipts = [reply.receipt for reply in replies if isinstance(reply, Reply) and reply.receipt]
    adaptations = sorted({adaptation for receipt in receipts for adaptation in receipt.adaptations})
    refusals = [f"Requests were adapted to what the server takes: {'; '.join(adaptations)}."] if adaptations else []
    obstacles = sorted({receipt.plain_because for receipt in receipts if receipt.plain_because})
    fresh = [f"The seed was fresh. To repeat it, set tabletop_seed to {task.settings.tabletop_seed}."] * task.is_fresh
    provenance = Provenance(
        data_origin=rows.origin,
        data_revision=rows.revision,
        data_digest=rows.digest,
        prompt_version=task.benchmark.prompt_version,
        reader_version=READER_VERSION,
        scorer_version=SCORER_VERSION,
        max_new_tokens=task.max_new_tokens,
        limit=task.settings.limit,
        model_settings=model.settings(task.settings.model_arg),
        prompt=task.settings.prompt,
        coordinates=_coordinates(task, scores, model),
        depth=task.settings.depth,
        depth_weights=depth_weights,
        tokens=Tokens.sum_of(receipts),
        fingerprints=sorted({receipt.fingerprint for receipt in receipts if receipt.fingerprint}),
        answered_by=sorted({receipt.answered_by for receipt in receipts if receipt.answered_by}),
        notes=[*rows.notes, *fresh, *refusals, *(f"Requests took the slower, plain path: {one}." for one in obstacles)],
    )
    if task.draws:
        from spatialtests.gating.protocol_use import with_protocol

        return with_protocol(provenance, task, scores)
    return provenance


def _coordinates(task: Task, scores: Sequence[Score], model: ResolvedModel) -> Coordinates | None:
    if (convention := convention_for(task, model)) is None:
        return None
    targets = [score.sample.truth for score in scores if isinstance(score.sample.truth, Target)]
    answers = (reading.answer for score in scores for reading in score.readings)
    off_image = [not place.centre.on_image for answer in answers if isinstance(answer, tuple) for place in answer]
    return Coordinates(
        frame=str(convention.frame),
        source=convention.reason,
        profile=convention.profile,
        asked_for=convention.wanted,
        rule=targets[0].rule.__name__ if targets else "frechet",
        chance=fmean([target.region.area for target in targets] or [0]),
        off_image=fmean(off_image) if off_image else 0,
    )
