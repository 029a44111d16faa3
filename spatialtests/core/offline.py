"""Keeps the Hugging Face libraries from downloading, for commands that only look."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def offline() -> Iterator[None]:
    """As with HF_HUB_OFFLINE=1, which the libraries read only as they are imported."""
    from huggingface_hub import constants

    of_hub = constants.HF_HUB_OFFLINE
    of_datasets = getattr(sys.modules.get("datasets.config"), "HF_HUB_OFFLINE", of_hub)
    _set(hub=True, datasets=True)
    try:
        yield
    finally:
        _set(hub=of_hub, datasets=of_datasets)


def _set(*, hub: bool, datasets: bool) -> None:
    """`datasets` is slow to import, and copies the hub's setting when it is."""
    for name, value in {"huggingface_hub.constants": hub, "datasets.config": datasets}.items():
        if module := sys.modules.get(name):
            vars(module)["HF_HUB_OFFLINE"] = value
