"""Runs CLIP or SigLIP. Importing this module imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from spatialtests.core.images import LazyImage
from spatialtests.models.weights import load_weights

_BATCH_SIZE = 64


def load_encoder(folder: Path) -> Any:
    """Load both halves. The work is small, so the CPU does it and the GPU stays free."""
    return load_weights(transformers.AutoModel, folder, dtype=torch.float32)


@torch.inference_mode()
def encode_texts(folder: Path, texts: Sequence[str], model: Any) -> list[NDArray[np.float32]]:
    """The texts' unit vectors."""
    auto: Any = transformers.AutoTokenizer
    tokenizer, length = auto.from_pretrained(folder), model.config.text_config.max_position_embeddings
    vectors = []
    for start in range(0, len(texts), _BATCH_SIZE):
        batch = [text.encode(errors="replace").decode() for text in texts[start : start + _BATCH_SIZE]]
        # SigLIP reads the last position, and was trained on texts that were padded to full length.
        tokens = tokenizer(batch, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
        features = model.get_text_features(input_ids=tokens["input_ids"]).pooler_output
        vectors += list(torch.nn.functional.normalize(features, dim=-1).numpy())
    return vectors


@torch.inference_mode()
def encode_images(folder: Path, images: Sequence[LazyImage], model: Any) -> list[NDArray[np.float32]]:
    """The images' unit vectors, made one at a time, so that none depends on which others the cache lacked."""
    auto: Any = transformers.AutoImageProcessor
    processor = auto.from_pretrained(folder)
    inputs = (processor(images=image.decode(), return_tensors="pt") for image in images)
    features = (model.get_image_features(**pixels).pooler_output[0] for pixels in inputs)
    return [torch.nn.functional.normalize(vector, dim=-1).numpy() for vector in features]
