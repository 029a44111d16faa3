"""Takes requests through `generate`, in padded batches. Importing this module imports torch."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import torch

from spatialtests.errors import ModelError
from spatialtests.models.processing import Completion, Processing
from spatialtests.models.text_processing import TextProcessing
from spatialtests.models.weights import unless_out_of_memory
from spatialtests.records import Request


class PlainPath:
    def __init__(self, model: Any, processing: Processing | TextProcessing) -> None:
        self._model, self._processing = model, processing

    def complete(self, requests: Sequence[Request], batch_size: int) -> list[Completion]:
        """Batches halve on out-of-memory. Each call starts at full size, so that a batch's shape depends on the
        work and not on what this worker ran before."""
        completions: list[Completion] = []
        for _, same_cap in groupby(requests, key=lambda request: request.max_new_tokens):
            waiting = list(same_cap)
            while waiting:
                batch = waiting[:batch_size]
                if (done := unless_out_of_memory(partial(self._generate, batch))) is not None:
                    completions += done
                    del waiting[:batch_size]
                elif (batch_size := len(batch) // 2) == 0:
                    raise ModelError(
                        "out of memory on a single request. Use --gpus-per-worker, fewer workers, or smaller "
                        "images through --model-arg."
                    )
        return completions

    @torch.inference_mode()
    def _generate(self, batch: Sequence[Request]) -> list[Completion]:
        inputs = self._processing.inputs(batch).to(self._model.device, dtype=self._model.dtype)
        output = self._model.generate(**inputs, max_new_tokens=batch[0].max_new_tokens)
        start = 1 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        prompts = [row[-length:] for row, length in zip(inputs["input_ids"].tolist(), lengths, strict=True)]
        sizes = self._processing.input_sizes(inputs, batch)
        return [Completion(*parts) for parts in zip(prompts, output[:, start:].tolist(), sizes, strict=True)]
