"""IR3D-Bench's CLIP scores: how alike the names of paired objects are to a text encoder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from spatialtests.errors import ModelError, UsageError, describe
from spatialtests.files import replacing
from spatialtests.hashing import digest_of
from spatialtests.models.saved import SavedFolder
from spatialtests.reading.traits import TRAITS
from spatialtests.records import Scene, Score
from spatialtests.scoring.scenes.matching import match
from spatialtests.scoring.scenes.truth import TrueScene

_ARCHITECTURES = ("clip", "siglip", "siglip2")
_MEASURES = tuple(f"clip_{name}" for name in (*TRAITS, "overall"))
_VERSION = 1
"""Part of each embedding's key."""

Embedding = NDArray[np.float32]
_Wording = list[list[tuple[str, str]]]
"""For each pair of objects and each measure, the answer's words and the true ones."""


def find_encoder(spec: str, *, cache: Path) -> SavedFolder:
    given = f"--clip-model={spec}"
    saved = SavedFolder.find(spec, given=given, cache=cache)
    if (architecture := saved.config(given=given).get("model_type")) not in _ARCHITECTURES:
        raise UsageError(f"{given} has the architecture {architecture!r}. Use a CLIP or SigLIP checkpoint.")
    return saved


class ClipScorer:
    def __init__(self, encoder: SavedFolder, *, cache: Path) -> None:
        self.encoder, self._cache = encoder, cache

    def scored(self, scores: Sequence[Score]) -> list[Score]:
        wordings = list(map(_wording, scores))
        vectors = self._embeddings({text for one in wordings for pair in one for texts in pair for text in texts})

        def alike(answered: str, true: str) -> float:
            return min(max(round(float(vectors[answered] @ vectors[true]), 5), 0), 1)

        def measures(wording: _Wording) -> dict[str, float]:
            return {
                name: fmean(alike(*pair[number]) for pair in wording) if wording else 0.0
                for number, name in enumerate(_MEASURES)
            }

        pairs = zip(scores, wordings, strict=True)
        return [replace(score, measures={**score.measures, **measures(wording)}) for score, wording in pairs]

    def _embeddings(self, texts: set[str]) -> dict[str, Embedding]:
        """They are cached, so that a second run loads no model."""
        known = {text: vector for text in texts if (vector := self._cached(text)) is not None}
        missing = sorted(texts - known.keys())
        for text, vector in zip(missing, self._encoded(missing) if missing else [], strict=True):
            known[text] = vector
            with suppress(OSError), replacing(self._path(text)) as draft, draft.open("wb") as file:
                np.save(file, vector)
        return known

    def _encoded(self, texts: Sequence[str]) -> list[Embedding]:
        from spatialtests.grading.text_encoder import encode

        try:
            vectors = encode(self.encoder.folder, texts)
        except Exception as cause:  # transformers raises many types.
            raise ModelError(f"cannot run --clip-model={self.encoder.spec}: {describe(cause)}") from cause
        self.encoder.check_unchanged()
        return vectors

    def _cached(self, text: str) -> Embedding | None:
        with suppress(OSError, ValueError, EOFError):
            vector: Embedding = np.load(self._path(text), allow_pickle=False)
            if abs(np.linalg.norm(vector) - 1) < 1e-3:
                return vector
        return None

    def _path(self, text: str) -> Path:
        key = digest_of(_VERSION, self.encoder.digest, text)
        return self._cache / "embeddings" / key[:2] / f"{key}.npy"


def _wording(score: Score) -> _Wording:
    answer, truth = score.readings[0].answer, score.sample.truth
    if not (isinstance(answer, Scene) and isinstance(truth, TrueScene)):
        return []
    pairs = ((answer.objects[pair.answered], truth.objects[pair.true]) for pair in match(answer, truth))
    return [
        [*zip((trait or "none" for trait in one.traits), true.traits, strict=True), (one.name.lower(), true.name)]
        for one, true in pairs
    ]
