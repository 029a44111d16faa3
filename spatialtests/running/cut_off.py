"""Tells a reply that needed more room to think, from a model that was not known to reason."""

from spatialtests.answers.reading.reasoning import after_reasoning, closes_reasoning, has_ended
from spatialtests.core.records import NoReply, Reply


def lacked_room_to_think(reply: Reply | NoReply | None, *, is_served: bool) -> bool:
    """Whether reasoning took some of a cap that the reply then hit. A server may keep the reasoning to itself."""
    if not (isinstance(reply, Reply) and reply.truncated) or has_ended(reply.text):
        return False
    if not reply.text.strip():
        return is_served
    return after_reasoning(reply.text, cut_short=True) is None or closes_reasoning(reply.text)
