"""Stand-ins whose GPU context can be spoilt: from then on, every call of their process raises."""

import os
from pathlib import Path

from spatialtests.core.errors import NotFiniteError
from tests.support.judges import Literal
from tests.support.models import Scripted

ILLEGAL_ACCESS = "CUDA error: an illegal memory access was encountered"


class Context:
    """Spoilt by work whose name holds `spoilt_by`, in the first `times` processes that get such work."""

    def __init__(self, spoilt_by, times):
        self._spoilt_by, self._times, self._is_spoilt = spoilt_by, times, False

    def compute(self, names):
        if self._is_spoilt:
            Path("used when spoilt").touch()
        if self._is_spoilt or (any(self._spoilt_by in name for name in names) and self._take_a_turn()):
            self._is_spoilt = True
            raise ValueError("the forward pass failed") from RuntimeError(ILLEGAL_ACCESS)

    def _take_a_turn(self):
        for number in range(self._times):
            try:
                os.close(os.open(f"spoilt-{number}", os.O_CREAT | os.O_EXCL))
            except FileExistsError:
                continue
            return True
        return False


class Fragile(Scripted):
    def __init__(self, spoilt_by="\0", times=99, nan_on="\0", **script):
        super().__init__(**script)
        self._context, self._nan_on = Context(spoilt_by, times), nan_on
        self._context.compute(["loading"])

    def generate(self, requests):
        replies = super().generate(requests)
        self._context.compute([request.prompt for request in requests])
        if any(self._nan_on in request.prompt for request in requests):
            raise NotFiniteError("torch.float16")
        return replies


class FragileJudge(Literal):
    def __init__(self, spoilt_by, times=99):
        super().__init__()
        self._context = Context(spoilt_by, times)

    def generate(self, requests):
        self._context.compute([request.prompt for request in requests])
        return super().generate(requests)


FRAGILE, FRAGILE_JUDGE = (f"python:{__name__}:{kind.__name__}" for kind in (Fragile, FragileJudge))
