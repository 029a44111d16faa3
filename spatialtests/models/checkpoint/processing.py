"""Turns requests into a checkpoint's inputs. Importing this module imports torch."""

import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import transformers
from PIL.Image import Image

from spatialtests.core.errors import ModelError, unknown
from spatialtests.core.geometry import Size
from spatialtests.core.records import Request
from spatialtests.models.arguments import CheckpointArguments

_PADDING = {"padding": True, "padding_side": "left"}

_NOT_A_PLAIN_RESIZE = ("do_center_crop", "do_pad", "do_pan_and_scan", "crop_to_patches")


class Completion(NamedTuple):
    """The tokens of a prompt and of its reply, and the size at which the model saw the first image."""

    prompt: list[int]
    generated: list[int]
    input_size: Size | None


class PreparedImage(NamedTuple):
    """One image as the processor hands it to the model."""

    inputs: Any
    placeholder: str
    """The text that stands for it in a prompt."""
    size: Size | None


class Processing:
    """The processor and chat template of a checkpoint that takes images."""

    def __init__(self, processor: Any, arguments: CheckpointArguments, folder: Path) -> None:
        self._arguments, self._processor = arguments, processor
        if not hasattr(processor, "image_processor"):
            raise ModelError(f"{folder} has no image processor. Save the processor beside the weights.")
        self._takes_bare_text = isinstance(processor, transformers.PaliGemmaProcessor) and not processor.chat_template
        if not (processor.chat_template or self._takes_bare_text):
            raise ModelError(f"{folder} has no chat template. Save one with the processor, as chat_template.jinja.")
        self._check_processor_settings()
        self._check_chat_settings()
        self.tokenizer = processor.tokenizer
        _pad_on_the_left(self.tokenizer)

    def inputs(self, batch: Sequence[Request], **settings: Any) -> Any:
        if self._takes_bare_text:
            texts = ["<image>" * len(request.images) + self._text_of(request.prompt, request) for request in batch]
            images = [list(request.images) for request in batch]
            inputs = self._processor(text=texts, images=images, return_tensors="pt", **_PADDING)
            inputs.pop("labels", None)
            return inputs
        return self._processor.apply_chat_template(
            [self._conversation(request) for request in batch],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=_PADDING | settings,
            **self._arguments.chat_template_kwargs,
        )

    @property
    def takes_images_apart(self) -> bool:
        """Whether `prepare` and `tokens` work."""
        return hasattr(self._processor, "get_text_with_replacements")

    def prepare(self, image: Image, *, among_others: bool = False) -> PreparedImage:
        """Do the part of `inputs` that needs pixels. Once `tokens` has been called, several threads may call this."""
        request = Request("Where?", [image] * (2 if among_others else 1), 1)
        inputs = self.inputs([request], return_text_replacement_offsets=True)
        placeholders = [replaced["replacement"] for replaced in inputs.pop("text_replacement_offsets")[0]]
        if self.tokens([request], placeholders) != inputs["input_ids"].tolist():
            raise ModelError("a processor that does more to a prompt than fill in its images")
        size = self.input_sizes(inputs, [request])[0]
        if among_others:
            inputs.update({name: inputs[name][:1] for name in ("pixel_values", "image_sizes")})
        return PreparedImage(inputs, placeholders[0], size)

    def tokens(self, requests: Sequence[Request], placeholders: Sequence[str]) -> list[list[int]]:
        """Do the text part of `inputs`, for requests that all have the images with these placeholders."""
        texts = self._processor.apply_chat_template(
            [self._conversation(request) for request in requests],
            add_generation_prompt=True,
            **self._arguments.chat_template_kwargs,
        )
        has_begun = self.tokenizer.bos_token is not None and texts[0].startswith(self.tokenizer.bos_token)
        texts, _ = self._processor.get_text_with_replacements(texts, list(placeholders) * len(texts))
        # With the padding of `inputs`: a change of settings fails while another thread uses the tokenizer.
        padded = self.tokenizer(texts, add_special_tokens=not has_begun, return_attention_mask=True, **_PADDING)
        return [row[mask.index(1) :] for row, mask in zip(padded["input_ids"], padded["attention_mask"], strict=True)]

    def input_sizes(self, inputs: Any, batch: Sequence[Request]) -> list[Size | None]:
        """What each request's first image was resized to. None where it was also cropped, padded or tiled."""
        *firsts, total = accumulate((len(request.images) for request in batch), initial=0)
        sizes = self._sizes(inputs)
        known = len(sizes) == total
        return [sizes[first] if known and one.images else None for first, one in zip(firsts, batch, strict=True)]

    def _sizes(self, inputs: Any) -> list[Size]:
        images, pixels = self._processor.image_processor, inputs.get("pixel_values")
        patch = getattr(images, "patch_size", None)
        if "image_grid_thw" in inputs and isinstance(patch, int):
            return [Size(columns * patch, rows * patch) for _, rows, columns in inputs["image_grid_thw"].tolist()]
        altered = "image_sizes" in inputs or any(getattr(images, step, None) for step in _NOT_A_PLAIN_RESIZE)
        if altered or getattr(pixels, "ndim", None) != 4:
            return []
        return [Size(pixels.shape[3], pixels.shape[2])] * len(pixels)

    def with_reply(self, fields: dict[str, Any], text: str) -> str:
        """A chat as the template writes it, whose reply has that text and those further fields."""
        reply = {"role": "assistant", "content": [{"type": "text", "text": text}], **fields}
        turns = [*self._conversation(Request("Where?", [], 1)), reply]
        return str(self._processor.apply_chat_template(turns, **self._arguments.chat_template_kwargs))

    def _text_of(self, text: str, request: Request) -> str:
        """The text without the placeholder that some data sets leave in it: the template places each image."""
        placeholder = str(getattr(self._processor, "image_token", None) or "")
        if not (placeholder and request.images and placeholder in text):
            return text
        return re.sub(rf"{re.escape(placeholder)}\s?", "", text).strip()

    def _conversation(self, request: Request) -> list[dict[str, Any]]:
        content = [
            {"type": "text", "text": self._text_of(part, request)}
            if isinstance(part, str)
            else {"type": "image", "image": part}
            for part in request.flat_parts
        ]
        turns = [{"role": "user", "content": content}]
        if system := self._arguments.system_prompt:
            turns.insert(0, {"role": "system", "content": [{"type": "text", "text": system}]})
        return turns

    def _check_processor_settings(self) -> None:
        """Refuse an unknown setting. transformers passes over it, which would hide a typing mistake."""
        parts = (self._processor, self._processor.image_processor)
        known = {name for part in parts for name in vars(part) if name[0] != "_"} | {"chat_template"}
        known |= set(getattr(self._processor.image_processor.valid_kwargs, "__annotations__", ()))
        if strays := sorted(self._arguments.for_processor.keys() - known):
            raise ModelError(
                f"--model-arg: {unknown('setting', strays[0], [*CheckpointArguments.model_fields, *sorted(known)])}"
            )

    def _check_chat_settings(self) -> None:
        """Refuse a variable or a role that the template does not know, and would pass over."""
        template, system = self._processor.chat_template or "", self._arguments.system_prompt
        template = template.get("default", "") if isinstance(template, dict) else template
        _check_template_settings(template, self._arguments)
        if system:
            turns, settings = self._conversation(Request("Where?", [], 1)), self._arguments.chat_template_kwargs
            rendered = self._processor.apply_chat_template(turns, **settings) if template else ""
            if system.strip() not in rendered or "Where?" not in rendered:
                raise ModelError("--model-arg system_prompt: the chat template has no place for one. Use --prompt.")


