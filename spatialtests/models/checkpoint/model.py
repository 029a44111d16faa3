"""Runs a chat checkpoint, by the fast path or by `generate` in padded batches. Importing this module imports torch."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from spatialtests.core.errors import ModelError, describe
from spatialtests.core.printable import shortened
from spatialtests.core.records import Receipt, Reply, Request
from spatialtests.models.arguments import CheckpointArguments
from spatialtests.models.backend import InferencePath
from spatialtests.models.checkpoint.fast.families import obstacles
from spatialtests.models.checkpoint.fast.memory import batch_limits_for
from spatialtests.models.checkpoint.fast.path import FastPath
from spatialtests.models.checkpoint.processing import Completion, Processing, TextProcessing
from spatialtests.models.checkpoint.processor_files import load_processor, load_tokenizer
from spatialtests.models.checkpoint.token_marks import TokenMarks
from spatialtests.models.weights import free_memory, load_weights, pick_device, unless_out_of_memory, with_adapter

FAST_PATH_FAILED = "the fast path failed with"

_BATCH_SIZES = {"cuda": 16, "mps": 4, "cpu": 4}

_TOKEN_SETTINGS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


def takes_images(architecture: str | None) -> bool:
    return architecture in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES


class TransformersModel:
    """A loaded checkpoint, which decodes greedily by the fast path or the plain one."""

    def __init__(
        self, folder: Path, arguments: CheckpointArguments, adapter: Path | None = None, *, text_only: bool = False
    ) -> None:
        device = pick_device(arguments.device)
        self.batch_size = arguments.batch_size or _BATCH_SIZES[device.partition(":")[0]]
        self._processing = (
            TextProcessing(load_tokenizer(folder, arguments, adapter), arguments, folder)
            if text_only
            else Processing(load_processor(folder, arguments, adapter), arguments, folder)
        )
        self._tokenizer = self._processing.tokenizer
        self._model = load_weights(
            transformers.AutoModelForCausalLM if text_only else transformers.AutoModelForImageTextToText,
            folder,
            dtype=getattr(torch, arguments.dtype),
            # A worker sees only its own GPUs, so "auto" spreads the model over just those.
            device_map="auto" if device == "cuda" and torch.cuda.device_count() > 1 else device,
            attn_implementation=arguments.attn_implementation,
            trust_remote_code=arguments.trust_remote_code,
        )
        self._marks = TokenMarks.of(self._tokenizer, self._processing.with_reply)

        # A checkpoint may ask for sampling, beams or a repetition penalty. Only its token ids are kept.
        shipped = self._model.generation_config
        if adapter and (adapter / "generation_config.json").is_file():
            shipped = transformers.GenerationConfig.from_pretrained(adapter)
        tokens = {name: getattr(shipped, name, None) for name in _TOKEN_SETTINGS}
        ends = tokens["eos_token_id"] if isinstance(tokens["eos_token_id"], list) else [tokens["eos_token_id"]]
        ends = [*ends, self._tokenizer.eos_token_id, self._marks.end_of_turn]
        self._end_tokens = {token for token in ends if token is not None}
        tokens.update(eos_token_id=sorted(self._end_tokens), pad_token_id=self._tokenizer.pad_token_id)
        self._model.generation_config = transformers.GenerationConfig(do_sample=False, **tokens)  # type: ignore[no-untyped-call]
        if adapter:
            self._model = with_adapter(self._model, adapter)

        self._fast = None
        self.obstacle: str | None = None
        """Why it cannot take the fast path."""
        if arguments.fast_path and isinstance(self._processing, Processing):
            found = obstacles(self._model, self._tokenizer, takes_images_apart=self._processing.takes_images_apart)
            self.obstacle = next(found, None)
            if not self.obstacle:
                bare = self._model.get_base_model() if adapter else self._model  # LoRA's layers stay in it.
                limits = batch_limits_for(bare, rows=arguments.batch_size)
                self._fast = FastPath(bare, self._processing, limits, self._end_tokens)
        self.shares_images = self._fast is not None

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """Reply by the fast path where possible. Any other reply's receipt says why not."""
        if self._fast is None:
            return self.generate_plainly(requests, because=self.obstacle)
        fit = {number: request for number, request in enumerate(requests) if self._fast.takes(request)}
        try:
            replies = dict(zip(fit, map(self._reply, self._fast.complete(list(fit.values()))), strict=True))
            because = "some have no image, text before an image, or a prompt with one of the tokenizer's special tokens"
        except Exception as error:  # The plain path may still manage, or else its error is the one to show.
            replies, because = {}, f"{FAST_PATH_FAILED} {shortened(describe(error))}"
        if rest := {number: request for number, request in enumerate(requests) if number not in replies}:
            free_memory()
            replies |= zip(rest, self.generate_plainly(list(rest.values()), because=because), strict=True)
        return [replies[number] for number in range(len(requests))]

    def inference_paths(self) -> dict[str, InferencePath]:
        """Its ways to reply, slowest first. Here the fast path raises where `generate` would fall back."""

        def fast(requests: Sequence[Request]) -> list[Reply]:
            replies = self.generate(requests)
            for reason in (reply.receipt.plain_because or "" for reply in replies if reply.receipt):
                if reason.startswith(FAST_PATH_FAILED):
                    failure = reason.removeprefix(FAST_PATH_FAILED).strip()
                    raise ModelError(f"{failure}. A run would fall back on batches.")
            return replies

        plain: dict[str, InferencePath] = {
            "plain": partial(self.generate_plainly, batch_size=1),
            "batched": self.generate_plainly,
        }
        return {**plain, "fast": fast} if self.shares_images else plain

    def generate_plainly(
        self, requests: Sequence[Request], *, batch_size: int | None = None, because: str | None = None
    ) -> list[Reply]:
        """Reply by the plain path, which suits every architecture, and halve the batches on out-of-memory."""
        # Each call starts at full size, so that a batch's shape does not depend on what this worker ran before.
        batch_size = batch_size or self.batch_size
        completions: list[Completion] = []
        for _, same_cap in groupby(requests, key=lambda request: request.max_new_tokens):
            waiting = list(same_cap)
            while waiting:
                batch = waiting[:batch_size]
                done = unless_out_of_memory(partial(self._generate_batch, batch))
                if done is not None:
                    completions += done
                    del waiting[:batch_size]
                elif len(batch) > 1:
                    batch_size = len(batch) // 2
                else:
                    raise ModelError(
                        "out of memory on a single request. Use --gpus-per-worker, fewer workers, or smaller "
                        "images through --model-arg."
                    )
        return [self._reply(completion, because) for completion in completions]

    def _reply(self, completion: Completion, plain_because: str | None = None) -> Reply:
        prompt, tokens, input_size = completion
        end = next((index for index, token in enumerate(tokens) if token in self._end_tokens), None)
        text = self._marks.text(prompt, tokens[:end])
        receipt = Receipt(len(prompt), len(tokens) if end is None else end + 1, plain_because=plain_because)
        return Reply(text, truncated=end is None, input_size=input_size, receipt=receipt)

    @torch.inference_mode()
    def _generate_batch(self, batch: Sequence[Request]) -> list[Completion]:
        inputs = self._processing.inputs(batch).to(self._model.device, dtype=self._model.dtype)
        output = self._model.generate(**inputs, max_new_tokens=batch[0].max_new_tokens)
        start = 1 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        prompts = [row[-length:] for row, length in zip(inputs["input_ids"].tolist(), lengths, strict=True)]
        sizes = self._processing.input_sizes(inputs, batch)
        return [Completion(*parts) for parts in zip(prompts, output[:, start:].tolist(), sizes, strict=True)]
