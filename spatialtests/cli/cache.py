"""`spatialtests cache`: shows what the reply cache holds, and prunes it."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from rich.filesize import decimal

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.cli.selection import thresholds_if_any
from spatialtests.core.errors import RunError, UsageError, unknown
from spatialtests.core.printable import listed, shortened
from spatialtests.core.values import whole_number
from spatialtests.gating.thresholds import load_without_gates
from spatialtests.reporting.terminal import table_lines
from spatialtests.running.inventory import DAMAGED, LEFT_OVER, REPLIES, CacheEntry, evicted, inventory

_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}

_DAY = 86_400


def add_arguments(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "prune"), default="show")
    parser.add_settings("answers")
    parser.add_argument("--older-than", metavar="DAYS", help="prune what has not been used for so long")
    parser.add_argument("--of-model", metavar="NAME", help="prune the replies of that spec or version")
    parser.add_argument("--max-size", metavar="SIZE", help="prune the longest unused until it fits, as in 2GB")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be pruned")


def run(given: Arguments) -> int:
    limits = {name: getattr(given, name) for name in ("older_than", "of_model", "max_size")}
    if given.action == "prune":
        return prune_cache(given.thresholds, given.options, **limits, dry_run=given.dry_run)
    if any(limits.values()):
        raise UsageError("those options remove entries. Run `spatialtests cache prune` with them.")
    return show_cache(given.thresholds, given.options)


def show_cache(named: str | None, options: Mapping[str, Any]) -> int:
    folder = thresholds_if_any(named, options, load_without_gates).settings.answers
    entries = inventory(folder)
    say(*_table(entries), f"{_amount(entries)} in {folder}")
    return 0


def prune_cache(
    named: str | None,
    options: Mapping[str, Any],
    *,
    older_than: str | None,
    of_model: str | None,
    max_size: str | None,
    dry_run: bool,
) -> int:
    """Damaged and left-over files always go. Given both an age and a model, an entry must meet both."""
    days = None if older_than is None else whole_number(older_than.lower().removesuffix("d"), "--older-than", least=0)
    max_bytes = None if max_size is None else _bytes(max_size)
    folder = thresholds_if_any(named, options, load_without_gates).settings.answers
    entries = inventory(folder)
    labels = None if of_model is None else _labels_of(of_model, entries)

    def is_asked_for(entry: CacheEntry) -> bool:
        is_old = days is None or entry.used < time.time() - days * _DAY
        is_its = labels is None or entry.model in labels
        return is_old and is_its and (days, of_model) != (None, None)

    unwanted = {entry for entry in entries if entry.kind in (DAMAGED, LEFT_OVER) or is_asked_for(entry)}
    removed = evicted(entries, unwanted, max_bytes)
    for entry in () if dry_run else removed:
        try:
            entry.path.unlink(missing_ok=True)
        except OSError as cause:
            raise RunError(f"cannot remove {entry.path}: {cause.strerror}. Check the folder's permissions.") from cause
    say(*_table(removed), f"{'Would remove' if dry_run else 'Removed'} {_amount(removed)} from {folder}")
    return 0


def _labels_of(typed: str, entries: Sequence[CacheEntry]) -> list[str]:
    """The labels (a spec, perhaps with a version) that `typed` names. v1 is not v10, but a folder's last parts do."""
    labels, name = sorted({entry.model for entry in entries if entry.model}), os.path.normpath(typed.strip())
    fitting = [label for label in labels if re.search(rf"(?:^|[/ ]){re.escape(name)}(?: |$)", label)]
    if not fitting:
        raise UsageError(f"--of-model: {unknown('model', typed, labels)} Nothing was removed.")
    if name not in fitting and len(fitting) > 1:
        raise UsageError(f"--of-model={typed} fits {listed(fitting, 5)}. Name one in full. Nothing was removed.")
    return [name] if name in fitting else fitting


def _bytes(typed: str) -> int:
    if not (size := re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([kmgt]?b)", typed.strip().lower())):
        raise UsageError(f"--max-size: expected a size with its unit, such as 500MB or 2GB, not {typed!r}.")
    return round(float(size[1]) * _BYTES[size[2]])


def _table(entries: Sequence[CacheEntry]) -> list[str]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.kind, shortened(entry.model or "not named") if entry.kind == REPLIES else ""].append(entry)
    rows = [
        [kind, model, f"{len(part):,}", decimal(sum(entry.size for entry in part)), _last_use(part)]
        for (kind, model), part in sorted(groups.items())
    ]
    heads = ["kind", "model", "files", "size", "last used"]
    return [*table_lines(heads, rows), ""] if rows else []


def _last_use(entries: Sequence[CacheEntry]) -> str:
    return datetime.fromtimestamp(max(entry.used for entry in entries)).date().isoformat()


def _amount(entries: Sequence[CacheEntry]) -> str:
    return f"{len(entries):,} files ({decimal(sum(entry.size for entry in entries))})"
