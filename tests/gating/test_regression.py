from dataclasses import replace

import pytest

from spatialtests.answers.metrics import Metric
from spatialtests.benchmarks.definition import Subset
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.core.errors import UsageError
from spatialtests.reporting.failures import failure_text
from spatialtests.reporting.remarks import changes_in
from spatialtests.reporting.report import exit_code_for
from tests.support.engine import replay, run
from tests.support.layouts import cv_bench_row, sphere_row, write_lines, write_parquet
from tests.support.releases import GATE, SIZE, TABLE, answers

MAX_DROP = TABLE + "accuracy = { max_drop = 0.05 }\n"
EGO = '[sphere.size_only.where."viewpoint=ego"]\n'


@pytest.fixture
def accepted(releases):
    releases.accept(answers())
    return releases


def test_rewording_every_reply_passes(accepted):
    result = accepted.evaluate([f"It is on the {side}." for side in answers()], MAX_DROP + "identical = true")
    assert result.verdict == "pass"
    assert len(result.baseline.reworded) == SIZE
    assert result.baseline.broke == result.baseline.fixed == result.baseline.changed == []


def test_breaking_a_quarter_of_the_right_answers_fails_and_shows_three_of_them(accepted):
    result = accepted.evaluate(answers(broken=40), MAX_DROP)
    assert result.verdict == "fail"
    assert result.baseline.broke == [str(number) for number in range(40)]
    lines = failure_text(result).splitlines()
    assert lines[0].startswith("sphere/size_only: accuracy got worse by 0.202, more than the max_drop of 0.050")
    assert [line[:11] for line in lines if line.startswith("  sample")] == [f"  sample {n}:" for n in range(3)]
    assert 'replied "right", read as right; the baseline replied "left"' in lines[3]


def test_samples_are_sorted_by_how_they_changed(accepted):
    replies = answers(broken=1, fixed=1)
    replies[1], replies[170] = "Left.", "no idea"
    found = accepted.evaluate(replies).baseline
    assert found.broke == ["0"]
    assert found.fixed == ["197"]
    assert found.changed == ["170"]
    assert found.reworded == ["1"]


def test_replies_that_became_unparsed_have_their_own_count(accepted):
    replies = answers(broken=1)
    replies[1] = replies[170] = replies[171] = "no idea"
    found = accepted.evaluate(replies).baseline
    assert found.became_unparsed == ["1", "170", "171"]
    assert changes_in(found) == "2 broke, 3 became unparsed (1 of those broke)"


def test_each_slice_has_its_drop_and_its_counts(accepted):
    slices = accepted.evaluate(answers(broken=21, fixed=1)).baseline.slices
    counts = {name: (one.broke, one.fixed) for name, one in slices.items() if name.startswith("viewpoint")}
    assert counts == {"viewpoint=ego": (11, 0), "viewpoint=allo": (10, 1)}
    drop = slices["viewpoint=ego"].drops["accuracy"]
    assert drop.value == pytest.approx(11 / 99)
    assert 0 < drop.low < drop.value < drop.high < 0.2


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ("", "measured"),
        ("accuracy = 0.5", "measured"),  # Guessing scores as much.
        ("accuracy = 0.6", "pass"),
        ("identical = false", "measured"),
        ("identical = true", "fail"),
        ("max_changed = 4", "fail"),  # A fixed answer is a change too.
        ("max_changed = 5", "pass"),
        ('max_changed = "2.5%"', "fail"),
        ("max_changed = 0.03", "pass"),
        ("max_drop = 0.05", "pass"),
        ("max_drop = 0.02", "inconclusive"),
        ("accuracy = { min = 0.9, max_drop = 0.02 }", "fail"),
        ("[defaults]\nmax_drop = 0.05", "pass"),
        ("max_drop = 0.05\n[defaults]\nmax_drop = 0.01", "pass"),
        ("accuracy = 0.6\n[defaults]\nmax_drop = 0.02", "inconclusive"),
        ("max_changed = 5\n[defaults]\nidentical = true", "pass"),
        ("identical = false\n[defaults]\nidentical = true", "measured"),
        (EGO + "max_changed = 2", "fail"),
        (EGO + "max_changed = 3", "pass"),
        ("accuracy = { min = 0.73, confident = true }", "pass"),
        ("accuracy = { min = 0.75, confident = true }", "fail"),
        ("accuracy = { max = 0.85, confident = true }", "fail"),
    ],
)
def test_verdicts_when_three_broke_and_two_were_fixed(accepted, keys, verdict):
    assert accepted.evaluate(answers(broken=3, fixed=2), TABLE + keys).verdict == verdict


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("max_drop = 5", 'Write 0.05 or "5%"'),
        ("max_drop = 0.1\naccuracy = { max_drop = 0.2 }", "Keep one"),
        ("identical = true\nmax_changed = 2", "Keep one"),
        ("identical = 3", "true or false"),
        ("max_changed = -1", "a count such as 3"),
        ("accuracy = { max_drop = 0.1, confident = true }", "applies to min and max"),
        ("[settings]\nfalse_alarm_rate = 0", "above 0"),
        ('[settings]\ninconclusive = "ignore"', "Choose from: warn, block"),
        ("max_drop = 0.05", "has none for sphere/size_only. Make one with `pytest .* --snapshot-update`"),
        (EGO + "identical = true", "need a baseline"),
    ],
)
def test_mistakes(releases, keys, problem):
    with pytest.raises(UsageError, match=problem):
        releases.evaluate(answers(), TABLE + keys)


