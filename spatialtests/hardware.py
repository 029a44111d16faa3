"""What this machine offers, found without importing torch, so that a cached run never has to."""

import os
import platform
import subprocess
from itertools import takewhile
from pathlib import Path


def visible_gpus() -> list[str]:
    """The caller's GPUs, as CUDA_VISIBLE_DEVICES names them."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return [str(index) for index in range(len(_compute_capabilities()))]
    # CUDA itself stops at the first entry that names no device, such as -1.
    entries = (entry.strip() for entry in listed.split(","))
    return list(takewhile(lambda entry: entry.isdecimal() or entry.startswith(("GPU-", "MIG-")), entries))


def installed_gpus() -> list[float]:
    """The compute capability of each NVIDIA GPU, unless the caller hides them all."""
    return _compute_capabilities() if visible_gpus() else []


def default_dtype() -> str:
    """Half precision on an accelerator, bfloat16 where it is native; float32 on a CPU."""
    if capabilities := installed_gpus():
        return "bfloat16" if min(capabilities) >= 8 else "float16"
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        return "bfloat16" if int(platform.mac_ver()[0].partition(".")[0]) >= 14 else "float16"
    return "float32"


def device_kind() -> str:
    """What a model runs on unless it is told otherwise. GPUs of one compute capability run the same kernels."""
    if capabilities := installed_gpus():
        return f"cuda {' and '.join(map(str, sorted(set(capabilities))))}"
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        return "mps"
    return "rocm" if Path("/dev/kfd").exists() and os.environ.get("CUDA_VISIBLE_DEVICES") != "" else "cpu"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _compute_capabilities() -> list[float]:
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    return [float(line) if line.strip().replace(".", "", 1).isdecimal() else 0.0 for line in lines if line.strip()]
