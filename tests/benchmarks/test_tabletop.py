import zlib
from collections import Counter, defaultdict
from itertools import combinations, islice

import numpy as np
import pytest

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.tabletop import PUZZLES, TABLETOP, relations, staged_scenes
from spatialtests.benchmarks.tabletop.pointing import sought_places
from spatialtests.benchmarks.tabletop.render import RENDERER_VERSION, render
from spatialtests.benchmarks.tabletop.scene import CAMERA, FORWARD, Solid, project
from spatialtests.benchmarks.tabletop.staging import apart
from spatialtests.gating.thresholds import load_thresholds

SEED = 5


def ball(x, y, size=1.0):
    return Solid("red", "ball", x, y, size)


def scenes(subset, count=12):
    return islice(staged_scenes(subset, SEED), count)


@pytest.mark.parametrize("subset", PUZZLES)
def test_every_prompt_has_each_answer_equally_often_so_a_blind_model_gets_chance(subset):
    rows = TABLETOP.load(subset, Source())
    assert len({sample.cluster for sample in rows.samples}) == 96
    for samples in (rows.samples, rows.limited(12).samples):
        truths = defaultdict(Counter)
        for sample in samples:
            question = sample.questions[0]
            truths[question.prompt][sample.truth] += 1
            assert question.form.read(f"{sample.truth}.") == sample.truth
        options = len(getattr(question.form, "options", range(4)))
        assert all(len(counts) == options and len(set(counts.values())) == 1 for counts in truths.values())


@pytest.mark.parametrize("subset", PUZZLES)
def test_every_solid_is_large_whole_and_in_the_frame(subset):
    for staged in scenes(subset):
        picture = render(staged.scene)
        assert all(apart(*pair) for pair in combinations(staged.scene, 2))
        assert (picture.owner[[0, -1]] == -1).all()
        assert (picture.owner[:, [0, -1]] == -1).all()
        for index, solid in enumerate(staged.scene):
            shown = picture.mask(index).sum() / render((solid,)).mask(0).sum()
            assert picture.mask(index).sum() > 900
            is_hidden = subset == "occlusion_easy" and solid.colour == staged.truth
            assert 0.45 < shown < 0.8 if is_hidden else shown > 0.99


def columns(picture, index):
    return np.nonzero(picture.mask(index))[1].mean()


def by_pixels(subset, staged):
    """The answer from masks and depth alone, which share no code with the relations."""
    picture, solids = render(staged.scene), range(len(staged.scene))
    depth = [picture.depth[picture.mask(index)].mean() for index in solids]
    across = [columns(picture, index) for index in solids]
    width = [np.ptp(np.nonzero(picture.mask(index))[1]) * depth[index] for index in solids]
    match subset:
        case "counting_easy":
            return len(np.unique(picture.owner)) - 1
        case "counting_hard":
            sign = 1 if "further right" in staged.puzzle.question else -1
            return sum(sign * (column - across[0]) > 0 for column in across)
        case "position_easy":
            return "left" if across[0] < 256 else "right"
        case "position_hard":
            side = "left" if across[0] < across[1] else "right"
            return f"{'in front' if depth[0] < depth[1] else 'behind'} and to the {side}"
        case "distance_easy":
            return staged.scene[np.argmin(depth)].colour
        case "size_easy":
            return staged.scene[np.argmax(width)].colour
        case "size_hard":
            return ["half as wide", "equally wide", "twice as wide"][round(np.log2(width[0] / width[1])) + 1]
        case "viewpoint_easy":
            return "right" if across[0] < across[1] else "left"


@pytest.mark.parametrize(
    "subset", [name for name in PUZZLES if not name.startswith(("occlusion", "distance_hard", "viewpoint_hard"))]
)
def test_the_pixels_bear_the_answers_out(subset):
    assert all(by_pixels(subset, staged) == staged.truth for staged in scenes(subset))


def test_relations_on_scenes_worked_by_hand():
    here, north, east, west = ball(0, 0), ball(0, 4), ball(3.5, 0), ball(-4, 0.1)
    assert relations.side_when_facing(east, stand=here, face=north) == "right"
    assert relations.side_when_facing(north, stand=here, face=east) == "left"
    assert relations.side_when_facing(west, stand=here, face=east) is None
    assert relations.blocker(here, [north, east, west], seen_from="left") == west
    assert relations.blocker(here, [east, ball(2, 1)], seen_from="right") is None
    assert relations.nearest_to(here, [north, ball(2, 0)]) == ball(2, 0)
    assert relations.nearest_to(here, [north, east]) is None


