import json

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from spatialtests import Reply
from spatialtests.answers.form import read_reply
from spatialtests.answers.sample import Question, Sample, score_sample
from spatialtests.answers.scene.form import SceneForm
from spatialtests.answers.scene.matching import Pair, match
from spatialtests.answers.scene.measures import INVALID, measure_scene, relation_accuracy
from spatialtests.answers.scene.objects import Scene
from spatialtests.answers.scene.silhouettes import overlaps, silhouette, visible_parts
from spatialtests.benchmarks.ir3d.clevr import CENTRE_CAMERA, SHAPE_CAMERA
from tests.support.scenes import PIXELS, answer_to, as_reply, cast, clevr_scene, measured, read, truth_of, written

TRUTH = truth_of(clevr_scene())


@pytest.fixture(scope="module")
def clevr(real_data):
    scenes = json.loads((real_data / "clevr/CLEVR_val_scenes_500.json").read_text())["scenes"]
    return list(map(truth_of, scenes))


@pytest.mark.parametrize(
    ("point", "pixels"),
    [
        ((0, 0, 0), (240, 172.143, 178.215)),
        ((0, 0, 0.7), (240, 146.558, 139.838)),
        ((-2, 2, 1), (133.895, 108.851, 83.276)),
    ],
)
def test_the_cameras(point, pixels):
    assert (*CENTRE_CAMERA.project(point), SHAPE_CAMERA.project(point)[1]) == pytest.approx(pixels, abs=1e-3)


@pytest.mark.parametrize(
    ("shape", "box", "area"),
    [
        ("sphere", (197.0, 96.8, 283.0, 182.8), 5797),
        ("cube", (193.1, 85.2, 286.9, 198.0), 10_208),
        ("cylinder", (195.9, 85.2, 284.1, 198.0), 9068),
    ],
)
def test_the_silhouettes(shape, box, area):
    seen = silhouette(read([written(shape, (0, 0, 0.7))]).objects[0], SHAPE_CAMERA)
    assert seen.bounds == pytest.approx(box, abs=0.05)
    assert round(seen.area) == area


def test_overlaps_worked_by_hand():
    found = overlaps(shapely.box(0, 0, 30, 80), shapely.box(0, 0, 40, 60))
    assert found == pytest.approx({"edge_score": 0.7, "mask_iou": 0.6, "box_iou": 0.6, "dice": 0.75})
    assert set(overlaps(shapely.Polygon(), shapely.box(0, 0, 1, 1)).values()) == {0}


def test_the_fitted_cameras_put_real_objects_on_their_pixels(clevr):
    assert clevr[0].camera.location == pytest.approx((7.845, -6.219, 4.965), abs=1e-3)
    areas = [part.area for part in visible_parts(clevr[0].objects, clevr[0].camera)]
    assert areas == pytest.approx([5421, 12_351, 863, 2748, 2812], rel=0.002)
    misfits = [one.camera.project([solid.location for solid in one.objects]) - one.centres for one in clevr]
    errors = np.linalg.norm(np.concatenate(misfits), axis=1)
    assert len(errors) == 3261
    assert round(errors.mean(), 2) == 0.36
    assert round(errors.max(), 2) == 0.73


@pytest.mark.parametrize(
    ("how", "row"),
    [
        ("copied", (85.6, 0.222, 0.05, 0.07, 0.67)),
        ("turned", (28.0, 1.000, 0.32, 0.35, 0.74)),
        ("centres", (0.0, 0.997, 0.43, 0.46, 0.83)),
        ("shapes", (12.6, 0.998, 0.97, 0.96, 0.98)),
        ("origin", (91.1, 0.179, 0.04, 0.05, 0.39)),
    ],
)
def test_synthetic_answers_on_real_scenes_with_the_true_pairing(clevr, how, row):
    found = []
    for truth in clevr:
        answer = Scene(tuple(read([one]).objects[0] for one in answer_to(truth, how)))
        found.append(measure_scene(answer, truth, [Pair(index, index) for index in range(len(truth.objects))]))
    columns = {"pixel_distance": 1, "relation_accuracy": 3, "mask_iou": 2, "box_iou": 2, "edge_score": 2}
    means = {name: np.mean([one[name] for one in found]) * (PIXELS if "pixel" in name else 1) for name in columns}
    assert tuple(round(means[name], digits) for name, digits in columns.items()) == row


@pytest.mark.parametrize(("missed", "expected"), [(-1, 0.50), (0, 0.26)])
def test_the_official_relation_rule_punishes_a_missed_object_by_its_index(clevr, missed, expected):
    scores = []
    for truth in clevr:
        locations = dict(enumerate(one["location"] for one in answer_to(truth, "turned")))
        del locations[list(locations)[missed]]
        scores.append(relation_accuracy(locations, truth.relations))
    assert round(np.mean(scores), 2) == expected


def test_real_twins_are_told_apart(clevr):
    twins = [truth for truth in clevr if len({one.name for one in truth.objects}) < len(truth.objects)]
    assert len(twins) == 104
    assert max(measured(answer_to(truth)[::-1], truth)["pixel_distance"] for truth in twins) < 1e-9


