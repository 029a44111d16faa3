"""Decodes a batch of trees greedily, each in one row of the cache. Importing this module imports torch.

A row holds its stem, its nodes, and then the replies' tokens as they come. A token sees only the stem and its own
ancestors, and has the position that it would have in its prompt alone. So no key or value is ever held twice.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor

from spatialtests.models.fast.families import Family
from spatialtests.models.fast.trees import Branch, Tree
from spatialtests.models.fast.vision import Encoded, joined


class Front(NamedTuple):
    """The tokens of the next pass, by row."""

    tokens: Tensor
    positions: Tensor
    sees: Tensor
    """For each, which of the row's tokens it attends to. The front's own come last."""
    row_positions: Tensor
    """Of all those."""


class Tip(NamedTuple):
    """Where in the front a branch ends."""

    branch: Branch
    row: int
    column: int


class Decoder:
    def __init__(self, model: Any, family: Family, *, pad_token: int, end_tokens: Collection[int]) -> None:
        self._body, self._head, self._device = model.model, model.get_output_embeddings(), model.device
        self._family, self._pad_token, self._end_tokens = family, pad_token, end_tokens
        self._config, self._dtype = model.config, model.dtype

    def replies(self, trees: Sequence[Tree], encoded: Mapping[str, Encoded]) -> dict[int, list[int]]:
        """The tokens that each branch is answered with, by its number."""
        cache = transformers.DynamicCache()  # Without the config, so that a sliding window drops nothing.
        images = [encoded[name] for tree in trees for name in tree.images]
        front = self._suffixes(trees, *self._read_stems(trees, images, cache))
        tips = [
            Tip(branch, row, column)
            for row, tree in enumerate(trees)
            for branch, column in zip(tree.branches, tree.nodes.tips, strict=True)
        ]
        said: dict[int, list[int]] = {tip.branch.number: [] for tip in tips}
        while True:
            likeliest = self._logits(front, tips, cache).argmax(dim=-1).tolist()
            for tip, token in zip(tips, likeliest, strict=True):
                said[tip.branch.number].append(token)
            if not (tips := [tip for tip in tips if self._goes_on(tip.branch, said[tip.branch.number])]):
                return said
            front, tips = self._advance(front, tips, said, cache)

    def _goes_on(self, branch: Branch, said: list[int]) -> bool:
        return said[-1] not in self._end_tokens and len(said) < branch.max_new_tokens

    def _read_stems(self, trees: Sequence[Tree], images: Sequence[Encoded], cache: Any) -> tuple[Tensor, Tensor]:
        """By the model's own forward, padded on the left. Returns which tokens are real, and their positions."""
        width = max(len(tree.stem) for tree in trees)
        tokens = torch.tensor([[self._pad_token] * (width - len(tree.stem)) + list(tree.stem) for tree in trees])
        real = torch.arange(width) >= torch.tensor([[width - len(tree.stem)] for tree in trees])
        is_image = (tokens == self._config.image_token_id).long()
        positions = (real.cumsum(dim=1) - 1).clamp(min=0)
        if self._family.has_axes:
            grids = torch.cat([image.grid for image in images if image.grid is not None]).cpu()
            positions, _ = self._body.get_rope_index(tokens, is_image, image_grid_thw=grids, attention_mask=real)
        inputs = {"input_ids": tokens, "attention_mask": real.long(), "position_ids": positions}
        inputs |= {"token_type_ids": is_image} if self._family.marks_images else {}
        inputs = {name: tensor.to(self._device) for name, tensor in inputs.items()}
        self._body(**inputs, mm_encoder_outputs={"image": joined(images)}, cache=cache, use_cache=True)
        # Text goes on from the farthest that any axis has reached.
        return real, positions.amax(dim=0) if self._family.has_axes else positions

    def _suffixes(self, trees: Sequence[Tree], real: Tensor, stem_positions: Tensor) -> Front:
        width = max(len(tree.nodes.tokens) for tree in trees)
        tokens = torch.tensor(
            [tree.nodes.tokens + [self._pad_token] * (width - len(tree.nodes.tokens)) for tree in trees]
        )
        lineage = torch.from_numpy(np.stack([_lineage(tree.nodes.parents, width) for tree in trees]))
        positions = stem_positions.amax(dim=1, keepdim=True) + lineage.sum(dim=2)
        sees = torch.cat([real[:, None].expand(-1, width, -1), lineage], dim=2)
        parts = tokens, positions, sees, torch.cat([stem_positions, positions], dim=1)
        return Front(*(part.to(self._device) for part in parts))

    def _logits(self, front: Front, tips: Sequence[Tip], cache: Any) -> Tensor:
        positions = front.positions.expand(3, -1, -1) if self._family.has_axes else front.positions
        inputs = {"input_ids": front.tokens, "attention_mask": self._masks(front), "position_ids": positions}
        hidden = self._body(**inputs, cache=cache, use_cache=True).last_hidden_state
        logits: Tensor = self._head(hidden[[tip.row for tip in tips], [tip.column for tip in tips]])
        return logits

    def _masks(self, front: Front) -> Tensor | dict[str, Tensor]:
        """A window slides over positions, since neighbours in a row may belong to different questions."""
        text = self._config.get_text_config()
        if not (window := getattr(text, "sliding_window", None)):
            return self._additive(front.sees)
        near = front.positions[:, :, None] - front.row_positions[:, None] < window
        if not getattr(text, "layer_types", None):
            return self._additive(front.sees & near)
        return {"full_attention": self._additive(front.sees), "sliding_attention": self._additive(front.sees & near)}

    def _additive(self, sees: Tensor) -> Tensor:
        nothing = torch.zeros((), dtype=self._dtype, device=sees.device)
        return torch.where(sees[:, None], nothing, torch.finfo(self._dtype).min)

    def _advance(
        self, front: Front, tips: Sequence[Tip], said: Mapping[int, list[int]], cache: Any
    ) -> tuple[Front, list[Tip]]:
        """A new token for each of these tips. Rows without any are dropped."""
        by_row: dict[int, list[Tip]] = {}
        for tip in tips:
            by_row.setdefault(tip.row, []).append(tip)
        if len(by_row) < len(front.tokens):
            cache.batch_select_indices(torch.tensor(list(by_row)))
        width = max(map(len, by_row.values()))
        # A row is padded with copies of its first tip, which no other token sees.
        padded = [row + row[:1] * (width - len(row)) for row in by_row.values()]
        table = [[(tip.row, tip.column, said[tip.branch.number][-1]) for tip in row] for row in padded]
        rows, columns, tokens = torch.tensor(table, device=self._device).unbind(dim=2)
        positions = front.positions[rows, columns] + 1
        itself = torch.eye(width, dtype=torch.bool, device=self._device).expand(len(padded), -1, -1)
        sees = torch.cat([front.sees[rows, columns], itself], dim=2)
        row_positions = torch.cat([front.row_positions[rows[:, 0]], positions], dim=1)
        moved = [
            Tip(tip.branch, row, column) for row, own in enumerate(by_row.values()) for column, tip in enumerate(own)
        ]
        return Front(tokens, positions, sees, row_positions), moved


def _lineage(parents: Sequence[int], width: int) -> np.ndarray[Any, Any]:
    """For each node, itself and its ancestors. Padding has only itself."""
    lineage = np.eye(width, dtype=bool)
    for node, parent in enumerate(parents):
        if parent >= 0:
            lineage[node] |= lineage[parent]
    return lineage
