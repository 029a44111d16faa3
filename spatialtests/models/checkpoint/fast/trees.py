"""Lays prompts out as trees of tokens, and trees out in batches. Imports no torch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

_MOST_NODES = 1024
"""Attention within a tree grows with the square of its nodes, and past this outweighs reading a short stem again."""


class Branch(NamedTuple):
    """What is left of one request's prompt after its images."""

    suffix: tuple[int, ...]
    number: int
    max_new_tokens: int


class TrieNode(NamedTuple):
    """A token after the stem."""

    token: int
    depth: int
    """How many tokens come before it in its prompt."""
    first: int
    last: int
    """The branches from `first` to `last` pass through it. They are sorted, so those are all in a row."""


class Trie(NamedTuple):
    """The branches' tokens, in which a beginning that several share stands once."""

    nodes: list[TrieNode]
    ends: list[int]
    """Each branch's last node."""


@dataclass(frozen=True)
class Tree:
    """Prompts that are equal up to their last image token. The branches are sorted by their tokens."""

    images: tuple[str, ...]
    stem: tuple[int, ...]
    branches: tuple[Branch, ...]
    has_clip: bool = False

    @cached_property
    def trie(self) -> Trie:
        trie = Trie([], [])
        children: dict[tuple[int, int], int] = {}
        for rank, branch in enumerate(self.branches):
            place = -1
            for depth, token in enumerate(branch.suffix, len(self.stem)):
                place = children.setdefault((place, token), len(trie.nodes))
                if place == len(trie.nodes):
                    trie.nodes.append(TrieNode(token, depth, rank, rank))
                else:
                    trie.nodes[place] = trie.nodes[place]._replace(last=rank)
            trie.ends.append(place)
        return trie

    @property
    def length(self) -> int:
        return len(self.stem) + len(self.trie.nodes)

    def halves(self) -> list["Tree"]:
        middle = len(self.branches) // 2
        return [replace(self, branches=half) for half in (self.branches[:middle], self.branches[middle:])]

    def in_parts(self) -> Iterator["Tree"]:
        if len(self.branches) == 1 or len(self.trie.nodes) <= max(_MOST_NODES, 2 * len(self.stem)):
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
    per_branch: int = 0
    """What the states of a branch's recurrent layers take. With those, branches share nothing after the stem."""

    def holds(self, trees: Sequence[Tree]) -> bool:
        stem, nodes = max(len(tree.stem) for tree in trees), max(map(self._question_tokens, trees))
        replies = max(sum(branch.max_new_tokens for branch in tree.branches) for tree in trees)
        masks = 4 * max(stem * stem, nodes * (stem + nodes))
        row = (stem + nodes + replies) * self.per_cached_token + max(stem, nodes) * self.per_working_token + masks
        return len(trees) * row + sum(len(tree.branches) for tree in trees) * self.per_branch <= self.memory

    def batches(self, trees: Sequence[Tree]) -> list[list[Tree]]:
        """Group the trees that are decoded together. One that seems too large even alone is tried all the same."""
        by_length = sorted(trees, key=lambda tree: tree.length)
        return _grouped(by_length, lambda batch: len(batch) <= self.rows and self.holds(batch))

    def prefills(self, batch: Sequence[Tree]) -> list[list[Tree]]:
        """Group the stems that are read together. That is bound by arithmetic, so padding costs what words do."""
        stills = sorted((tree for tree in batch if not tree.has_clip), key=lambda tree: len(tree.stem))
        clips = ([tree] for tree in batch if tree.has_clip)
        return [*_grouped(stills, lambda trees: _padding(trees) <= self.padding), *clips]

    def _question_tokens(self, tree: Tree) -> int:
        return sum(len(branch.suffix) for branch in tree.branches) if self.per_branch else len(tree.trie.nodes)


def _grouped(trees: Sequence[Tree], fit: Callable[[Sequence[Tree]], bool]) -> list[list[Tree]]:
    groups: list[list[Tree]] = []
    for tree in trees:
        if groups and fit([*groups[-1], tree]):
            groups[-1].append(tree)
        else:
            groups.append([tree])
    return groups


def _padding(trees: Sequence[Tree]) -> int:
    stems = [len(tree.stem) for tree in trees]
    return len(stems) * max(stems) - sum(stems)