def test_twins_are_paired_optimally_and_not_nearest_first():
    truth = truth_of(clevr_scene([("red small metal cube", 0, 0), ("red small metal cube", 0.66, 0.75)]))
    (left, row), (right, _) = truth.centres
    columns = (0.4 * left + 0.6 * right, 2 * right - left)
    answer = read([written("red small metal cube", cast(CENTRE_CAMERA, (one, row), 0.35)) for one in columns])
    assert match(answer, truth) == [(0, 0), (1, 1)]


def test_missed_and_made_up_objects_count_in_accuracy():
    perfect, stray = answer_to(TRUTH), written("purple tube", (0, 0, 1), 0.3)
    for objects, recall, precision in ((perfect[:3], 0.75, 1), ([*perfect, stray], 1, 0.8)):
        found = measured(objects, TRUTH)
        wanted = {"recall": recall, "precision": precision, "accuracy": recall * precision, "paired_distance": 0}
        wanted["pixel_distance"] = 1 - recall * precision
        assert found == pytest.approx(found | wanted | {"pairwise_relation_accuracy": 1})
    assert measured([], TRUTH) == measured([stray], TRUTH) == INVALID | {"valid_rate": 1}


_TRAITS = (("red", "blue"), ("small", "large"), ("metal", "rubber"), ("cube", "sphere", "cylinder"))
names = st.tuples(*map(st.sampled_from, _TRAITS)).map(" ".join)
spots = st.floats(-3, 3) | st.sampled_from([0.0, 1.0])
truths = st.lists(st.tuples(names, spots, spots), min_size=1, max_size=6).map(clevr_scene).map(truth_of)
solids = st.builds(written, names, st.tuples(spots, spots, st.floats(0, 2)), st.floats(0.1, 1.5), st.floats(0, 360))
few = settings(max_examples=60)


@few
@given(truths, st.lists(solids, max_size=8), st.data())
def test_the_order_of_the_objects_changes_nothing(truth, objects, data):
    assert measured(data.draw(st.permutations(objects)), truth) == measured(objects, truth)


@few
@given(truths)
def test_true_pixels_cast_through_the_scorers_camera_are_at_distance_0(truth):
    found = measured(answer_to(truth), truth)
    assert (found["pixel_distance"], found["accuracy"]) == pytest.approx((0, 1), abs=1e-9)


@few
@given(solids)
def test_a_silhouette_is_like_itself(solid):
    seen = silhouette(read([solid]).objects[0], SHAPE_CAMERA)
    assert list(overlaps(seen, seen).values()) == pytest.approx([1] * 4)


@few
@given(truths, st.floats(0, 6.3), st.floats(0, 900), st.floats(0, 900))
def test_moving_a_unique_object_away_never_improves_its_distance(truth, angle, one, other):
    truth = truth_of(
        clevr_scene([("green small metal cube", 1, 1), *((x.name, *x.location[:2]) for x in truth.objects)])
    )

    def distance(pixels):
        pixel = truth.centres[0] + pixels * np.array([np.cos(angle), np.sin(angle)])
        moved = written("green small metal cube", cast(CENTRE_CAMERA, pixel, 0.35).clip(-1e9, 1e9))
        objects = [moved, *answer_to(truth)[1:]]
        return measured(objects, truth)["pixel_distance"] if read(objects) else INVALID["pixel_distance"]

    assert distance(min(one, other)) <= distance(max(one, other)) + 1e-9


@few
@given(truths, st.lists(solids, min_size=1, max_size=6), st.data())
def test_leaving_out_objects_that_were_named_rightly_never_raises_accuracy(truth, elsewhere, data):
    objects = [place | {"name": true.name} for true, place in zip(truth.objects, elsewhere, strict=False)]
    kept = [one for one in objects if data.draw(st.booleans())]
    assert measured(kept, truth)["accuracy"] <= measured(objects, truth)["accuracy"] + 1e-9


numbers = st.floats() | st.integers() | st.floats(-12, 12) | st.sampled_from([1e6, -1e6, 1e-300, -10, 5])
values = st.recursive(
    st.none() | numbers | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["objects", "name", "size"]), inner),
    max_leaves=6,
)
wild = st.floats(-1e6, 1e6) | st.floats(-12, 12)
lengths = st.floats(1e-300, 1e6) | st.floats(0.01, 12)
extreme = st.builds(written, names, st.tuples(wild, wild, wild), lengths, wild)
damaged = st.builds(dict.__or__, solids, st.dictionaries(st.sampled_from([*written("", ()), "material"]), values))


@given(
    st.lists(extreme | solids, max_size=5).map(as_reply)
    | st.lists(damaged, max_size=2).map(as_reply)
    | values.map(json.dumps)
)
def test_no_json_breaks_scoring(text):
    form = SceneForm(SHAPE_CAMERA)
    score = score_sample(Sample("0", (Question("", (), form),), TRUTH, ""), [read_reply(Reply(text), form)])
    assert score.measures.keys() == INVALID.keys() - {"accuracy"}
    assert all(0 <= value <= 1 for value in (score.value, *score.measures.values()))


def test_the_most_objects_that_are_allowed_all_overlapping():
    heap = [written("red large metal sphere", (np.sin(step), np.cos(3 * step), 0.7)) for step in range(100)]
    assert measured(heap, TRUTH)["precision"] <= 0.04
