"""CLIP's vectors for texts and images. They are cached, so that a second run loads no model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spatialtests.errors import ModelError, describe
from spatialtests.files import replacing
from spatialtests.hashing import digest_of
from spatialtests.images import LazyImage
from spatialtests.models.saved import SavedFolder

Embedding = NDArray[np.float32]
_VERSION = 1
"""Part of each embedding's key."""


class Embeddings:
    def __init__(self, find: Callable[[], SavedFolder], *, cache: Path) -> None:
        self._find, self._cache = find, cache

    @cached_property
    def encoder(self) -> SavedFolder:
        return self._find()

    def texts(self, texts: Sequence[str]) -> list[Embedding]:
        known = self._embedded({self._path(text): text for text in sorted(texts)})
        return [known[self._path(text)] for text in texts]

    def images(self, images: Sequence[LazyImage]) -> list[Embedding]:
        known = self._embedded({self._path("image", image.digest): image for image in images})
        return [known[self._path("image", image.digest)] for image in images]

    def _embedded(self, wanted: Mapping[Path, Any]) -> dict[Path, Embedding]:
        known = {path: vector for path in wanted if (vector := _kept_at(path)) is not None}
        if missing := [path for path in wanted if path not in known]:
            try:
                vectors = self._encoded([wanted[path] for path in missing])
            except Exception as cause:  # transformers raises many types.
                raise ModelError(f"cannot run --clip-model={self.encoder.spec}: {describe(cause)}") from cause
            self.encoder.check_unchanged()
            for path, vector in zip(missing, vectors, strict=True):
                known[path] = vector
                with suppress(OSError), replacing(path, durable=False) as draft, draft.open("wb") as file:
                    np.save(file, vector)
        return known

    def _encoded(self, items: list[Any]) -> list[Embedding]:
        from spatialtests.encoders import image_encoder, text_encoder

        encode = text_encoder.encode if isinstance(items[0], str) else image_encoder.encode
        return encode(self.encoder.folder, items, self._model)

    @cached_property
    def _model(self) -> Any:
        from spatialtests.encoders.text_encoder import load_encoder

        return load_encoder(self.encoder.folder)

    def _path(self, *content: str) -> Path:
        key = digest_of(_VERSION, self.encoder.digest, *content)
        return self._cache / "embeddings" / key[:2] / f"{key}.npy"


def _kept_at(path: Path) -> Embedding | None:
    with suppress(OSError, ValueError, EOFError):
        vector: Embedding = np.load(path, allow_pickle=False)
        if abs(np.linalg.norm(vector) - 1) < 1e-3:
            return vector
    return None
