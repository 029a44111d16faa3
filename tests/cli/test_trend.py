"""`spatialtests trend`."""

import csv
import json
import re
from pathlib import Path

import pytest

from spatialtests.reporting.report import Report, exit_code_for
from tests.support.releases import GATE, TABLE, answers

FLOOR = f"{TABLE}accuracy = 0.7"
FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def trend(command):
    """Gives the CSV's rows, the page and the output."""

    def run(*arguments):
        code, output = command("trend", *arguments)
        assert code == 0, output
        with Path("spatialtests-trend/trend.csv").open(newline="") as table:
            return list(csv.DictReader(table)), Path("spatialtests-trend/trend.html").read_text(), output

    return run


@pytest.fixture
def report(releases, command):
    """Writes report.json alone, which is all that a trend reads."""

    def write(name, replies, thresholds, **options):
        result = releases.evaluate(replies, thresholds, **options)
        run = {"model": {"spec": name, "backend": "replay"}, "thresholds": "", "asked": 0, "reused": 0, "not_run": []}
        Path(name).mkdir(parents=True)
        content = Report(exit_code=exit_code_for([result]), gates={GATE: result}, **run)
        Path(name, "report.json").write_text(content.model_dump_json())
        return Path(name)

    return write


@pytest.fixture
def copies(report):
    """Writes one report again and again, with other values at its top level."""
    content = json.loads((report("original", answers(), FLOOR) / "report.json").read_text())

    def write(name, spec="model", **values):
        Path(name).mkdir(parents=True)
        Path(name, "report.json").write_text(
            json.dumps(content | {"model": content["model"] | {"spec": spec}} | values)
        )
        return name

    return write


def column(rows, name):
    return [row[name] for row in rows]


def test_it_shows_the_scores_the_baseline_and_the_first_break_by_step(releases, report, trend):
    releases.accept(answers(150), FLOOR)
    rights = {1000: 100, 5: 90, 200: 160, 3000: 110}
    reports = {step: report(f"runs/step-{step}", answers(right), FLOOR) for step, right in rights.items()}
    rows, page, output = trend("runs")
    assert column(rows, "step") == ["5", "200", "1000", "3000"]
    assert column(rows, "first_break") == ["0", "0", "1", "0"]
    for row in rows:
        stored = json.loads((reports[int(row["step"])] / "report.json").read_text())["gates"][GATE]["metrics"]
        assert [float(row[name]) for name in ("score", "low", "high")] == list(stored["accuracy"].values())
        assert float(row["baseline"]) == pytest.approx(150 / 198)
        assert row["marks"] == ""
    assert "step 1000 (runs/step-1000)" in output
    assert "First break: step 1000" in page
    assert "blocks in its first run too" in page
    assert not re.search(r"<script|src=|https?:|url\(", page)

    path = re.search(r'class="score" d="(.*?)"', page)[1]
    xs, ys = zip(*(map(float, point) for point in re.findall(r"([\d.]+),([\d.]+)", path)), strict=True)
    assert (xs[2] - xs[0]) / (xs[3] - xs[0]) == pytest.approx(995 / 2995, abs=0.01)
    assert (ys[0] - ys[2]) / (ys[0] - ys[1]) == pytest.approx(10 / 70, abs=0.01)


