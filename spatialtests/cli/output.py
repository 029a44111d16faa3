"""What commands print and write."""

import json
from pathlib import Path

from spatialtests.core.errors import RunError
from spatialtests.core.files import write_atomically
from spatialtests.core.printable import printable


def say(*lines: str) -> None:
    """Print lines, with any control character in a reply or a user's text spelled out."""
    for line in lines:
        print(printable(line), flush=True)


def write_json(path: Path, content: object) -> None:
    write_text(path, f"{json.dumps(content, indent=2)}\n")


def write_text(path: Path, text: str) -> None:
    try:
        write_atomically(path, [text])
    except OSError as cause:
        raise RunError(f"cannot write {path}: {cause.strerror}. Name another file.") from cause
