"""Encodes images apart from their prompts, so that requests can share them. Importing this module imports torch."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from spatialtests.core.errors import ModelError
from spatialtests.core.hashing import digest_of
from spatialtests.core.records import Clip, Request
from spatialtests.models.checkpoint.processing import Processing
from spatialtests.models.devices import spoils_the_device

_FOR_THE_LANGUAGE_MODEL = {"pooler_output", "deepstack_features"}
"""Qwen3-VL feeds the second to its first layers."""

_NOT_NEEDED = {"last_hidden_state", "hidden_states", "attentions"}

_PIXELS = {"image": "pixel_values", "video": "pixel_values_videos"}

_LINES_AT_ONCE = 256

Features = dict[str, Any]
"""The vision encoder's output for images and for videos, each of the model's own type."""


class SharedEncodings:
    """Gives `generate` encoded images in place of pixels, for a model whose prompts cannot share their beginning."""

    def __init__(self, model: Any, processing: Processing) -> None:
        self._model, self._processing = model, processing
        self._latest: dict[tuple[str, ...], Features] = {}
        """The last batch's encodings. Requests on the same images come in a row."""

    @staticmethod
    def suits(model: Any) -> bool:
        """Whether a model can be handed encoded images. PEFT must not wrap it."""
        is_native = type(model).__module__.startswith("transformers.models.")
        encodes = hasattr(model.base_model, "get_image_features") and not model.config.is_encoder_decoder
        return is_native and encodes and "mm_encoder_outputs" in inspect.signature(model.forward).parameters

    def passed_to(self, generate: Callable[..., Any], inputs: Mapping[str, Any], batch: Sequence[Request]) -> Any:
        """Call `generate` with a batch's inputs, encoding each distinct set of images once if the model allows."""
        try:
            return generate(**self._replacing_pixels(inputs, batch))
        except Exception as error:  # An architecture may want more of its encoder. Any other cause shows again.
            if isinstance(error, ModelError) or spoils_the_device(error):
                raise
        self._latest = {}
        return generate(**inputs)

    def _replacing_pixels(self, inputs: Mapping[str, Any], batch: Sequence[Request]) -> Mapping[str, Any]:
        shown = [(tuple(map(pixel_digest, media_of(request))), request) for request in batch if request.images]
        self._latest = {names: self._latest[names] for names, _ in shown if names in self._latest}
        all_differ = 1 < len(shown) == len(dict(shown)) and not self._latest
        if all_differ or inputs.keys().isdisjoint(_PIXELS.values()):  # Then the model's own batch of images is quicker.
            return inputs
        for names, request in shown:
            if names not in self._latest:
                self._latest[names] = encode(self._model, self._processing.inputs([request]))
        features = joined([self._latest[names] for names, _ in shown])
        others = {name: value for name, value in inputs.items() if name not in _PIXELS.values()}
        return {**others, "mm_encoder_outputs": features}


def media_of(request: Request) -> list[Image | Clip]:
    return [part for part in request.parts if not isinstance(part, str)]


def encode(model: Any, inputs: Any) -> Features:
    """Encode the pixels in a processor's output, and keep only what the language model reads."""
    inputs = inputs.to(model.device, dtype=model.dtype)
    kinds = (kind for kind, pixels in _PIXELS.items() if pixels in inputs)
    return {kind: _encoded(getattr(model.base_model, f"get_{kind}_features"), inputs) for kind in kinds}


def _encoded(encoder: Callable[..., Any], inputs: Any) -> Any:
    output = encoder(
        **{name: inputs[name] for name in inspect.signature(encoder).parameters if name in inputs}, return_dict=True
    )
    if unknown := output.keys() - _FOR_THE_LANGUAGE_MODEL - _NOT_NEEDED:
        raise ValueError(f"the vision encoder also gives {min(unknown)}")
    return type(output)(**{name: output[name] for name in _FOR_THE_LANGUAGE_MODEL & output.keys()})


def joined(features: Sequence[Features]) -> Features:
    """What `encode` gives for all of these in one call."""
    outputs = {kind: [one[kind] for one in features if kind in one] for kind in _PIXELS}
    return {kind: _joined(own) for kind, own in outputs.items() if own}


def _joined(outputs: Sequence[Any]) -> Any:
    parts = {"pooler_output": _chain([output.pooler_output for output in outputs])}
    if "deepstack_features" in outputs[0]:
        depths = zip(*(output.deepstack_features for output in outputs), strict=True)
        parts["deepstack_features"] = list(map(_chain, depths))
    return type(outputs[0])(**parts)


def _chain(parts: Sequence[Any]) -> Any:
    return torch.cat(list(parts)) if isinstance(parts[0], Tensor) else [item for part in parts for item in part]


def pixel_digest(image: Image | Clip) -> str:
    """A hash of an image's size and pixels, read in strips so that a large photo is never copied whole."""
    if isinstance(image, Clip):
        return digest_of(list(map(pixel_digest, image.frames)), list(image.times), image.fps, image.duration)
    digest = sha256(str(image.size).encode())
    for top in range(0, image.height, _LINES_AT_ONCE):
        strip = image.crop((0, top, image.width, min(top + _LINES_AT_ONCE, image.height)))
        # RGBA holds all that any other 8-bit mode does, a palette included.
        digest.update((strip if strip.mode == "RGB" else strip.convert("RGBA")).tobytes())
    return digest.hexdigest()
