"""Encodes images one at a time, and decodes a batch of trees greedily. Importing this module imports torch."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPooling

from spatialtests.core.geometry import Size
from spatialtests.models.checkpoint.fast.families import Family
from spatialtests.models.checkpoint.fast.rows import CacheRows, advanced, stacked, with_questions
from spatialtests.models.checkpoint.fast.trees import Tree
from spatialtests.models.checkpoint.processing import PreparedImage


class Encoded(NamedTuple):
    """All that a prompt needs of an image."""

    placeholder: str
    size: Size | None
    features: Any
    """The model's own kind of output, with nothing in it but what the language model reads."""
    grid: Tensor | None


class Decoder:
    """Runs the language model over trees of prompts, with one row of the key-value cache for each tree."""

    def __init__(self, model: Any, family: Family, *, pad_token: int, end_tokens: Collection[int]) -> None:
        self._body, self._head, self._device = model.model, model.get_output_embeddings(), model.device
        self._family, self._pad_token, self._end_tokens = family, pad_token, end_tokens
        self._config, self._dtype = model.config, model.dtype

    def replies(self, prefills: Sequence[Sequence[Tree]], encoded: Mapping[str, Encoded]) -> dict[int, list[int]]:
        """Each branch's reply, by its number. The groups of trees are prefilled apart, and decoded as one batch."""
        generated: dict[int, list[int]] = defaultdict(list)
        parts: list[CacheRows] = []
        unfinished: dict[int, int] = {}
        for trees in prefills:
            parts.append(self._read_stems(trees, [encoded[name] for tree in trees for name in tree.images]))
            unfinished |= self._step(parts[-1], generated)
        rows = stacked(parts)
        while unfinished:
            rows = advanced(rows, unfinished)
            unfinished = self._step(rows, generated)
        return generated

    def _step(self, rows: CacheRows, generated: Mapping[int, list[int]]) -> dict[int, int]:
        """Generate one more token for each tip, and return those that do not end their reply."""
        unfinished = {}
        for (branch, _, _), token in zip(rows.tips, self._logits(rows).argmax(dim=-1).tolist(), strict=True):
            generated[branch.number].append(token)
            if token not in self._end_tokens and len(generated[branch.number]) < branch.max_new_tokens:
                unfinished[branch.number] = token
        return unfinished

    def _read_stems(self, trees: Sequence[Tree], images: Sequence[Encoded]) -> CacheRows:
        """Prefill the stems with the model's own forward pass, padded on the left."""
        width = max(len(tree.stem) for tree in trees)
        tokens = torch.tensor([[self._pad_token] * (width - len(tree.stem)) + list(tree.stem) for tree in trees])
        real = torch.arange(width) >= torch.tensor([[width - len(tree.stem)] for tree in trees])
        is_image = (tokens == self._config.image_token_id).long()
        positions = (real.cumsum(dim=1) - 1).clamp(min=0)
        if self._family.has_axes:
            grids = torch.cat([image.grid for image in images if image.grid is not None]).cpu()
            positions, _ = self._body.get_rope_index(tokens, is_image, image_grid_thw=grids, attention_mask=real)
        inputs = {"input_ids": tokens, "attention_mask": real.long(), "position_ids": positions}
        if self._family.marks_images:
            inputs["token_type_ids"] = is_image
        inputs = {name: tensor.to(self._device) for name, tensor in inputs.items()}
        cache = transformers.DynamicCache()  # Without the config, so that a sliding window drops nothing.
        self._body(**inputs, mm_encoder_outputs={"image": _joined(images)}, cache=cache, use_cache=True)
        # Text goes on from the farthest that any axis has reached.
        farthest = positions.amax(dim=0) if self._family.has_axes else positions
        return with_questions(trees, cache, real.to(self._device), farthest.to(self._device), self._pad_token)

    def _logits(self, rows: CacheRows) -> Tensor:
        positions = rows.positions.expand(3, -1, -1) if self._family.has_axes else rows.positions
        inputs = {"input_ids": rows.tokens, "attention_mask": self._masks(rows), "position_ids": positions}
        hidden = self._body(**inputs, cache=rows.cache, use_cache=True).last_hidden_state
        logits: Tensor = self._head(hidden[[tip.row for tip in rows.tips], [tip.column for tip in rows.tips]])
        return logits

    def _masks(self, rows: CacheRows) -> Tensor | dict[str, Tensor]:
        """The attention masks. A window slides over positions, since a row mixes the tokens of many questions."""
        text = self._config.get_text_config()
        window = getattr(text, "sliding_window", None)
        if not window:
            return self._additive(rows.sees)
        near = rows.positions[:, :, None] - rows.row_positions[:, None] < window
        if not getattr(text, "layer_types", None):
            return self._additive(rows.sees & near)
        return {"full_attention": self._additive(rows.sees), "sliding_attention": self._additive(rows.sees & near)}

    def _additive(self, sees: Tensor) -> Tensor:
        nothing = torch.zeros((), dtype=self._dtype, device=sees.device)
        return torch.where(sees[:, None], nothing, torch.finfo(self._dtype).min)


def encode(model: Any, family: Family, image: PreparedImage) -> Encoded:
    """Encode an image alone, so that even in half precision its features do not depend on any other image."""
    inputs = image.inputs.to(model.device, dtype=model.dtype)
    output = model.get_image_features(**{name: inputs.get(name) for name in family.image_inputs}, return_dict=True)
    features = _output(output, output.pooler_output, getattr(output, "deepstack_features", None))
    return Encoded(image.placeholder, image.size, features, inputs.get("image_grid_thw"))


def _joined(images: Sequence[Encoded]) -> Any:
    """What `get_image_features` gives for these images in one call."""
    outputs = [image.features for image in images]
    depths = zip(*(getattr(output, "deepstack_features", None) or () for output in outputs), strict=True)
    return _output(outputs[0], _chain([output.pooler_output for output in outputs]), list(map(_chain, depths)))


def _output(like: Any, embeddings: Any, at_depths: Any) -> Any:
    """A vision output with these features. `at_depths` is for Qwen3-VL, which feeds them to its first layers too."""
    if at_depths:
        return type(like)(pooler_output=embeddings, deepstack_features=at_depths)
    return BaseModelOutputWithPooling(pooler_output=embeddings)


def _chain(parts: Sequence[Any]) -> Any:
    return torch.cat(list(parts)) if isinstance(parts[0], Tensor) else [item for part in parts for item in part]
