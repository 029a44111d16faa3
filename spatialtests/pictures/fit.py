"""Whether a protocol can express a sample's answers. It is decided without the truth, before any model loads."""

from spatialtests.pictures.answers import OUTPUTS
from spatialtests.pictures.meanings import KINDS, meanings
from spatialtests.pictures.operators.layouts import zones
from spatialtests.pictures.protocol import VisualProtocol
from spatialtests.pictures.view import View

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
