"""The reply cache: a small file per reply, so that any number of processes can share it without locks."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from spatialtests.drawings import FOLDER, Drawing
from spatialtests.errors import RunError
from spatialtests.files import write_atomically
from spatialtests.models.interface import as_size
from spatialtests.records import Receipt, Reply

FORMAT = 1
_RECEIPT: TypeAdapter[Receipt | None] = TypeAdapter(Receipt | None)


class ReplyCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Reply | None:
        """None for an entry that is absent or damaged: asking again mends it."""
        try:
            return self._reply_in(json.loads(self._path(key).read_bytes()), key)
        except (OSError, ValueError):
            return None

    def put(self, key: str, reply: Reply) -> Reply:
        """Returns it as it is stored, with its picture on disk and no longer in memory."""
        known = {name: value for name, value in asdict(reply).items() if value is not None}
        try:
            if picture := reply.picture:
                reply = replace(reply, picture=picture.keep_in(self._pictures(picture.name)))
                known["picture"] = picture.name
            write_atomically(self._path(key), [json.dumps({"format": FORMAT, "key": key, **known})])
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

    def _reply_in(self, entry: object, key: str) -> Reply | None:
        match entry:
            case {"format": 1, "text": str(text), "truncated": bool(cut), "refused": bool(refused), **rest}:
                size, receipt = as_size(rest.get("input_size")), _RECEIPT.validate_python(rest.get("receipt"))
                name = str(rest.get("picture"))
                picture = Drawing.kept_in(self._pictures(name), name)
                if rest.get("key") == key and (size or "input_size" not in rest) and (picture or "picture" not in rest):
                    return Reply(text, cut, refused, size, receipt, picture)
        return None
