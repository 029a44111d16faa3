"""A batch's key-value cache, with a row per tree, and attention over it. Importing this module imports torch.

A row holds its stem, its nodes, and then the replies' tokens as they come, so no key or value is ever held twice.
The model gets only real tokens, whatever their rows. They are padded into rows for attention alone.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

from spatialtests.models.checkpoint.fast.trees import Tree, TrieNode

_ATTENTION = "spatialtests_rows"

_LEAST_SPARE = 128
"""The fewest free slots that a row gets when the cache is made or enlarged."""


class RowCache(transformers.Cache):
    """Keys and values that are written in place. When a row is full, all are made a quarter longer."""

    def __init__(self, trees: Sequence[Tree], device: torch.device) -> None:
        super().__init__(layers=[])
        self._trees = list(range(len(trees)))
        """The number of the tree in each row."""
        self._lengths = [len(tree.stem) for tree in trees]
        self._capacity = max(tree.length for tree in trees) + _LEAST_SPARE
        self._keys: dict[int, Tensor] = {}
        self._values: dict[int, Tensor] = {}
        depths = torch.arange(self._capacity).expand(len(trees), -1)
        lasts = torch.where(depths < torch.tensor(self._lengths)[:, None], sys.maxsize, -1)
        self._nodes = torch.stack([depths, torch.zeros_like(depths), lasts], dim=2).to(device)
        """For each row and slot, the `depth`, `first` and `last` of its token. No branch passes an empty slot."""

    def add_stems(self, rows: Sequence[int], prefilled: Any) -> None:
        """Move stems over from the cache of the pass that read them, where they are padded on the left."""
        for number, layer in enumerate(prefilled.layers):
            if getattr(layer, "keys", None) is None:  # A recurrent layer.
                continue
            for own, theirs in ((self._keys, layer.keys), (self._values, layer.values)):
                if number not in own:
                    own[number] = theirs.new_zeros(len(self._trees), theirs.shape[1], self._capacity, theirs.shape[3])
                for row, stem in zip(rows, theirs, strict=True):
                    own[number][row, :, : self._lengths[row]] = stem[:, -self._lengths[row] :]
            layer.keys = layer.values = None

    def keep(self, trees: Collection[int]) -> None:
        """Drop the rows of all other trees. The last row moves into each gap, so that no other is copied."""
        for row in reversed(range(len(self._trees))):
            if self._trees[row] not in trees:
                self._trees[row], self._lengths[row] = self._trees[-1], self._lengths[-1]
                del self._trees[-1], self._lengths[-1]
                for held in (self._nodes, *self._keys.values(), *self._values.values()):
                    held[row] = held[len(self._trees)]

    @contextmanager
    def reading(self, nodes: Sequence[tuple[int, TrieNode]], text_config: Any) -> Iterator[None]:
        """For one forward pass over these nodes, each with its tree's number. Pass `cache` and `rows` as this."""
        self._place(nodes)
        usual, self._unattended = text_config._attn_implementation, 0
        text_config._attn_implementation = _ATTENTION
        try:
            if usual == "eager":
                with sdpa_kernel(SDPBackend.MATH):
                    yield
            else:
                yield
        finally:
            text_config._attn_implementation = usual
        if self._unattended:
            raise RuntimeError("a layer did not use the attention that it was given")

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """Store a pass's keys and values, and return the rows. The model calls this."""
        self._unattended += 1
        rows, slots = self._rows.to(keys.device), self._slots.to(keys.device)
        for held, new in ((self._keys[layer], keys), (self._values[layer], values)):
            held[rows, :, slots] = _by_token(new)
        filled = slice(len(self._trees)), slice(None), slice(max(self._lengths))
        return self._keys[layer][filled], self._values[layer][filled]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float | None, window: int | None) -> Tensor:
        """Attention. Heads that share their keys count as further queries, since repeating the keys would copy them."""
        self._unattended = max(self._unattended - 1, 0)
        (batch, heads, length, size), device = queries.shape, queries.device
        (rows, width), key_heads = self._padded.shape, keys.shape[1]
        padded = _by_token(queries)[self._padded.to(device)].view(rows, width, key_heads, -1, size)
        mask = self._mask(window, heads // key_heads, queries)
        output = scaled_dot_product_attention(padded.transpose(1, 2).flatten(2, 3), keys, values, mask, scale=scale)
        by_token = output.unflatten(2, (width, -1))[self._rows.to(device), :, self._columns.to(device)]  # type: ignore[no-untyped-call]
        return by_token.reshape(batch, length, heads, -1)  # type: ignore[no-any-return]

    def _place(self, nodes: Sequence[tuple[int, TrieNode]]) -> None:
        """Give each node a slot in its row, and a column among its row's queries."""
        row_of, table = {tree: row for row, tree in enumerate(self._trees)}, []
        widths: Counter[int] = Counter()
        for tree, node in nodes:
            row = row_of[tree]
            table.append((row, widths[row], self._lengths[row], node.depth, node.first, node.last))
            widths[row] += 1
            self._lengths[row] += 1
        if max(self._lengths) > self._capacity:
            self._enlarge(max(self._lengths) - self._capacity + max(self._capacity // 4, _LEAST_SPARE))
        placed = torch.tensor(table, device=self._nodes.device)
        self._rows, self._columns, self._slots = placed[:, :3].unbind(dim=1)
        self._nodes[self._rows, self._slots] = placed[:, 3:]
        # Padding repeats the pass's first token, and its output is not used.
        self._padded = placed.new_zeros(len(self._trees), max(widths.values()))
        self._padded[self._rows, self._columns] = torch.arange(len(table), device=placed.device)
        self._queries = placed[self._padded, 3:]
        self._masks: dict[object, Tensor] = {}

    def _enlarge(self, slots: int) -> None:
        self._capacity += slots
        self._nodes = pad(self._nodes[: len(self._trees)], (0, 0, 0, slots), value=-1)
        for held in (self._keys, self._values):
            for layer in held:
                held[layer] = pad(held[layer][: len(self._trees)], (0, 0, 0, slots))

    def _mask(self, window: int | None, repeats: int, like: Tensor) -> Tensor:
        """A token sees those on its own branch, up to itself, and as far back as the window goes."""
        kind = window, repeats, like.device
        if kind not in self._masks:
            depths, firsts, lasts = self._nodes[: len(self._trees), None, : max(self._lengths)].unbind(dim=3)
            depth, branch, _ = self._queries[:, :, None].unbind(dim=3)
            sees = (firsts <= branch) & (branch <= lasts) & (depths <= depth)
            if window:
                sees &= depths > depth - window
            mask = torch.where(sees.to(like.device), like.new_zeros(()), torch.finfo(like.dtype).min)
            self._masks[kind] = mask.repeat_interleave(repeats, dim=1)[:, None]
        return self._masks[kind]


def _by_token(states: Tensor) -> Tensor:
    """From (batch, head, token, size) to (token, head, size)."""
    return states.transpose(1, 2).flatten(0, 1)


def _attention(
    module: Any, queries: Tensor, keys: Tensor, values: Tensor, *_: Any, rows: RowCache, **settings: Any
) -> tuple[Tensor, None]:
    return rows.attend(queries, keys, values, settings.get("scaling"), settings.get("sliding_window")), None


transformers.AttentionInterface.register(_ATTENTION, _attention)
