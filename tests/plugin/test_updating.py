"""`--snapshot-update` stores a run that passes, whole or not at all, and a baseline is compared only with its like."""

import json
import os

import pytest

from tests.support import lab
from tests.support.layouts import refspatial_row, write_split

BOTH = "[defaults]\nmax_drop = 0.1\n" + lab.table() + lab.table("more")
DIE_AT_THE_SECOND_FILE = """
import os, signal

replace = os.replace

def dying(source, target):
    if str(target).endswith("sides.answers") and os.environ.get("FAULT"):
        if os.environ["FAULT"] == "full":
            raise OSError(28, "No space left on device")
        if os.environ["FAULT"] == "both":
            os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target)

os.replace = dying
"""


def stored(project):
    """Every file, hidden ones too."""
    return {path: path.read_bytes() for path in (project.path / "__snapshots__").rglob("*") if path.is_file()}


@pytest.fixture
def accepted(gate, project):
    lab.write_rows(project.path, "more")
    project.thresholds(BOTH, few_rows=False)
    assert gate("--snapshot-update").ret == 0
    return stored(project)


@pytest.mark.parametrize("keys", ["", "max_drop = 0.1", "accuracy = 0.9", "identical = true"])
def test_a_mute_model_replaces_no_baseline(gate, project, accepted, keys):
    result = gate("--snapshot-update", keys=keys, manner="mute")
    assert result.ret == 1
    assert stored(project) == accepted
    result.stdout.fnmatch_lines(["*No baseline was stored or changed*--force-update*"])


def test_a_mute_model_or_one_under_its_floor_is_no_first_baseline_either(gate, project):
    assert gate("--snapshot-update", keys="", manner="mute").ret == 1
    assert gate("--snapshot-update", keys="accuracy = 0.9", wrong=20).ret == 1
    assert not stored(project)


def test_one_failing_gate_keeps_all_baselines_until_the_update_is_forced(gate, project, accepted):
    project.thresholds(lab.table(keys="accuracy = 0.9") + lab.table("more", "accuracy = 0.7"), few_rows=False)
    assert gate("--snapshot-update", wrong=20).ret == 1
    assert stored(project) == accepted
    assert gate("--force-update", wrong=20).ret == 4

    assert gate("--snapshot-update", "--force-update", wrong=20).ret == 1
    assert [json.loads(text.splitlines()[0])["forced"] for text in stored(project).values()] == [True, True]
    gate().stdout.fnmatch_lines(["WARNING: the baseline of lab/sides, lab/more * was stored by force."])
    assert gate("--snapshot-update", "--force-update").ret == 0
    assert stored(project) == accepted


def test_a_failing_test_of_your_own_stores_nothing(gate, project, accepted):
    project.pytester.makepyfile(test_own="def test_own(model): assert False")
    assert gate("--snapshot-update", "test_own.py", manner="wordy").ret == 1
    assert stored(project) == accepted


@pytest.mark.parametrize(("fault", "code"), [("full", 3), ("one", -9), ("both", -9)])
def test_an_update_that_is_cut_off_leaves_the_old_baselines_and_nothing_else(
    project, accepted, monkeypatch, fault, code
):
    """With `both`, the parent that would clean up is killed too, and the next run has to."""
    project.pytester.makeconftest(DIE_AT_THE_SECOND_FILE)
    monkeypatch.setenv("TMPDIR", str(scratch := project.pytester.mkdir("scratch")))
    samples = project.samples
    monkeypatch.setenv("FAULT", fault)
    assert project.run(lab.MODEL, "--snapshot-update", manner="wordy").ret == code
    assert project.samples == samples
    if fault == "both":
        monkeypatch.delenv("FAULT")
        assert project.run(lab.MODEL).ret == 0
        assert {line["change"] for line in project.samples} == {"same"}
    else:
        assert not os.listdir(scratch)  # noqa: PTH208
    assert stored(project) == accepted


@pytest.mark.parametrize(
    ("option", "setting", "named"),
    [
        ("--prompt={prompt} Look closely.", "prompt", "the prompt is another on every sample"),
        ("--max-new-tokens=999", "max_new_tokens", "max_new_tokens was 256, and is 999"),
        ("--thinking-budget=1", "thinking_budget", "max_new_tokens was 256, and is 257"),
    ],
)
def test_another_way_of_asking_is_refused_unless_it_is_declared(gate, project, accepted, option, setting, named):
    result = gate(option)
    assert result.ret == 3
    assert project.report["asked"] == 0
    result.stdout.fnmatch_lines([f"*asked in another way: {named}. *--changed=*"])
    assert gate(option, "--changed=depth").ret == 3
    result = gate(option, f"--changed={setting}")
    assert result.ret == 0
    result.stdout.fnmatch_lines([f"WARNING: asked unlike the baseline on *: {named}."])


