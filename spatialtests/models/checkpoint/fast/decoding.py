"""Decodes a batch of trees greedily. Importing this module imports torch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from spatialtests.core.errors import NotFiniteError
from spatialtests.core.geometry import Size
from spatialtests.models.checkpoint.encodings import Features, joined
from spatialtests.models.checkpoint.fast.cache import RowCache
from spatialtests.models.checkpoint.fast.families import Family, media_tokens, recurrent_layers
from spatialtests.models.checkpoint.fast.recurrent import RecurrentStates
from spatialtests.models.checkpoint.fast.trees import Branch, Tree, TrieNode
from spatialtests.models.checkpoint.processing import Placeholder

ROPE_INPUTS = ("image_grid_thw", "video_grid_thw", "second_per_grid_ts")


class Encoded(NamedTuple):
    """All that a prompt needs of an image or a clip."""

    placeholders: list[Placeholder]
    size: Size | None
    features: Features
    for_positions: dict[str, Tensor]
    """Those of `ROPE_INPUTS` that the processor gave."""


@dataclass
class Tip:
    """How far a branch has come."""

    branch: Branch
    tree: int
    rank: int
    """Its place among its tree's branches."""
    depth: int
    """How many of its tokens the model has read, the stem's included."""
    generated: list[int] = field(default_factory=list)

    def advance(self, tokens: Sequence[int]) -> list[tuple[int, TrieNode]]:
        """Go on by tokens that no other branch shares."""
        start, self.depth = self.depth, self.depth + len(tokens)
        return [(self.tree, TrieNode(token, depth, self.rank, self.rank)) for depth, token in enumerate(tokens, start)]


class _Batch(NamedTuple):
    """What the model keeps of some trees."""

    cache: RowCache
    states: RecurrentStates | None
    shifts: list[int]
    """For each tree, a token's position less its depth. An image with axes takes fewer positions than tokens."""


