"""Runs a chat checkpoint. Importing this module imports torch."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from spatialtests.errors import ModelError
from spatialtests.models.checkpoint import Arguments
from spatialtests.models.processing import Processing
from spatialtests.models.text_processing import TextProcessing
from spatialtests.models.weights import free_memory, load_weights, pick_device, with_adapter
from spatialtests.reading import reasoning, syntaxes
from spatialtests.records import Receipt, Reply, Request, Size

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
        added = self._tokenizer.added_tokens_decoder.items()
        self._unspoken = {index for index, token in added if token.special and not _carries_meaning(token.content)}

        # A checkpoint may ask for sampling, beams or a repetition penalty. Only its token ids are kept.
        shipped = self._model.generation_config
        if adapter and (adapter / "generation_config.json").is_file():
            shipped = transformers.GenerationConfig.from_pretrained(adapter)
        tokens = {name: getattr(shipped, name, None) for name in _TOKEN_SETTINGS}
        ends = tokens["eos_token_id"] if isinstance(tokens["eos_token_id"], list) else [tokens["eos_token_id"]]
        self._end_tokens = {token for token in [*ends, self._tokenizer.eos_token_id] if token is not None}
        tokens.update(eos_token_id=sorted(self._end_tokens), pad_token_id=self._tokenizer.pad_token_id)
        self._model.generation_config = transformers.GenerationConfig(do_sample=False, **tokens)  # type: ignore[no-untyped-call]
        if adapter:
            self._model = with_adapter(self._model, adapter)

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
                free_memory()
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
        inputs = self._processing.inputs(batch).to(self._model.device, dtype=self._model.dtype)
        output = self._model.generate(**inputs, max_new_tokens=batch[0].max_new_tokens)
        start = 1 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        prompts = [row[-length:] for row, length in zip(inputs["input_ids"].tolist(), lengths, strict=True)]
        sizes = self._processing.input_sizes(inputs, batch)
        return [self._reply(*parts) for parts in zip(output[:, start:].tolist(), prompts, sizes, strict=True)]

    def _reply(self, tokens: list[int], prompt: list[int], input_size: Size | None) -> Reply:
        end = next((index for index, token in enumerate(tokens) if token in self._end_tokens), None)
        said = self._tokenizer.decode([token for token in tokens[:end] if token not in self._unspoken])
        text = reasoning.left_open(self._tokenizer.decode(prompt[-8:])) + said.strip()
        receipt = Receipt(len(prompt), len(tokens) if end is None else end + 1)
        return Reply(text, truncated=end is None, input_size=input_size, receipt=receipt)


def _carries_meaning(special_token: str) -> bool:
    """Without its tags, thinking aloud would pass for an answer, and a box for two points."""
    return reasoning.is_tag(special_token) or syntaxes.is_markup(special_token)
