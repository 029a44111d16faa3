"""Turns requests into a checkpoint's inputs. Importing this module imports torch."""

import json
import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import transformers
from PIL.Image import Image

from spatialtests.errors import ModelError, unknown
from spatialtests.files import read_text
from spatialtests.models.checkpoint import Arguments
from spatialtests.records import Request, Size

_PADDING = {"padding": True, "padding_side": "left"}
_NOT_A_PLAIN_RESIZE = ("do_center_crop", "do_pad", "do_pan_and_scan", "crop_to_patches")


class Completion(NamedTuple):
    prompt: list[int]
    said: list[int]
    input_size: Size | None


class PreparedImage(NamedTuple):
    inputs: Any
    placeholder: str
    """The text that stands for it in a prompt."""
    size: Size | None


class Processing:
    def __init__(self, folder: Path, arguments: Arguments, adapter: Path | None) -> None:
        self._arguments = arguments
        self._processor = processor = _load(folder, arguments, adapter)
        if not hasattr(processor, "image_processor"):
            raise ModelError(f"{folder} has no image processor. Save the processor beside the weights.")
        self._takes_bare_text = isinstance(processor, transformers.PaliGemmaProcessor) and not processor.chat_template
        if not (processor.chat_template or self._takes_bare_text):
            raise ModelError(f"{folder} has no chat template. Save one with the processor, as chat_template.jinja.")
        self._check_processor_settings()
        self._check_chat_settings()
        self.tokenizer = processor.tokenizer
        pad_on_the_left(self.tokenizer)

    def inputs(self, batch: Sequence[Request], **settings: Any) -> Any:
        if self._takes_bare_text:
            texts = ["<image>" * len(request.images) + self._text_of(request) for request in batch]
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

    def prepare(self, image: Image) -> PreparedImage:
        """The part of `inputs` that needs pixels. Several threads may call it, once `tokens` has been."""
        alone = Request("Where?", [image], 1)
        inputs = self.inputs([alone], return_text_replacement_offsets=True)
        ((replaced,),) = inputs.pop("text_replacement_offsets")
        if self.tokens([alone], [replaced["replacement"]]) != inputs["input_ids"].tolist():
            raise ModelError("a processor that does more to a prompt than fill in its images")
        return PreparedImage(inputs, replaced["replacement"], self.input_sizes(inputs, [alone])[0])

    def tokens(self, requests: Sequence[Request], placeholders: Sequence[str]) -> list[list[int]]:
        """The other part, for requests that all have the images with these placeholders."""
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
        if "image_grid_thw" in inputs and isinstance(patch := getattr(images, "patch_size", None), int):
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

    def _text_of(self, request: Request) -> str:
        """Without the placeholder that some data sets leave in a question: the template places each image."""
        placeholder = str(getattr(self._processor, "image_token", None) or "")
        if not (placeholder and request.images and placeholder in request.prompt):
            return request.prompt
        return re.sub(rf"{re.escape(placeholder)}\s?", "", request.prompt).strip()

    def _conversation(self, request: Request) -> list[dict[str, Any]]:
        images = [{"type": "image", "image": image} for image in request.images]
        turns = [{"role": "user", "content": [*images, {"type": "text", "text": self._text_of(request)}]}]
        if system := self._arguments.system_prompt:
            turns.insert(0, {"role": "system", "content": [{"type": "text", "text": system}]})
        return turns

    def _check_processor_settings(self) -> None:
        """transformers passes over a setting that it does not know, which would hide a typing mistake."""
        parts = (self._processor, self._processor.image_processor)
        known = {name for part in parts for name in vars(part) if name[0] != "_"} | {"chat_template"}
        known |= set(getattr(self._processor.image_processor.valid_kwargs, "__annotations__", ()))
        if strays := sorted(self._arguments.for_processor.keys() - known):
            raise ModelError(f"--model-arg: {unknown('setting', strays[0], [*Arguments.model_fields, *sorted(known)])}")

    def _check_chat_settings(self) -> None:
        """So does a template, with a variable or a role that it does not know."""
        template, system = self._processor.chat_template or "", self._arguments.system_prompt
        template = template.get("default", "") if isinstance(template, dict) else template
        check_template_settings(template, self._arguments)
        if system:
            turns, settings = self._conversation(Request("Where?", [], 1)), self._arguments.chat_template_kwargs
            rendered = self._processor.apply_chat_template(turns, **settings) if template else ""
            if system.strip() not in rendered or "Where?" not in rendered:
                raise ModelError("--model-arg system_prompt: the chat template has no place for one. Use --prompt.")


def pad_on_the_left(tokenizer: Any) -> None:
    tokenizer.padding_side = "left"
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token


def check_template_settings(template: str, arguments: Arguments) -> None:
    if strays := [name for name in arguments.chat_template_kwargs if name not in _names_in(template)]:
        raise ModelError(f"--model-arg chat_template_kwargs: the chat template has no {strays[0]!r}. Leave it out.")


def _names_in(template: str) -> set[str]:
    """By its tokens, since a template may have tags that plain Jinja cannot parse."""
    return {text for _, kind, text in jinja2.Environment().lex(template) if kind == "name"}


def _load(folder: Path, arguments: Arguments, adapter: Path | None) -> Any:
    """Whatever part of the processor was saved with an adapter is the one that it was trained with."""
    auto: Any = transformers
    trust = {"trust_remote_code": arguments.trust_remote_code}

    def in_adapter(*names: str) -> bool:
        return adapter is not None and any((adapter / name).is_file() for name in names)

    whole = in_adapter("preprocessor_config.json", "processor_config.json") and in_adapter("tokenizer_config.json")
    processor = auto.AutoProcessor.from_pretrained(adapter if whole else folder, **trust, **arguments.for_processor)
    if adapter is None or whole:
        return processor
    if in_adapter("tokenizer_config.json"):
        processor.tokenizer = auto.AutoTokenizer.from_pretrained(adapter, **trust)
    if in_adapter("preprocessor_config.json"):
        processor.image_processor = auto.AutoImageProcessor.from_pretrained(adapter, **trust, **arguments.for_processor)
    if "chat_template" not in arguments.for_processor:
        processor.chat_template = _template_in(adapter) or processor.chat_template
    return processor


def _template_in(folder: Path) -> str | None:
    """Not the one in tokenizer_config.json, which processors pass over too: it often knows no images."""
    if (path := folder / "chat_template.jinja").is_file():
        return read_text(path, ModelError)
    path = folder / "chat_template.json"
    return json.loads(read_text(path, ModelError))["chat_template"] if path.is_file() else None
