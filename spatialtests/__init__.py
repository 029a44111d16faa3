"""A pytest suite that decides whether a vision-language model's spatial skills are good enough to ship."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spatialtests.answers.choice import Choice
    from spatialtests.answers.count import Count
    from spatialtests.answers.measurement.form import Measurement
    from spatialtests.answers.measurement.quantities import TrueQuantity
    from spatialtests.answers.metrics import Metric
    from spatialtests.answers.places.form import Places
    from spatialtests.answers.places.targets import Target
    from spatialtests.answers.sample import Question, Sample
    from spatialtests.answers.text.form import FreeText
    from spatialtests.answers.yes_no import YesNo
    from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
    from spatialtests.core.clips import LazyClip
    from spatialtests.core.images import LazyImage
    from spatialtests.core.records import Clip, Reply, Request
    from spatialtests.core.regions import Mask, Shape
    from spatialtests.engine.callback import GateCallback
    from spatialtests.engine.evaluation import Evaluation, evaluate

__version__ = "0.1.0"

__all__ = [
    "Benchmark", "Choice", "Clip", "Count", "Evaluation", "FreeText", "GateCallback", "LazyClip", "LazyImage", "Mask",
    "Measurement", "Metric", "Places", "Pointing", "Question", "Reply", "Request", "Rows", "Sample", "Shape", "Source",
    "Subset", "Target", "TrueQuantity", "YesNo", "__version__", "evaluate",
]  # fmt: skip

_HOMES = (
    *("core.records", "core.images", "core.regions", "answers.sample", "answers.metrics", "answers.choice"),
    *("answers.count", "answers.yes_no", "answers.text.form", "answers.places.form", "answers.places.targets"),
    *("answers.measurement.form", "answers.measurement.quantities", "core.clips", "benchmarks.definition"),
    *("engine.evaluation", "engine.callback"),  # Last, since they import torch.
)


def __getattr__(name: str) -> object:
    """Every pytest run in the environment imports this module, and should pay for none of those."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES)
    return next(getattr(home, name) for home in homes if hasattr(home, name))
