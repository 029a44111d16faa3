"""A benchmark's frozen protocols: one JSON file, under a hash of all that it holds."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from spatialtests.answers.drawn.faults import PARSER_VERSION
from spatialtests.answers.drawn.protocol import VisualProtocol
from spatialtests.answers.form import READER_VERSION, SCORER_VERSION
from spatialtests.core.errors import UsageError, first_problem
from spatialtests.core.files import parse_json, read_text
from spatialtests.core.hashing import digest_of

FORMAT = 1

SHIPPED = Path(__file__).with_name("shipped")

Route = Literal["reuse", "build", "fallback", "unsupported", "disabled", "deferred"]


class NewerFormatError(UsageError):
    """A later release wrote the file, so it is not ours to replace."""


class FrozenTask(BaseModel):
    """How one subset is asked, and the record of how that was decided."""

    route: Route
    reason: str
    protocol: VisualProtocol | None = None
    contract: dict[str, Any] | None = None
    data_digest: str | None = None
    """The hash of the rows that it was validated on, if they were the benchmark's own."""
    parser_version: int = PARSER_VERSION
    reader_version: int = READER_VERSION
    scorer_version: int = SCORER_VERSION
    planner: str | None = None
    painter: str | None = None
    judge: str | None = None
    clip_model: str | None = None
    attempts: list[dict[str, Any]] = []
    """Each plan that was tried, and how it fared."""


class FrozenFile(BaseModel):
    """The contents of a benchmark's file of frozen protocols."""

    format: Literal[1] = 1
    benchmark: str
    tasks: dict[str, FrozenTask]

    def text(self) -> str:
        content = self.model_dump(mode="json", exclude_none=True)
        return json.dumps({"hash": digest_of(content), **content}, indent=2) + "\n"


class FrozenProtocols(BaseModel):
    """A file that was read, and found as it was frozen."""

    path: Path
    hash: str
    content: FrozenFile


def find_frozen(benchmark: str, folder: Path | None) -> FrozenProtocols | None:
    """A benchmark's frozen protocols, if it has any. The user's own file wins over the one that is shipped."""
    paths = (place / f"{benchmark}.json" for place in (folder, SHIPPED) if place)
    return next((read_frozen(path, benchmark) for path in paths if path.exists()), None)


def read_frozen(path: Path, benchmark: str) -> FrozenProtocols:
    fix = f"Restore it, or build it anew with `spatialtests build-protocol {benchmark} --replace`."
    written = parse_json(read_text(path, UsageError, max_megabytes=8), path, UsageError, fix=fix)
    if not isinstance(written, dict) or "hash" not in written:
        raise UsageError(f"{path} has no hash, so it is no frozen protocol. {fix}")
    version, stated = written.get("format"), written.pop("hash")
    if isinstance(version, int) and version > FORMAT:
        raise NewerFormatError(f"{path} has format {version}, and this release reads {FORMAT}. Upgrade spatialtests.")
    # The hash is of the values, so another indentation or line ending is no edit.
    if stated != digest_of(written):
        raise UsageError(f"{path} was edited after it was frozen: it no longer has its hash. {fix}")
    try:
        content = FrozenFile.model_validate(written)
    except ValidationError as error:
        raise UsageError(f"{path} cannot be used ({first_problem(error)}). {fix}") from None
    if content.benchmark != benchmark:
        raise UsageError(f"{path} was frozen for {content.benchmark}, not for {benchmark}. {fix}")
    return FrozenProtocols(path=path, hash=stated, content=content)
