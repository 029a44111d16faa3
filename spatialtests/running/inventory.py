"""What the cache folder holds. Only files with names of ours are seen, so no other can be pruned."""

import json
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from spatialtests.running.cache import FORMAT, ReplyCache

REPLIES, PICTURES, DAMAGED, LEFT_OVER = "replies", "pictures", "damaged replies", "left over"
UNREAD = "unread replies"
"""Another user's, or a later release's. They may need any picture."""
_KINDS = {
    REPLIES: REPLIES,
    PICTURES: PICTURES,
    "depth": "depth maps",
    "embeddings": "embeddings",
    "thumbnails": "thumbnails",
}
"""By folder."""
_ENTRY = re.compile(r"[0-9a-f]{64}\.[a-z]{3,4}")
_DRAFT = re.compile(rf"\.{_ENTRY.pattern}\.[0-9a-f]{{8}}\.tmp")
_IN_USE_SECONDS = 3600
"""A draft, or a picture that no reply names, may belong to a run that is still writing."""


@dataclass(frozen=True)
class Entry:
    path: Path
    kind: str
    size: int
    used: float
    model: str | None = None
    picture: str | None = None
    """The one that a reply needs."""


def inventory(folder: Path) -> list[Entry]:
    entries = [_described(entry, folder) if entry.kind == REPLIES else entry for entry in _files(folder)]
    needed, settled = {entry.picture for entry in entries}, time.time() - _IN_USE_SECONDS
    if any(entry.kind == UNREAD for entry in entries):
        needed |= {entry.path.name for entry in entries}
    return [
        replace(entry, kind=LEFT_OVER)
        if entry.kind == PICTURES and entry.path.name not in needed and entry.used < settled
        else entry
        for entry in entries
        if entry.kind != LEFT_OVER or entry.used < settled
    ]


def evicted(entries: Sequence[Entry], chosen: set[Entry], room: int | None) -> list[Entry]:
    """The chosen, and then the longest unused until the rest fits. A picture goes with its last reply."""
    pictures = {entry.path.name: entry for entry in entries if entry.kind == PICTURES}
    uses, size = Counter(entry.picture for entry in entries), sum(entry.size for entry in entries)
    doomed = []
    others = (entry for entry in entries if entry.kind != PICTURES)
    for entry in sorted(others, key=lambda one: (one not in chosen, one.used)):
        if entry not in chosen and (room is None or size <= room):
            break
        uses[entry.picture] -= 1
        going = [entry, *([pictures[entry.picture]] if entry.picture in pictures and not uses[entry.picture] else [])]
        doomed += going
        size -= sum(one.size for one in going)
    return doomed


def _files(folder: Path) -> Iterator[Entry]:
    for name, kind in _KINDS.items():
        for path in (folder / name).glob("[0-9a-f][0-9a-f]/*"):
            if _ENTRY.fullmatch(path.name) or _DRAFT.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    stat, is_draft = os.lstat(path), path.name.startswith(".")
                    yield Entry(path, LEFT_OVER if is_draft else kind, stat.st_size, stat.st_mtime)


def _described(entry: Entry, folder: Path) -> Entry:
    try:
        content = json.loads(entry.path.read_bytes())
        if isinstance(content, dict) and isinstance(version := content.get("format"), int) and version > FORMAT:
            return replace(entry, kind=UNREAD)
        reply = ReplyCache(folder).reply_in(content, entry.path.stem)
    except OSError:
        return replace(entry, kind=UNREAD)
    except (ValueError, RecursionError):
        reply = None
    if reply is None:
        return replace(entry, kind=DAMAGED)
    model, picture = content.get("model"), reply.picture.name if reply.picture else None
    return replace(entry, model=model if isinstance(model, str) else None, picture=picture)
