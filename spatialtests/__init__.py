"""A pytest suite that decides whether a vision-language model's spatial skills are good enough to ship."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spatialtests.benchmarks import Benchmark, Pointing, Rows, Source, Subset
    from spatialtests.images import LazyImage
    from spatialtests.reading import Choice, Count, FreeText, Measurement, Places, YesNo
    from spatialtests.records import Question, Reply, Request, Sample
    from spatialtests.scoring.metrics import Metric
    from spatialtests.scoring.quantities import TrueQuantity
    from spatialtests.scoring.regions import Mask, Shape
    from spatialtests.scoring.targets import Target

__version__ = "0.1.0"
__all__ = [
    "Benchmark", "Choice", "Count", "FreeText", "LazyImage", "Mask", "Measurement", "Metric", "Places", "Pointing",
    "Question", "Reply", "Request", "Rows", "Sample", "Shape", "Source", "Subset", "Target", "TrueQuantity", "YesNo",
    "__version__",
]  # fmt: skip
_HOMES = (
    *("records", "images", "reading"),
    *("scoring.metrics", "scoring.quantities", "scoring.regions", "scoring.targets", "benchmarks"),
)


def __getattr__(name: str) -> object:
    """Every pytest run in the environment imports this module, and should pay for none of those."""
    homes = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES)
    if name == "records":
        return next(homes)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return next(getattr(home, name) for home in homes if hasattr(home, name))
