import io

import pytest
from PIL import ExifTags, Image, ImageOps

from spatialtests.errors import DataError
from spatialtests.images import LazyImage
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


def test_an_enormous_image_is_refused(tmp_path):
    with pytest.raises(DataError, match="more than 80,000,000 pixels"):
        decoded(Image.new("1", (9000, 9000)), tmp_path / "a.png")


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
    assert (image.size, image.decode().tobytes()) == (expected.size, expected.tobytes())
