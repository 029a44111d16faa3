"""Runs the image half of CLIP or SigLIP. Importing this module imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from spatialtests.images import LazyImage


@torch.inference_mode()
def encode(folder: Path, images: Sequence[LazyImage], loaded: Any) -> list[NDArray[np.float32]]:
    """Unit vectors. One at a time, so that none depends on which others were missing from the cache."""
    auto: Any = transformers.AutoImageProcessor
    processor = auto.from_pretrained(folder)
    inputs = (processor(images=image.decode(), return_tensors="pt") for image in images)
    features = (loaded.get_image_features(**one).pooler_output[0] for one in inputs)
    return [torch.nn.functional.normalize(one, dim=-1).numpy() for one in features]