def _pad_on_the_left(tokenizer: Any) -> None:
    tokenizer.padding_side = "left"
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token


def _check_template_settings(template: str, arguments: CheckpointArguments) -> None:
    if strays := [name for name in arguments.chat_template_kwargs if name not in _names_in(template)]:
        raise ModelError(f"--model-arg chat_template_kwargs: the chat template has no {strays[0]!r}. Leave it out.")


def _names_in(template: str) -> set[str]:
    """The names in a template, found by lexing, since it may have tags that plain Jinja cannot parse."""
    return {text for _, kind, text in jinja2.Environment().lex(template) if kind == "name"}


class TextProcessing:
    """The tokenizer and chat template of a checkpoint that takes text alone."""

    def __init__(self, tokenizer: Any, arguments: CheckpointArguments, folder: Path) -> None:
        if strays := sorted(arguments.for_processor):
            raise ModelError(f"--model-arg: {unknown('setting', strays[0], CheckpointArguments.model_fields)}")
        self._arguments, self.tokenizer = arguments, tokenizer
        if not self.tokenizer.chat_template:
            raise ModelError(f"{folder} has no chat template. Use a model that was tuned for chat.")
        _check_template_settings(self.tokenizer.get_chat_template(), arguments)
        _pad_on_the_left(self.tokenizer)

    def inputs(self, batch: Sequence[Request]) -> Any:
        if any(request.images for request in batch):
            raise ModelError("this checkpoint takes text alone, and would not see the picture. Use a vision model.")
        system = [{"role": "system", "content": self._arguments.system_prompt}] if self._arguments.system_prompt else []
        encoded = self.tokenizer.apply_chat_template(
            [[*system, {"role": "user", "content": request.prompt}] for request in batch],
            add_generation_prompt=True,
            padding=True,
            return_dict=True,
            return_tensors="pt",
            **self._arguments.chat_template_kwargs,
        )
        return transformers.BatchFeature({name: encoded[name] for name in ("input_ids", "attention_mask")})

    def with_reply(self, fields: dict[str, Any], text: str) -> str:
        turns = [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": text, **fields}]
        return str(self.tokenizer.apply_chat_template(turns, tokenize=False, **self._arguments.chat_template_kwargs))

    def input_sizes(self, inputs: Any, batch: Sequence[Request]) -> list[Size | None]:
        return [None] * len(batch)
