"""Runs an image-editing pipeline. Importing this module imports torch."""

import inspect
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import diffusers
import torch
from PIL import Image, ImageDraw, ImageOps

from spatialtests.core.errors import ModelError, NotFiniteError, unknown
from spatialtests.core.geometry import Size
from spatialtests.core.records import Reply, Request
from spatialtests.models.arguments import PipelineArguments
from spatialtests.models.server.uploads import fitted
from spatialtests.models.weights import pick_device

_SIDE_MULTIPLE = 16

_USE_A_SHEET = "If it takes only one image, pass --model-arg several_images=sheet."


class DiffusersModel:
    """A loaded pipeline, which answers each request with a picture."""

    batch_size = 1
    """One, so that each picture is stored as soon as it is drawn, and depends on no other."""

    def __init__(self, folder: Path, arguments: PipelineArguments) -> None:
        library: Any = diffusers
        library.utils.logging.disable_progress_bar()
        dtype = "torch_dtype" if diffusers.__version__.startswith("0.") else "dtype"
        settings = {dtype: getattr(torch, arguments.dtype), "variant": arguments.variant}
        settings |= {"trust_remote_code": True} if arguments.trust_remote_code else {}
        self._arguments, device = arguments, pick_device(arguments.device)
        self._pipeline = library.DiffusionPipeline.from_pretrained(folder, **settings)
        self._takes = set(inspect.signature(self._pipeline.__call__).parameters) - {"kwargs"}
        if not {"prompt", "image"} <= self._takes:
            name = type(self._pipeline).__name__
            raise ModelError(f"a {name} does not take both a prompt and an image. Use an editing pipeline.")
        if strays := sorted(arguments.for_call.keys() - self._takes):
            known = [*PipelineArguments.model_fields, *sorted(self._takes)]
            raise ModelError(f"--model-arg: {unknown('setting', strays[0], known)}")
        if decoder := getattr(getattr(self._pipeline, "vae", None), "decoder", None):
            decoder.register_forward_hook(_refuse_garbage)
        self._pipeline.set_progress_bar_config(disable=True)
        if arguments.cpu_offload:
            self._pipeline.enable_model_cpu_offload(device=device)
        else:
            self._pipeline.to(device)

    def generate(self, requests: Sequence[Request]) -> list[Image.Image | Reply]:
        return [self._draw(request) for request in requests]

    def _draw(self, request: Request) -> Image.Image | Reply:
        as_sheet = len(request.images) > 1 and self._arguments.several_images == "sheet"
        images = [self._fitted(image) for image in ([_sheet(request.images)] if as_sheet else request.images)]
        # On the CPU, so that the noise is the same on every device.
        noise = torch.Generator().manual_seed(self._arguments.seed)
        offered = {"width": images[0].width, "height": images[0].height, "generator": noise}
        given = {name: value for name, value in offered.items() if name in self._takes} | self._arguments.for_call
        try:
            output = self._pipeline(prompt=request.prompt, image=images if len(images) > 1 else images[0], **given)
        except (ValueError, RuntimeError) as error:
            if len(images) == 1 or isinstance(error, torch.OutOfMemoryError):
                raise
            raise ModelError(f"the pipeline failed on {len(images)} images: {error} {_USE_A_SHEET}") from error
        if len(output.images) != 1:
            raise ModelError(f"the pipeline drew {len(output.images)} pictures for one request. {_USE_A_SHEET}")
        picture: Image.Image = output.images[0]
        return Reply("", refused=True) if any(getattr(output, "nsfw_content_detected", None) or ()) else picture

    def _fitted(self, image: Image.Image) -> Image.Image:
        size = fitted(Size(*image.size), multiple=_SIDE_MULTIPLE, least=1, most=self._arguments.max_pixels)
        return image.resize(size, Image.Resampling.LANCZOS)


def _refuse_garbage(decoder: torch.nn.Module, latents: object, pixels: object) -> None:
    """diffusers would turn NaN into a black picture, which would be cached and scored."""
    if isinstance(pixels, torch.Tensor) and not pixels.isfinite().all():
        raise NotFiniteError(pixels.dtype)


def _sheet(images: Sequence[Image.Image]) -> Image.Image:
    """The images as one, in two columns and numbered in reading order."""
    width, height = images[0].size
    sheet = Image.new("RGB", (2 * width, math.ceil(len(images) / 2) * height))
    for index, image in enumerate(images):
        tile = ImageOps.pad(image, (width, height))
        label = f"Image {index + 1}"
        ImageDraw.Draw(tile).text((4, 4), label, font_size=max(height // 16, 8), stroke_width=2, stroke_fill="black")
        sheet.paste(tile, (index % 2 * width, index // 2 * height))
    return sheet
