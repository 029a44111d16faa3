"""The reply cache: a small file per reply, so that any number of processes can share it without locks."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from spatialtests.core.drawings import Drawing
from spatialtests.core.hashing import digest_of
from spatialtests.core.records import Receipt, Reply
from spatialtests.core.store import Store
from spatialtests.models.model import as_size

FORMAT = 1

_RECEIPT: TypeAdapter[Receipt | None] = TypeAdapter(Receipt | None)


class ReplyCache:
    """Replies and their pictures, by key. New entries name the `model`, for those who inspect the cache."""

    def __init__(self, folder: Path, *, model: str | None = None) -> None:
        self.folder, self._model = folder, model
        self._replies, self._pictures = Store(folder, "replies", ".json"), Store(folder, "pictures")

    def get(self, key: str) -> Reply | None:
        """The stored reply, or None if its entry is absent or damaged: asking again mends it."""
        content = self._replies.get(key)
        try:
            return self.reply_in(json.loads(content), key) if content else None
        except (ValueError, RecursionError):
            return None

    def put(self, key: str, reply: Reply) -> Reply:
        """Store a reply, and return it as stored: with its picture on disk, and no longer in memory."""
        known = {name: value for name, value in asdict(reply).items() if value is not None}
        if picture := reply.picture:
            self._pictures.put(picture.name, picture.content(), durable=True)
            reply = replace(reply, picture=Drawing(picture.name, self._pictures.path(picture.name).absolute()))
            known["picture"] = picture.name
        entry = {"format": FORMAT, "key": key, "model": self._model, **known}
        self._replies.put(key, json.dumps({**entry, "checksum": _checksum(entry)}).encode())
        return reply

    def reply_in(self, entry: object, key: str) -> Reply | None:
        """The reply in an entry, which need not have a checksum. A damaged one gives None or a ValueError."""
        match entry:
            case {"checksum": stated, **content} if stated != _checksum(content):
                return None
            case {"format": 1, "text": str(text), "truncated": bool(cut), "refused": bool(refused), **rest}:
                size, receipt = as_size(rest.get("input_size")), _RECEIPT.validate_python(rest.get("receipt"))
                name = str(rest.get("picture"))
                picture = Drawing.kept_in(self._pictures.path(name).parent, name) if "picture" in rest else None
                if rest.get("key") == key and (size or "input_size" not in rest) and (picture or "picture" not in rest):
                    return Reply(text, cut, refused, size, receipt, picture)
        return None


def _checksum(entry: object) -> str:
    return digest_of(entry)[:16]
