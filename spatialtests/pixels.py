"""Turns a decoded image of any mode or depth into 8-bit RGB."""

from PIL import Image

_FULL_16_BITS = 2**16 - 1


def rgb(image: Image.Image) -> Image.Image:
    """Without metadata. What is transparent is white."""
    if image.mode == "F" or image.mode.startswith("I"):
        image = _in_8_bits(image)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = {}
    return image


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Stretched over its own range, unless it fills 16 bits: a sensor's 12 would be black, and floats have no range."""
    import numpy as np

    levels = np.asarray(image, dtype=np.float64)
    finite = levels[np.isfinite(levels)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    if image.mode != "F" and low >= 0 and (_FULL_16_BITS / 2 < high <= _FULL_16_BITS or low == high):
        low, high = 0, _FULL_16_BITS
    scaled = (np.nan_to_num(levels, nan=low, posinf=high, neginf=low) - low) * 255 / ((high - low) or 1)
    return Image.fromarray(scaled.clip(0, 255).astype(np.uint8))
