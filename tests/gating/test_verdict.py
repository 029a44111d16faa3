import pytest

from spatialtests.reporting.failures import failure_text
from tests.support.engine import replay
from tests.support.layouts import sphere_row, write_sphere

GATE = "[sphere.size_only]\n"
EGO = '[sphere.size_only.where."viewpoint=ego"]\n'


@pytest.fixture
def judged(tmp_path):
    """11 of 20 right: all ten allo rows and one ego row. One reply is unparsed."""
    write_sphere(tmp_path, "size_only", [sphere_row(n, viewpoint="ego" if n >= 10 else "allo") for n in range(20)])
    replies = {("sphere/size_only", str(n)): text for n, text in enumerate(["left"] * 11 + ["right"] * 8 + ["hmm"])}
    return lambda thresholds, **options: replay(tmp_path, thresholds, replies, **options)["sphere/size_only"]


@pytest.mark.parametrize(
    ("thresholds", "verdict"),
    [
        (GATE + "accuracy = 0.55", "pass"),
        (GATE + "accuracy = 0.5501", "fail"),
        (GATE + "accuracy = { max = 0.5 }", "fail"),
        (GATE + "order_agreement = 0.95", "measured"),
        (GATE + "max_unparsed = 0.05", "measured"),
        (GATE + "accuracy = 0.5\nmax_unparsed = 0.04", "fail"),
        (GATE + "accuracy = 0.5\nmin_samples = 21", "error"),
        (GATE + "min_samples = 20", "measured"),
        (GATE, "measured"),
        ("[defaults]\nmax_unparsed = 0.05\n" + GATE, "measured"),
        ("[defaults]\nmax_unparsed = 0\n" + GATE + "accuracy = 0.5", "fail"),
        ("[defaults]\nmax_unparsed = 0\n" + GATE + "accuracy = 0.55\nmax_unparsed = 0.1", "pass"),
        (GATE + "accuracy = 0.5\n" + EGO + "accuracy = 0.2", "fail"),
        (EGO + "accuracy = 0.1\nmin_samples = 10", "measured"),
        (EGO.replace("ego", "allo") + "accuracy = 0.9\nmin_samples = 10", "pass"),
    ],
)
def test_verdicts(judged, thresholds, verdict):
    assert judged(thresholds).verdict == verdict


def test_a_failing_slice_shows_its_own_figures_and_samples(judged):
    lines = failure_text(judged(EGO + "accuracy = 0.2")).splitlines()
    assert lines[0].startswith("sphere/size_only where viewpoint=ego: accuracy 0.100 is below the minimum of 0.200")
    assert lines[1] == "  95% interval 0.003 to 0.445, n = 10, unparsed 10.0%"
    assert lines[2].startswith("  sample 11:")


def test_a_near_miss_does_not_look_like_a_tie(judged):
    assert "0.5500 is below the minimum of 0.5501" in failure_text(judged(GATE + "accuracy = 0.5501"))


def test_a_slice_with_no_samples_cannot_pass(judged):
    result = judged(EGO + "accuracy = 0\n" + EGO.replace("ego", "allo") + "accuracy = 0", limit=1)
    assert result.verdict == "error"
    assert "cannot be checked" in result.error