def test_inconclusive_blocks_unless_it_is_told_not_to(accepted):
    noisy = answers(broken=20, fixed=14)
    results = [accepted.evaluate(noisy, MAX_DROP + keys) for keys in ("", 'settings = { inconclusive = "warn" }')]
    assert [(one.verdict, exit_code_for([one])) for one in results] == [("inconclusive", 1), ("inconclusive", 0)]


def test_the_false_alarm_rate_is_shared_by_every_alarm_in_the_file(accepted):
    replies, alarm = answers(broken=18, fixed=7), "max_proven_drop = 0\n"  # p = 0.022
    assert accepted.evaluate(replies, TABLE + alarm).verdict == "fail"
    assert accepted.evaluate(replies, TABLE + alarm, false_alarm_rate="1%").checks[0].passed
    check = accepted.evaluate(replies, TABLE + alarm + EGO + alarm + EGO.replace("ego", "allo") + alarm).checks[0]
    assert check.passed is True
    assert check.paired.alarm_level == pytest.approx(0.04 / 3)


def test_a_drop_that_is_hidden_in_the_whole_fails_its_slice(accepted):
    replies = ["left" if number % 2 else reply for number, reply in enumerate(answers(broken=38))]
    result = accepted.evaluate(replies, TABLE + "max_drop = 0.1\n" + EGO + "max_drop = 0.1")
    assert [(check.where, check.decision) for check in result.checks] == [("", "pass"), ("viewpoint=ego", "fail")]
    assert result.checks[1].samples == [str(number) for number in range(0, 38, 2)]


