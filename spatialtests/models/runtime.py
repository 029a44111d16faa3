"""The libraries and the kind of device that a model runs on. They change its replies, and so are in the cache key."""

from collections.abc import Iterable, Sequence
from importlib.metadata import PackageNotFoundError, version
from typing import Self

from pydantic import BaseModel

from spatialtests.core.hardware import device_kind

_ALWAYS = ("transformers", "torch", "torchvision")


class Runtime(BaseModel):
    """The versions of a model's libraries, and its kind of device."""

    versions: dict[str, str | None]
    """None for a library that is not installed."""
    device: str

    @classmethod
    def here(cls, libraries: Iterable[str]) -> Self:
        """This machine's runtime. `libraries` are those that the model needs beside transformers and torch."""
        return cls(versions={name: version_of(name) for name in sorted({*_ALWAYS, *libraries})}, device=device_kind())

    @classmethod
    def joined(cls, nodes: Sequence["Runtime"]) -> Self:
        """A cluster's runtime, since any node may give a reply. If the nodes are alike, it is that of each."""
        versions = {name: _all_of(node.versions[name] for node in nodes) for name in nodes[0].versions}
        return cls(versions=versions, device=str(_all_of(node.device for node in nodes)))

    def on(self, device: str) -> object:
        """Its part of the cache key, given the model's `device` argument."""
        return self.versions, self.kind_of(device)

    def kind_of(self, device: str) -> str:
        return device if device in ("cpu", "mps") else self.device


def main_versions() -> dict[str, str]:
    """The versions that reports and snapshots record of every run."""
    return {name: version(name) for name in ("spatialtests", "transformers", "torch", "datasets")}


def version_of(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def _all_of(values: Iterable[str | None]) -> str | None:
    return " and ".join(sorted({value for value in values if value})) or None
