"""Takes requests through the fast path. Importing this module imports torch."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any

import torch
from PIL.Image import Image

from spatialtests.core.prefetch import prefetched
from spatialtests.core.records import Request
from spatialtests.models.checkpoint.fast.decoding import Decoder, Encoded, encode
from spatialtests.models.checkpoint.fast.families import FAMILIES
from spatialtests.models.checkpoint.fast.trees import BatchLimits, Branch, Tree
from spatialtests.models.checkpoint.processing import Completion, Processing
from spatialtests.models.weights import unless_out_of_memory

_MOST_LOADERS = 4


class FastPath:
    """Answers requests so that each image is encoded once, and each shared prefix is read once."""

    def __init__(self, model: Any, processing: Processing, limits: BatchLimits, end_tokens: Collection[int]) -> None:
        self._model, self._processing, self._family = model, processing, FAMILIES[model.config.model_type]
        self._decoder = Decoder(model, self._family, pad_token=processing.tokenizer.pad_token_id, end_tokens=end_tokens)
        self._limits = limits
        self._latest: dict[str, Encoded] = {}
        """The last encoded images, kept for an image with more questions than one call holds."""
        added = processing.tokenizer.added_tokens_decoder
        special = (token for index, token in added.items() if token.special or index == model.config.image_token_id)
        self._special_token = re.compile("|".join(re.escape(token.content) for token in special))
        processing.tokens([Request("", [], 1)], [])  # Settles the tokenizer before threads share it.

    def takes(self, request: Request) -> bool:
        """Whether the request's images come first, and its prompt has no special token that could pass for one."""
        return bool(request.images) and not request.interleaved and not self._special_token.search(request.prompt)

    @torch.inference_mode()
    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        done: dict[int, Completion] = {}
        for trees, encoded in self._encoded_trees(requests):
            for batch in self._limits.batches(trees):
                generated = self._decode(batch, encoded)
                for tree in batch:
                    size = encoded[tree.images[0]].size
                    for branch in tree.branches:
                        done[branch.number] = Completion([*tree.stem, *branch.suffix], generated[branch.number], size)
        return [done[number] for number in range(len(requests))]

    def _encoded_trees(self, requests: Sequence[Request]) -> Iterator[tuple[list[Tree], Mapping[str, Encoded]]]:
        """Yield as many trees at a time as fit, so that the encoded images never fill the memory."""
        images, groups = _by_images(requests)
        uses = Counter(name for names in groups for name in names)
        encoded = {name: image for name, image in self._latest.items() if name in uses}
        missing = [images[name] for name in uses if name not in encoded]
        trees: list[Tree] = []
        with prefetched(self._processing.prepare, missing, threads=self._loaders) as prepared:
            for names, members in groups.items():
                for name in names:
                    if name not in encoded:
                        encoded[name] = encode(self._model, self._family, next(prepared))
                self._latest = {name: encoded[name] for name in names}
                uses.subtract(names)
                trees += self._trees(names, members, encoded)
                if sum(tree.length for tree in trees) * self._limits.per_cached_token > self._limits.memory:
                    yield trees, encoded
                    trees, encoded = [], {name: image for name, image in encoded.items() if uses[name]}
        yield trees, encoded

    @property
    def _loaders(self) -> int:
        return 1 if self._model.device.type == "cpu" else min(torch.get_num_threads(), _MOST_LOADERS)

    def _trees(
        self, names: tuple[str, ...], members: Mapping[int, Request], encoded: Mapping[str, Encoded]
    ) -> list[Tree]:
        placeholders, by_stem = [encoded[name].placeholder for name in names], defaultdict(list)
        prompts = self._processing.tokens(list(members.values()), placeholders)
        for (number, request), tokens in zip(members.items(), prompts, strict=True):
            end = len(tokens) - tokens[::-1].index(self._model.config.image_token_id)
            if end == len(tokens):
                raise ValueError("the chat template ends in an image")
            by_stem[tuple(tokens[:end])].append(Branch(number, tuple(tokens[end:]), request.max_new_tokens))
        return [part for stem, branches in by_stem.items() for part in Tree(names, stem, tuple(branches)).in_parts()]

    def _decode(self, batch: list[Tree], encoded: Mapping[str, Encoded]) -> dict[int, list[int]]:
        """Decode a batch. On out-of-memory, halve the batch, and in the end a tree's questions."""
        prefills = self._limits.prefills(batch)
        generated = unless_out_of_memory(lambda: self._decoder.replies(prefills, encoded))
        if generated is not None:
            return generated
        if len(batch) == 1 and len(batch[0].branches) == 1:
            raise MemoryError("no room for a single request")
        parts = batch if len(batch) > 1 else batch[0].halves()
        middle = len(parts) // 2
        return self._decode(parts[:middle], encoded) | self._decode(parts[middle:], encoded)


def _by_images(requests: Sequence[Request]) -> tuple[dict[str, Image], dict[tuple[str, ...], dict[int, Request]]]:
    """The distinct images by name, and the numbered requests by the names of theirs."""
    objects = {id(image): image for request in requests for image in request.images}
    names = {place: f"{image.size} {_digest(image)}" for place, image in objects.items()}
    groups: dict[tuple[str, ...], dict[int, Request]] = defaultdict(dict)
    for number, request in enumerate(requests):
        groups[tuple(names[id(image)] for image in request.images)][number] = request
    return {name: objects[place] for place, name in names.items()}, groups


def _digest(image: Image) -> str:
    """A hash of the pixels. RGBA holds all that any other 8-bit mode does, a palette included."""
    return sha256((image if image.mode == "RGB" else image.convert("RGBA")).tobytes()).hexdigest()
