"""The machine's GPUs and cores, and each worker's share. It imports no torch, so that a cached run never has to."""

import os
import platform
import subprocess
from itertools import takewhile
from pathlib import Path

from spatialtests.core.errors import UsageError

THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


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


def gpu_groups(gpus_per_worker: int) -> list[str]:
    """The caller's GPUs in disjoint groups, each written as a value of CUDA_VISIBLE_DEVICES."""
    gpus = visible_gpus()
    if gpus_per_worker > max(len(gpus), 1):
        raise UsageError(
            f"gpus-per-worker is {gpus_per_worker}, but the number of visible GPUs is {len(gpus)}. "
            "Lower it, or check CUDA_VISIBLE_DEVICES."
        )
    starts = range(0, len(gpus) - gpus_per_worker + 1, gpus_per_worker)
    return [",".join(gpus[start : start + gpus_per_worker]) for start in starts]


def worker_environments(workers: int, groups: list[str]) -> list[dict[str, str]]:
    """Each worker's share of the cores, and its GPUs. More workers than groups take them in turn."""
    threads = str(max(1, usable_cores() // workers))
    cores = {} if any(name in os.environ for name in THREAD_LIMITS) else dict.fromkeys(THREAD_LIMITS, threads)
    return [
        {**cores, "CUDA_VISIBLE_DEVICES": groups[index % len(groups)]} if groups else cores for index in range(workers)
    ]
