"""Names a checkpoint by the content of its files, hashing each file only once."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from spatialtests.core.files import write_atomically
from spatialtests.core.hashing import digest_of, digest_of_file

NEVER_LOADED = (
    *("*.md", "*.png", "*.jpg", "*.jpeg", "*.gif", "*.mp4", "*.pdf", "*.log", "*.jsonl", "*.xml", "report.json"),
    *("*.pyc", "*.onnx", "*.onnx_data", "*.gguf", "*.h5", "*.msgpack"),
    *("optimizer*", "scheduler.pt", "rng_state*", "trainer_state.json", "training_args.bin", "events.out.*"),
    *("scaler.pt", "scheduler.bin", "sampler*.bin", "random_states_*", "dl_state_dict*", "user_content.pt"),
    *("*results.json", "*metrics.json", "training_args.json", "training_args.yaml", "emissions.csv"),
    *("*_log.txt", "*.out", "*.err", "*.html", "*.ipynb"),
    # FSDP and DeepSpeed keep the weights once more, to resume from.
    *("pytorch_model_fsdp*", "zero_to_fp32.py", "latest"),
)
"""Files that cannot change a reply. Any other file is assumed to matter."""

PIPELINE_INDEX = "model_index.json"

MEMO = "file-hashes"
"""The folder, in the cache, that remembers each file's hash."""

_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth")

_ALL = ("*",)

_SETTLED_SECONDS = 2
"""A file that changed more lately could change again without its timestamps showing it."""


def fingerprint(folder: Path, memo: Path, only: Sequence[str] = _ALL) -> str:
    """A hash of the model's files, or of those among them whose names match `only`."""
    return fingerprint_of(_files(folder, only), folder, memo)


def fingerprint_of(files: Sequence[Path], folder: Path, memo: Path) -> str:
    """A hash of those files' content, and of their paths from the folder."""
    with ThreadPoolExecutor(max_workers=8) as pool:
        digests = list(pool.map(lambda path: _remembered_digest(path, memo), files))
    return digest_of([(str(path.relative_to(folder)), digest) for path, digest in zip(files, digests, strict=True)])


def stamp(folder: Path, only: Sequence[str] = _ALL) -> str:
    """A cheap value that changes whenever a file of the checkpoint is written."""
    return digest_of([_stamp(path) for path in _files(folder, only)])


def _files(folder: Path, only: Sequence[str] = _ALL, *, depth: int = 2) -> list[Path]:
    """The files at the top, and in the folders of the model's parts."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.name[0] == "." or _matches(path, NEVER_LOADED) or not _matches(path, only):
            continue
        if path.is_file():
            found.append(path)
        elif depth and path.is_dir() and not path.name.startswith(("checkpoint-", "tmp-checkpoint-", "global_step")):
            inside = _files(path, depth=depth - 1)
            # Logs and reports often lie beside the weights, and change with every run.
            if _is_a_part(path) or any(file.suffix in _WEIGHTS for file in inside):
                found += inside
    return found


def _matches(path: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in patterns)


def _is_a_part(folder: Path) -> bool:
    """Whether a folder is a part of the model that has no weights, such as a pipeline's scheduler."""
    index = folder.with_name(PIPELINE_INDEX)
    is_listed = index.is_file() and f'"{folder.name}"'.encode() in index.read_bytes()
    return is_listed or folder.name.endswith(("templates", "tokenizer", "processor"))


def _stamp(path: Path) -> str:
    # The change time cannot be set back, as the modification time can by `cp -p` or `rsync`.
    status = path.stat()
    return digest_of(os.path.realpath(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _remembered_digest(path: Path, memo: Path) -> str:
    before = _stamp(path)
    entry = memo / before
    with suppress(OSError, ValueError):
        digest = entry.read_text()
        if len(digest) == len(before):
            return digest
    settled = time.time() - path.stat().st_ctime > _SETTLED_SECONDS
    digest = digest_of_file(path)
    if settled and _stamp(path) == before:
        with suppress(OSError):  # A read-only cache only costs time.
            write_atomically(entry, [digest])
    return digest
