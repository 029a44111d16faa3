"""From a reply to a typed answer. Readers never see the truth and never guess: in doubt, they read nothing."""

from dataclasses import replace

from spatialtests.reading.choice import Choice
from spatialtests.reading.count import Count
from spatialtests.reading.free_text import FreeText
from spatialtests.reading.measurement import Measurement
from spatialtests.reading.places import Places
from spatialtests.reading.reasoning import after_reasoning, has_ended
from spatialtests.reading.scene import SceneForm
from spatialtests.reading.yes_no import YesNo
from spatialtests.records import AnswerForm, NoReply, PictureForm, Reading, Reply, Size

__all__ = [
    "MAX_ANSWER_CHARACTERS",
    "READER_VERSION",
    "Choice",
    "Count",
    "FreeText",
    "Measurement",
    "Places",
    "SceneForm",
    "YesNo",
    "read_reply",
]

READER_VERSION = 2
MAX_ANSWER_CHARACTERS = 50_000
"""A reply that is longer than this, reasoning aside, is not read."""
_NO_SIZE = NoReply(
    "the frame `resized` needs the size at which the model saw the image, and this reply does not tell it. Give "
    "each Reply, or each replayed line, an input_size of [width, height], or pass another --coordinates. "
    "llama.cpp resizes an image again unless its --image-min-tokens and --image-max-tokens allow for max_pixels."
)
_NOT_TEXT = NoReply("the model drew a picture, and was asked for text. To have it draw, pass --interface=picture.")


def read_reply(reply: Reply | NoReply, form: AnswerForm) -> Reading:
    if isinstance(reply, NoReply):
        return Reading(reply, None, "error")
    if isinstance(form, PictureForm):
        return form.parse(reply)
    if reply.picture:
        return Reading(_NOT_TEXT, None, "error")
    if reply.refused:
        return Reading(reply, None, "refused")
    cut_short = reply.truncated and not has_ended(reply.text)
    text = after_reasoning(reply.text, cut_short=cut_short)
    if text is None:
        return Reading(reply, None, "truncated")
    if isinstance(form, Places):
        form = replace(form, input_size=Size(*reply.input_size) if reply.input_size else None)
        if form.lacks_size:
            return Reading(_NO_SIZE, None, "error")
    answer = form.read(text, cut_short=cut_short) if len(text) <= MAX_ANSWER_CHARACTERS else None
    if answer is None:
        return Reading(reply, None, "truncated" if reply.truncated else "unparsed")
    return Reading(reply, answer, "answered")
