"""Lays prompts out as trees of tokens, and trees out in batches. Imports no torch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

_MOST_NODES = 1024
"""Attention within a tree grows with the square of its nodes, and past this outweighs reading a short stem again."""


@dataclass(frozen=True)
class Branch:
    """What is left of one request's prompt after its images."""

    number: int
    suffix: tuple[int, ...]
    max_new_tokens: int


@dataclass
class Nodes:
    """The branches' tokens, in which a beginning that several share stands once."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    """Each node's parent, which comes before it. It is -1 for a token that follows the stem."""
    tips: list[int] = field(default_factory=list)
    """Each branch's last node."""
    _children: dict[tuple[int, int], int] = field(default_factory=dict)

    def add(self, branch: Branch) -> None:
        node = -1
        for token in branch.suffix:
            parent, node = node, self._children.setdefault((node, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.parents.append(parent)
        self.tips.append(node)


@dataclass(frozen=True)
class Tree:
    """Prompts that are equal up to their last image token."""

    images: tuple[str, ...]
    stem: tuple[int, ...]
    branches: tuple[Branch, ...]

    @cached_property
    def nodes(self) -> Nodes:
        nodes = Nodes()
        for branch in self.branches:
            nodes.add(branch)
        return nodes

    @property
    def length(self) -> int:
        return len(self.stem) + len(self.nodes.tokens)

    def halves(self) -> list["Tree"]:
        alike, middle = sorted(self.branches, key=lambda branch: branch.suffix), len(self.branches) // 2
        return [replace(self, branches=tuple(half)) for half in (alike[:middle], alike[middle:])]

    def in_parts(self) -> Iterator["Tree"]:
        if len(self.branches) == 1 or len(self.nodes.tokens) <= max(_MOST_NODES, 2 * len(self.stem)):
            yield self
        else:
            yield from (part for half in self.halves() for part in half.in_parts())


class BatchLimits(NamedTuple):
    """What a batch may take, and what its tokens cost. Sizes are in bytes."""

    memory: int
    per_cached_token: int
    per_working_token: int
    """What a token costs while a pass computes it."""
    rows: int
    padding: int
    """The tokens that take as long as one more pass does."""

    def holds(self, trees: Sequence[Tree]) -> bool:
        stem, nodes = _widths(trees)
        longest_reply = max(branch.max_new_tokens for tree in trees for branch in tree.branches)
        replies = max(len(tree.branches) for tree in trees) * longest_reply
        masks = 4 * max(stem * stem, nodes * (stem + nodes))
        row = (stem + nodes + replies) * self.per_cached_token + max(stem, nodes) * self.per_working_token + masks
        return len(trees) * row <= self.memory

    def batches(self, trees: Sequence[Tree]) -> list[list[Tree]]:
        """Group the trees that are decoded together. One that seems too large even alone is tried all the same."""
        return _by_length(trees, lambda batch: len(batch) <= self.rows and self.holds(batch))

    def prefills(self, batch: Sequence[Tree]) -> list[list[Tree]]:
        """Group the trees that are prefilled together. That is bound by arithmetic, so padding costs what words do."""
        return _by_length(batch, lambda trees: _padding(trees) <= self.padding)


def _by_length(trees: Sequence[Tree], fit: Callable[[Sequence[Tree]], bool]) -> list[list[Tree]]:
    groups: list[list[Tree]] = []
    for tree in sorted(trees, key=lambda tree: tree.length):
        if groups and fit([*groups[-1], tree]):
            groups[-1].append(tree)
        else:
            groups.append([tree])
    return groups


def _padding(trees: Sequence[Tree]) -> int:
    return len(trees) * sum(_widths(trees)) - sum(tree.length for tree in trees)


def _widths(trees: Sequence[Tree]) -> tuple[int, int]:
    return max(len(tree.stem) for tree in trees), max(len(tree.nodes.tokens) for tree in trees)
