"""Asks again while a reply cannot be read. For judges, whose unreadable replies say nothing of the model."""

from collections.abc import Sequence
from dataclasses import replace

from spatialtests.models.interface import Model, ask_each
from spatialtests.printable import shortened
from spatialtests.reading import read_reply
from spatialtests.reading.reasoning import after_reasoning
from spatialtests.records import NoReply, Question, Reply, Request

VERSION = 1
"""Part of the cache key, since the reply that is kept may be one to a reminder."""
ATTEMPTS = 3
UNREADABLE = "its reply could not be read"
_MORE_ROOM = 8
"""Times the token cap, for a model that was cut off while it reasoned."""


def insist(model: Model, batch: Sequence[tuple[Question, Request]]) -> list[Reply | NoReply]:
    """Each attempt adds the question's reminder, since a greedy model would only repeat itself."""
    outcomes: dict[int, Reply | NoReply] = {}
    waiting = dict(enumerate(request for _, request in batch))
    for _ in range(ATTEMPTS):
        asked, waiting = waiting, {}
        replies = ask_each(model, list(asked.values())) if asked else []
        for (number, request), reply in zip(asked.items(), replies, strict=True):
            question, first = batch[number]
            outcomes[number], outcome = reply, read_reply(reply, question.form).outcome
            if isinstance(reply, Reply) and outcome != "answered":
                last = f'The last, {outcome}, was "{shortened(reply.text)}".'
                outcomes[number] = NoReply(f"{UNREADABLE} in {ATTEMPTS} attempts. {last}")
                cap = first.max_new_tokens * _MORE_ROOM if _was_still_thinking(reply) else request.max_new_tokens
                prompt = f"{request.prompt}\n\n{question.parts['reminder']}"
                waiting[number] = replace(request, prompt=prompt, max_new_tokens=cap)
    return list(outcomes.values())


def _was_still_thinking(reply: Reply) -> bool:
    """A server may hide the reasoning, and send no text. A model that only rambles would just ramble for longer."""
    return reply.truncated and not (after_reasoning(reply.text) or "").strip()
