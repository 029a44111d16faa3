"""The states of a model's recurrent layers, one for each branch. Importing this module imports torch.

Such a layer has no keys that a mask could hide, so each branch goes on from its own copy of the stem's state.
"""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from spatialtests.models.checkpoint.fast.families import recurrent_layers
from spatialtests.models.checkpoint.fast.trees import Tree


class RecurrentStates:
    """Holds every branch's states, and lends those of a pass's branches to the cache."""

    def __init__(self, trees: Sequence[Tree], cache: Any, config: Any) -> None:
        numbers = (branch.number for tree in trees for branch in tree.branches)
        self._places = {number: place for place, number in enumerate(numbers)}
        self._cache, self._config, self._layers = cache, config, recurrent_layers(config.get_text_config())
        self._states: dict[int, list[Tensor]] = {}
        self._lent: list[int] = []

    def add_stems(self, trees: Sequence[Tree], prefilled: Any) -> None:
        stems = [row for row, tree in enumerate(trees) for _ in tree.branches]
        places = [self._places[branch.number] for tree in trees for branch in tree.branches]
        for layer in self._layers:
            states = _states_in(prefilled, layer)
            if layer not in self._states:
                self._states[layer] = [state.new_empty(len(self._places), *state.shape[1:]) for state in states]
            for held, state in zip(self._states[layer], states, strict=True):
                held[places] = state[stems]

    def select(self, branches: Sequence[int]) -> None:
        """Make the cache hold the states of the branches with these numbers, in this order."""
        places = [self._places[number] for number in branches]
        if places == self._lent:
            return
        for layer in self._layers if self._lent else ():
            for held, state in zip(self._states[layer], _states_in(self._cache, layer), strict=True):
                held[self._lent] = state
        self._cache.layers, self._lent = transformers.DynamicCache(config=self._config).layers, places
        for layer, (convolved, recurrent) in self._states.items():
            chosen = torch.tensor(places, device=recurrent.device)
            self._cache.update_conv_state(convolved[chosen], layer)
            self._cache.update_recurrent_state(recurrent[chosen], layer)


def _states_in(cache: Any, layer: int) -> tuple[Tensor, Tensor]:
    return cache.get_conv_state(layer), cache.get_recurrent_state(layer)
