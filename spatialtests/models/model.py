"""`Model`, the interface of a loaded model, and the checks on what it returns."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Annotated, NamedTuple, Protocol

from PIL.Image import Image
from pydantic import Field, TypeAdapter, ValidationError

from spatialtests.core.drawings import Drawing
from spatialtests.core.errors import ModelError
from spatialtests.core.geometry import Size
from spatialtests.core.records import NoReply, Receipt, Reply, Request

_Side = Annotated[int, Field(gt=0, lt=2**31)]

_SIZE = TypeAdapter(tuple[_Side, _Side])


class Model(Protocol):
    """Anything that replies to requests. An optional `batch_size` is the most that it wants in one call."""

    def generate(self, requests: list[Request]) -> Sequence[str | Image | Reply | NoReply]:
        """One reply per request, in the same order."""


class Batching(NamedTuple):
    """How a loaded model wants its requests."""

    batch_size: int | None
    shares_images: bool
    """Whether it takes a unit of work whole, and changes no image, so that several requests can hold the same."""
    takes_files: bool = False
    """Whether it runs in another process, which decodes the images itself."""

    @classmethod
    def of(cls, model: Model) -> "Batching":
        size, shares = getattr(model, "batch_size", None), getattr(model, "shares_images", False) is True
        size = size if isinstance(size, int) and size > 0 and not shares else None
        return cls(size, shares, getattr(model, "takes_packed_requests", False) is True)


def ask(model: Model, requests: Sequence[Request]) -> list[Reply]:
    """A reply to every request, or an error."""
    replies = []
    for outcome in ask_each(model, requests):
        if isinstance(outcome, NoReply):
            raise ModelError(outcome.reason)
        replies.append(outcome)
    return replies


def ask_each(model: Model, requests: Sequence[Request]) -> list[Reply | NoReply]:
    """Call a model and hold it to the interface, since a missing reply would shift all that follow."""
    returned = model.generate(list(requests))
    if isinstance(returned, str | bytes | Mapping | Set) or not isinstance(returned, Iterable):
        raise ModelError(f"generate() returned a {type(returned).__name__}. Return a list, with an item per request.")
    items = list(map(_as_reply, returned))
    if len(items) != len(requests):
        raise ModelError(f"generate() returned {len(items)} replies to {len(requests)} requests.")
    return [item if isinstance(item, NoReply) else _checked(item) for item in items]


def as_size(value: object) -> Size | None:
    """The value as a size, or None unless it is two whole numbers above 0, however they are written."""
    try:
        return None if value is None else Size(*_SIZE.validate_python(value))
    except ValidationError:
        return None


def _as_reply(item: str | Image | Reply | NoReply) -> Reply | NoReply:
    if isinstance(item, Image):
        return Reply("", picture=Drawing.of(item))
    return item if isinstance(item, Reply | NoReply) else Reply(item)


def _checked(reply: Reply) -> Reply:
    if not isinstance(reply.text, str):
        kind = type(reply.text).__name__
        raise ModelError(f"generate() returned a {kind} as a reply. Return text, a PIL image or a Reply.")
    picture = Drawing.of(reply.picture) if isinstance(reply.picture, Image) else reply.picture
    if not isinstance(picture, Drawing | None):
        raise ModelError(f"generate() returned a {type(picture).__name__} as a picture. Give a PIL image.")
    size = as_size(reply.input_size)
    if size is None and reply.input_size is not None:
        raise ModelError(f"generate() returned the input_size {reply.input_size!r}. Give (width, height) in pixels.")
    receipt = reply.receipt if isinstance(reply.receipt, Receipt) else None
    return Reply(reply.text, bool(reply.truncated), bool(reply.refused), size, receipt, picture)