class Decoder:
    """Runs the language model over trees of prompts."""

    def __init__(self, model: Any, family: Family, *, pad_token: int, end_tokens: Collection[int]) -> None:
        self._model, self._config, self._device = model, model.config, model.device
        self._family, self._pad_token, self._end_tokens = family, pad_token, end_tokens
        self._is_recurrent = bool(recurrent_layers(model.config.get_text_config()))

    def replies(self, prefills: Sequence[Sequence[Tree]], encoded: Mapping[str, Encoded]) -> dict[int, list[int]]:
        """Each branch's reply, by its number. The groups of stems are read apart, and all the rest as one batch."""
        trees = [tree for group in prefills for tree in group]
        cache = RowCache(trees, self._device)
        batch = _Batch(cache, RecurrentStates(trees, cache, self._config) if self._is_recurrent else None, [])
        for group in prefills:
            self._read_stems(batch, group, [encoded[name] for tree in group for name in tree.images])
        tips = [
            Tip(branch, number, rank, len(tree.stem))
            for number, tree in enumerate(trees)
            for rank, branch in enumerate(tree.branches)
        ]
        logits = self._read_questions_apart(batch, tips) if batch.states else self._read_questions(batch, trees, tips)
        unfinished = self._choose(tips, logits)
        while unfinished:
            cache.keep({tip.tree for tip in unfinished})
            logits = self._read_on(batch, unfinished, [tip.generated[-1:] for tip in unfinished])
            unfinished = self._choose(unfinished, logits)
        return {tip.branch.number: tip.generated for tip in tips}

    def _choose(self, tips: Sequence[Tip], logits: Tensor) -> list[Tip]:
        """Add the likeliest token to each reply, and return the tips whose replies go on."""
        tokens = torch.where(logits.amax(dim=-1).isfinite(), logits.argmax(dim=-1), -1).tolist()
        if -1 in tokens:
            raise NotFiniteError(self._model.dtype)
        for tip, token in zip(tips, tokens, strict=True):
            tip.generated.append(token)
        going_on = (tip for tip in tips if tip.generated[-1] not in self._end_tokens)
        return [tip for tip in going_on if len(tip.generated) < tip.branch.max_new_tokens]

    def _read_stems(self, batch: _Batch, trees: Sequence[Tree], images: Sequence[Encoded]) -> None:
        """Read stems with the model's own attention, padded on the left. A clip's stem comes alone."""
        width = max(len(tree.stem) for tree in trees)
        tokens = torch.tensor([[self._pad_token] * (width - len(tree.stem)) + list(tree.stem) for tree in trees])
        real = torch.arange(width) >= torch.tensor([[width - len(tree.stem)] for tree in trees])
        features = joined([image.features for image in images])
        marks = torch.isin(tokens, torch.tensor(media_tokens(self._config))) * (2 if "video" in features else 1)
        positions, shifts = (real.cumsum(dim=1) - 1).clamp(min=0), torch.zeros(len(trees), dtype=torch.long)
        if self._family.has_axes:
            grids = {name: torch.cat([one.for_positions[name] for one in images]) for name in images[0].for_positions}
            positions, shifts = self._model.model.get_rope_index(tokens, marks, **grids, attention_mask=real)
        inputs = {"input_ids": tokens, "attention_mask": real.long(), "position_ids": positions}
        if self._family.image_marks:
            inputs[self._family.image_marks] = marks
        inputs = {name: tensor.to(self._device) for name, tensor in inputs.items()}
        # With the config, a sliding window would drop keys. Recurrent layers need it, and no such model has a window.
        prefilled = transformers.DynamicCache(config=self._config if batch.states else None)
        self._model(**inputs, mm_encoder_outputs=features, cache=prefilled, use_cache=True, logits_to_keep=1)
        batch.cache.add_stems(range(len(batch.shifts), len(batch.shifts) + len(trees)), prefilled)
        batch.shifts.extend(shifts.flatten().tolist())
        if batch.states:
            batch.states.add_stems(trees, prefilled)

    def _read_questions(self, batch: _Batch, trees: Sequence[Tree], tips: Sequence[Tip]) -> Tensor:
        """Read the nodes of all trees in one pass, and return the logits at the end of each branch."""
        nodes: list[tuple[int, TrieNode]] = []
        ends: list[int] = []
        for number, tree in enumerate(trees):
            ends += [len(nodes) + end for end in tree.trie.ends]
            nodes += [(number, node) for node in tree.trie.nodes]
        for tip in tips:
            tip.depth += len(tip.branch.suffix)
        return self._forward(batch, nodes, sequences=1, logits_at=torch.tensor(ends))[0]

    def _read_questions_apart(self, batch: _Batch, tips: Sequence[Tip]) -> Tensor:
        """The same for recurrent layers, which can take neither a tree nor padding after the stem.

        So a pass takes equally many tokens of each branch in it. Powers of two make up any length in a few passes.
        """
        left, logits = [tip.branch.suffix for tip in tips], {}
        for bit in reversed(range(max(map(len, left)).bit_length())):
            length = 1 << bit
            if chosen := [number for number, tokens in enumerate(left) if len(tokens) >= length]:
                read = self._read_on(batch, [tips[one] for one in chosen], [left[one][:length] for one in chosen])
                for number, row in zip(chosen, read, strict=True):
                    left[number], logits[number] = left[number][length:], row
        return torch.stack([logits[number] for number in range(len(tips))])

    def _read_on(self, batch: _Batch, tips: Sequence[Tip], tokens: Sequence[Sequence[int]]) -> Tensor:
        """Read equally many tokens for each tip, and return the logits after them."""
        if batch.states:
            batch.states.select([tip.branch.number for tip in tips])
        nodes = [node for tip, own in zip(tips, tokens, strict=True) for node in tip.advance(own)]
        return self._forward(batch, nodes, sequences=len(tips), logits_at=1)[:, -1]

    def _forward(
        self, batch: _Batch, nodes: Sequence[tuple[int, TrieNode]], *, sequences: int, logits_at: Tensor | int
    ) -> Tensor:
        table = [[node.token for _, node in nodes], [node.depth + batch.shifts[tree] for tree, node in nodes]]
        tokens, positions = torch.tensor(table, device=self._device).view(2, sequences, -1)
        inputs = {
            "input_ids": tokens,
            "position_ids": positions.expand(3, -1, -1) if self._family.has_axes else positions,
        }
        with batch.cache.reading(nodes, self._config.get_text_config()):
            output = self._model(
                **inputs, cache=batch.cache, rows=batch.cache, use_cache=True, logits_to_keep=logits_at
            )
        logits: Tensor = output.logits
        return logits
