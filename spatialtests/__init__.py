"""A pytest suite that decides whether a vision-language model's spatial skills are good enough to ship."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spatialtests.records import Reply, Request

__version__ = "0.1.0"
__all__ = ["Reply", "Request", "__version__"]


def __getattr__(name: str) -> object:
    """Every pytest run in the environment imports this module, and should not pay for the records."""
    if name not in (*__all__, "records"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import spatialtests.records as records

    return records if name == "records" else getattr(records, name)
