"""The cache folder, in which each file is named by the hash of all that decides its content."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spatialtests.core.errors import RunError
from spatialtests.core.files import replacing

KINDS = {
    "replies": "replies",
    "pictures": "pictures",
    "depth": "depth maps",
    "embeddings": "embeddings",
    "thumbnails": "thumbnails",
}
"""What each of its folders holds."""


@dataclass(frozen=True)
class Store:
    """The files of one kind. Each is written whole or not at all, so processes share them without locks."""

    cache: Path
    kind: str
    suffix: str = ""

    def path(self, key: str) -> Path:
        return Path(self._path(key))

    def _path(self, key: str) -> str:
        return f"{self.cache}/{self.kind}/{key[:2]}/{key}{self.suffix}"

    def get(self, key: str) -> bytes | None:
        """The file's content, or None if it cannot be read."""
        path = self._path(key)  # Making a Path would take longer than finding that the file is absent.
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                content = file.read()
        except OSError:
            return None
        with suppress(OSError):  # Pruning goes by the last use.
            os.utime(path)
        return content

    def put(self, key: str, content: bytes, *, durable: bool = False) -> None:
        try:
            with replacing(self.path(key), durable=durable) as draft:
                draft.write_bytes(content)
        except OSError as cause:
            raise RunError(
                f"cannot write to the reply cache {self.cache}: {cause.strerror}. "
                "Make room there, or pass another folder with --answers=DIR."
            ) from cause
