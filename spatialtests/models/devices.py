"""Tells the errors after which a process can no longer use its GPU. Imports no torch."""

import re

_STICKY = re.compile(
    r"illegal memory access|device-side assert|illegal instruction|misaligned address|unspecified launch failure"
    r"|uncorrectable ECC|uncorrectable NVLink|launch timed out|hardware stack error|invalid program counter",
    re.IGNORECASE,
)


def spoils_the_device(error: BaseException) -> bool:
    """Whether every later CUDA call of this process is going to fail too."""
    return bool(_STICKY.search(str(error)))
