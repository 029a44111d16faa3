"""Finds the encoder that `--clip-model` names, and caches its vectors, so that a second run loads no model."""

import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatialtests.core.errors import ModelError, RunError, UsageError, describe
from spatialtests.core.extras import require
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import LazyImage
from spatialtests.core.run_dir import RunDir
from spatialtests.core.store import Store
from spatialtests.models.saved import SavedFolder

Embedding = NDArray[np.float32]

_ARCHITECTURES = ("clip", "siglip", "siglip2")

_VERSION = 1
"""Part of each embedding's key."""


def find_encoder(spec: str, *, cache: Path) -> SavedFolder:
    given = f"--clip-model={spec}"
    saved = SavedFolder.find(spec, given=given, cache=cache)
    architecture = saved.config(given=given).get("model_type")
    if architecture not in _ARCHITECTURES:
        raise UsageError(f"{given} has the architecture {architecture!r}. Use a CLIP or SigLIP checkpoint.")
    if architecture == "siglip":
        require("siglip", given)
    return saved


def shared_encoder(spec: str, cache: Path, run_dir: RunDir) -> SavedFolder:
    """Find the encoder once per run, so that all workers use the same weights."""
    found = run_dir.found_models.once(lambda: find_encoder(spec, cache=cache).model_dump_json(), f"encoder {spec}")
    return SavedFolder.model_validate_json(found)


class Embeddings:
    """An encoder's unit vectors for texts and images."""

    def __init__(self, find: Callable[[], SavedFolder], *, cache: Path) -> None:
        self._find, self._store = find, Store(cache, "embeddings", ".npy")

    @cached_property
    def encoder(self) -> SavedFolder:
        return self._find()

    def texts(self, texts: Sequence[str]) -> list[Embedding]:
        known = self._embedded({self._key(text): text for text in sorted(texts)})
        return [known[self._key(text)] for text in texts]

    def images(self, images: Sequence[LazyImage]) -> list[Embedding]:
        known = self._embedded({self._key("image", image.digest): image for image in images})
        return [known[self._key("image", image.digest)] for image in images]

    def _embedded(self, wanted: Mapping[str, Any]) -> dict[str, Embedding]:
        cached = {key: self._cached(key) for key in wanted}
        known = {key: vector for key, vector in cached.items() if vector is not None}
        missing = [key for key in wanted if key not in known]
        if not missing:
            return known
        try:
            vectors = self._encoded([wanted[key] for key in missing])
        except Exception as cause:  # transformers raises many types.
            raise ModelError(f"cannot run --clip-model={self.encoder.spec}: {describe(cause)}") from cause
        self.encoder.check_unchanged()
        for key, vector in zip(missing, vectors, strict=True):
            known[key], file = vector, io.BytesIO()
            np.save(file, vector)
            with suppress(RunError):  # A read-only cache only costs time.
                self._store.put(key, file.getvalue())
        return known

    def _cached(self, key: str) -> Embedding | None:
        with suppress(ValueError, EOFError):
            vector: Embedding = np.load(io.BytesIO(self._store.get(key) or b""), allow_pickle=False)
            if abs(np.linalg.norm(vector) - 1) < 1e-3:
                return vector
        return None

    def _encoded(self, items: list[Any]) -> list[Embedding]:
        from spatialtests.running.encoders.encoder import encode_images, encode_texts

        encode = encode_texts if isinstance(items[0], str) else encode_images
        return encode(self.encoder.folder, items, self._model)

    @cached_property
    def _model(self) -> Any:
        from spatialtests.running.encoders.encoder import load_encoder

        return load_encoder(self.encoder.folder)

    def _key(self, *content: str) -> str:
        return digest_of(_VERSION, self.encoder.digest, *content)
