from xml.etree import ElementTree

import pytest

from tests.support.releases import GATE, TABLE, Releases, answers

OTHER = "sphere/distance_only"
BOTH = "[defaults]\nmax_drop = 0.05\n" + TABLE + "[sphere.distance_only]\n"


@pytest.fixture
def releases(project):
    made = Releases(project.path)
    made.write_rows(made.rows, "distance_only")
    return made


def run(project, releases, replies, *arguments, gates=(GATE, OTHER)):
    return (project.run if "-n" in arguments else project.run_here)(
        f"--model={releases.recording(replies, gates)}", *arguments
    )


def stored(project):
    return {path.stem: path.read_bytes() for path in project.path.glob("__snapshots__/**/*") if path.is_file()}


def test_from_no_baseline_to_a_regression(project, releases, monkeypatch):
    project.thresholds(BOTH)
    result = run(project, releases, answers(), "-n", 2)
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*need a baseline*Make one with*--snapshot-update*"])

    result = run(project, releases, answers(), "--snapshot-update", "-n", 2, "-W", "error")
    assert result.ret == 0
    assert set(project.verdicts.values()) == {"measured"}
    result.stdout.fnmatch_lines(["BASELINE STORED*2 stored as the baseline*"])
    before = stored(project)

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(job := project.path / "job.md"))
    job.write_text("an earlier step")
    result = run(project, releases, answers(broken=40), "-k", "size_only")
    assert result.ret == 1
    assert project.junit == [("test_sphere[size_only]", "failure")]
    assert stored(project) == before
    result.stdout.fnmatch_lines(["*worse on 40 samples*", "*sphere/size_only: 40 broke*", "FAILED: 1 fail*"])
    # The deselected gate keeps its share, or -k would change the verdict.
    paired = next(filter(None, (check["paired"] for check in project.report["gates"][GATE]["checks"])))
    assert paired["alarm_level"] == pytest.approx(0.01)
    assert [line["id"] for line in project.samples if line["change"] == "broke"] == [str(n) for n in range(40)]
    assert project.samples[0]["baseline"] == {"reply": "left", "answer": "left", "score": 1}
    assert job.read_text() == "an earlier step\n" + (project.path / "spatialtests-report/summary.md").read_text()
    properties = {one.get("name"): one.get("value") for one in ElementTree.parse("junit.xml").iter("property")}
    assert properties["verdict"] == "fail"
    assert properties["n"] == "198"
    assert properties["broke"] == "40"
    assert [float(properties[name]) for name in ("accuracy", "accuracy_drop")] == pytest.approx([120 / 198, 40 / 198])


def test_an_update_leaves_the_baselines_of_deselected_gates_and_after_an_error_all(project, releases):
    project.thresholds(BOTH + '[sphere."size_only@left.out"]')
    gates = (GATE, OTHER, f"{GATE}@left.out")
    assert run(project, releases, answers(), "--snapshot-update", gates=gates).ret == 0
    before = stored(project)
    assert run(project, releases, answers(broken=1), "--snapshot-update", "-k", "not left", gates=[GATE]).ret == 3
    assert stored(project) == before
    assert run(project, releases, answers(broken=1), "--snapshot-update", "-k", "not left").ret == 0
    assert {name for name, text in before.items() if stored(project)[name] != text} == {"size_only", "distance_only"}


def test_a_worker_that_dies_during_an_update_costs_no_snapshot(project):
    for subset in ("counting", "jigsaw"):
        project.blink(subset, "AB" * 20)
    project.thresholds("[blink.counting]\n[blink.jigsaw]")
    assert project.run("--snapshot-update", "-n", 1, die_once_on="jigsaw_39").ret == 0
    assert [text.count(b"\n") for text in stored(project).values()] == [41, 41]


def test_a_snapshot_that_cannot_be_written_breaks_the_run(project, releases):
    project.thresholds(TABLE)
    releases.snapshot.mkdir(parents=True)
    result = run(project, releases, answers(), "--snapshot-update")
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*cannot write the snapshot*"])


def test_inconclusive_blocks_unless_it_is_told_only_to_warn(project, releases):
    releases.accept(answers(), baseline="accepted")
    project.thresholds(TABLE + "max_drop = 0.02")
    result = run(project, releases, answers(broken=9, fixed=8), "--baseline=accepted", "--inconclusive=warn")
    assert result.ret == 0
    assert project.verdicts == {GATE: "inconclusive"}
    result.stdout.fnmatch_lines(["WARNING: sphere/size_only: inconclusive*a max_drop of 0.048."])
    result = run(project, releases, answers(broken=9, fixed=8), "--baseline=accepted")
    assert result.ret == 1
    assert project.verdicts == {GATE: "inconclusive"}
    assert project.junit[0][1] == "failure"


def test_suspicions_reach_every_report(project, releases):
    releases.accept(answers(198), model_version="1")
    result = run(project, releases, answers(198), "--model-version=2")
    files = ["junit.xml", *(f"spatialtests-report/{name}" for name in ("report.html", "summary.md", "report.json"))]
    for text in (result.stdout.str(), *((project.path / name).read_text() for name in files)):
        assert "one answer to nearly everything" in text
        assert "though the weights differ" in text


def test_the_report_has_the_baselines_provenance_and_a_command_without_secrets(project, releases):
    project.thresholds(TABLE)
    releases.accept(answers(), model_version="1")
    secrets = "--judge-arg=api_key=sk-hush", "--judge-arg=base_url=http://me:hush@localhost/v1"
    run(project, releases, answers(), *secrets, "-k", "size_only or none", "--snapshot-update")
    command = project.report["command"]
    assert command.startswith("pytest --model=replay:")
    assert command.endswith(" -k 'size_only or none'")
    assert "api_key=<hidden>" in command
    assert "hush" not in command
    assert "--snapshot-update" not in command
    then = project.report["gates"][GATE]["baseline"]["provenance"][GATE]
    assert then["model"]["version"] == "1"
    assert then["versions"] == project.report["versions"]


def test_a_projects_own_snapshot_update_leaves_the_baselines(project, releases):
    releases.accept(answers())
    before = stored(project)
    project.pytester.makepyfile(test_own="def test_own(snapshot):\n    assert snapshot == 1")
    assert project.pytester.runpytest_subprocess("--snapshot-update").ret == 0
    assert stored(project).pop("size_only") == before["size_only"]
