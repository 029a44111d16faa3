"""Takes requests through the fast path. Importing this module imports torch."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from PIL.Image import Image

from spatialtests.core.prefetch import prefetched
from spatialtests.core.records import Clip, Request
from spatialtests.models.checkpoint.context import check_fits_the_context
from spatialtests.models.checkpoint.encodings import encode, media_of, pixel_digest
from spatialtests.models.checkpoint.fast.decoding import ROPE_INPUTS, Decoder, Encoded
from spatialtests.models.checkpoint.fast.families import FAMILIES, longest_text, media_tokens
from spatialtests.models.checkpoint.fast.trees import BatchLimits, Branch, Tree
from spatialtests.models.checkpoint.processing import Completion, Prepared, Processing
from spatialtests.models.weights import unless_out_of_memory

_MOST_LOADERS = 4


class _Shown(NamedTuple):
    """An image or a clip, as a request shows it."""

    medium: Image | Clip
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
        self._media_tokens, added = media_tokens(model.config), processing.tokenizer.added_tokens_decoder
        special = (token for index, token in added.items() if token.special or index in self._media_tokens)
        self._special_token = re.compile("|".join(re.escape(token.content) for token in special))
        processing.tokens([Request("", [], 1)], [])  # Settles the tokenizer before threads share it.

    def takes(self, request: Request) -> bool:
        """Whether the request has images or else one clip, and no special token in its text that could pass for one."""
        texts = (part for part in request.parts if isinstance(part, str))
        has_fit_media = len(media_of(request)) == 1 if request.clips else bool(request.images)
        return has_fit_media and not any(map(self._special_token.search, texts))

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
        objects = {_place(medium): medium for request in requests for medium in media_of(request)}
        digests = {place: pixel_digest(medium) for place, medium in objects.items()}
        images: dict[str, _Shown] = {}
        groups: dict[tuple[str, ...], dict[int, Request]] = defaultdict(dict)
        for number, request in enumerate(requests):
            media = media_of(request)
            untiled = self._family.tiles_only_alone and len(media) > 1
            names = tuple(f"{digests[_place(medium)]} {untiled}" for medium in media)
            images |= {name: _Shown(medium, untiled) for name, medium in zip(names, media, strict=True)}
            groups[names][number] = request
        return images, groups

    def _prepare(self, shown: _Shown) -> Prepared:
        return self._processing.prepare(shown.medium, among_others=shown.untiled)

    def _encode(self, image: Prepared) -> Encoded:
        """Encode an image alone, so that even in half precision its features do not depend on any other image."""
        for_positions = {name: image.inputs[name].cpu() for name in ROPE_INPUTS if name in image.inputs}
        return Encoded(image.placeholders, image.size, encode(self._model, image.inputs), for_positions)

    @property
    def _loaders(self) -> int:
        return 1 if self._model.device.type == "cpu" else min(torch.get_num_threads(), _MOST_LOADERS)

    def _trees(
        self, names: tuple[str, ...], members: Mapping[int, Request], encoded: Mapping[str, Encoded]
    ) -> list[Tree]:
        placeholders, by_stem = [one for name in names for one in encoded[name].placeholders], defaultdict(list)
        prompts = self._processing.tokens(list(members.values()), placeholders)
        for (number, request), tokens in zip(members.items(), prompts, strict=True):
            end = next(end for end in range(len(tokens), 0, -1) if tokens[end - 1] in self._media_tokens)
            if end == len(tokens):
                raise ValueError("the chat template ends in an image")
            check_fits_the_context(self._model.config, len(tokens))
            if len(tokens) + request.max_new_tokens > self._longest:
                raise ValueError(f"the model's rotary positions change beyond {self._longest} tokens")
            by_stem[tuple(tokens[:end])].append(Branch(tuple(tokens[end:]), number, request.max_new_tokens))
        has_clip = any(request.clips for request in members.values())
        trees = (Tree(names, stem, tuple(sorted(branches)), has_clip) for stem, branches in by_stem.items())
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


def _place(medium: Image | Clip) -> Hashable:
    """Tells the objects that several requests hold, which need hashing only once."""
    return (*map(id, medium.frames), *medium.times, medium.duration) if isinstance(medium, Clip) else id(medium)


def _forget_unused(encoded: dict[str, Encoded], uses: Mapping[str, int]) -> None:
    for name in [name for name in encoded if not uses[name]]:
        del encoded[name]
