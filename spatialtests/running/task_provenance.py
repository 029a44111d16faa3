"""Records what a task's scores rest on."""

from collections.abc import Iterator, Sequence

from spatialtests.answers.drawn.faults import PARSER_VERSION
from spatialtests.answers.form import READER_VERSION, SCORER_VERSION
from spatialtests.answers.places.diagnosis import pointing_figures
from spatialtests.answers.sample import Sample, Score
from spatialtests.benchmarks.definition import Rows
from spatialtests.core.records import Receipt, Reply
from spatialtests.core.settings import PICTURE
from spatialtests.models.backend import Backend
from spatialtests.running.convention import convention_for
from spatialtests.running.provenance import AskSettings, Coordinates, ProtocolUsed, Provenance, Tokens, VideoInput
from spatialtests.running.task import Task

_NOT_STORED_AS_THEY_ARE = ("coordinates", "ask_for", "default_thinking_budget", "frames")

_GIVEN_AS = {
    "video": "a video with their times",
    "images": "separate images",
    "both": "a video with their times, or as separate images where the question has other images too",
}


def ask_settings_of(task: Task, samples: Sequence[Sample], *, model: Backend, depth_weights: str | None) -> AskSettings:
    """The part of a task's provenance that is known before the model is asked."""
    convention, caps = convention_for(task, model), task.caps(model)
    asking = AskSettings(
        max_new_tokens=caps.max_new_tokens,
        spare_thinking_budget=caps.spare_thinking_budget,
        default_thinking_budget=task.default_thinking_budget(model),
        model_settings=model.settings(task.settings.model_arg),
        prompt=task.settings.prompt,
        depth=task.settings.depth,
        depth_weights=depth_weights,
        coordinates=str(convention.frame) if convention else None,
        ask_for=convention.wanted if convention else None,
        frames=task.settings.frames if any(sample.has_video for sample in samples) else None,
    )
    return asking.model_copy(update={"interface": PICTURE, "protocol": _protocol_used(task)}) if task.draws else asking


def provenance_of(
    task: Task, rows: Rows, scores: Sequence[Score], *, model: Backend, asking: AskSettings
) -> Provenance:
    """How a task was asked, with its data and what its replies tell."""
    replies = (reading.reply for score in scores for reading in score.readings)
    receipts = [reply.receipt for reply in replies if isinstance(reply, Reply) and reply.receipt]
    adaptations = sorted({adaptation for receipt in receipts for adaptation in receipt.adaptations})
    obstacles = sorted({receipt.plain_because for receipt in receipts if receipt.plain_because})
    notes = list(rows.notes)
    if task.is_fresh:
        notes.append(f"The seed was fresh. To repeat it, set tabletop_seed to {task.settings.tabletop_seed}.")
    if budget := asking.default_thinking_budget:
        notes.append(f"The model reasons before it answers, so it got a thinking budget of {budget} tokens.")
    if again := sum(bool(receipt.is_second_try) for receipt in receipts):
        notes.append(
            f"Reasoning met the token cap in {again} of the replies, so those were asked again with a thinking budget "
            f"of {asking.spare_thinking_budget} tokens. Set --thinking-budget to ask only once."
        )
    video = _video(asking.frames, receipts, model) if asking.frames else None
    if video and video.given_as:
        notes.append(f"With --frames={video.frames}, the model got each video's frames as {_GIVEN_AS[video.given_as]}.")
    if adaptations:
        notes.append(f"Requests were adapted to what the server takes: {'; '.join(adaptations)}.")
    notes += [f"Requests took the slower, plain path: {obstacle}." for obstacle in obstacles]
    if task.draws:
        from spatialtests.answers.drawn.fit import notes_on_drawings

        notes += [*notes_on_drawings(scores), *_unlike_the_frozen(task, rows.digest)]
    return Provenance(
        data_origin=rows.origin,
        data_revision=rows.revision,
        data_digest=rows.digest,
        prompt_version=task.benchmark.prompt_version,
        reader_version=READER_VERSION,
        scorer_version=SCORER_VERSION,
        limit=task.settings.limit,
        excluded=dict(rows.excluded),
        coordinates=_coordinates(task, scores, model),
        video=video,
        **{name: value for name, value in asking if name not in _NOT_STORED_AS_THEY_ARE},
        tokens=Tokens.sum_of(receipts),
        fingerprints=sorted({receipt.fingerprint for receipt in receipts if receipt.fingerprint}),
        answered_by=sorted({receipt.answered_by for receipt in receipts if receipt.answered_by}),
        notes=notes,
    )


def _video(frames: int, receipts: Sequence[Receipt], model: Backend) -> VideoInput:
    if model.is_recorded:
        return VideoInput(frames=frames, given_as=None)
    ways = {receipt.as_video for receipt in receipts}
    return VideoInput(frames=frames, given_as="images" if True not in ways else "both" if False in ways else "video")


def _coordinates(task: Task, scores: Sequence[Score], model: Backend) -> Coordinates | None:
    convention = convention_for(task, model)
    if convention is None:
        return None
    return Coordinates(
        frame=str(convention.frame),
        source=convention.reason,
        profile=convention.profile,
        asked_for=convention.wanted,
        **pointing_figures(scores),
    )


def _protocol_used(task: Task) -> ProtocolUsed:
    assert task.protocol
    assert task.frozen
    definition = task.protocol.model_dump(mode="json", exclude_none=True)
    return ProtocolUsed(
        name=task.protocol.name, hash=task.frozen.hash, parser_version=PARSER_VERSION, definition=definition
    )


def _unlike_the_frozen(task: Task, data_digest: str) -> Iterator[str]:
    assert task.frozen
    content, settings = task.frozen.content.tasks[task.subset], task.settings
    if (content.parser_version, content.scorer_version) != (PARSER_VERSION, SCORER_VERSION):
        yield "The protocol was frozen by a release that parses or scores otherwise."
    if content.data_digest not in (None, data_digest) and not settings.limit:
        yield "The protocol was validated on other data."
    if task.is_read_by_a_judge and not (content.painter and content.judge):
        yield "No judge was tested on generated pictures under this protocol. Check its readings in report.html."
    if task.is_read_by_a_judge and content.judge not in (None, settings.judge):
        yield f"The protocol was validated with the judge {content.judge}."
    if task.is_matched_by_clip and content.clip_model not in (None, settings.clip_model):
        yield f"The protocol was validated with the encoder {content.clip_model}."
