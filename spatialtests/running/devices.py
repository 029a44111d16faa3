"""Shares the machine out among workers."""

import os

from spatialtests.errors import UsageError
from spatialtests.hardware import usable_cores, visible_gpus

THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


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
