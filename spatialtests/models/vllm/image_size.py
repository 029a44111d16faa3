"""Tells the size to which a processor of Qwen's kind resized an image. vLLM does not say."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from spatialtests.core.geometry import Size
from spatialtests.models.server.uploads import fitted
from spatialtests.models.vllm.files import ModelFiles

_DEFAULT_PIXELS = {"min_pixels": 56 * 56, "max_pixels": 28 * 28 * 1280}


class Resizing(NamedTuple):
    """How a processor resizes, and the token that stands for each square of `multiple` pixels."""

    multiple: int
    least: int
    most: int
    image_token: int

    @classmethod
    def of(cls, files: ModelFiles, changes: Mapping[str, Any]) -> "Resizing | None":
        """None for a processor of another kind. `changes` are the user's settings for it."""
        saved = files.image_settings
        if not str(saved.get("image_processor_type")).startswith("Qwen2"):
            return None
        pixels = _DEFAULT_PIXELS | _pixels_in(saved) | _pixels_in(changes)
        sides = [{**saved, **changes}.get(name, default) for name, default in (("patch_size", 14), ("merge_size", 2))]
        if files.image_token is None or not all(isinstance(one, int) and one > 0 for one in (*sides, *pixels.values())):
            return None
        return cls(sides[0] * sides[1], pixels["min_pixels"], pixels["max_pixels"], files.image_token)

    def size_seen(self, sizes: Sequence[Size], prompt: object) -> Size | None:
        """The first image's size as the model saw it. None unless the ids of the `prompt`'s tokens bear that out."""
        resized = [fitted(size, multiple=self.multiple, least=self.least, most=self.most) for size in sizes]
        expected = sum(size.width * size.height for size in resized) // self.multiple**2
        return (
            resized[0] if resized and isinstance(prompt, list) and prompt.count(self.image_token) == expected else None
        )


def _pixels_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    size = settings["size"] if isinstance(settings.get("size"), dict) else {}
    stated = {
        name: settings.get(name) or size.get(edge) or size.get(name)
        for name, edge in (("min_pixels", "shortest_edge"), ("max_pixels", "longest_edge"))
    }
    return {name: value for name, value in stated.items() if value is not None}
