"""Finds the encoder that `--clip-model` names, without loading it."""

from pathlib import Path

from spatialtests.board import Board
from spatialtests.errors import UsageError
from spatialtests.models.saved import SavedFolder

_ARCHITECTURES = ("clip", "siglip", "siglip2")


def find_encoder(spec: str, *, cache: Path) -> SavedFolder:
    given = f"--clip-model={spec}"
    saved = SavedFolder.find(spec, given=given, cache=cache)
    if (architecture := saved.config(given=given).get("model_type")) not in _ARCHITECTURES:
        raise UsageError(f"{given} has the architecture {architecture!r}. Use a CLIP or SigLIP checkpoint.")
    return saved


def shared_encoder(spec: str, cache: Path, board: Board) -> SavedFolder:
    """Found once per run, so that all workers use the same weights."""
    found = board.once("clip-model", spec, lambda: find_encoder(spec, cache=cache).model_dump(mode="json"))
    return SavedFolder.model_validate(found)
