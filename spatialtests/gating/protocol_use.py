"""Records which protocol a task was drawn under, and what a reader of its score must know about that."""

from collections.abc import Iterator, Sequence

from spatialtests.pictures import PARSER_VERSION
from spatialtests.pictures.fit import drawable
from spatialtests.pictures.form import Drawn
from spatialtests.provenance import ProtocolUsed, Provenance
from spatialtests.records import Score
from spatialtests.scoring.paths import TruePath
from spatialtests.settings import PICTURE
from spatialtests.task import Task


def protocol_used(task: Task) -> ProtocolUsed:
    assert task.protocol
    assert task.frozen
    definition = task.protocol.model_dump(mode="json", exclude_none=True)
    return ProtocolUsed(
        name=task.protocol.name, hash=task.frozen.hash, parser_version=PARSER_VERSION, definition=definition
    )


def with_protocol(provenance: Provenance, task: Task, scores: Sequence[Score]) -> Provenance:
    notes = [*provenance.notes, *_on_the_drawings(scores), *_unlike_the_frozen(provenance, task)]
    return provenance.model_copy(update={"interface": PICTURE, "protocol": protocol_used(task), "notes": notes})


def _on_the_drawings(scores: Sequence[Score]) -> Iterator[str]:
    forms = [form for score in scores if isinstance(form := score.sample.questions[0].form, Drawn)]
    if forms[0].protocol.is_code:
        yield "The answer is a square that stands for an option, so the score shows no drawing skill."
    if lost := sum(isinstance(one.sample.truth, TruePath) and not one.sample.truth.can_be_drawn for one in scores):
        yield f"{lost} of {len(scores)} true paths have points so far apart that even their exact line fails."
    if cramped := sum(len(drawable(form.protocol, form.view)) < len(form.view.options) for form in forms):
        yield f"{cramped} of {len(forms)} samples have an option that this protocol cannot draw."


def _unlike_the_frozen(provenance: Provenance, task: Task) -> Iterator[str]:
    assert task.frozen
    content, settings = task.frozen.content.tasks[task.subset], task.settings
    if (content.parser_version, content.scorer_version) != (PARSER_VERSION, provenance.scorer_version):
        yield "The protocol was frozen by a release that parses or scores otherwise."
    if content.data_digest not in (None, provenance.data_digest) and not settings.limit:
        yield "The protocol was validated on other data."
    if task.is_read_by_a_judge and not (content.painter and content.judge):
        yield "No judge was tested on generated pictures under this protocol. Check its readings in report.html."
    if task.is_read_by_a_judge and content.judge not in (None, settings.judge):
        yield f"The protocol was validated with the judge {content.judge}."
    if task.is_matched_by_clip and content.clip_model not in (None, settings.clip_model):
        yield f"The protocol was validated with the encoder {content.clip_model}."
