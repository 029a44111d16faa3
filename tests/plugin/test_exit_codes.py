import pytest

from tests.support.layouts import blink_row, write_blink, write_lines


@pytest.fixture(autouse=True)
def _data(project):
    project.blink("counting", "AAAB")
    project.blink("jigsaw", "ABBB")


def test_0_when_every_gate_passes_or_is_measured(project):
    project.thresholds("[blink.counting]\naccuracy = 0.75\n[blink.jigsaw]")
    result = project.run_here()
    assert result.ret == 0
    assert project.verdicts == {"blink/counting": "pass", "blink/jigsaw": "measured"}
    result.stdout.fnmatch_lines(
        [
            "blink/counting  pass      0.750  0.194 to 0.994  >= 0.75  0.0%      partial: 4 of 120",
            "blink/jigsaw    measured  0.250 *partial: 4 of 150",
            "PASSED: 1 pass, 1 measured, 2 on part of the data (exit code 0)",
        ]
    )


def test_1_explains_the_failure_without_a_traceback(project):
    project.thresholds("[blink.jigsaw]\naccuracy = 0.5")
    result = project.run_here()
    assert result.ret == 1
    assert project.junit == [("test_blink[jigsaw]", "failure")]
    result.stdout.fnmatch_lines(
        [
            "blink/jigsaw: accuracy 0.250 is below the minimum of 0.500 (partial: 4 of 150)",
            "  95% interval 0.006 to 0.806, n = 4, unparsed 0.0%",
            "  sample jigsaw_1: Is it so in jigsaw_1?*",
            '    replied "A", read as A; the truth is B',
        ],
        consecutive=True,
    )
    result.stdout.no_fnmatch_line("*assert_thresholds_met*")


def test_3_wins_over_1_and_an_outage_is_neither_scored_nor_cached(project):
    project.thresholds("[blink.counting]\naccuracy = 0\n[blink.jigsaw]\naccuracy = 0.5")
    result = project.run_here("--model-version=1", raise_on="counting_2")
    assert result.ret == 3
    assert project.junit == [("test_blink[counting]", "error"), ("test_blink[jigsaw]", "failure")]
    assert project.report["gates"]["blink/counting"]["metrics"] == {}
    broken = [line for line in project.samples if line["outcome"] == "error"]
    assert [(line["id"], line["score"]) for line in broken] == [("counting_2", None), ("counting_3", None)]
    result.stdout.fnmatch_lines(["*RuntimeError: the server is down (at *models.py:*)"])

    (project.path / "mended").touch()
    assert project.run_here("--model-version=1", raise_on="counting_2").ret == 1
    assert project.report["asked"] == 2
    assert project.report["reused"] == 6


@pytest.mark.parametrize(
    ("script", "message"),
    [({"drop_on": "counting"}, "*returned 0 replies to 2 requests*"), ({"reply": "null"}, "*returned a NoneType*")],
)
def test_3_when_the_model_breaks_its_interface(project, script, message):
    project.thresholds("[blink.counting]\naccuracy = 0")
    result = project.run_here(**script)
    assert result.ret == 3
    result.stdout.fnmatch_lines([message])


def test_3_when_the_model_does_not_load_and_its_key_stays_secret(project):
    project.thresholds("[blink.counting]\naccuracy = 0\n[blink.jigsaw]")
    result = project.run_here(fail_to_load=1, api_key="sk-very-secret")
    assert result.ret == 3
    assert len(project.loads) == 1
    written = [*(project.path / "spatialtests-report").iterdir(), project.path / "junit.xml"]
    assert "no weights" in result.stdout.str()
    assert "sk-very-secret" not in result.stdout.str() + "".join(path.read_text() for path in written)


def test_3_when_data_is_missing_or_empty_while_other_gates_go_on(project):
    project.thresholds("[blink.counting]\naccuracy = 0.7\n[blink.iq_test]\n[sphere.size_only]")
    (project.path / "data/size_only.json").write_text("[]")
    result = project.run_here()
    assert result.ret == 3
    assert project.verdicts == {"blink/counting": "pass", "blink/iq_test": "error", "sphere/size_only": "error"}
    result.stdout.fnmatch_lines(["*data has no IQ_Test/val-*.parquet*", "*size_only.json has no rows*"])


def test_3_for_an_image_that_cannot_be_decoded(project):
    write_blink(project.path / "data", "counting", [blink_row("good"), blink_row("bad", images=[b"not a picture"])])
    project.thresholds("[blink.counting]\naccuracy = 0")
    result = project.run_here()
    assert result.ret == 3
    assert [line["outcome"] for line in project.samples] == ["answered", "error"]
    result.stdout.fnmatch_lines(["*row 2, column image_1 is not one of JPEG*"])


