"""Runs a chat checkpoint. Importing this module imports torch."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from spatialtests.errors import describe
from spatialtests.models.checkpoint import Arguments
from spatialtests.models.fast.obstacles import obstacle
from spatialtests.models.fast.path import FastPath
from spatialtests.models.fast.room import room_for
from spatialtests.models.plain_path import PlainPath
from spatialtests.models.processing import Completion, Processing
from spatialtests.models.text_processing import TextProcessing
from spatialtests.models.token_marks import TokenMarks
from spatialtests.models.weights import free_memory, load_weights, pick_device, with_adapter
from spatialtests.printable import shortened
from spatialtests.records import Receipt, Reply, Request

FAST_PATH_FAILED = "the fast path failed with"
_BATCH_SIZES = {"cuda": 16, "mps": 4, "cpu": 4}
_TOKEN_SETTINGS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


def takes_images(architecture: str | None) -> bool:
    return architecture in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES


class TransformersModel:
    def __init__(
        self, folder: Path, arguments: Arguments, adapter: Path | None = None, *, text_only: bool = False
    ) -> None:
        device = pick_device(arguments.device)
        self.batch_size = arguments.batch_size or _BATCH_SIZES[device.partition(":")[0]]
        self._processing = (TextProcessing if text_only else Processing)(folder, arguments, adapter)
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

        self._plain, self._fast = PlainPath(self._model, self._processing), None
        self.obstacle: str | None = None
        """Why it cannot take the fast path."""
        if arguments.fast_path and isinstance(self._processing, Processing):
            self.obstacle = obstacle(self._model, self._processing)
            if not self.obstacle:
                bare = self._model.get_base_model() if adapter else self._model  # LoRA's layers stay in it.
                room = room_for(bare, rows=arguments.batch_size)
                self._fast = FastPath(bare, self._processing, room, end_tokens=self._end_tokens)
        self.shares_images = self._fast is not None

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """By the fast path where it can be, and else with the reason on each reply's receipt."""
        if self._fast is None:
            return self.generate_plainly(requests, because=self.obstacle)
        fit = {number: request for number, request in enumerate(requests) if self._fast.takes(request)}
        try:
            replies = dict(zip(fit, map(self._reply, self._fast.complete(list(fit.values()))), strict=True))
            because = "some have no image, or a prompt with one of the tokenizer's special tokens"
        except Exception as error:  # The plain path may still manage, or else its error is the one to show.
            replies, because = {}, f"{FAST_PATH_FAILED} {shortened(describe(error))}"
        if rest := {number: request for number, request in enumerate(requests) if number not in replies}:
            free_memory()
            replies |= zip(rest, self.generate_plainly(list(rest.values()), because=because), strict=True)
        return [replies[number] for number in range(len(requests))]

    def generate_plainly(
        self, requests: Sequence[Request], *, batch_size: int | None = None, because: str | None = None
    ) -> list[Reply]:
        return [self._reply(one, because) for one in self._plain.complete(requests, batch_size or self.batch_size)]

    def _reply(self, completion: Completion, plain_because: str | None = None) -> Reply:
        prompt, tokens, input_size = completion
        end = next((index for index, token in enumerate(tokens) if token in self._end_tokens), None)
        text = self._marks.text(prompt, tokens[:end])
        receipt = Receipt(len(prompt), len(tokens) if end is None else end + 1, plain_because=plain_because)
        return Reply(text, truncated=end is None, input_size=input_size, receipt=receipt)
