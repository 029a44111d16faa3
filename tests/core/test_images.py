import io

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage
from tests.support.layouts import encoded, mask_of


def decoded(image, path, **options):
    image.save(path, **options)
    return LazyImage.from_file(path).decode()


def test_an_exif_turn_is_applied_once(tmp_path):
    image, exif = Image.new("RGB", (40, 20)), Image.Exif()
    image.paste("white", (0, 0, 20, 20))
    exif[ExifTags.Base.Orientation] = 6
    upright = decoded(image, tmp_path / "a.jpg", exif=exif)
    assert upright.size == (20, 40)
    assert upright.getpixel((10, 5))[0] > 200 > upright.getpixel((10, 35))[0]
    assert not upright.getexif()


@pytest.mark.parametrize(
    ("image", "name", "colour"),
    [
        (Image.new("RGBA", (2, 2), (0, 0, 0, 0)), "a.png", (255, 255, 255)),
        (Image.new("RGB", (2, 2), "red").convert("P"), "a.png", (255, 0, 0)),
        (Image.new("CMYK", (2, 2), (255, 0, 0, 0)), "a.tiff", (0, 255, 255)),
        (Image.new("I;16", (2, 2), 257 * 100), "a.png", (100, 100, 100)),
    ],
)
def test_every_mode_becomes_rgb_and_keeps_its_range(tmp_path, image, name, colour):
    assert decoded(image, tmp_path / name).getpixel((0, 0)) == colour


@pytest.mark.parametrize("side", [9000, 10_000, 14_000])
@pytest.mark.filterwarnings("error")
def test_an_enormous_image_is_refused_with_our_own_limit(tmp_path, side):
    with pytest.raises(
        DataError, match=r"^the image \S+a.png is larger than the limit of 80,000,000 pixels. Shrink it.$"
    ):
        decoded(Image.new("1", (side, side)), tmp_path / "a.png")


@pytest.mark.parametrize(
    ("low", "high", "dtype", "name"),
    [
        (0, 4095, np.uint16, "a.png"),
        (0, 255, np.uint16, "a.tiff"),
        (0.4, 6.5, np.float32, "a.tiff"),
        (500, 9000, np.float32, "a.tiff"),
        (-70_000, 70_000, np.int32, "a.tiff"),
    ],
)
def test_a_deep_images_contrast_reaches_the_model(tmp_path, low, high, dtype, name):
    ramp = Image.fromarray(np.linspace(low, high, 4).astype(dtype)[None])
    assert np.asarray(decoded(ramp, tmp_path / name))[0, :, 0] == pytest.approx([0, 85, 170, 255], abs=1)


def test_8_bits_are_never_stretched(tmp_path):
    dim = Image.fromarray(np.array([[3, 15]], np.uint8))
    assert decoded(dim, tmp_path / "a.png").getextrema()[0] == (3, 15)


@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
def test_deep_colour_that_would_be_dark_is_refused(tmp_path, name):
    cv2.imwrite(str(tmp_path / name), np.full((4, 4, 3), 257 * 200, np.uint16))
    assert LazyImage.from_file(tmp_path / name).decode().getpixel((0, 0)) == (200, 200, 200)
    cv2.imwrite(str(tmp_path / name), np.full((4, 4, 3), 4095, np.uint16))
    with pytest.raises(DataError, match="uses few of its 16 bits"):
        LazyImage.from_file(tmp_path / name).decode()


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "a.tiff"])
def test_an_animation_is_not_its_first_frame(tmp_path, name):
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    with pytest.raises(DataError, match="has several frames"):
        decoded(red, tmp_path / name, save_all=True, append_images=[blue])
    assert decoded(red, tmp_path / "phone.jpg", format="MPO", save_all=True, append_images=[blue]).size == (8, 8)


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.jpg"])
@pytest.mark.parametrize("block", [b"Exif\0\0garbage, all of it", b"Exif\0\0II*\0\xff\xff\0\0", b"Exif\0\0II*\0"])
@pytest.mark.filterwarnings("error")
def test_a_damaged_exif_block_is_passed_over(tmp_path, name, block):
    assert decoded(Image.new("RGB", (8, 4), "red"), tmp_path / name, exif=block).size == (8, 4)


def test_avif(tmp_path):
    pixel = decoded(Image.new("RGB", (8, 8), "red"), tmp_path / "a.avif").getpixel((0, 0))
    assert pixel == pytest.approx((255, 0, 0), abs=4)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "PNG with the tag last", "TIFF", "WEBP"])
def test_size_and_pixels_agree_with_pillows_own_turn(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = encoded(mask_of((0, 0, 8, 8), (40, 24)).convert("RGB"), kind.split()[0], exif=exif)
    if "last" in kind:
        start, end = content.index(b"eXIf") - 4, content.index(b"IDAT") - 4
        content = content[:start] + content[end:-12] + content[start:end] + content[-12:]
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    image = LazyImage.from_content("", content, lambda: content)
    assert image.size == expected.size
    assert image.decode().tobytes() == expected.tobytes()
