"""A pytest suite that decides whether a vision-language model's spatial skills are good enough to ship."""

# Every pytest run in the environment imports this module, so it stays light.
from spatialtests.records import Reply, Request

__version__ = "0.1.0"
__all__ = ["Reply", "Request", "__version__"]
