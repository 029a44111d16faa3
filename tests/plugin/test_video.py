"""Gates on video: the number of frames, what the report says of it, and what is refused."""

import pytest

CACHED = "--model-version=1"

VIEWER = "--model=python:tests.support.viewers:Viewer"


@pytest.fixture
def gated(project):
    project.thresholds("[settings]\nlimit = 4\n[tabletop.video]\naccuracy = 0.75", few_rows=False)
    return project


def video_in(project, gate="tabletop/video"):
    return project.report["gates"][gate]["provenance"][gate]["video"]


def test_the_model_gets_that_many_frames_and_another_number_is_asked_anew(gated):
    for options, shown in ((["--frames=4"], [4] * 4), (["--frames=4"], []), (["--frames=2"], [2] * 4)):
        gated.run_here(CACHED, *options)
        assert [len(images) for call in gated.calls for images in call["images"]] == shown
    assert video_in(gated) == {"frames": 2, "given_as": "images"}


def test_a_gate_without_video_ignores_the_number(project):
    project.thresholds("[settings]\nlimit = 2\n[tabletop.two_views]", few_rows=False)
    assert project.run_here(CACHED, "--snapshot-update", "--force-update").ret == 0
    assert video_in(project, "tabletop/two_views") is None
    assert "unlike" not in project.run_here(CACHED, "--frames=2").stdout.str()
    assert not project.calls


def test_a_baseline_with_other_frames_is_refused_unless_that_is_under_test(gated):
    gated.thresholds("[settings]\nlimit = 4\nframes = 4\n[tabletop.video]\nmax_changed = 0", few_rows=False)
    assert gated.run_here(VIEWER, "--snapshot-update").ret == 0
    refused = gated.run_here(VIEWER, "--frames=5")
    assert refused.ret == 3
    refused.stdout.fnmatch_lines(["*frames was 4, and is 5*--changed=frames*"])
    assert gated.run_here(VIEWER, "--frames=5", "--changed=frames").ret == 0


def test_a_recording_does_not_say_how_its_frames_were_given(gated):
    assert gated.run_here(VIEWER, "--frames=4", "--report=first").ret == 0
    assert gated.run_here("--model=replay:first/samples.jsonl", "--frames=4").ret == 0
    assert video_in(gated) == {"frames": 4, "given_as": None}


@pytest.mark.parametrize(("frames", "message"), [(769, "769 frames are more than the limit of 768"), (0, "")])
def test_a_number_of_frames_out_of_range_is_a_usage_error(gated, frames, message):
    result = gated.run_here(f"--frames={frames}")
    assert result.ret == 4
    result.stderr.fnmatch_lines([f"*--frames: {message}*"])


def test_depth_on_video_is_an_error_before_the_model_loads(gated):
    result = gated.run_here("--depth=dataset")
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*has a video, on which depth input does not work*"])
    assert not gated.loads
