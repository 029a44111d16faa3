"""A pytest plugin for bench/gpu_check.py. It notes where each process put the model, and can break one's GPU."""

import json
import os
import threading
from pathlib import Path


def pytest_configure(config):
    from spatialtests.models.checkpoint.model import TransformersModel

    folder, generate = Path(os.environ["GPU_CHECK_FOLDER"]), TransformersModel.generate
    broken = threading.Event()

    def noting(self, requests):
        import torch

        devices = {weight.device for weight in self._model.parameters()}
        names = [str(torch.cuda.get_device_properties(one).uuid) if one.type == "cuda" else one.type for one in devices]
        (folder / f"{os.getpid()}.json").write_text(json.dumps(sorted(names)))
        if take(folder / "break"):
            broken.set()
        if broken.is_set():
            break_the_device(self._model.device)
        return generate(self, requests)

    TransformersModel.generate = noting


def take(path):
    """Delete a file. Only one process can."""
    try:
        path.unlink()
    except FileNotFoundError:
        return False
    return True


def break_the_device(device):
    import torch

    if device.type != "cuda":
        raise RuntimeError("CUDA error: device-side assert triggered")
    torch.zeros(1, device=device)[torch.tensor([9], device=device)].item()
