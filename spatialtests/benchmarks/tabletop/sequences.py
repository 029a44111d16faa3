"""The questions about a video or about two views. No one of their pictures tells anything about the answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, cycle
from random import Random
from typing import NamedTuple

from spatialtests.benchmarks.tabletop.scene import SHAPES, Scene, Solid
from spatialtests.benchmarks.tabletop.staging import Figure, in_plain_view, random_figures, scatter

FRAMES, FPS = 32, 8

_SPACING = 5.6
"""Between the balls of a row, in tiles."""

_TRAVEL = 2.2
"""Less than half the spacing, so that even the first and the last frame alone show the true direction."""


class SequencePuzzle(NamedTuple):
    """One wording of a question, and for each answer the scenes that are shown in turn. All begin alike."""

    question: str
    scenes: Mapping[str, Sequence[Scene]]


class StagedSequence(NamedTuple):
    """A question with its options in the order shown, and the scenes for one of them."""

    kind: str
    question: str
    options: tuple[str, ...]
    scenes: Sequence[Scene]
    truth: str


def staged_sequences(subset: str, seed: int) -> Iterator[StagedSequence]:
    """Endless rounds, which take the subset's kinds of question in turn and ask each once per answer."""
    for number, (kind, draw) in enumerate(cycle(SEQUENCE_SUBSETS[subset].items())):
        rng = Random(f"{seed}/{subset}/{number}")
        question, scenes = draw(rng)
        options = tuple(rng.sample(list(scenes), len(scenes)))
        for truth in rng.sample(options, len(options)):
            yield StagedSequence(kind, question, options, scenes[truth], truth)


def _motion(rng: Random) -> SequencePuzzle:
    """A row of balls that reaches beyond the picture. A lone ball would end on the side to which it had moved."""
    ball, landmark = random_figures(rng, 2)
    first = Figure(ball.colour, "ball").at(rng, 1.7, x=(0, _SPACING), y=(-2.4, -1.6))
    fixed = landmark._replace(shape=rng.choice(("cube", "cylinder"))).at(rng, 1.5, x=(-3, 3), y=(3.6, 4.6))

    def moved_by(distance: float) -> Scene:
        x = (first.x + distance) % _SPACING
        return (fixed, *(replace(first, x=round(x + place * _SPACING, 2)) for place in range(-2, 2)))

    steps = [_TRAVEL * frame / (FRAMES - 1) for frame in range(FRAMES)]
    scenes = {side: [moved_by(sign * step) for step in steps] for side, sign in (("left", -1), ("right", 1))}
    return SequencePuzzle(f"Do the {ball.colour} balls move to the left or to the right?", scenes)


def _order(rng: Random) -> SequencePuzzle:
    """Three solids appear one at a time, and then the first again. Otherwise the first could follow none."""
    figures = random_figures(rng, 3)
    named, one, other = next(filter(None, (scatter(rng, figures, 1.8) for _ in count())))
    start = rng.choice((named, one, other))

    def frames(*circle: Solid) -> list[Scene]:
        return [(circle[(circle.index(start) + frame * 4 // FRAMES) % 3],) for frame in range(FRAMES)]

    return SequencePuzzle(
        f"The objects appear one at a time. What color is the one that comes next after the {figures[0]}?",
        {one.colour: frames(named, one, other), other.colour: frames(named, other, one)},
    )


def _camera(rng: Random) -> SequencePuzzle:
    scene = _plain_from_every_side(rng, random_figures(rng, 3))
    return SequencePuzzle(
        "The camera went a quarter of the way round the table. Did it set off to the left or to the right?",
        {"left": [scene, _seen_from(scene, -1)], "right": [scene, _seen_from(scene, 1)]},
    )


def _change(rng: Random) -> SequencePuzzle:
    scene = _plain_from_every_side(rng, random_figures(rng, 3))
    quarters = rng.choice((-1, 1))

    def reshaped(changed: Solid) -> Scene:
        shape = rng.choice([shape for shape in SHAPES if shape != changed.shape])
        return tuple(replace(solid, shape=shape) if solid == changed else solid for solid in scene)

    return SequencePuzzle(
        "One object was swapped for another shape of the same color. What color is it?",
        {solid.colour: [scene, _seen_from(reshaped(solid), quarters)] for solid in scene[:2]},
    )


def _plain_from_every_side(rng: Random, figures: Sequence[Figure]) -> Scene:
    """A scene that is as likely as its view from any other side, and has room for any shape in each place."""
    while True:
        scene = tuple(figure.at(rng, 1.2, x=(-3.2, 3.2), y=(-3.2, 3.2)) for figure in figures)
        largest = tuple(replace(solid, shape="cube") for solid in scene)
        if all(in_plain_view(*_seen_from(largest, quarters)) for quarters in range(4)):
            return scene


def _seen_from(scene: Scene, quarters: int) -> Scene:
    """The scene after the camera has gone that many quarters of the way round the table, to its right."""
    for _ in range(quarters % 4):  # A quarter turn leaves each shape, and the tiles, as they were.
        scene = tuple(replace(solid, x=solid.y, y=-solid.x) for solid in scene)
    return scene


SEQUENCE_SUBSETS: dict[str, dict[str, Callable[[Random], SequencePuzzle]]] = {
    "video": {"motion": _motion, "order": _order},
    "two_views": {"camera": _camera, "change": _change},
}
"""Per subset, its kinds of question."""
