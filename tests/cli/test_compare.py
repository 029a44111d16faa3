import json
import shutil
from pathlib import Path

import pytest

from spatialtests.reporting.failures import failure_text
from spatialtests.reporting.report import exit_code_for
from tests.support.layouts import read_lines, refcoco_row, sphere_row, write_lines, write_split
from tests.support.releases import GATE, TABLE, answers
from tests.support.reports import write_report

MAX_DROP = TABLE + "max_drop = 0.05\n"


def compared(command, thresholds, *options):
    Path("thresholds.toml").write_text(thresholds)
    return command("compare", "old", "new/report.json", *options)


def edit(path, change):
    written = json.loads(Path(path).read_text())
    change(written)
    Path(path).write_text(json.dumps(written))


@pytest.mark.parametrize(
    ("replies", "thresholds", "code"),
    [
        (answers(broken=40), MAX_DROP, 1),
        (answers(broken=2, fixed=2), MAX_DROP, 0),
        (answers(broken=20, fixed=15), MAX_DROP, 1),
        (answers(broken=20, fixed=15), MAX_DROP + '[settings]\ninconclusive = "warn"', 0),
        (answers(broken=14), TABLE + "max_drop = 0.2\nmax_proven_drop = 0", 1),
        (answers(), TABLE + "accuracy = 0.5\nmax_unparsed = 0", 5),
        (answers(broken=1), TABLE + "identical = true", 1),
        (answers(fixed=1), TABLE + "accuracy = 0.9\norder_agreement = { max_drop = 0.1 }", 1),
        (answers(broken=40), TABLE + '[sphere.size_only.where."viewpoint=ego"]\nmax_drop = 0.1', 1),
        (answers(broken=40), TABLE, 5),
        ([None, *answers()[1:]], MAX_DROP, 3),
    ],
)
def test_it_exits_and_explains_as_the_gate_would_without_model_or_data(
    command, report, releases, replies, thresholds, code
):
    report("old", answers()), report("new", replies)
    releases.accept(answers())
    gate = releases.evaluate(replies, thresholds)
    shutil.rmtree("data"), Path("replies.jsonl").unlink()
    got, printed = compared(command, thresholds)
    assert got == exit_code_for([gate]) == code
    assert not gate.blocks or failure_text(gate) in printed


@pytest.mark.parametrize(("old", "new", "code"), [("{}.", "So {}", 0), ("So {}", "So {}", 0), ("So {}", "{}", 3)])
def test_an_earlier_readers_report_serves_where_its_readings_cannot_differ(command, report, old, new, code):
    report("old", list(map(old.format, answers()))), report("new", list(map(new.format, answers())))
    edit("old/report.json", lambda one: one["gates"][GATE]["provenance"][GATE].update(reader_version=1))
    assert compared(command, MAX_DROP)[0] == code


def test_a_corrected_label_counts_for_the_old_run_too(command, report, releases):
    report("old", answers())
    releases.write_rows([sphere_row(0, answer="right"), *releases.rows[1:]])
    report("new", answers())
    code, printed = compared(command, TABLE + "identical = true")
    assert code == 0
    assert 'the label changed for 1 sample (0 from "left" to "right")' in printed


def test_reports_without_hashes_are_compared_and_still_refused_on_other_photos(command, report, releases):
    def as_first_released(name):
        lines = read_lines(path := report(name, answers()) / "samples.jsonl")
        write_lines(path, [{key: line[key] for key in line if key not in added} for line in lines])

    added = ("images_hash", "question_hash", "measures")
    as_first_released("old"), as_first_released("new")
    assert compared(command, MAX_DROP)[0] == 0
    releases.write_rows([sphere_row(0, photo=1), *releases.rows[1:]])
    as_first_released("new")
    assert compared(command, MAX_DROP)[0] == 3


def test_a_limited_run_can_be_judged_but_cannot_be_the_baseline_of_a_full_one(command, report):
    report("old", answers()), report("new", answers(), limit=100)
    code, printed = compared(command, MAX_DROP, "--markdown")
    assert code == 0
    assert "| partial: 100 of 198 |" in printed
    assert command("compare", "new", "old")[0] == 3


