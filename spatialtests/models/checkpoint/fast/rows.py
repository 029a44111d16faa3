"""A batch's place in the key-value cache: a row per tree. Importing this module imports torch.

A row holds its stem, its nodes, and then the replies' tokens as they come. A token sees only the stem and its own
ancestors, and has the position that it would have in its prompt alone. So no key or value is ever held twice.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from spatialtests.models.checkpoint.fast.trees import Branch, Tree


class Tip(NamedTuple):
    """Where among a pass's tokens a branch ends."""

    branch: Branch
    row: int
    column: int


class CacheRows(NamedTuple):
    """A batch's key-value cache, with the inputs of one forward pass over it."""

    cache: Any
    tokens: Tensor
    """The tokens of the pass."""
    positions: Tensor
    sees: Tensor
    """For each of those, which of the row's tokens it attends to. The pass's own come last."""
    row_positions: Tensor
    """The positions of all the row's tokens."""
    tips: list[Tip]


def with_questions(
    trees: Sequence[Tree], cache: Any, real: Tensor, stem_positions: Tensor, pad_token: int
) -> CacheRows:
    """The pass that reads the questions. `cache` holds the stems, and `real` tells their tokens from padding."""
    width, device = max(len(tree.nodes.tokens) for tree in trees), real.device
    tokens = [tree.nodes.tokens + [pad_token] * (width - len(tree.nodes.tokens)) for tree in trees]
    lineage = torch.from_numpy(np.stack([_lineage(tree.nodes.parents, width) for tree in trees])).to(device)
    positions = stem_positions.amax(dim=1, keepdim=True) + lineage.sum(dim=2)
    sees = torch.cat([real[:, None].expand(-1, width, -1), lineage], dim=2)
    tips = [
        Tip(branch, row, column)
        for row, tree in enumerate(trees)
        for branch, column in zip(tree.branches, tree.nodes.tips, strict=True)
    ]
    row_positions = torch.cat([stem_positions, positions], dim=1)
    return CacheRows(cache, torch.tensor(tokens, device=device), positions, sees, row_positions, tips)


def stacked(parts: Sequence[CacheRows]) -> CacheRows:
    """Join rows into one batch, after their pass. This uses up their caches."""
    if len(parts) == 1:
        return parts[0]
    caches, tokens, positions, sees, row_positions, _ = zip(*parts, strict=True)
    for first, *others in zip(*(cache.layers for cache in caches), strict=True):
        first.keys = _stacked([layer.keys for layer in (first, *others)])
        first.values = _stacked([layer.values for layer in (first, *others)])
        for layer in others:
            layer.keys = layer.values = None
    tips, above = [], 0
    for part in parts:
        tips += [tip._replace(row=above + tip.row) for tip in part.tips]
        above += len(part.tokens)
    return CacheRows(caches[0], _stacked(tokens), _stacked(positions), _stacked(sees), _stacked(row_positions), tips)


def advanced(rows: CacheRows, next_tokens: Mapping[int, int]) -> CacheRows:
    """The next pass, with a new token for the branches of these numbers. Rows without any are dropped."""
    by_row: dict[int, list[Tip]] = {}
    for tip in (tip for tip in rows.tips if tip.branch.number in next_tokens):
        by_row.setdefault(tip.row, []).append(tip)
    if len(by_row) < len(rows.tokens):
        rows.cache.batch_select_indices(torch.tensor(list(by_row)))
    width, device = max(map(len, by_row.values())), rows.tokens.device
    # A row is padded with copies of its first tip, which no other token sees.
    padded = [own + own[:1] * (width - len(own)) for own in by_row.values()]
    table = [[(tip.row, tip.column, next_tokens[tip.branch.number]) for tip in own] for own in padded]
    kept, columns, tokens = torch.tensor(table, device=device).unbind(dim=2)
    positions = rows.positions[kept, columns] + 1
    itself = torch.eye(width, dtype=torch.bool, device=device).expand(len(padded), -1, -1)
    sees = torch.cat([rows.sees[kept, columns], itself], dim=2)
    row_positions = torch.cat([rows.row_positions[kept[:, 0]], positions], dim=1)
    tips = [Tip(tip.branch, row, column) for row, own in enumerate(by_row.values()) for column, tip in enumerate(own)]
    return CacheRows(rows.cache, tokens, positions, sees, row_positions, tips)


def _stacked(tensors: Sequence[Tensor]) -> Tensor:
    """Stack tensors row on row, filled up with zeros at the end of every other axis."""
    heights, *other_axes = zip(*(tensor.shape for tensor in tensors), strict=True)
    whole = tensors[0].new_zeros(sum(heights), *map(max, other_axes))
    for place, tensor in zip(whole.split(heights), tensors, strict=True):  # type: ignore[no-untyped-call]
        place[tuple(map(slice, tensor.shape))] = tensor
    return whole


def _lineage(parents: Sequence[int], width: int) -> np.ndarray[Any, Any]:
    """A mask that marks, for each node, itself and its ancestors. Padding has only itself."""
    lineage = np.eye(width, dtype=bool)
    for node, parent in enumerate(parents):
        if parent >= 0:
            lineage[node] |= lineage[parent]
    return lineage
