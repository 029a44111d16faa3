"""tabletop's videos and pairs of views."""

from collections import Counter, defaultdict
from functools import cache

import pytest

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.tabletop import TABLETOP
from spatialtests.benchmarks.tabletop.sequences import SEQUENCE_SUBSETS
from tests.support.engine import accuracy, run
from tests.support.viewers import GLANCER, VIEWER, Viewer


@cache
def rows_of(subset):
    return TABLETOP.load(subset, Source())


@pytest.mark.parametrize("subset", SEQUENCE_SUBSETS)
def test_every_prompt_with_its_first_picture_has_each_answer_once(subset):
    for samples in (rows_of(subset).samples, rows_of(subset).limited(12).samples):
        truths = defaultdict(list)
        for sample in samples:
            (question,) = sample.questions
            truths[question.prompt, question.images[0].digest, question.form.options].append(sample.truth)
        assert all(sorted(found) == sorted(options) for (*_, options), found in truths.items())
        assert list(Counter(sample.slices["kind"] for sample in samples).values()) == [len(samples) // 2] * 2


@pytest.mark.parametrize(("subset", "digest"), [("video", "5f89d48cd829"), ("two_views", "495e580b3b2b")])
def test_each_sample_is_its_own_evidence_and_changes_only_with_its_version(subset, digest):
    rows = rows_of(subset)
    assert len({sample.cluster for sample in rows.samples}) == 96
    assert rows.revision == "v1, seed 0"
    assert rows.digest[:12] == digest


def test_a_video_is_four_seconds_of_32_frames():
    (clip,) = rows_of("video").samples[0].questions[0].media
    assert len({frame.digest for frame in clip.frames}) == 32
    assert clip.timing().duration == 4


def test_the_views_stand_between_the_words():
    (question,) = rows_of("two_views").samples[0].questions
    assert [isinstance(part, str) for part in question.content] == [True, False, True, False, True]


@pytest.mark.parametrize(("subset", "kind"), [("video", "motion"), ("video", "order"), ("two_views", "camera")])
def test_the_pixels_bear_the_answers_out_and_backwards_they_give_the_other(subset, kind):
    for sample in [sample for sample in rows_of(subset).samples if sample.slices["kind"] == kind][:6]:
        question = sample.questions[0].with_frames(4)
        images = [image.decode() for image in question.images]
        (other,) = set(question.form.options) - {sample.truth}
        assert Viewer().answer(question.prompt, images) == sample.truth
        assert Viewer().answer(question.prompt, images[::-1]) == other


def test_a_model_that_looks_passes_with_its_probes_and_one_that_gets_only_the_first_picture_fails(tmp_path):
    gates = "[tabletop.video]\naccuracy = 0.75\n[tabletop.two_views]\naccuracy = 0.75"
    for result in run(tmp_path, gates, VIEWER, limit=4, measure=["mirror", "order"]).values():
        assert [accuracy(result, name) for name in ("accuracy", "mirror_agreement", "order_agreement")] == [1, 1, 1]
    for result in run(tmp_path, gates, GLANCER, limit=4).values():
        assert result.verdict == "fail"
        assert accuracy(result) <= 0.5
