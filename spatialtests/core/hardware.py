"""The machine's GPUs and cores, and each worker's share. It imports no torch, so that a cached run never has to."""

import math
import os
import platform
import re
import subprocess
from itertools import chain, repeat, takewhile
from pathlib import Path
from typing import NamedTuple

from spatialtests.core.errors import UsageError

THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")

_WORKERS_PER_GPU = "SPATIALTESTS_WORKERS_PER_GPU"

_MIG = "MIG-"


class _Card(NamedTuple):
    """One NVIDIA GPU, with the ids of the MIG slices into which it is cut, if any."""

    capability: float
    uuid: str
    slices: list[str]


def visible_gpus() -> list[str]:
    """The caller's GPUs, as CUDA_VISIBLE_DEVICES names them. Each MIG slice is one."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        cards = _cards()
        if any(card.slices for card in cards):  # CUDA then has no numbers for the others either.
            return [name for card in cards for name in card.slices or [card.uuid]]
        return [str(index) for index in range(len(cards))]
    # CUDA itself stops at the first entry that names no device, such as -1.
    entries = (entry.strip() for entry in listed.split(","))
    return list(takewhile(lambda entry: entry.isdecimal() or entry.startswith(("GPU-", _MIG)), entries))


def installed_gpus() -> list[float]:
    """The compute capability of each NVIDIA GPU that the caller has not hidden."""
    names = visible_gpus() if "CUDA_VISIBLE_DEVICES" in os.environ else None
    cards = [] if names == [] else _cards()
    visible = [card for index, card in enumerate(cards) if any(_is_called(name, index, card) for name in names or ())]
    return [card.capability for card in visible or cards]


def _is_called(name: str, index: int, card: _Card) -> bool:
    """CUDA takes the beginning of an id for the whole."""
    return name == str(index) or any(uuid.startswith(name) for uuid in (card.uuid, *card.slices))


def default_dtype() -> str:
    """Half precision on an accelerator, bfloat16 where it is native; float32 on a CPU."""
    if capabilities := installed_gpus():
        return "bfloat16" if min(capabilities) >= 8 else "float16"
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        return "bfloat16" if int(platform.mac_ver()[0].partition(".")[0]) >= 14 else "float16"
    return "float32"


def dtype_for(saved: str | None, default: str) -> str:
    """The dtype for a checkpoint that was saved in `saved`, on a machine with that `default_dtype`."""
    if (saved, default) == ("bfloat16", "float16"):  # Nothing has kept its activations within float16's range.
        return "float32"
    return "float16" if (saved, default) == ("float16", "bfloat16") else default


def device_kind() -> str:
    """What a model runs on unless it is told otherwise. GPUs of one compute capability run the same kernels."""
    if capabilities := installed_gpus():
        return f"cuda {' and '.join(map(str, sorted(set(capabilities))))}"
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        return "mps"
    return "rocm" if Path("/dev/kfd").exists() and os.environ.get("CUDA_VISIBLE_DEVICES") != "" else "cpu"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cards() -> list[_Card]:
    lines = _nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader").split("\n")
    capabilities = [float(line) if re.fullmatch(r"\s*\d+\.?\d*\s*", line) else 0.0 for line in lines if line.strip()]
    # Only the list tells of MIG slices, each on a line below its card's.
    listed = re.split(r"(?m)^GPU \d+:", _nvidia_smi("-L") if capabilities else "")[1:]
    ids = [re.findall(r"\(UUID: ([^)]+)\)", entry) for entry in listed]
    return [
        _Card(capability, named[0] if named else "", named[1:])
        for capability, named in zip(capabilities, chain(ids, repeat([])), strict=False)
    ]


def _nvidia_smi(*arguments: str) -> str:
    try:
        return subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, check=True, timeout=60).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def gpu_groups(gpus_per_worker: int) -> list[str]:
    """The caller's GPUs in disjoint groups, each written as a value of CUDA_VISIBLE_DEVICES."""
    gpus = visible_gpus()
    if gpus_per_worker > max(len(gpus), 1):
        raise UsageError(
            f"gpus-per-worker is {gpus_per_worker}, but the number of visible GPUs is {len(gpus)}. "
            "Lower it, or check CUDA_VISIBLE_DEVICES."
        )
    if gpus_per_worker > 1 and any(gpu.startswith(_MIG) for gpu in gpus):
        raise UsageError("a process can use only one MIG slice. Leave gpus-per-worker out, or name whole GPUs.")
    starts = range(0, len(gpus) - gpus_per_worker + 1, gpus_per_worker)
    return [",".join(gpus[start : start + gpus_per_worker]) for start in starts]


def worker_environments(workers: int, groups: list[str]) -> list[dict[str, str]]:
    """Each worker's share of the cores, and its GPUs. More workers than groups take them in turn."""
    threads = str(max(1, usable_cores() // workers))
    common = {} if any(name in os.environ for name in THREAD_LIMITS) else dict.fromkeys(THREAD_LIMITS, threads)
    # All get the figure of the most crowded GPU, so that a unit falls into the same batches whoever takes it.
    if (sharing := math.ceil(workers / max(len(groups), 1))) > 1:
        common[_WORKERS_PER_GPU] = str(sharing)
    if groups and "CUDA_VISIBLE_DEVICES" not in os.environ:  # The groups' numbers are then those of nvidia-smi.
        common["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    return [
        {**common, "CUDA_VISIBLE_DEVICES": groups[index % len(groups)]} if groups else common
        for index in range(workers)
    ]


def workers_per_gpu() -> int:
    """How many of the run's workers share this process's GPUs, itself included."""
    stated = os.environ.get(_WORKERS_PER_GPU, "")
    return max(int(stated), 1) if stated.isdecimal() else 1
