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

from spatialtests.core.store import KINDS
from spatialtests.running.reply_cache import FORMAT, ReplyCache

REPLIES, PICTURES, DAMAGED, LEFT_OVER = "replies", "pictures", "damaged replies", "left over"

UNREAD = "unread replies"
"""Replies of another user, or of a later release. They may need any picture."""

_ENTRY = re.compile(r"[0-9a-f]{64}\.[a-z]{3,4}")

_DRAFT = re.compile(rf"\.{_ENTRY.pattern}\.[0-9a-f]{{8}}\.tmp")

_IN_USE_SECONDS = 3600
"""A draft, or a picture that no reply names, may belong to a run that is still writing."""


@dataclass(frozen=True)
class CacheEntry:
    """One file in the cache."""

    path: Path
    kind: str
    size: int
    used: float
    model: str | None = None
    picture: str | None = None
    """The name of the picture that a reply needs."""


def inventory(folder: Path) -> list[CacheEntry]:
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


def evicted(entries: Sequence[CacheEntry], chosen: set[CacheEntry], max_size: int | None) -> list[CacheEntry]:
    """What to remove: the chosen, then the longest unused until the rest fits. A picture goes with its last reply."""
    pictures = {entry.path.name: entry for entry in entries if entry.kind == PICTURES}
    uses, size = Counter(entry.picture for entry in entries), sum(entry.size for entry in entries)
    removed = []
    others = (entry for entry in entries if entry.kind != PICTURES)
    for entry in sorted(others, key=lambda entry: (entry not in chosen, entry.used)):
        if entry not in chosen and (max_size is None or size <= max_size):
            break
        uses[entry.picture] -= 1
        going = [entry, *([pictures[entry.picture]] if entry.picture in pictures and not uses[entry.picture] else [])]
        removed += going
        size -= sum(file.size for file in going)
    return removed


def _files(folder: Path) -> Iterator[CacheEntry]:
    for name, kind in KINDS.items():
        for path in (folder / name).glob("[0-9a-f][0-9a-f]/*"):
            if _ENTRY.fullmatch(path.name) or _DRAFT.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    stat, is_draft = os.lstat(path), path.name.startswith(".")
                    yield CacheEntry(path, LEFT_OVER if is_draft else kind, stat.st_size, stat.st_mtime)


def _described(entry: CacheEntry, folder: Path) -> CacheEntry:
    try:
        content = json.loads(entry.path.read_bytes())
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT:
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
