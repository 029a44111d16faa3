"""Asks again while a reply cannot be read. For judges, whose unreadable replies say nothing of the model."""

from collections.abc import Sequence
from dataclasses import replace

from spatialtests.answers.form import read_reply
from spatialtests.answers.reading.reasoning import after_reasoning
from spatialtests.answers.sample import Question
from spatialtests.core.printable import shortened
from spatialtests.core.records import NoReply, Reply, Request
from spatialtests.models.model import Model, ask_each

RETRY_VERSION = 1
"""Part of the cache key, since the reply that is kept may be one to a reminder."""

ATTEMPTS = 3

UNREADABLE = "its reply could not be read"

_CAP_FACTOR = 8
"""The factor on the token cap for a model that was cut off while it reasoned."""


def ask_until_readable(model: Model, batch: Sequence[tuple[Question, Request]]) -> list[Reply | NoReply]:
    """Ask, and ask again with the question's reminder added, since a greedy model would only repeat itself."""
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
                cap = first.max_new_tokens * _CAP_FACTOR if _was_still_thinking(reply) else request.max_new_tokens
                prompt = f"{request.prompt}\n\n{question.parts['reminder']}"
                waiting[number] = replace(request, prompt=prompt, max_new_tokens=cap)
    return list(outcomes.values())


def _was_still_thinking(reply: Reply) -> bool:
    """Whether a reply was cut off in its reasoning, which a server may hide. Rambling would only go on for longer."""
    return reply.truncated and not (after_reasoning(reply.text) or "").strip()
