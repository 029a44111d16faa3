"""Decodes a batch of trees greedily. Importing this module imports torch."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from spatialtests.models.fast.families import Family
from spatialtests.models.fast.rows import Rows, advanced, stacked, with_questions
from spatialtests.models.fast.trees import Tree
from spatialtests.models.fast.vision import Encoded, joined


class Decoder:
    def __init__(self, model: Any, family: Family, *, pad_token: int, end_tokens: Collection[int]) -> None:
        self._body, self._head, self._device = model.model, model.get_output_embeddings(), model.device
        self._family, self._pad_token, self._end_tokens = family, pad_token, end_tokens
        self._config, self._dtype = model.config, model.dtype

    def replies(self, sittings: Sequence[Sequence[Tree]], encoded: Mapping[str, Encoded]) -> dict[int, list[int]]:
        """The tokens that each branch is answered with, by its number. Sittings are read apart, and answered as one."""
        said: dict[int, list[int]] = defaultdict(list)
        parts: list[Rows] = []
        going_on: dict[int, int] = {}
        for trees in sittings:
            parts.append(self._read_stems(trees, [encoded[name] for tree in trees for name in tree.images]))
            going_on |= self._say(parts[-1], said)
        rows = stacked(parts)
        while going_on:
            rows = advanced(rows, going_on)
            going_on = self._say(rows, said)
        return said

    def _say(self, rows: Rows, said: Mapping[int, list[int]]) -> dict[int, int]:
        """One more token for each tip. Returns those that do not end their reply."""
        going_on = {}
        for (branch, _, _), token in zip(rows.tips, self._logits(rows).argmax(dim=-1).tolist(), strict=True):
            said[branch.number].append(token)
            if token not in self._end_tokens and len(said[branch.number]) < branch.max_new_tokens:
                going_on[branch.number] = token
        return going_on

    def _read_stems(self, trees: Sequence[Tree], images: Sequence[Encoded]) -> Rows:
        """By the model's own forward, padded on the left."""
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
        cache = transformers.DynamicCache()  # Without the config, so that a sliding window drops nothing.
        self._body(**inputs, mm_encoder_outputs={"image": joined(images)}, cache=cache, use_cache=True)
        # Text goes on from the farthest that any axis has reached.
        farthest = positions.amax(dim=0) if self._family.has_axes else positions
        return with_questions(trees, cache, real.to(self._device), farthest.to(self._device), self._pad_token)

    def _logits(self, rows: Rows) -> Tensor:
        positions = rows.positions.expand(3, -1, -1) if self._family.has_axes else rows.positions
        inputs = {"input_ids": rows.tokens, "attention_mask": self._masks(rows), "position_ids": positions}
        hidden = self._body(**inputs, cache=rows.cache, use_cache=True).last_hidden_state
        logits: Tensor = self._head(hidden[[tip.row for tip in rows.tips], [tip.column for tip in rows.tips]])
        return logits

    def _masks(self, rows: Rows) -> Tensor | dict[str, Tensor]:
        """A window slides over positions, since neighbours in a row may belong to different questions."""
        text = self._config.get_text_config()
        if not (window := getattr(text, "sliding_window", None)):
            return self._additive(rows.sees)
        near = rows.positions[:, :, None] - rows.row_positions[:, None] < window
        if not getattr(text, "layer_types", None):
            return self._additive(rows.sees & near)
        return {"full_attention": self._additive(rows.sees), "sliding_attention": self._additive(rows.sees & near)}

    def _additive(self, sees: Tensor) -> Tensor:
        nothing = torch.zeros((), dtype=self._dtype, device=sees.device)
        return torch.where(sees[:, None], nothing, torch.finfo(self._dtype).min)
