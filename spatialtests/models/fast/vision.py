"""Preprocesses and encodes one image at a time, and joins the results. Importing this module imports torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from spatialtests.models.fast.families import Family
from spatialtests.models.processing import PreparedImage
from spatialtests.records import Size


class Encoded(NamedTuple):
    """All that a prompt needs of an image."""

    placeholder: str
    size: Size | None
    features: Any
    """The model's own kind of output, with nothing in it but what the language model reads."""
    grid: torch.Tensor | None


def encode(model: Any, family: Family, image: PreparedImage) -> Encoded:
    """Alone, so that in half precision too its features do not depend on any other image."""
    inputs = image.inputs.to(model.device, dtype=model.dtype)
    output = model.get_image_features(**{name: inputs.get(name) for name in family.image_inputs}, return_dict=True)
    features = _output(output, output.pooler_output, getattr(output, "deepstack_features", None))
    return Encoded(image.placeholder, image.size, features, inputs.get("image_grid_thw"))


def joined(images: Sequence[Encoded]) -> Any:
    """What `get_image_features` gives for these images in one call."""
    outputs = [image.features for image in images]
    depths = zip(*(getattr(output, "deepstack_features", None) or () for output in outputs), strict=True)
    return _output(outputs[0], _chain([output.pooler_output for output in outputs]), list(map(_chain, depths)))


def _output(like: Any, embeddings: Any, at_depths: Any) -> Any:
    """Qwen3-VL also feeds the image to its first layers."""
    if at_depths:
        return type(like)(pooler_output=embeddings, deepstack_features=at_depths)
    return BaseModelOutputWithPooling(pooler_output=embeddings)


def _chain(parts: Sequence[Any]) -> Any:
    return torch.cat(list(parts)) if isinstance(parts[0], torch.Tensor) else [one for part in parts for one in part]
