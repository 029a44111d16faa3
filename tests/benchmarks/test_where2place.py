import json

import numpy as np
import pytest
from PIL import Image

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.pointing import SEVERAL_POINTS
from spatialtests.benchmarks.where2place import WHERE2PLACE
from spatialtests.core.errors import DataError
from tests.support.embodied import HIT, MISS, where2place_row, write_where2place_raw
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.layouts import SHEET_SIZE, encoded, mask_of, picture, write_split


def test_both_layouts_are_the_same_data_and_ask_alike(tmp_path):
    rows = [where2place_row(7), where2place_row(2, category="unseen")]
    write_split(tmp_path / "hub", "test", rows)
    write_where2place_raw(tmp_path / "raw", rows)
    hub, raw = (WHERE2PLACE.load("test", Source(tmp_path / name)) for name in ("hub", "raw"))
    assert hub.digest == raw.digest
    for loaded in (hub, raw):
        assert [sample.id for sample in loaded.samples] == ["7", "2"]
        assert loaded.samples[1].slices == {"category": "unseen"}
        assert loaded.samples[0].questions[0].prompt == f"Find room beside cup 7. {SEVERAL_POINTS}"


def test_a_sample_scores_the_share_of_its_points_inside(tmp_path):
    write_where2place_raw(tmp_path, [where2place_row(0), where2place_row(1)])
    replies = {("where2place/test", "0"): f"[{HIT}, {MISS}, {HIT}, (1.5, 0.75)]", ("where2place/test", "1"): "Sorry."}
    (result,) = replay(tmp_path, "[where2place.overall]", replies).values()
    assert accuracy(result) == 0.25


def test_the_noise_of_a_jpeg_is_no_part_of_the_mask(tmp_path):
    content = encoded(mask_of((45, 21, 91, 67), SHEET_SIZE), "JPEG", quality=40)
    write_where2place_raw(tmp_path, [where2place_row(0) | {"mask": content}])
    assert np.count_nonzero(Image.open(tmp_path / "masks/00.jpg")) > 1.1 * 46 * 46
    (sample,) = WHERE2PLACE.load("test", Source(tmp_path)).samples
    assert sample.truth.region.area == pytest.approx(46 * 46 / 20_000)


def test_a_floor_that_a_fixed_point_meets_cannot_pass(tmp_path):
    """Each target covers 2% of its photo, but half of them share a spot."""
    boxes = [(140, 65, 160, 85)] * 4 + [(left, 0, left + 20, 20) for left in range(0, 120, 30)]
    write_where2place_raw(tmp_path, [where2place_row(number, box=box) for number, box in enumerate(boxes)])
    (result,) = run(tmp_path, "[where2place.test]\naccuracy = 0.4", WATCHER).values()
    assert accuracy(result) == 0.5
    assert result.chance["accuracy"] == 0.5
    assert result.verdict == "measured"


def test_a_missing_mask_is_named(tmp_path):
    write_where2place_raw(tmp_path, [where2place_row(0), where2place_row(1)])
    (tmp_path / "masks/01.jpg").unlink()
    with pytest.raises(DataError, match=r"1 of 2 images are not under .*: masks/01\.jpg"):
        WHERE2PLACE.load("test", Source(tmp_path))


def test_the_centre_hits_ten_of_the_real_masks_that_roboafford_shares(real_data, tmp_path):
    folder = real_data / "roboafford"
    annotations = json.loads((folder / "annotations_normxy.json").read_text())
    masks = [folder / "masks" / row["mask"] for row in annotations if row["category"] == "spatial affordance"]
    photo = picture("any", (64, 48))
    rows = [where2place_row(number) | {"image": photo, "mask": mask.read_bytes()} for number, mask in enumerate(masks)]
    write_where2place_raw(tmp_path, rows)
    replies = {("where2place/test", str(number)): "[(0.5, 0.5)]" for number in range(100)}
    (result,) = replay(tmp_path, "[where2place.test]", replies).values()
    assert accuracy(result) == pytest.approx(0.1)