def test_losses_on_one_photo_are_one_piece_of_evidence(releases):
    releases.write_rows([sphere_row(number, photo=1 + number // 20) for number in range(SIZE)])
    releases.accept(answers())
    result = releases.evaluate(answers(broken=40), TABLE + "max_drop = 0.35\nmax_proven_drop = 0")
    assert [check.decision for check in result.checks] == ["inconclusive", "pass"]
    assert result.checks[1].paired.p_value == pytest.approx(0.0786, abs=1e-4)  # Two photos: z = √2.


def test_a_graded_score_counts_by_how_much_it_fell(accepted, tmp_path):
    lines = [
        {"gate": GATE, "id": number, "replies": ["left", reply]} for number, reply in enumerate(answers(broken=80))
    ]
    result = accepted.evaluate([], MAX_DROP, model=f"replay:{write_lines(tmp_path / 'orders.jsonl', lines)}")
    assert result.checks[0].value == pytest.approx((80 - 38) / 2 / SIZE)
    assert result.verdict == "fail"
    assert len(result.baseline.broke) == 80
    assert len(result.baseline.fixed) == 38


def test_overall_weighs_each_loss_as_its_average_does(tmp_path):
    sources = ["ADE20K"] * 20 + ["COCO"] * 80
    rows = [cv_bench_row(n, "Relation" if n else "Count", source) for n, source in enumerate(sources)]
    write_parquet(tmp_path / "test_2d.parquet", rows)
    write_parquet(
        tmp_path / "test_3d.parquet", [cv_bench_row(n, ("Depth", "Distance")[n % 2], "Omni3D") for n in range(100, 120)]
    )
    right = {("cv_bench/count", "0"): "F"} | {("cv_bench/relation", str(n)): "B" for n in range(1, 100)}
    right |= {(f"cv_bench/{('depth', 'distance')[n % 2]}", str(n)): "B" for n in range(100, 120)}
    gate = "[cv_bench.overall]\nmax_drop = 0.1\naccuracy_3d = { max_drop = 0.2 }"
    replay(tmp_path, gate, right, update=True)
    result = replay(tmp_path, gate, right | {("cv_bench/relation", str(n)): "A" for n in range(1, 11)})[
        "cv_bench/overall"
    ]
    assert [(check.decision, check.value) for check in result.checks[:2]] == [("fail", 0.5 / 4), ("pass", 0)]
    assert result.checks[0].samples[0] == "relation/1"


def test_where_lower_is_better_a_rise_is_the_drop(releases, monkeypatch):
    def error_rate(score):
        return 1 - score.value

    subset = Subset(
        SIZE, metrics={"accuracy": Metric(), "error_rate": Metric(of_sample=error_rate, lower_is_better=True)}
    )
    monkeypatch.setitem(all_benchmarks(), "sphere", replace(all_benchmarks()["sphere"], subsets={"size_only": subset}))
    releases.accept(answers())
    gate = TABLE + "error_rate = { max_drop = 0.05 }"
    worse, better = releases.evaluate(answers(broken=30), gate), releases.evaluate(answers(fixed=30), gate)
    assert worse.verdict == "fail"
    assert len(worse.checks[0].samples) == 30
    assert better.verdict == "pass"
    with pytest.raises(UsageError, match=r"lower is better here. Write \{ max = 0.2 \}"):
        releases.evaluate(answers(), TABLE + "error_rate = 0.2")


@pytest.mark.parametrize(
    ("replies", "said"),
    [
        (answers(190), '"left" in 380 of 396 replies'),
        ([f"Left, as in case {'x' * n}." for n in range(SIZE)], '"left" in 396 of 396'),
        (["Hello"] * SIZE, '"Hello" in 396 of 396'),
        (answers(170), None),
    ],
    ids=["one answer", "in many wordings", "unread", "varied"],
)
def test_one_answer_to_nearly_everything_is_pointed_out(releases, replies, said):
    warnings = releases.evaluate(replies).warnings
    assert [said in warning for warning in warnings] == ([True] if said else [])


@pytest.mark.parametrize(
    ("version", "broken", "warned"), [("2", 0, True), ("1", 0, False), ("2", 1, False), (None, 0, False)]
)
def test_the_baselines_replies_from_other_weights_are_pointed_out(releases, version, broken, warned):
    releases.accept(answers(), model_version="1")
    result = releases.evaluate(answers(broken=broken), **({"model_version": version} if version else {}))
    assert ["though the weights differ" in warning for warning in result.warnings] == [True] * warned


def test_chance_follows_the_options_the_counts_and_the_targets(tmp_path):
    gates = "[tabletop.counting_easy]\n[tabletop.distance_hard]\n[tabletop.location]"
    results = run(tmp_path, gates, "python:tests.support.models:Watcher", limit=4)
    area = results["tabletop/location"].provenance["tabletop/location"].coordinates.chance
    assert [result.chance["accuracy"] for result in results.values()] == pytest.approx([1 / 4, 1 / 3, area])
