"""Content hashes, which name everything that is cached or compared."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

_as_json = json.JSONEncoder(sort_keys=True).encode


def digest_of(*values: object) -> str:
    """The SHA-256 of JSON-like values, the same in every process."""
    return hashlib.sha256(_as_json(values).encode()).hexdigest()


def digest_of_items(items: Iterable[object]) -> str:
    """The same as `digest_of(list(items))`, without holding them all."""
    digest = hashlib.sha256(b"[[")
    for number, item in enumerate(items):
        digest.update(f"{', ' if number else ''}{_as_json(item)}".encode())
    digest.update(b"]]")
    return digest.hexdigest()


def short_digest(value: object) -> str:
    """A digest that is short enough for the lines of a stored file."""
    return digest_of(value)[:10]


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
