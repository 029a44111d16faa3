"""Runs a chat checkpoint, by the fast path or by `generate` in padded batches. Importing this module imports torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from spatialtests.core.errors import ModelError, NotFiniteError, describe
from spatialtests.core.printable import shortened
from spatialtests.core.records import NoReply, Receipt, Reply, Request
from spatialtests.models.arguments import CheckpointArguments
from spatialtests.models.backend import InferencePath
from spatialtests.models.checkpoint.context import check_fits_the_context
from spatialtests.models.checkpoint.encodings import SharedEncodings
from spatialtests.models.checkpoint.fast.families import obstacles, without_peft
from spatialtests.models.checkpoint.fast.limits import batch_limits_for
from spatialtests.models.checkpoint.fast.path import FastPath
from spatialtests.models.checkpoint.grounding import with_coordinates
from spatialtests.models.checkpoint.loading import load_chat_model
from spatialtests.models.checkpoint.processing import Completion, Processing, TextProcessing
from spatialtests.models.checkpoint.processor_files import load_processor, load_tokenizer
from spatialtests.models.checkpoint.processor_parts import ProcessorParts
from spatialtests.models.checkpoint.token_marks import TokenMarks
from spatialtests.models.devices import spoils_the_device
from spatialtests.models.weights import free_memory, pick_device, unless_out_of_memory, with_adapter

FAST_PATH_FAILED = "the fast path failed with"

BATCH_SIZES = {"cuda": 16, "mps": 4, "cpu": 4}

_TOKEN_SETTINGS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")

_NO_ROOM = NoReply(
    "out of memory on a single request. Use --gpus-per-worker, fewer workers, or smaller images through --model-arg."
)


def takes_images(architecture: str | None) -> bool:
    return architecture in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES


class TransformersModel:
    """A loaded checkpoint, which decodes greedily by the fast path or the plain one."""

    def __init__(
        self,
        model: Any,
        processing: Processing | TextProcessing,
        arguments: CheckpointArguments,
        generation_config: Any = None,
    ) -> None:
        """PEFT may wrap the `model`. Its generation config is replaced, after being read unless another is given."""
        self.batch_size = arguments.batch_size or BATCH_SIZES[pick_device(arguments.device).partition(":")[0]]
        self._model, self._processing, self._tokenizer = model, processing, processing.tokenizer
        self._decode_grounding = processing.decode_grounding
        self._marks = TokenMarks.of(self._tokenizer, processing.with_reply)

        # A checkpoint may ask for sampling, beams or a repetition penalty. Only its token ids are kept.
        bare = without_peft(model)
        shipped = generation_config or bare.generation_config
        tokens = {name: getattr(shipped, name, None) for name in _TOKEN_SETTINGS}
        ends = tokens["eos_token_id"] if isinstance(tokens["eos_token_id"], list) else [tokens["eos_token_id"]]
        ends = [*ends, self._tokenizer.eos_token_id, self._marks.end_of_turn]
        self._end_tokens = {token for token in ends if token is not None}
        tokens.update(eos_token_id=sorted(self._end_tokens), pad_token_id=self._tokenizer.pad_token_id)
        bare.generation_config = transformers.GenerationConfig(do_sample=False, **tokens)  # type: ignore[no-untyped-call]
        if bare is not model:  # PEFT's generate hands its own on.
            model.generation_config = bare.generation_config

        self._fast: FastPath | None = None
        self._encodings: SharedEncodings | None = None
        self.obstacle: str | None = None
        """Why it cannot take the fast path."""
        if arguments.fast_path and isinstance(self._processing, Processing):
            found = obstacles(self._model, self._tokenizer, takes_images_apart=self._processing.takes_images_apart)
            self.obstacle = next(found, None)
            if SharedEncodings.suits(bare) and not self._decode_grounding:  # Grounding looks at the pixels again.
                self._encodings = SharedEncodings(bare, self._processing)
            if not self.obstacle:
                limits = batch_limits_for(bare, rows=arguments.batch_size)
                self._fast = FastPath(bare, self._processing, limits, self._end_tokens)
        self.shares_images = self._fast is not None

    @classmethod
    def load(
        cls,
        folder: Path,
        parts: ProcessorParts,
        arguments: CheckpointArguments,
        adapter: Path | None = None,
        *,
        quantisation: str | None = None,
        text_only: bool = False,
    ) -> Self:
        processor = (load_tokenizer if text_only else load_processor)(parts, arguments)
        processing = (TextProcessing if text_only else Processing)(processor, arguments, parts.whole)
        model = load_chat_model(folder, arguments, quantisation, text_only=text_only)
        if adapter is None:
            return cls(model, processing, arguments)
        has_its_own = (adapter / "generation_config.json").is_file()
        shipped = transformers.GenerationConfig.from_pretrained(adapter) if has_its_own else None
        return cls(with_adapter(model, adapter), processing, arguments, shipped)

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply]:
        """Reply by the fast path where possible. Any other reply's receipt says why not."""
        if self._fast is None:
            return self.generate_plainly(requests, because=self.obstacle, encodings=self._encodings)
        fit = {number: request for number, request in enumerate(requests) if self._fast.takes(request)}
        replies: dict[int, Reply | NoReply]
        try:
            taken = list(fit.values())
            replies = dict(zip(fit, map(self._reply, taken, self._fast.complete(taken)), strict=True))
            because = "some have no image, a clip beside other media, or one of the tokenizer's special tokens as text"
        except Exception as error:  # The plain path may still manage, or else its error is the one to show.
            if isinstance(error, NotFiniteError) or spoils_the_device(error):
                raise
            replies, because = {}, f"{FAST_PATH_FAILED} {shortened(describe(error))}"
        if rest := {number: request for number, request in enumerate(requests) if number not in replies}:
            free_memory()
            plain = self.generate_plainly(list(rest.values()), because=because, encodings=self._encodings)
            replies |= zip(rest, plain, strict=True)
        return [replies[number] for number in range(len(requests))]

    def inference_paths(self) -> dict[str, InferencePath]:
        """Its ways to reply, slowest first. Here the fast path raises where `generate` would fall back."""

        def fast(requests: Sequence[Request]) -> list[Reply]:
            replies = _all_replies(self.generate(requests))
            for reason in (reply.receipt.plain_because or "" for reply in replies if reply.receipt):
                if reason.startswith(FAST_PATH_FAILED):
                    failure = reason.removeprefix(FAST_PATH_FAILED).strip()
                    raise ModelError(f"{failure}. A run would fall back on batches.")
            return replies

        plain: dict[str, InferencePath] = {
            "plain": lambda requests: _all_replies(self.generate_plainly(requests, batch_size=1)),
            "batched": lambda requests: _all_replies(self.generate_plainly(requests)),
        }
        return {**plain, "fast": fast} if self.shares_images else plain

    def generate_plainly(
        self,
        requests: Sequence[Request],
        *,
        batch_size: int | None = None,
        because: str | None = None,
        encodings: SharedEncodings | None = None,
    ) -> list[Reply | NoReply]:
        """Reply by the plain path, which suits every architecture, and halve the batches on out-of-memory."""
        # Each call starts at full size, so that a batch's shape does not depend on what this worker ran before.
        batch_size = batch_size or self.batch_size
        replies: list[Reply | NoReply] = []
        for (_, has_clips), alike in groupby(requests, key=lambda one: (one.max_new_tokens, bool(one.clips))):
            waiting = list(alike)
            while waiting:
                batch = waiting[: 1 if has_clips else batch_size]
                done = unless_out_of_memory(partial(self._generate_batch, batch, because, encodings))
                if done is None and len(batch) > 1:
                    batch_size = len(batch) // 2
                else:
                    replies += done or [_NO_ROOM]
                    del waiting[: len(batch)]
        return replies

    def _reply(self, request: Request, completion: Completion, plain_because: str | None = None) -> Reply:
        prompt, tokens, input_size = completion
        end = next((index for index, token in enumerate(tokens) if token in self._end_tokens), None)
        text = self._marks.text(prompt, tokens[:end])
        length = len(tokens) if end is None else end + 1
        as_video = self._processing.shows_as_video(request) if request.clips else None
        receipt = Receipt(len(prompt), length, plain_because=plain_because, as_video=as_video)
        return Reply(text, truncated=end is None, input_size=input_size, receipt=receipt)

    @torch.inference_mode()
    def _generate_batch(
        self, batch: Sequence[Request], because: str | None, encodings: SharedEncodings | None
    ) -> list[Reply]:
        inputs = self._processing.inputs(batch).to(self._model.device, dtype=self._model.dtype)
        start = 1 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        check_fits_the_context(self._model.config, inputs["input_ids"].shape[1])
        generate = partial(
            self._model.generate,
            max_new_tokens=batch[0].max_new_tokens,
            logits_processor=[partial(self._finite, start)],
            return_dict_in_generate=True,
        )
        output = encodings.passed_to(generate, inputs, batch) if encodings else generate(**inputs)
        lengths, generated = inputs["attention_mask"].sum(dim=1).tolist(), output.sequences[:, start:].tolist()
        prompts = [row[-length:] for row, length in zip(inputs["input_ids"].tolist(), lengths, strict=True)]
        sizes = self._processing.input_sizes(inputs, batch)
        completions = zip(batch, map(Completion, prompts, generated, sizes), strict=True)
        replies = [self._reply(request, completion, because) for request, completion in completions]
        if not (self._decode_grounding and hasattr(output, "grounding")):
            return replies
        grounded = zip(replies, self._decode_grounding(generated, output.grounding, inputs), strict=True)
        return [replace(reply, text=with_coordinates(reply.text, elements)) for reply, elements in grounded]

    def _finite(self, start: int, tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """The logits, unless they are garbage. A token that is ruled out is not, nor is what follows a reply's end."""
        for row in logits.amax(dim=-1).isfinite().logical_not().nonzero().flatten().tolist():
            if self._end_tokens.isdisjoint(tokens[row, start:].tolist()):
                raise NotFiniteError(self._model.dtype)
        return logits


def _all_replies(outcomes: Sequence[Reply | NoReply]) -> list[Reply]:
    if failure := next((outcome for outcome in outcomes if isinstance(outcome, NoReply)), None):
        raise ModelError(failure.reason)
    return [outcome for outcome in outcomes if isinstance(outcome, Reply)]
