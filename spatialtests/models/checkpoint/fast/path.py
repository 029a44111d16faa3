"""Takes requests through the fast path. Importing this module imports torch."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from PIL.Image import Image

from spatialtests.core.prefetch import prefetched
from spatialtests.core.records import Request
from spatialtests.models.checkpoint.encodings import encode, pixel_digest
from spatialtests.models.checkpoint.fast.decoding import Decoder, Encoded
from spatialtests.models.checkpoint.fast.families import FAMILIES, longest_text
from spatialtests.models.checkpoint.fast.trees import BatchLimits, Branch, Tree
from spatialtests.models.checkpoint.processing import Completion, PreparedImage, Processing
from spatialtests.models.weights import unless_out_of_memory

_MOST_LOADERS = 4


class _Shown(NamedTuple):
    """An image, as a request shows it."""

    image: Image
    untiled: bool
    """Whether it is left whole because the request has others."""


class FastPath:
    """Answers requests so that each image is encoded once, and each shared prefix is read once."""

    def __init__(self, model: Any, processing: Processing, limits: BatchLimits, end_tokens: Collection[int]) -> None:
        self._model, self._processing, self._family = model, processing, FAMILIES[model.config.model_type]
        self._decoder = Decoder(model, self._family, pad_token=processing.tokenizer.pad_token_id, end_tokens=end_tokens)
        self._limits, self._longest = limits, longest_text(model.config.get_text_config())
        self._latest: dict[str, Encoded] = {}
        """The last encoded images, kept for an image with more questions than one call holds."""
        added = processing.tokenizer.added_tokens_decoder
        special = (token for index, token in added.items() if token.special or index == model.config.image_token_id)
        self._special_token = re.compile("|".join(re.escape(token.content) for token in special))
        processing.tokens([Request("", [], 1)], [])  # Settles the tokenizer before threads share it.

    def takes(self, request: Request) -> bool:
        """Whether the request has an image, and no special token in its text that could pass for one."""
        texts = (part for part in request.parts if isinstance(part, str))
        return bool(request.images) and not any(map(self._special_token.search, texts))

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
        images, groups = self._by_images(requests)
        uses = Counter(name for names in groups for name in names)
        encoded = {name: image for name, image in self._latest.items() if name in uses}
        missing = [images[name] for name in uses if name not in encoded]
        trees: list[Tree] = []
        with prefetched(self._prepare, missing, threads=self._loaders) as prepared:
            for names, members in groups.items():
                for name in (name for name in names if name not in encoded):
                    encoding = partial(self._encode, next(prepared))
                    image = unless_out_of_memory(encoding)
                    if image is None:  # The images of the trees that wait may be what fills the memory.
                        yield trees, encoded
                        trees, self._latest = [], {}
                        _forget_unused(encoded, uses)
                        image = encoding()
                    encoded[name] = image
                self._latest = {name: encoded[name] for name in names}
                uses.subtract(names)
                trees += self._trees(names, members, encoded)
                if sum(tree.length for tree in trees) * self._limits.per_cached_token > self._limits.memory:
                    yield trees, encoded
                    trees = []
                    _forget_unused(encoded, uses)
        yield trees, encoded

    def _by_images(
        self, requests: Sequence[Request]
    ) -> tuple[dict[str, _Shown], dict[tuple[str, ...], dict[int, Request]]]:
        """The distinct images by name, and the numbered requests by the names of theirs."""
        objects = {id(image): image for request in requests for image in request.images}
        digests = {place: pixel_digest(image) for place, image in objects.items()}
        images: dict[str, _Shown] = {}
        groups: dict[tuple[str, ...], dict[int, Request]] = defaultdict(dict)
        for number, request in enumerate(requests):
            untiled = self._family.tiles_only_alone and len(request.images) > 1
            names = tuple(f"{digests[id(image)]} {untiled}" for image in request.images)
            images |= {name: _Shown(image, untiled) for name, image in zip(names, request.images, strict=True)}
            groups[names][number] = request
        return images, groups

    def _prepare(self, shown: _Shown) -> PreparedImage:
        return self._processing.prepare(shown.image, among_others=shown.untiled)

    def _encode(self, image: PreparedImage) -> Encoded:
        """Encode an image alone, so that even in half precision its features do not depend on any other image."""
        features = encode(self._model, image.inputs)
        return Encoded(image.placeholder, image.size, features, image.inputs.get("image_grid_thw"))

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
            if len(tokens) + request.max_new_tokens > self._longest:
                raise ValueError(f"the model's rotary positions change beyond {self._longest} tokens")
            by_stem[tuple(tokens[:end])].append(Branch(tuple(tokens[end:]), number, request.max_new_tokens))
        trees = (Tree(names, stem, tuple(sorted(branches))) for stem, branches in by_stem.items())
        return [part for tree in trees for part in tree.in_parts()]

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


def _forget_unused(encoded: dict[str, Encoded], uses: Mapping[str, int]) -> None:
    for name in [name for name in encoded if not uses[name]]:
        del encoded[name]
