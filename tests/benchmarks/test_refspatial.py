import pytest
from PIL import Image

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.refspatial import REFSPATIAL
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.layouts import (
    QUARTER,
    SHEET_SIZE,
    encoded,
    mask_of,
    refspatial_row,
    write_refspatial_raw,
    write_split,
)

HIT, MISS = "[(0.75, 0.75)]", "[(0.25, 0.25)]"


@pytest.mark.parametrize("write", [write_split, write_refspatial_raw])
def test_overall_is_the_mean_of_location_and_placement_without_the_unseen_rows(tmp_path, write):
    write(tmp_path, "location", [refspatial_row(number, step=1 + number // 3) for number in range(4)])
    write(tmp_path, "placement", [refspatial_row(0, box=(0, 0, 100, 50), step=2)])
    write(tmp_path, "unseen", [refspatial_row(0, step=5)])
    replies = {("refspatial/location", str(number)): MISS if number else HIT for number in range(4)}
    replies |= {("refspatial/placement", "0"): MISS, ("refspatial/unseen", "0"): HIT}
    gates = '[refspatial.overall]\n[refspatial.unseen]\n[refspatial.location.where."step=1"]\naccuracy = 0.3'
    results = replay(tmp_path, gates, replies)
    overall = results["refspatial/overall"]
    assert accuracy(overall) == (0.25 + 1) / 2
    assert overall.partial == "partial: 5 of 200"
    assert set(overall.provenance) == {"refspatial/location", "refspatial/placement"}
    assert accuracy(results["refspatial/unseen"]) == 1
    location = results["refspatial/location"]
    assert location.verdict == "pass"
    assert location.slices["step=1"].n == 3
    assert location.slices["step=2"].n == 1


def test_both_layouts_are_the_same_data(tmp_path):
    rows = [refspatial_row(number) for number in (12, 3)]
    write_split(tmp_path / "hub", "location", rows)
    write_refspatial_raw(tmp_path / "raw", "location", rows)
    hub, raw = (REFSPATIAL.load("location", Source(tmp_path / name)) for name in ("hub", "raw"))
    assert hub.digest == raw.digest
    assert raw.samples[0].id == "12"
    assert raw.samples[0].questions[0].prompt == "Please point out cup 12. Give a list of tuples."
    write_split(tmp_path / "hub", "location", [rows[0], refspatial_row(3, box=(0, 0, 5, 5))])
    assert REFSPATIAL.load("location", Source(tmp_path / "hub")).digest != raw.digest


def test_expand_has_scenes_and_may_call_its_image_rgb(tmp_path):
    row = refspatial_row(0, scene="Outdoor")
    write_split(tmp_path, "placement", [{"rgb": row.pop("image"), **row}])
    gate = '[refspatial_expand.placement.where."scene=outdoor"]\naccuracy = 1'
    (result,) = replay(tmp_path, gate, {("refspatial_expand/placement", "0"): HIT}).values()
    assert result.verdict == "pass"
    assert result.total == 200


def white_first_palette(mask):
    paletted = mask.point(lambda value: int(not value)).convert("P")
    paletted.putpalette([255, 255, 255, 0, 0, 0])
    return paletted


@pytest.mark.parametrize(
    "restyle",
    [
        lambda mask: mask.point(lambda value: value // 255),
        lambda mask: mask.convert("1"),
        lambda mask: mask.convert("RGBA"),
        lambda mask: mask.convert("I;16"),
        lambda mask: mask.resize((50, 25), Image.Resampling.NEAREST),
        lambda mask: Image.merge("RGB", (mask.point(lambda _: 0), mask, mask)),
        lambda mask: Image.merge("LA", (mask.point(lambda _: 255), mask)),
        white_first_palette,
    ],
)
def test_a_mask_in_any_mode_and_size(tmp_path, restyle):
    write_split(tmp_path, "location", [refspatial_row(0, mask=encoded(restyle(mask_of(QUARTER, SHEET_SIZE))))])
    (result,) = replay(tmp_path, "[refspatial.location]", {("refspatial/location", "0"): HIT + MISS * 3}).values()
    assert accuracy(result) == 0.25
    assert result.provenance[result.name].coordinates.chance == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("mask_is", ["upright", "as the photo is stored", "tagged like the photo"])
def test_model_and_mask_share_the_upright_frame_of_a_turned_photo(tmp_path, watched, mask_is):
    upright, tag = mask_of(QUARTER, SHEET_SIZE), Image.Exif()
    tag[0x0112] = 6
    stored = upright.transpose(Image.Transpose.ROTATE_90)
    mask = {"upright": encoded(upright), "as the photo is stored": encoded(stored)}.get(
        mask_is, encoded(stored, exif=tag)
    )
    write_split(tmp_path, "location", [refspatial_row(0, image=encoded(stored, "JPEG", exif=tag), mask=mask)])
    options = {"coordinates": "pixel", "model_arg": {"reply": "(150, 75)"}}
    assert accuracy(run(tmp_path, "[refspatial.location]", WATCHER, **options)["refspatial/location"]) == 1
    assert watched[0].images[0].size == SHEET_SIZE
    assert min(watched[0].images[0].getpixel((150, 75))) > 250


def test_a_missing_or_broken_mask_is_an_error_before_the_model_is_asked(tmp_path, watched):
    write_refspatial_raw(tmp_path, "location", [refspatial_row(0), refspatial_row(1, mask=b"no picture")])
    write_refspatial_raw(tmp_path, "placement", [refspatial_row(0), refspatial_row(1)])
    (tmp_path / "Placement/mask/0.png").unlink()
    location, placement = run(tmp_path, "[refspatial.location]\n[refspatial.placement]", WATCHER).values()
    assert "Location/mask/1.png is not one of" in location.error
    assert "1 of 2 images are not under" in placement.error
    assert not watched


def test_masks_that_look_wrong_are_named_in_the_report(tmp_path):
    masks = [Image.new("L", SHEET_SIZE), mask_of((0, 0, 9, 9), (100, 200))]
    rows = [refspatial_row(number, mask=encoded(mask)) for number, mask in enumerate(masks)]
    write_split(tmp_path, "location", [*rows, refspatial_row(3)])
    (result,) = run(tmp_path, "[refspatial.location]", WATCHER).values()
    empty, stretched = result.provenance[result.name].notes
    assert empty == "The masks of 1 of 3 samples are empty, such as that of sample 0."
    assert "stretched" in stretched
