from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

import spatialtests.gates
from spatialtests.answers.sample import Sample
from spatialtests.benchmarks.definition import Rows
from spatialtests.benchmarks.registry import all_benchmarks

SAMPLES = [Sample(str(n), (), "A", str(n), {"viewpoint": "ego" if n < 15 else "allo"}) for n in range(60)]


def drawn(samples, limit):
    return {sample.id for sample in Rows(samples, "test").limited(limit).samples}


@given(st.permutations(SAMPLES), st.integers(1, 70))
def test_a_limit_draws_the_same_rows_in_any_order_and_keeps_smaller_draws(shuffled, limit):
    assert drawn(shuffled, limit) == drawn(SAMPLES, limit) <= drawn(SAMPLES, limit + 1)
    assert len(drawn(shuffled, limit)) == min(limit, 60)


def test_a_limit_keeps_the_slices_proportions_and_is_not_the_first_rows():
    rows = Rows(SAMPLES, "test").limited(20)
    assert Counter(sample.slices["viewpoint"] for sample in rows.samples) == {"ego": 5, "allo": 15}
    assert drawn(SAMPLES[:15], 5) != {"0", "1", "2", "3", "4"}


def test_every_benchmark_has_its_gate_module():
    modules = {path.stem for path in Path(spatialtests.gates.__file__).parent.glob("test_*.py")}
    assert modules == {f"test_{name}" for name in all_benchmarks()}
