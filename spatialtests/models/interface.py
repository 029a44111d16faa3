"""All that a model must do."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Protocol

from spatialtests.errors import ModelError
from spatialtests.records import Reply, Request


class Model(Protocol):
    """It may also have a whole number `batch_size`, the most requests that it wants in one call."""

    def generate(self, requests: list[Request]) -> Sequence[str | Reply]:
        """One reply per request, in the same order."""


def ask(model: Model, requests: Sequence[Request]) -> list[Reply]:
    """Call a model and hold it to the interface, since a missing reply would shift all that follow."""
    returned = model.generate(list(requests))
    if isinstance(returned, str | bytes | Mapping | Set) or not isinstance(returned, Iterable):
        raise ModelError(f"generate() returned a {type(returned).__name__}. Return a list, with an item per request.")
    replies = [item if isinstance(item, Reply) else Reply(item) for item in returned]
    if len(replies) != len(requests):
        raise ModelError(f"generate() returned {len(replies)} replies to {len(requests)} requests.")
    for reply in replies:
        if not isinstance(reply.text, str):
            raise ModelError(f"generate() returned a {type(reply.text).__name__} as a reply. Return text or a Reply.")
    return [Reply(reply.text, bool(reply.truncated), bool(reply.refused)) for reply in replies]