def test_depth_and_masks_are_exact():
    solid = ball(1, 2, size=2)
    picture = render((solid,))
    column, row = project(solid.centre).astype(int)
    towards = solid.centre - CAMERA
    nearest_point = solid.centre - towards / np.linalg.norm(towards)
    assert picture.depth[row, column] == pytest.approx((nearest_point - CAMERA) @ FORWARD, abs=0.01)
    pixels = np.asarray(picture.image).astype(int)
    assert ((pixels[..., 0] > pixels[..., 1] + 60) == picture.mask(0)).all()


def test_another_seed_gives_other_scenes():
    assert TABLETOP.load("size_easy", Source(seed=1)).digest != TABLETOP.load("size_easy", Source()).digest


def test_pixels_and_scenes_change_only_with_their_versions():
    """Cached replies are found by scene and RENDERER_VERSION, so new pixels must come with a new version."""
    scene = (ball(-2, 0, 2), Solid("blue", "cube", 1, 1, 2, 0.5), Solid("white", "cylinder", 2, -2, 1))
    coarse = np.asarray(render(scene).image.reduce(64)) // 8
    assert RENDERER_VERSION == 1
    assert zlib.crc32(coarse.tobytes()) == 658598030
    rows = TABLETOP.load("viewpoint_hard", Source())
    assert rows.revision == "v1, seed 0"
    assert rows.digest[:12] == "9dcbb8e7cc42"


def test_overall_is_the_twelve_subsets_that_are_answered_in_words():
    assert TABLETOP.subsets_behind("overall") == list(PUZZLES)


def middle(pixels):
    return np.argwhere(pixels).mean(axis=0)[::-1]


def test_a_location_is_the_object_that_its_phrase_describes():
    for sought in islice(sought_places("location", SEED), 24):
        picture, words = render(sought.scene), sought.phrase.split()
        masks = {f"{solid.colour} {solid.shape}": picture.mask(index) for index, solid in enumerate(sought.scene)}
        if "from" in words:
            row = sorted(masks.values(), key=lambda mask: middle(mask)[0], reverse=words[-1] == "right")
            expected = row[("first", "second", "third").index(words[1])]
        elif "closest" in words:
            landmark, *others = sought.scene
            assert sought.phrase.endswith(f"{landmark.colour} {landmark.shape}")
            expected = picture.mask(sought.scene.index(min(others, key=landmark.distance_to)))
        else:
            expected = masks[" ".join(words[1:])]
        assert (sought.pixels(picture) == expected).all()


def test_a_placement_is_free_table_where_its_phrase_says():
    for sought in islice(sought_places("placement", SEED), 24):
        picture = render(sought.scene)
        pixels = sought.pixels(picture)
        assert pixels.sum() > 1500
        assert (picture.owner[pixels] == -1).all()
        feet = [project(np.array([solid.x, solid.y, 0])) for solid in sought.scene]
        across, down = middle(pixels) - feet[0]
        holds = {"left": across < -20, "right": across > 20, "front": down > 10, "behind": down < -10}
        holds["between"] = 0.25 < np.array([across, down]) @ (way := feet[1] - feet[0]) / (way @ way) < 0.75
        assert [true for word, true in holds.items() if word in sought.phrase] == [True]


@pytest.mark.parametrize(
    ("subset", "digest", "area"), [("location", "48409bcf21d9", 0.026), ("placement", "90b7cca50351", 0.036)]
)
def test_no_fixed_point_clears_the_shipped_floor_and_the_targets_change_only_with_their_version(
    request, subset, digest, area
):
    rows = TABLETOP.load(subset, Source())
    masks = np.array([sample.truth.region.load() for sample in rows.samples])
    shipped = load_thresholds(request.config.rootpath / "thresholds.toml").gates[f"tabletop/{subset}"]
    assert masks.mean(axis=0).max() < shipped.thresholds[0].bound
    assert rows.revision == "v1, seed 0"
    assert rows.digest[:12] == digest
    assert round(masks.mean(), 3) == area
