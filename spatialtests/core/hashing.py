"""Content hashes, which name everything that is cached or compared."""

import hashlib
import json
from pathlib import Path


def digest_of(*values: object) -> str:
    """The SHA-256 of JSON-like values, the same in every process."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def short_digest(value: object) -> str:
    """A digest that is short enough for the lines of a stored file."""
    return digest_of(value)[:10]


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
