"""What a mask's target is, as a team's own gate meets it."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.own import write_photos

GATE = '[shop.bells]\nfile = "rows.csv"\nform = "point"'
TARGET = (110, 15, 149, 44)
INSIDE, JUST_OUTSIDE, FAR = "(0.65, 0.3)", "(0.525, 0.3)", "(0.15, 0.85)"


def drawn(mode, background, colour):
    mask = Image.new(mode, (200, 100), background)
    ImageDraw.Draw(mask).rectangle(TARGET, fill=colour)
    return mask


def with_palette(*colours):
    (mask := drawn("P", 0, 1)).putpalette([level for colour in colours for level in colour])
    return mask


def labels():
    (mask := drawn("L", 0, 1)).paste(255, (190, 0, 200, 10))
    mask.paste(2, (170, 0, 180, 10))
    return mask


def inverted_at_an_edge():
    (mask := drawn("L", 255, 0)).paste(0, (110, 0, 150, 15))
    return mask


def write(folder, mask, name, **options):
    write_photos(folder, "a.png")
    mask.save(folder / name, **options)
    (folder / "rows.csv").write_text("image,object,mask\n" + f"a.png,the doorbell,{name}\n" * 3)


@pytest.mark.parametrize(
    ("mask", "name", "options"),
    [
        (drawn("L", 0, 1), "ones.png", {}),
        (drawn("1", 0, 1), "bits.png", {}),
        (drawn("I;16", 0, 1), "deep.png", {}),
        (drawn("F", 0, 1), "floats.tif", {}),
        (labels(), "labels.png", {}),
        (drawn("RGB", "black", "blue"), "blue.png", {}),
        (with_palette((0, 0, 0), (128, 0, 0)), "palette.png", {}),
        (drawn("RGBA", (0, 0, 0, 0), (0, 0, 0, 255)), "alpha.png", {}),
        (drawn("RGBA", (255, 255, 255, 0), (255, 0, 0, 90)), "overlay.png", {}),
        (drawn("L", 0, 255).filter(ImageFilter.GaussianBlur(3)), "blurred.png", {}),
        *((drawn("L", 0, 255), "grey.jpg", {"quality": quality}) for quality in (30, 70, 100)),
        *((drawn("RGB", "black", "red"), "red.jpg", {"quality": quality}) for quality in (50, 85)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_target_is_hit_only_inside(tmp_path, mask, name, options):
    write(tmp_path, mask, name, **options)
    replies = {("shop/bells", number): reply for number, reply in enumerate((INSIDE, JUST_OUTSIDE, FAR))}
    result = replay(tmp_path, GATE, replies)["shop/bells"]
    assert accuracy(result) == pytest.approx(1 / 3)
    assert result.chance["accuracy"] == pytest.approx(0.06, abs=0.011)


def test_a_floor_that_touches_three_edges_is_a_target(tmp_path):
    (mask := Image.new("L", (200, 100))).paste(255, (0, 40, 200, 100))
    write(tmp_path, mask, "floor.png")
    replies = {("shop/bells", number): reply for number, reply in enumerate((FAR, FAR, INSIDE))}
    assert accuracy(replay(tmp_path, GATE, replies)["shop/bells"]) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("mask", "problem"),
    [
        (drawn("RGBA", (68, 1, 84, 255), (253, 231, 37, 255)), "has no black background"),
        (with_palette((255, 255, 255), (255, 0, 0)), "has no black background"),
        (drawn("L", 255, 0), "has no black background"),
        (inverted_at_an_edge(), "has no black background"),
        (drawn("L", 255, 255), "has no black background"),
        (Image.fromarray(np.tile(np.arange(200, dtype=np.uint8), (100, 1))), "has many shades"),
    ],
    ids=["matplotlib", "red on white", "inverted", "inverted at an edge", "full", "heat map"],
)
@pytest.mark.parametrize("name", ["odd.png", "odd.jpg"])
def test_an_ambiguous_mask_is_refused_by_name_before_the_model_is_asked(tmp_path, watched, mask, problem, name):
    write(tmp_path, mask.convert("RGB") if name.endswith("jpg") else mask, name)
    error = run(tmp_path, GATE, WATCHER)["shop/bells"].error
    assert f"{name} {problem if name.endswith('png') else 'has'}" in error
    assert watched == []
