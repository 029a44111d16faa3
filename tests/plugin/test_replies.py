"""What is asked, what is reused, and what is written down."""

import shutil

import pytest

from tests.support.layouts import blink_row, picture, sphere_row, write_blink, write_sphere


@pytest.fixture
def counting(project):
    project.blink("counting", "AAAB")
    project.thresholds("[blink.counting]\naccuracy = 0.6")
    return project


def asked_and_reused(project):
    return project.report["asked"], project.report["reused"]


def test_a_reply_is_paid_for_once_whatever_the_threshold(counting):
    assert counting.run_here("--model-version=1").ret == 0
    assert asked_and_reused(counting) == (4, 0)
    counting.thresholds("[blink.counting]\naccuracy = 0.9")
    assert counting.run("--model-version=1", "-n", "2").ret == 1
    assert asked_and_reused(counting) == (0, 4)
    assert not counting.loads


def test_whatever_could_change_a_reply_is_asked_again(counting):
    counting.run_here("--model-version=1")
    for change in (["--model-version=2"], ["--model-arg", "reply=B"], ["--max-new-tokens=7"]):
        counting.run_here("--model-version=1", *change)
        assert asked_and_reused(counting) == (4, 0)
    assert counting.calls[0]["cap"] == 7


def test_a_model_without_a_version_leaves_nothing_in_the_cache(counting):
    result = counting.run_here()
    assert not (counting.path / "cache").exists()
    result.stdout.fnmatch_lines(["replies: kept for this run only; pass --model-version*"])


def test_requests_differ_by_their_images_and_equal_ones_are_asked_once(project):
    one, other = picture(1), picture(2)
    images = [[one], [other], [one], [one, other], [other, one]]
    rows = [blink_row(str(number), images=row, prompt="Same?") for number, row in enumerate(images)]
    write_blink(project.path / "data", "jigsaw", rows)
    project.thresholds("[blink.jigsaw]\naccuracy = 1")
    assert project.run_here().ret == 0
    assert asked_and_reused(project) == (4, 0)
    assert len({str(shown) for call in project.calls for shown in call["images"]}) == 4
    assert project.report["gates"]["blink/jigsaw"]["n"] == 5


def test_questions_on_one_photo_are_asked_together_across_subsets(project):
    for subset, first in (("size_only", 0), ("distance_only", 10)):
        write_sphere(project.path / "data", subset, [sphere_row(first + n, photo=n + 1) for n in range(3)])
    project.thresholds("[sphere.size_only]\naccuracy = 1\n[sphere.distance_only]")
    assert project.run_here(reply="left").ret == 0
    assert [(len(call["prompts"]), len(set(map(str, call["images"])))) for call in project.calls] == [(4, 1)] * 3

    assert project.run_here(reply="left", raise_on="thing 11").ret == 3
    assert project.verdicts == {"sphere/size_only": "pass", "sphere/distance_only": "error"}


def test_variants_are_gates_of_their_own(counting):
    counting.thresholds(
        """
        [blink.counting]
        accuracy = 0.6
        [blink."counting@contrary"]
        settings = { model_arg = { reply = "B" } }
        accuracy = 0.6
        """
    )
    assert counting.run_here(reply="A").ret == 1
    assert counting.verdicts == {"blink/counting": "pass", "blink/counting@contrary": "fail"}


def test_the_samples_of_a_run_replay_it_exactly(project):
    write_sphere(project.path / "data", "size_only", [sphere_row(number) for number in range(4)])
    project.thresholds("[sphere.size_only]\nmax_truncated = 0.1\nmax_refused = 0.25")
    result = project.run_here(reply="first option", truncate_on="thing 1? Right", refuse_on="thing 2")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["sphere/size_only: truncated 0.125 is above the maximum of 0.100*"])
    gates, samples = project.report["gates"], project.samples
    assert [line["score"] for line in samples] == [0.5, 0.5, 0, 0.5]
    assert [(one["reply"], one["answer"]) for one in samples[0]["replies"]] == [("Left", "left"), ("Right", "right")]
    assert gates["sphere/size_only"]["metrics"]["order_agreement"]["value"] == 0

    shutil.copy(project.path / "spatialtests-report/samples.jsonl", "kept.jsonl")
    assert project.run_here("--model=replay:kept.jsonl").ret == 1
    assert project.samples == samples
    assert project.report["gates"]["sphere/size_only"]["checks"] == gates["sphere/size_only"]["checks"]


def test_a_reply_stays_text_everywhere(counting):
    reply = r'"\u001b[2J\u0000<script>[bold]`|=SUM(1)\ud800\n::error::x"'
    result = counting.run("--model-version=1", "-n", "1", reply=reply)
    assert result.ret == 1
    assert counting.samples[0]["reply"] == "\x1b[2J\0<script>[bold]`|=SUM(1)\ud800\n::error::x"
    assert r'replied "\x1b[2J\x00<script>[bold]`|=SUM(1)\ud800 ::error::x"' in result.stdout.str()
    assert counting.junit == [("test_blink[counting]", "failure")]


def test_the_report_says_what_the_scores_rest_on(counting):
    counting.run_here("--limit=3")
    report = counting.report
    gate = report["gates"]["blink/counting"]
    assert report["format"] == 1
    assert gate["n"] == 3
    assert gate["partial"] == "partial: 3 of 120"
    assert set(gate["metrics"]["accuracy"]) == {"value", "low", "high"}
    provenance = gate["provenance"]["blink/counting"]
    assert provenance["data_origin"].endswith("Counting/val-00000-of-00001.parquet")
    assert {"data_digest", "data_revision", "prompt_version", "reader_version", "scorer_version"} < set(provenance)
