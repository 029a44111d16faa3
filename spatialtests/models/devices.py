"""Tells the errors after which a process can no longer use its GPU. Imports no torch."""

import re

_STICKY = re.compile(
    r"illegal memory access|device-side assert|illegal instruction|misaligned address|unspecified launch failure"
    r"|uncorrectable ECC|uncorrectable NVLink|launch timed out|hardware stack error|invalid program counter",
    re.IGNORECASE,
)


def spoils_the_device(error: BaseException) -> bool:
    """Whether every later CUDA call of this process is going to fail too."""
    return device_fault(error) is not None


def device_fault(error: BaseException) -> BaseException | None:
    """The error that spoilt the device: this one, or one that it was raised from, during or for."""
    waiting, seen = [error], set()
    while waiting:
        one = waiting.pop()
        if _STICKY.search(str(one)):
            return one
        seen.add(id(one))
        members = one.exceptions if isinstance(one, BaseExceptionGroup) else ()
        behind = (*members, one.__context__, one.__cause__)
        waiting += [other for other in behind if other is not None and id(other) not in seen]
    return None
