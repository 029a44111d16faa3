"""A new kind of answer and a new back end are one module and one line each, as docs/contributing.md shows them."""

import re
import sys
from pathlib import Path
from types import ModuleType
from unittest import mock

import pytest

from spatialtests import Benchmark, Question, Rows, Sample, Source, Subset
from spatialtests.benchmarks.validation import validated
from tests.support.layouts import picture
from tests.support.reports import packed_in

PAGE = (Path(__file__).parents[1] / "docs/contributing.md").read_text()
CLOCK, REGISTER_CLOCK, OFFSET, REGISTER_OFFSET = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)
IMPORTS = """
from clock import Clock
from offset import Offset
from spatialtests.benchmarks.custom.forms import FORMS, CustomForm
from spatialtests.models.registry import BACKENDS
"""


@pytest.fixture
def extended(project):
    project.pytester.makepyfile(clock=CLOCK, offset=OFFSET)
    project.pytester.makeconftest(IMPORTS + REGISTER_CLOCK + REGISTER_OFFSET)
    lines = ["image,question,answer"]
    for number in range(36):
        (project.path / f"{number}.png").write_bytes(picture(str(number)))
        lines.append(f"{number}.png,Where is ship {number % 12 + 1}?,{number % 12 + 1}")
    (project.path / "ships.csv").write_text("\n".join(lines))
    project.thresholds('[sea.ships]\nfile = "ships.csv"\nform = "clock"\naccuracy = 0.9\nblank_gain = { max = 0.5 }')
    return project


def test_they_gate_cache_and_compare_like_any_other(extended):
    accepted = ("--model=offset:0", "--model-version=1")
    assert extended.run(*accepted, "--snapshot-update", "-n", "2").ret == 0
    assert extended.report["model"]["backend"] == "offset"
    assert extended.report["gates"]["sea/ships"]["chance"]["accuracy"] == pytest.approx(2 / 12)
    assert extended.samples[0]["prompt"] == "Where is ship 1? Answer as on a clock."
    assert extended.samples[0]["answer"] == {"hour": 1}

    assert extended.run(*accepted).ret == 0
    assert extended.report["asked"] == 0

    result = extended.run("--model=offset:1")
    assert result.ret == 1
    assert extended.accuracy("sea/ships") == 0.5
    assert len(extended.report["gates"]["sea/ships"]["baseline"]["broke"]) == 36
    result.stdout.fnmatch_lines(["*read as 2 o'clock*"])
    assert "read as 2 o'clock" in str(packed_in(extended.path / "spatialtests-report", "samples"))


def test_the_form_suits_a_benchmark_from_another_package():
    module = ModuleType("clock")
    with mock.patch.dict(sys.modules, clock=module):
        exec(CLOCK, vars(module))
    sample = Sample("0", (Question("Where?", (), module.Clock()),), module.Hour(3), "0")
    benchmark = validated(Benchmark.of("sea", {"ships": Subset()}, lambda subset, source: Rows([sample], "here")))
    assert benchmark.load("ships", Source()).samples[0].truth == module.Hour(3)
