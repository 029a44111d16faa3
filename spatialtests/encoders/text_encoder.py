"""Runs the text half of CLIP or SigLIP. Importing this module imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from spatialtests.models.weights import load_weights

_BATCH_SIZE = 64


def load_encoder(folder: Path) -> Any:
    """Both halves. The work is small, so the CPU does it and the GPU stays free."""
    return load_weights(transformers.AutoModel, folder, dtype=torch.float32)


@torch.inference_mode()
def encode(folder: Path, texts: Sequence[str], loaded: Any = None) -> list[NDArray[np.float32]]:
    """Unit vectors."""
    auto: Any = transformers.AutoTokenizer
    tokenizer, model = auto.from_pretrained(folder), loaded or load_encoder(folder)
    # SigLIP reads the last position, and was trained on texts that were padded to full length.
    shape = {
        "padding": "max_length",
        "truncation": True,
        "max_length": model.config.text_config.max_position_embeddings,
    }
    vectors = []
    for start in range(0, len(texts), _BATCH_SIZE):
        tokens = tokenizer(
            [text.encode(errors="replace").decode() for text in texts[start : start + _BATCH_SIZE]],
            **shape,
            return_tensors="pt",
        )
        features = model.get_text_features(input_ids=tokens["input_ids"]).pooler_output
        vectors += list(torch.nn.functional.normalize(features, dim=-1).numpy())
    return vectors
