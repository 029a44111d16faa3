"""Which benchmark a file is of, by the names that the harnesses give their files."""

import re
from collections.abc import Iterable
from pathlib import Path

_BENCHMARKS = {
    "3dsr": "threedsr",
    "blink": "blink",
    "cvbench": "cv_bench",
    "embspatial": "embspatial",
    "erqa": "erqa",
    "mindcube": "mindcube",
    "mmsi": "mmsi",
    "omnispatial": "omnispatial",
    "pointbench": "point_bench",
    "realworldqa": "realworldqa",
    "refcoco": "refcoco",
    "refcocog": "refcocog",
    "refcocoplus": "refcoco_plus",
    "refspatial": "refspatial",
    "robospatial": "robospatial",
    "samplessat": "sat",
    "viewspatial": "viewspatial",
    "vsibench": "vsi_bench",
    "vsibenchdebiased": "vsi_bench_debiased",
    "where2place": "where2place",
}
"""By the letters and digits in the harnesses' names for them."""


def benchmark_in(path: Path) -> str | None:
    """The last benchmark in the file's name, which begins with a date or a model. The rows have yet to prove it."""
    letters = _letters(path.stem)
    found = [(letters.rindex(name), len(name), ours) for name, ours in _BENCHMARKS.items() if name in letters]
    return max(found)[2] if found else None


def subset_in(path: Path, subsets: Iterable[str]) -> str | None:
    """The subset that the file's name ends in, as in `samples_blink_counting` or `samples_refspatial_unseen_json`."""
    letters = _letters(path.stem).removesuffix("json")
    return max((subset for subset in subsets if letters.endswith(_letters(subset))), key=len, default=None)


def _letters(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower().replace("+", "plus"))
