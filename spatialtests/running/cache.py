"""The reply cache: a small file per reply, so that any number of processes can share it without locks."""

import json
from dataclasses import asdict
from pathlib import Path

from spatialtests.errors import RunError
from spatialtests.files import write_atomically
from spatialtests.records import Reply

FORMAT = 1


class ReplyCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Reply | None:
        """None for an entry that is absent or damaged: asking again mends it."""
        try:
            entry = json.loads(self._path(key).read_bytes())
        except (OSError, ValueError):
            return None
        match entry:
            case {"format": 1, "key": stored, "text": str(text), "truncated": bool(cut), "refused": bool(refused)}:
                return Reply(text, cut, refused) if stored == key else None
        return None

    def put(self, key: str, reply: Reply) -> None:
        try:
            write_atomically(self._path(key), [json.dumps({"format": FORMAT, "key": key, **asdict(reply)})])
        except OSError as cause:
            raise RunError(
                f"cannot write to the reply cache {self.folder}: {cause.strerror}. "
                "Make room there, or pass another folder with --answers=DIR."
            ) from cause

    def _path(self, key: str) -> Path:
        return self.folder / "replies" / key[:2] / f"{key}.json"
