import pytest
from PIL import ExifTags, Image

from spatialtests.errors import DataError
from spatialtests.images import LazyImage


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
