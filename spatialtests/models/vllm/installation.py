"""Finds the `vllm` program and its version, and makes the environment in which it runs."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib.metadata import distributions
from pathlib import Path

from pydantic import BaseModel

from spatialtests.core.errors import UsageError, describe
from spatialtests.core.printable import shortened

_LIBRARIES = ("vllm", "torch", "torchvision", "transformers")

_VERSION_SECONDS = 300

_DISTRUSTS_REQUESTS_SINCE = (0, 31)

_NOT_INHERITED = re.compile(
    # They belong to our Python or to a training job, or are keys that vLLM has no use for.
    r"PYTHON\w*|PYTEST\w*|VIRTUAL_ENV\w*|(LOCAL_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|OPENAI_API_KEY|HF_TOKEN"
    # They would load other weights, open ports or routes, or keep a dead server up.
    r"|VLLM_(MODEL_REDIRECT_PATH|USE_MODELSCOPE|TEST_\w+|PORT|API_KEY|DP_\w+|SERVER_DEV_MODE|LORA_RESOLVER_\w+"
    r"|ALLOW_RUNTIME_LORA_UPDATING|SKIP_MODEL_NAME_VALIDATION|KEEP_ALIVE_ON_ENGINE_DEATH)"
)

_CHANGES_NO_REPLY = re.compile(
    r"VLLM_(LOG\w*|\w+_ROOT|\w*TIMEOUT\w*|CPU_KVCACHE_SPACE|CPU_OMP_\w+|BUILD_\w+|IMAGE_TAG)"
)

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"

_FIXED = {
    **dict.fromkeys(("VLLM_NO_USAGE_STATS", "DO_NOT_TRACK", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"), "1"),
    # Without these its processes listen on the machine's outer address, which it finds by a route to 8.8.8.8.
    "VLLM_HOST_IP": "127.0.0.1",
    **dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), _LOOPBACK),
    # On some GPUs it would fetch kernels from NVIDIA. This is an address that no request can go to.
    "FLASHINFER_CUBINS_REPOSITORY": "none:",
    "VLLM_RAISE_ON_LOGIT_NANS": "1",
    # The other front end has its own image processing, and takes no middleware.
    "VLLM_USE_RUST_FRONTEND": "0",
    "PYTHONUNBUFFERED": "1",
}


class Installation(BaseModel):
    """A `vllm` program, with what decides its replies beside the model."""

    executable: Path
    versions: dict[str, str | None]
    """Those of vLLM and, where they can be told, of its torch and transformers."""
    variables: dict[str, str]
    """The user's VLLM_ variables that may change a reply."""

    @classmethod
    def find(cls, name: str) -> "Installation":
        found = shutil.which(os.path.expanduser(name))  # noqa: PTH111 - A Path would drop a leading ./
        if found is None:
            raise UsageError(
                f"there is no program {name}. Install vLLM in an environment of its own, and pass "
                "--model-arg executable=ENVIRONMENT/bin/vllm."
            )
        executable = Path(found).absolute()
        variables = {
            name: value
            for name, value in _inherited().items()
            if name.startswith("VLLM_") and name not in _FIXED and not _CHANGES_NO_REPLY.fullmatch(name)
        }
        versions = _installed_beside(executable) or {"vllm": _printed_version(executable)}
        return cls(executable=executable, versions=versions, variables=variables)

    @property
    def distrusts_requests(self) -> bool:
        """Whether it takes a request's settings for the processor and for video only if it is told to."""
        release = tuple(map(int, re.findall(r"\d+", str(self.versions["vllm"]))[:2]))
        return release >= _DISTRUSTS_REQUESTS_SINCE

    def environment(self, further: Mapping[str, str]) -> dict[str, str]:
        return {**_environment_of(self.executable), **self.variables, **further}


def _inherited() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _NOT_INHERITED.fullmatch(name)}


def _environment_of(executable: Path) -> dict[str, str]:
    # vLLM compiles kernels with tools from its own environment, such as ninja.
    path = os.pathsep.join([str(executable.resolve().parent), os.environ.get("PATH", os.defpath)])
    return {**_inherited(), **_FIXED, "PATH": path}


def _installed_beside(executable: Path) -> dict[str, str | None] | None:
    """The versions in the environment that installed this very file. Asking the program would take many seconds."""
    script = executable.resolve()
    for folder in script.parent.parent.glob("lib*/python*/*-packages"):
        found = {name: list(distributions(name=name, path=[str(folder)])) for name in _LIBRARIES}
        if len(found["vllm"]) != 1:
            continue
        record = found["vllm"][0].read_text("RECORD") or ""
        if f"bin/{script.name}," in record:
            return {name: each[0].version if each else None for name, each in found.items()}
    return None


def _printed_version(executable: Path) -> str:
    fix = "Check that it runs, or name another with --model-arg executable=FILE."
    try:
        ended = subprocess.run(
            [executable, "--version"],
            env=_environment_of(executable),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_VERSION_SECONDS,
        )
    except (OSError, subprocess.SubprocessError) as cause:
        raise UsageError(f"`{executable} --version` failed: {describe(cause)}. {fix}") from cause
    versions: list[str] = re.findall(r"(?mi)^(?:vllm\D{1,10})?(\d+\.\d+\S*)\s*$", ended.stdout)  # Among its log lines.
    if ended.returncode or not versions:
        said = shortened((ended.stdout + ended.stderr).strip()[-400:], 400)
        raise UsageError(f"`{executable} --version` gave no version, but: {said or 'nothing'}. {fix}")
    return versions[-1]