def test_a_worse_model_is_not_stored_for_having_been_asked_in_another_way(gate, project, accepted):
    assert gate("--snapshot-update", "--max-new-tokens=9", wrong=30).ret == 1
    assert gate("--snapshot-update", "--max-new-tokens=9").ret == 0


@pytest.mark.parametrize(
    ("option", "setting"), [("--coordinates=thousand", "coordinates"), ("--depth=dataset", "depth")]
)
def test_another_frame_or_depth_is_refused_unless_it_is_declared(project, option, setting):
    write_split(project.path / "data", "location", [refspatial_row(number) for number in range(3)])
    project.thresholds("[settings]\nlimit = 2\n[tabletop.location]\nmax_proven_drop = 0")
    assert project.run_here("--snapshot-update", reply="(0.5, 0.5)").ret == 0
    result = project.run_here(option, reply="(0.5, 0.5)")
    assert result.ret == 3
    assert not project.loads
    result.stdout.fnmatch_lines([f"*{setting} was *--changed={setting} if*"])
    project.thresholds(f'[settings]\nlimit = 2\nchanged = "{setting}"\n[tabletop.location]\nmax_proven_drop = 0')
    assert project.run_here(option, reply="(0.5, 0.5)").ret == 5


def test_a_new_row_lets_no_worse_model_become_the_baseline(gate, project, accepted):
    lab.write_rows(project.path, rows=101)
    result = gate("--snapshot-update", "-k", "sides", wrong=30)
    assert result.ret == 1
    assert stored(project) == accepted
    result.stdout.fnmatch_lines(
        ["lab/sides without the samples that *: accuracy got worse by 0.300*", "*cannot compare 1 sample (100)*"]
    )
    assert gate("--snapshot-update", "-k", "sides").ret == 0
    assert stored(project) != accepted


def test_an_alarm_on_a_probe_does_not_keep_accuracy_from_being_compared(gate, project):
    assert gate("--snapshot-update", keys="").ret == 0
    assert gate("--snapshot-update", keys="blank_gain = { max_proven_drop = 0 }", wrong=30).ret == 1
    assert gate("--snapshot-update").ret == 0
    assert gate("--snapshot-update", wrong=30).ret == 1


def test_a_floor_on_one_slice_does_not_let_a_worse_model_become_the_baseline(gate):
    assert gate("--snapshot-update", keys='[lab.sides.where."site=night"]\naccuracy = 0.9').ret == 0
    assert gate("--snapshot-update", first=20, wrong=50).ret == 1


def test_a_new_member_does_not_switch_off_its_pools_comparison(gate, project, accepted):
    lab.write_rows(project.path, "new")
    members = "".join(lab.table(subset, "accuracy = 0.6") for subset in ("sides", "more", "new"))
    project.thresholds(f"{members}[lab.pooled]\nmax_drop = 0.1", few_rows=False)
    assert gate("--snapshot-update", wrong=30).ret == 1
    assert project.verdicts["lab/pooled"] == "fail"
    assert stored(project) == accepted
    assert gate("--snapshot-update", wrong=5).ret == 0


def test_a_subset_whose_samples_are_all_new_does_not_switch_off_the_comparison_of_overall(gate, project):
    lab.write_rows(project.path, "more")
    project.thresholds(lab.table() + lab.table("more") + "[lab.overall]\nmax_drop = 0.1", few_rows=False)
    assert gate("--snapshot-update", "-k", "overall").ret == 0
    rows = project.path / "more.csv"
    rows.write_text(rows.read_text().replace("Where is", "Where now is"))
    assert gate("--snapshot-update", "-k", "overall", wrong=30).ret == 1
    assert gate("--snapshot-update", "-k", "overall").ret == 0


def test_a_damaged_baseline_is_replaced_with_a_warning(gate, project, accepted):
    (project.path / "__snapshots__/lab/sides.answers").write_text("<<<<<<< HEAD")
    result = gate("--snapshot-update")
    assert result.ret == 0
    result.stdout.fnmatch_lines(
        ["WARNING: lab/sides: this run is compared with the old baseline on no sample, since *"]
    )
