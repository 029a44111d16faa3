"""Runs a depth model. Importing this module imports torch."""

from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from spatialtests.core.depth_maps import Depths
from spatialtests.core.errors import ModelError
from spatialtests.models.weights import load_weights, pick_device
from spatialtests.running.depth.checkpoint import DepthCheckpoint


class Estimator:
    """A loaded depth model. It takes one photo at a time, in float32, so that a map depends on no other."""

    def __init__(self, checkpoint: DepthCheckpoint, device: str) -> None:
        self._checkpoint, folder = checkpoint, checkpoint.saved.folder
        self._processor: Any = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        loader = transformers.AutoModelForDepthEstimation
        self._model = load_weights(loader, folder, dtype=torch.float32, device_map=pick_device(device))
        checkpoint.saved.check_unchanged()

    @torch.inference_mode()
    def estimate(self, photo: Image.Image) -> Depths:
        output = self._model(**self._processor(images=photo, return_tensors="pt").to(self._model.device))
        # Depth Pro's raw output is an inverse too: its processor turns that into depth.
        (result,) = self._processor.post_process_depth_estimation(output, target_sizes=[(photo.height, photo.width)])
        values: Depths = result["predicted_depth"].reshape(photo.height, photo.width).float().cpu().numpy()
        if not np.isfinite(values).all():
            raise ModelError("it gave values that are not numbers")
        return _from_inverse(values) if self._checkpoint.gives_inverse else values


def _from_inverse(inverse: Depths) -> Depths:
    """Depth from 0 at the nearest to 1 at the farthest. Not 1/x: the offset is unknown, and the sky is 0."""
    nearest, farthest = float(inverse.max()), float(inverse.min())
    return (nearest - inverse) / np.float32((nearest - farthest) or 1)