def test_3_when_a_recording_lacks_a_reply(project):
    project.thresholds("[blink.counting]\naccuracy = 0")
    write_lines(project.path / "few.jsonl", [{"gate": "blink/counting", "id": "counting_0", "reply": "A"}])
    result = project.run_here("--model=replay:few.jsonl")
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*3 of 4 samples got no reply*"])


def test_3_when_a_reader_raises(project):
    project.thresholds("[blink.counting]\naccuracy = 0")
    project.pytester.makeconftest("from spatialtests import Choice\nChoice.read = lambda *_, **__: 1 / 0")
    assert project.run().ret == 3
    assert project.verdicts == {"blink/counting": "error"}


def test_3_when_a_gate_is_skipped(project):
    project.thresholds("[blink.counting]\naccuracy = 0.5\n[blink.jigsaw]\naccuracy = 0.5")
    project.pytester.makeconftest("def pytest_collection_modifyitems(items): items[1].add_marker('skip')")
    result = project.run_here()
    assert result.ret == 3
    assert ("test_blink[jigsaw]", "error") in project.junit
    result.stdout.fnmatch_lines(["blink/jigsaw has no verdict: it was skipped*"])


def test_1_even_when_the_failure_is_marked_as_expected(project):
    project.thresholds("[blink.counting]\naccuracy = 0.5\n[blink.jigsaw]\naccuracy = 0.5")
    project.pytester.makeconftest("def pytest_collection_modifyitems(items): items[1].add_marker('xfail')")
    assert project.run_here().ret == 1


def test_3_when_the_cache_takes_nothing(project):
    project.thresholds("[blink.counting]\naccuracy = 0\n[blink.jigsaw]")
    (project.path / "cache").mkdir()
    (project.path / "cache/replies").touch()
    result = project.run_here("--model-version=1")
    assert result.ret == 3
    assert len(project.calls) == 1
    result.stdout.fnmatch_lines(["*cannot write to the reply cache*--answers=DIR*"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--thresholds=absent.toml"], "*absent.toml does not exist. Run `spatialtests init`*"),
        (["--thresholds=misspelt.toml", "-n", "2"], "*misspelt.toml*'acuracy'. Did you mean 'accuracy'?*"),
        (["--limit=0"], "*--limit: expected a whole number of at least 1*"),
        (["--data=blnk=data"], "*Did you mean 'blink'?*"),
        (["--model="], "*--model: expected some text*"),
        (["--model=./absent"], "*absent is not a folder*"),
        (["--model=~nobody-at-all/v7"], "*is not a folder*"),
        (["--model=data"], "*data has no config.json*"),
        (["--model=python:absent:load"], "*there is no module 'absent'*"),
        (["--model=replay:thresholds.toml"], "*thresholds.toml, line 1: not JSON*"),
        (["--model=carrier:pigeon"], "*names no back end*"),
        (["--report=thresholds.toml/out"], "*--report takes a folder*"),
        (["--snapshot-update-new-only"], "*--snapshot-update-new-only*"),
        (["data"], "*data names no gate*"),
        (["spatialtests/gates/test_blink.py::test_blink[jigsaw]"], "*unknown gate*"),
    ],
)
def test_4_before_any_model_loads(project, arguments, message):
    project.thresholds("[blink.counting]\naccuracy = 0.5")
    (project.path / "misspelt.toml").write_text("[blink.counting]\nacuracy = 0.5")
    result = (project.run if "-n" in arguments else project.run_here)(*arguments)
    assert result.ret == 4
    assert not project.loads
    result.stderr.fnmatch_lines([message])


@pytest.mark.parametrize("workers", ["0", "2"])
def test_5_when_no_gate_is_selected(project, workers):
    project.thresholds("[blink.counting]\naccuracy = 0.5")
    result = project.run("-k", "nothing", "-n", workers)
    assert result.ret == 5
    assert not project.loads
    result.stdout.fnmatch_lines(["NOTHING WAS CHECKED: 1 not run, no gate is selected*"])


def test_5_when_the_file_is_empty(project):
    project.thresholds("")
    assert project.run_here().ret == 5


def test_5_when_every_gate_only_measures(project):
    project.thresholds("[defaults]\nmax_unparsed = 0.05\n[blink.counting]")
    result = project.run_here()
    assert result.ret == 5
    assert project.accuracy("blink/counting") == 0.75
    result.stdout.fnmatch_lines(["NOTHING WAS CHECKED: 1 measured*no gate that ran sets a threshold*"])
