"""Whether a protocol can express a sample's answers. It is decided without the truth, before any model loads."""

from collections.abc import Iterator, Sequence

from spatialtests.answers.drawn.answers import OUTPUTS
from spatialtests.answers.drawn.form import Drawn
from spatialtests.answers.drawn.meanings import KINDS, meanings
from spatialtests.answers.drawn.operators.layouts import zones
from spatialtests.answers.drawn.protocol import VisualProtocol
from spatialtests.answers.drawn.view import View
from spatialtests.answers.places.targets import TruePath
from spatialtests.answers.sample import Score

_FOR_A_JUDGE = ("choice", "yes_no", "count")


def misfit(protocol: VisualProtocol, view: View) -> str | None:
    """Why the sample cannot be asked under this protocol."""
    if view.form not in (OUTPUTS[protocol.output] if protocol.output else _FOR_A_JUDGE):
        gives = protocol.output.__name__ if protocol.output else "a choice, a count, or yes or no"
        return f"it gives {gives}, which cannot be scored as an answer of the form {view.form}"
    if "start" in protocol.needs and "start" not in view.anchors:
        return "it needs the start of a path"
    if "anchors" in protocol.needs and not view.options.keys() <= view.anchors.keys():
        return "it needs the place of each option, which the data gives as evaluation.coordinates"
    if "option_images" in protocol.needs and not view.option_images:
        return "it needs options that are pictures"
    is_read_by_words = protocol.fallback or ("clip" in protocol.needs and not view.option_images)
    if is_read_by_words and view.options and all(text.isalpha() and len(text) == 1 for text in view.options.values()):
        return "its options are bare letters, which no reader could match with a picture"
    if view.options and len(drawable(protocol, view)) < 2:
        return f"it cannot draw the options {', '.join(view.options.values())}"
    return None


def drawable(protocol: VisualProtocol, view: View) -> list[str]:
    """The answers that some picture would be read as."""
    if protocol.is_code:
        return list(view.options)[: len(zones(protocol.layout, len(view.options)))]
    if protocol.output is None or protocol.output not in KINDS:
        return list(view.options)
    gives, found = protocol.steps[-1].operator.gives, meanings(view.options, protocol.output)
    return [answer for answer, meaning in found.items() if gives is None or meaning in gives]


def notes_on_drawings(scores: Sequence[Score]) -> Iterator[str]:
    """What a reader of a drawn subset's score must know about its protocol."""
    forms = [form for form in (score.sample.questions[0].form for score in scores) if isinstance(form, Drawn)]
    if forms[0].protocol.is_code:
        yield "The answer is a square that stands for an option, so the score shows no drawing skill."
    if lost := sum(isinstance(one.sample.truth, TruePath) and not one.sample.truth.can_be_drawn for one in scores):
        yield f"{lost} of {len(scores)} true paths have points so far apart that even their exact line fails."
    if cramped := sum(len(drawable(form.protocol, form.view)) < len(form.view.options) for form in forms):
        yield f"{cramped} of {len(forms)} samples have an option that this protocol cannot draw."