def test_runs_that_are_not_like_the_others_are_marked_and_kept(releases, report, copies, trend):
    reports = [
        report("usual", answers(), FLOOR),
        report("broken", [None, *answers()[1:]], FLOOR),
        report("limited", answers(), FLOOR, limit=50),
        report("stopped", answers(20), FLOOR, early_stop=True),
        report("capped", answers(), FLOOR, max_new_tokens=7),
        report("prompted", answers(), FLOOR, prompt="Look. {prompt}"),
        copies("without", gates={}),
    ]
    releases.write_rows([releases.rows[0] | {"answer": "right"}, *releases.rows[1:]])
    rows, page, _ = trend(*reports, report("relabelled", answers(), FLOOR), "--by=given")
    marks = {Path(row["report"]).name: row["marks"] for row in rows if row["gate"] == GATE}
    expected = {
        "usual": "",
        "broken": "error: 1 of 198 samples got no reply.*",
        "limited": "partial: 50 of 198; other data: limit was not set, and is 50",
        "stopped": r"stopped: \d+ of 198.*",
        "capped": r"asked differently: max_new_tokens was \d+, and is 7",
        "prompted": "asked differently: the prompt is another",
        "without": "not run",
        "relabelled": "other data: its samples, labels or images are not the same",
    }
    assert list(marks) == list(expected)
    assert {name: mark for name, mark in marks.items() if not re.fullmatch(expected[name], mark)} == {}
    assert rows[1]["score"] == rows[3]["low"] == "" != rows[3]["score"]
    assert column(rows, "first_break").index("1") == 3
    assert set(re.findall(r'class="score" d="(.*?)"', page)) == {""}


def test_limited_runs_do_not_make_a_full_one_look_unusual(report, trend):
    limited = [report(name, answers(), FLOOR, limit=50) for name in ("a", "b")]
    rows, _, _ = trend(*limited, report("full", answers(), FLOOR), "--by=given")
    assert [bool(marks) for marks in column(rows, "marks")] == [True, True, False]


def test_a_waiver_and_an_exclusion_show_with_their_reasons(report, trend):
    exemptions = 'waive = { until = 2999-01-01, reason = "ROB-1" }\nexclude = { "3" = "blurred" }'
    (row,), _, _ = trend(report("waived", answers(20), f"{FLOOR}\n{exemptions}"))
    assert (row["verdict"], row["first_break"]) == ("waived", "0")
    assert row["marks"] == f"waived: {GATE} until 2999-01-01, ROB-1; excluded: 3, blurred"


def test_steps_order_one_training_run_and_dates_any_other(copies, trend):
    late = copies("a", "v6/checkpoint-900", finished="2026-03-01T12:00:00+00:00")
    early = copies("b", "v6/checkpoint-80", finished="2026-03-02T12:00:00+00:00")
    other = copies("c", "v7/checkpoint-10", finished="2026-03-02T13:00:00+05:00")
    assert column(trend(late, early)[0], "report") == ["b", "a"]
    assert column(trend(early, other, late)[0], "report") == ["a", "c", "b"]
    assert column(trend(early, other, late, "--by=step")[0], "report") == ["c", "b", "a"]


def test_users_text_stays_text(copies, trend):
    gates = {"@lab/<b>": {"name": "@lab/<b>", "verdict": "error", "error": "<img src=x>\n=1"}}
    (row,), page, _ = trend(copies("+1", "=HYPERLINK(1)\x1b<script>", gates=gates))
    assert (row["gate"], row["report"], row["model"]) == ("'@lab/<b>", "'+1", r"'=HYPERLINK(1)\x1b<script>")
    assert not re.search("<b>|<img|<script|\x1b", page)
    assert "&lt;img src=x&gt;" in page


def test_every_released_report_opens(trend):
    reports = sorted(FORMATS.glob("*/*report/report.json"))
    rows, _, _ = trend(*reports)
    stored = [gate["verdict"] for path in reports for gate in json.loads(path.read_text())["gates"].values()]
    assert sorted(row["verdict"] for row in rows if row["score"]) == sorted(stored) != []


def test_bad_input_is_refused(copies, command):
    refusals = {
        "does not exist": ["missing"],
        "not a date": [copies("undated", finished="soon")],
        "has a gate": [copies("empty", gates={})],
        "is not known": ["original", "--by=step"],
    }
    for message, arguments in refusals.items():
        code, output = command("trend", *arguments)
        assert code == 4
        assert message in output
    assert not Path("spatialtests-trend").exists()