def test_boxes_are_compared_by_their_stored_overlap(command, tmp_path):
    write_split(tmp_path / "data", "val", [refcoco_row(number) for number in range(12)])
    gate = '[refcoco.val]\nmin_samples = 12\nsettings = { ask_for = "box" }\n'
    Path("thresholds.toml").write_text(gate)
    for name, box in (("old", "[0.5, 0.5, 0.9, 0.9]"), ("new", "[0.6, 0.6, 0.7, 0.7]")):
        lines = [{"gate": "refcoco/val", "id": f"{number}/0", "reply": box} for number in range(12)]
        write_report(tmp_path, name, f"replay:{write_lines(tmp_path / 'boxes.jsonl', lines)}")
    code, printed = compared(command, gate + "iou_50 = { max_drop = 0.5 }")
    assert code == 1
    assert "iou_50 got worse by 1.000" in printed
    first, *others = read_lines(Path("old/samples.jsonl"))
    write_lines(Path("old/samples.jsonl"), [first | {"truth": {"xywh": [0, 0, 1, 1]}}, *others])
    assert "cannot compare 1 sample (0/0)" in command("compare", "old", "new")[1], "a report cannot score a box anew"
    write_lines(Path("old/samples.jsonl"), [line | {"measures": {}} for line in read_lines(Path("old/samples.jsonl"))])
    code, printed = command("compare", "old", "new")
    assert code == 4
    assert "does not hold each sample's iou_50. Score it again" in printed


def test_a_gate_that_the_file_does_not_list_is_named(command, report):
    report("old", answers()), report("new", answers(), TABLE + "accuracy = 0.9")
    code, printed = compared(command, "[blink.jigsaw]", "--markdown")
    assert code == 5
    assert f"does not list them: {GATE} (fail)" in printed


def test_a_sample_that_moved_to_another_slice_is_still_set_beside_itself(command, report, releases):
    report("old", answers())
    releases.write_rows([sphere_row(number, viewpoint="ego" if number < 99 else "allo") for number in range(198)])
    report("new", answers())
    assert compared(command, '[sphere.size_only.where."viewpoint=ego"]\nmax_drop = 0.04')[0] == 0


@pytest.mark.parametrize(
    ("damage", "code", "said"),
    [
        (lambda: edit("new/report.json", lambda report: report.update(exit_code=2)), 2, "INTERRUPTED"),
        (lambda: edit("new/report.json", lambda report: report.update(stopped_early=True)), 2, "INTERRUPTED"),
        (lambda: edit("new/report.json", lambda report: report.update(exit_code=1, not_run=["x"])), 2, "INTERRUPTED"),
        (lambda: edit("old/report.json", lambda report: report.update(gates={})), 4, f"no scores for {GATE}"),
        (lambda: edit("new/report.json", lambda report: report.update(gates={})), 5, "NOTHING WAS CHECKED"),
        (lambda: edit("old/report.json", lambda report: report.update(format=2)), 4, "Upgrade spatialtests"),
        (lambda: edit("old/report.json", lambda report: report.pop("model")), 4, "is not a report (model"),
        (
            lambda: edit(
                "old/report.json", lambda one: one["gates"][GATE]["provenance"][GATE].update(scorer_version=0)
            ),
            3,
            "scored by different releases",
        ),
        (lambda: Path("old/report.json").write_text("{"), 4, "is not JSON"),
        (lambda: shutil.rmtree("old"), 4, "does not exist"),
        (lambda: shutil.copy("old/samples.jsonl", "new"), 4, "come from two runs"),
        (lambda: Path("new/samples.jsonl").write_text(""), 4, "cut short"),
        (lambda: Path("new/samples.jsonl").write_text("{}"), 4, "line 1 is damaged"),
    ],
)
def test_a_report_that_is_not_whole_never_passes(command, report, damage, code, said):
    report("old", answers()), report("new", answers(fixed=1))
    damage()
    got, printed = compared(command, MAX_DROP)
    assert got == code, printed
    assert said in printed, printed
