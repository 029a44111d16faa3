from pathlib import Path

import pytest
import yaml

from spatialtests.gating.thresholds import load_thresholds
from tests.support.releases import TABLE, answers

WORKFLOW = Path(".github/workflows/spatialtests.yml")


@pytest.mark.parametrize(("job", "options"), [("smoke", ["--tier=smoke"]), ("nightly", [])])
def test_init_writes_a_workflow_that_fetches_gates_and_keeps_the_report(command, job, options):
    assert command("init")[0] == 0
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"][job]["steps"]
    assert ("tier=smoke" in steps[-2]["run"]) == bool(options)
    assert [step["run"].split()[0] for step in steps if "run" in step] == ["python", "spatialtests", "pytest"]
    assert steps[-1]["if"] == "always()"
    assert steps[-1]["with"]["path"] == "spatialtests-report"
    assert command("fetch", *options)[0] == 0


@pytest.mark.parametrize(
    ("name", "gate", "needs_video"), [("robotics", "roboafford/overall", False), ("model-card", "sat/overall", True)]
)
def test_a_named_set_only_measures_and_its_workflow_installs_what_it_needs(command, name, gate, needs_video):
    code, printed = command("init", name)
    assert code == 0
    assert "Its gates only measure" in printed
    gates = load_thresholds(Path("thresholds.toml")).gates
    assert gate in gates
    assert not any(one.thresholds for one in gates.values())
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["smoke"]["steps"]
    assert any("spatialtests[video]" in step.get("run", "") for step in steps) == needs_video


def test_an_unknown_set_is_refused_with_the_known_ones(command, capsys):
    with pytest.raises(SystemExit, match="4"):
        command("init", "robots")
    assert "model-card" in capsys.readouterr().err
    assert not Path("thresholds.toml").exists()


def test_init_overwrites_nothing(command):
    Path("thresholds.toml").write_text("ours")
    assert command("init") == (
        4,
        "ERROR: thresholds.toml exists. Nothing was changed. For the workflow alone, pass --workflow-only.\n",
    )
    assert command("init", "--workflow-only")[0] == 0
    assert Path("thresholds.toml").read_text() == "ours"
    Path("thresholds.toml").unlink()
    WORKFLOW.write_text("ours")
    assert command("init")[0] == 0
    assert WORKFLOW.read_text() == "ours"


def test_list_shows_sizes_and_needs(command, releases):
    releases.accept(answers())
    pointing = '[refspatial.location]\nsettings = { depth = "apple/DepthPro-hf", limit = 9 }'
    Path("thresholds.toml").write_text(f"{TABLE}[blink.overall]\nmax_drop = 0.02\n{pointing}")
    code, printed = command("list", "--data=sphere=data")
    assert code == 0
    pytest.LineMatcher(printed.splitlines()).fnmatch_lines(
        [
            "sphere/size_only * 198 * data in */data * stored * none",
            "blink/overall * 1901 * download of BLINK-Benchmark/BLINK; 14 subsets * MISSING * accuracy drop <= 0.02",
            "refspatial/location * 9 of 100 *a model that points; depth from apple/DepthPro-hf*",
        ]
    )


def test_without_a_file_list_shows_every_gate(command):
    code, printed = command("list")
    assert code == 0
    pytest.LineMatcher(printed.splitlines()).fnmatch_lines(
        ["refcocog/test * 9602 * accuracy, iou_50, blank_gain", "tabletop/overall*"]
    )
    pytest.LineMatcher(printed.splitlines()).fnmatch_lines(
        ["vsi_bench  * 8 * 5130 * 5.4 GB * Apache-2.0", "where2place * 1 * 100 * unknown * unknown"]
    )


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["fetch", "sphear"], 4, "Did you mean 'sphere'?"),
        (["fetch"], 4, "Run `spatialtests init`"),
        (["fetch", "cv_bench/depth", "--data=cv_bench=."], 3, "cv_bench/depth: FAILED"),
        (["list", "--thresholds=absent.toml"], 4, "does not exist"),
    ],
)
def test_mistakes(command, arguments, code, said):
    got, printed = command(*arguments)
    assert got == code, printed
    assert said in printed, printed


def test_a_mistyped_command_is_a_usage_error(command):
    with pytest.raises(SystemExit, match="4"):
        command("compare", "only-one")
