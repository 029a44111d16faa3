"""Runs an image-text-to-text checkpoint. This is the only module that imports torch."""

import gc
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
import transformers

from spatialtests.errors import ModelError, unknown
from spatialtests.hardware import installed_gpus
from spatialtests.models.checkpoint import Arguments
from spatialtests.reading import reasoning
from spatialtests.records import Reply, Request

_BATCH_SIZES = {"cuda": 16, "mps": 4, "cpu": 4}
_TOKEN_SETTINGS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


class TransformersModel:
    def __init__(self, folder: Path, arguments: Arguments) -> None:
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        device = _pick_device(arguments.device)
        self.batch_size = arguments.batch_size or _BATCH_SIZES[device.partition(":")[0]]
        self._processor = _load_processor(folder, arguments)
        self._model = _load_weights(folder, arguments, device)
        self._tokenizer = self._processor.tokenizer
        # Special tokens go, but not reasoning tags: without them, thinking aloud would pass for an answer.
        added = self._tokenizer.added_tokens_decoder.items()
        self._unspoken = {index for index, token in added if token.special and not reasoning.is_tag(token.content)}

        # A checkpoint may ask for sampling, beams or a repetition penalty. Only its token ids are kept.
        shipped = self._model.generation_config
        tokens = {name: getattr(shipped, name, None) for name in _TOKEN_SETTINGS}
        ends = tokens["eos_token_id"] if isinstance(tokens["eos_token_id"], list) else [tokens["eos_token_id"]]
        self._end_tokens = {token for token in [*ends, self._tokenizer.eos_token_id] if token is not None}
        tokens.update(eos_token_id=sorted(self._end_tokens), pad_token_id=self._tokenizer.pad_token_id)
        self._model.generation_config = transformers.GenerationConfig(do_sample=False, **tokens)  # type: ignore[no-untyped-call]

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """Replies in batches, which halve on out-of-memory. Each call starts at full size, so that a
        batch's shape depends on the work and not on what this worker ran before."""
        replies: list[Reply] = []
        size = self.batch_size
        for _, same_cap in groupby(requests, key=lambda request: request.max_new_tokens):
            waiting = list(same_cap)
            while waiting:
                batch = waiting[:size]
                if (done := self._unless_out_of_memory(batch)) is not None:
                    replies += done
                    del waiting[:size]
                    continue
                gc.collect()
                torch.cuda.empty_cache()
                if (size := len(batch) // 2) == 0:
                    raise ModelError(
                        "out of memory on a single request. Use --gpus-per-worker, fewer workers, or smaller "
                        "images through --model-arg."
                    )
        return replies

    def _unless_out_of_memory(self, batch: Sequence[Request]) -> list[Reply] | None:
        # Returning lets go of the traceback, which holds the batch's tensors.
        try:
            return self._generate_batch(batch)
        except (RuntimeError, MemoryError) as error:
            signs = ("out of memory", "can't allocate memory", "alloc_failed")
            if isinstance(error, torch.OutOfMemoryError | MemoryError) or any(s in str(error).lower() for s in signs):
                return None
            raise

    @torch.inference_mode()
    def _generate_batch(self, batch: Sequence[Request]) -> list[Reply]:
        conversations = [_conversation(request) for request in batch]
        inputs = self._processor.apply_chat_template(
            conversations,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True, "padding_side": "left"},
        ).to(self._model.device, dtype=self._model.dtype)
        output = self._model.generate(**inputs, max_new_tokens=batch[0].max_new_tokens)
        start = 1 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        prompt_ends = self._tokenizer.batch_decode(inputs["input_ids"][:, -8:])
        return [self._reply(row, end) for row, end in zip(output[:, start:].tolist(), prompt_ends, strict=True)]

    def _reply(self, tokens: list[int], prompt_end: str) -> Reply:
        end = next((index for index, token in enumerate(tokens) if token in self._end_tokens), None)
        text = self._tokenizer.decode([token for token in tokens[:end] if token not in self._unspoken])
        return Reply(reasoning.left_open(prompt_end) + text.strip(), truncated=end is None)


def _conversation(request: Request) -> list[dict[str, Any]]:
    images = [{"type": "image", "image": image} for image in request.images]
    return [{"role": "user", "content": [*images, {"type": "text", "text": request.prompt}]}]


def _pick_device(wanted: str) -> str:
    if wanted != "auto":
        return wanted
    if torch.cuda.is_available():
        return "cuda"
    if installed_gpus():
        raise ModelError(
            "this machine has a GPU that torch cannot use. Install a CUDA build of torch that suits the "
            "driver, or pass --model-arg device=cpu."
        )
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _load_processor(folder: Path, arguments: Arguments) -> Any:
    processor = transformers.AutoProcessor.from_pretrained(  # type: ignore[no-untyped-call]
        folder, trust_remote_code=arguments.trust_remote_code, **arguments.for_processor
    )
    if not hasattr(processor, "image_processor"):
        raise ModelError(f"{folder} has no image processor. Save the processor beside the weights.")
    if not processor.chat_template:
        raise ModelError(f"{folder} has no chat template. Save one with the processor, as chat_template.jinja.")
    # transformers passes over a setting that it does not know, which would hide a typing mistake.
    parts = (processor, processor.image_processor)
    known = {name for part in parts for name in vars(part) if name[0] != "_"} | {"chat_template"}
    known |= set(getattr(processor.image_processor.valid_kwargs, "__annotations__", ()))
    if strays := sorted(arguments.for_processor.keys() - known):
        raise ModelError(f"--model-arg: {unknown('setting', strays[0], [*Arguments.model_fields, *sorted(known)])}")
    processor.tokenizer.padding_side = "left"
    if processor.tokenizer.pad_token is None:
        processor.tokenizer.pad_token = processor.tokenizer.eos_token
    return processor


def _load_weights(folder: Path, arguments: Arguments, device: str) -> Any:
    loader: Any = transformers.AutoModelForImageTextToText
    model, loading = loader.from_pretrained(
        folder,
        dtype=getattr(torch, arguments.dtype),
        # A worker sees only its own GPUs, so "auto" spreads the model over just those.
        device_map="auto" if device == "cuda" and torch.cuda.device_count() > 1 else device,
        attn_implementation=arguments.attn_implementation,
        trust_remote_code=arguments.trust_remote_code,
        output_loading_info=True,
    )
    # transformers fills missing weights at random, which would differ between workers and runs.
    if missing := sorted(loading["missing_keys"]):
        raise ModelError(f"{folder} lacks {len(missing)} of the model's weights, such as {missing[0]}. Save it again.")
    return model.eval()
