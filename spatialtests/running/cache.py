"""The reply cache: a small file per reply, so that any number of processes can share it without locks."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from spatialtests.drawings import FOLDER, Drawing
from spatialtests.errors import RunError
from spatialtests.files import write_atomically
from spatialtests.hashing import digest_of
from spatialtests.models.interface import as_size
from spatialtests.records import Receipt, Reply

FORMAT = 1
_RECEIPT: TypeAdapter[Receipt | None] = TypeAdapter(Receipt | None)


class ReplyCache:
    def __init__(self, folder: Path, *, model: str | None = None) -> None:
        """New entries name the `model`, for those who inspect the cache."""
        self.folder, self._model = folder, model

    def get(self, key: str) -> Reply | None:
        """None for an entry that is absent or damaged: asking again mends it."""
        try:
            reply = self.reply_in(json.loads((path := self._path(key)).read_bytes()), key)
        except (OSError, ValueError, RecursionError):
            return None
        with suppress(OSError):  # Pruning goes by the last use.
            os.utime(path)
        return reply

    def put(self, key: str, reply: Reply) -> Reply:
        """Returns it as it is stored, with its picture on disk and no longer in memory."""
        known = {name: value for name, value in asdict(reply).items() if value is not None}
        try:
            if picture := reply.picture:
                reply = replace(reply, picture=picture.keep_in(self._pictures(picture.name)))
                known["picture"] = picture.name
            entry = {"format": FORMAT, "key": key, "model": self._model, **known}
            write_atomically(self._path(key), [json.dumps({**entry, "checksum": _checksum(entry)})], durable=False)
        except OSError as cause:
            raise RunError(
                f"cannot write to the reply cache {self.folder}: {cause.strerror}. "
                "Make room there, or pass another folder with --answers=DIR."
            ) from cause
        return reply

    def _path(self, key: str) -> Path:
        return self.folder / f"replies/{key[:2]}/{key}.json"

    def _pictures(self, name: str) -> Path:
        return self.folder / FOLDER / name[:2]

    def reply_in(self, entry: object, key: str) -> Reply | None:
        """May raise ValueError. An entry need not have a checksum."""
        match entry:
            case {"checksum": stated, **content} if stated != _checksum(content):
                return None
            case {"format": 1, "text": str(text), "truncated": bool(cut), "refused": bool(refused), **rest}:
                size, receipt = as_size(rest.get("input_size")), _RECEIPT.validate_python(rest.get("receipt"))
                name = str(rest.get("picture"))
                picture = Drawing.kept_in(self._pictures(name), name)
                if rest.get("key") == key and (size or "input_size" not in rest) and (picture or "picture" not in rest):
                    return Reply(text, cut, refused, size, receipt, picture)
        return None


def _checksum(entry: object) -> str:
    return digest_of(entry)[:16]
