"""The protocols and recipes that the builder can choose from."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

from spatialtests.answers.drawn.protocol import VisualProtocol


class CatalogueEntry(NamedTuple):
    """A ready-made protocol, and what it is for."""

    protocol: VisualProtocol
    kind: Literal["protocol", "recipe", "fallback"]
    purpose: str


@cache
def catalogue() -> dict[str, CatalogueEntry]:
    tables = tomllib.loads((files(__package__) / "catalogue.toml").read_text(encoding="utf-8"))
    entries = {}
    for name, table in tables.items():
        kind, purpose = table.pop("kind"), table.pop("purpose")
        entries[name] = CatalogueEntry(VisualProtocol(name=name, **table), kind, purpose)
    return entries
