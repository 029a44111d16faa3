"""One object for values that many samples have alike, since a run keeps every sample in memory."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, TypeVar, cast

Value = TypeVar("Value", bound=Hashable)

EMPTY: Mapping[Any, Any] = MappingProxyType({})


def empty() -> Mapping[Any, Any]:
    """The `default_factory` for a mapping that is never changed."""
    return EMPTY


def shared(value: Value) -> Value:
    """An equal value that was seen lately, or else this one. For small values whose equals can stand in for them."""
    return cast(Value, _first_seen(value))


def shared_figures(figures: Mapping[str, float]) -> Mapping[str, float]:
    return _figures(tuple(figures), *figures.values())


@lru_cache(maxsize=1024, typed=True)
def _first_seen(value: Hashable) -> Hashable:
    return value


@lru_cache(maxsize=1024, typed=True)
def _figures(names: tuple[str, ...], *values: float) -> Mapping[str, float]:
    return MappingProxyType(dict(zip(names, values, strict=True)))
