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
from spatialtests.core.records import Clip, Request
from spatialtests.models.arguments import CheckpointArguments
from spatialtests.models.checkpoint import video

_PADDING = {"padding": True, "padding_side": "left"}

_NOT_A_PLAIN_RESIZE = ("do_center_crop", "do_pad", "do_pan_and_scan", "crop_to_patches")


class Completion(NamedTuple):
    """The tokens of a prompt and of its reply, and the size at which the model saw the first image."""

    prompt: list[int]
    generated: list[int]
    input_size: Size | None


class Placeholder(NamedTuple):
    """The text that stands in a prompt for an image or a video, as its `kind` says."""

    kind: str
    text: str


class Prepared(NamedTuple):
    """One image or clip as the processor hands it to the model."""

    inputs: Any
    placeholders: list[Placeholder]
    """There are several for a clip whose frames go as images."""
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
        self.decode_grounding = getattr(processor, "post_process_grounding", None)
        self._takes_video = video.takes_video(processor) and not arguments.frames_as_images

    def shows_as_video(self, request: Request) -> bool:
        """Whether the request has clips that go to the model as video, and not as images."""
        if not (request.clips and self._takes_video):
            return False
        return video.mixes_with_images(self._processor) or not any(isinstance(part, Image) for part in request.parts)

    def inputs(self, batch: Sequence[Request], **settings: Any) -> Any:
        """The model's inputs. A request with a clip must be alone in its batch."""
        clips = batch[0].clips
        if self.shows_as_video(batch[0]):
            inputs = self._inputs(batch, settings | video.as_video(clips))
            inputs.pop("video_metadata", None)
            video.check_frames(self._processor, inputs, clips)
            return inputs
        whole = video.as_whole_images(self._processor, self._arguments.for_processor) if clips else {}
        return self._inputs(batch, settings | whole)

    def _inputs(self, batch: Sequence[Request], settings: dict[str, Any]) -> Any:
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

    def prepare(self, medium: Image | Clip, *, among_others: bool = False) -> Prepared:
        """Do the part of `inputs` that needs pixels. Once `tokens` has been called, several threads may call this."""
        if isinstance(medium, Clip):
            request = Request("Where?", medium.frames, 1, interleaved=[medium, "Where?"])
        else:
            request = Request("Where?", [medium] * (2 if among_others else 1), 1)
        inputs = self.inputs([request], return_text_replacement_offsets=True)
        (replaced,) = inputs.pop("text_replacement_offsets")
        placeholders = [Placeholder(one["type"], one["replacement"]) for one in replaced]
        if self.tokens([request], placeholders) != inputs["input_ids"].tolist():
            raise ModelError("a processor that does more to a prompt than fill in its images")
        size = self.input_sizes(inputs, [request])[0]
        if among_others:
            inputs.update({name: inputs[name][:1] for name in ("pixel_values", "image_sizes")})
        return Prepared(inputs, placeholders[:1] if among_others else placeholders, size)

    def tokens(self, requests: Sequence[Request], placeholders: Sequence[Placeholder]) -> list[list[int]]:
        """Do the text part of `inputs`, for requests that all have the images and clips with these placeholders."""
        texts = self._processor.apply_chat_template(
            [self._conversation(request) for request in requests],
            add_generation_prompt=True,
            **self._arguments.chat_template_kwargs,
        )
        has_begun = self.tokenizer.bos_token is not None and texts[0].startswith(self.tokenizer.bos_token)
        images, videos = ([text for kind, text in placeholders if kind == wanted] for wanted in ("image", "video"))
        texts, _ = self._processor.get_text_with_replacements(texts, images * len(texts), videos * len(texts))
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
        parts = request.parts if self.shows_as_video(request) else request.flat_parts
        content = [self._content_of(part, request) for part in parts]
        turns = [{"role": "user", "content": content}]
        if system := self._arguments.system_prompt:
            turns.insert(0, {"role": "system", "content": [{"type": "text", "text": system}]})
        return turns

    def _content_of(self, part: str | Image | Clip, request: Request) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": self._text_of(part, request)}
        return (
            {"type": "video", "video": list(part.frames)}
            if isinstance(part, Clip)
            else {"type": "image", "image": part}
        )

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

    decode_grounding = None

    def __init__(self, tokenizer: Any, arguments: CheckpointArguments, folder: Path) -> None:
        if strays := sorted(arguments.for_processor):
            raise ModelError(f"--model-arg: {unknown('setting', strays[0], CheckpointArguments.model_fields)}")
        self._arguments, self.tokenizer = arguments, tokenizer
        if not self.tokenizer.chat_template:
            raise ModelError(f"{folder} has no chat template. Use a model that was tuned for chat.")
        _check_template_settings(self.tokenizer.get_chat_template(), arguments)
        _pad_on_the_left(self.tokenizer)

    def shows_as_video(self, request: Request) -> bool:
        return False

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
