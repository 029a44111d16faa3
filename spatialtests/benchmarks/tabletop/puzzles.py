"""The questions. Each function draws one wording, with a way to stage scenes for it and to solve them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from spatialtests.answers.form import Answer
from spatialtests.benchmarks.tabletop import relations
from spatialtests.benchmarks.tabletop.scene import SHAPES, Scene, Solid
from spatialtests.benchmarks.tabletop.staging import Figure, apart, in_frame, in_plain_view, random_figures, scatter

SIDES = ("left", "right")

COUNTS = (1, 2, 3, 4)


@dataclass(frozen=True)
class Puzzle:
    """One wording of a question, with a way to draw scenes for it and to solve them."""

    question: str
    answers: Sequence[Answer]
    stage: Callable[[], Scene | None]
    """Draws a scene without regard to the answer, or None to ask for another try."""
    solve: Callable[[Scene], Answer | None]
    """The answer by the scene's geometry, or None for a close call."""
    lettered: bool = False
    """Whether the options get letters, being too long to string together with "or"."""


def counting_easy(rng: Random) -> Puzzle:
    balls = random_figures(rng, max(COUNTS), shape="ball")
    return Puzzle("How many balls are there?", COUNTS, lambda: scatter(rng, balls[: rng.choice(COUNTS)], 1.6), len)


def counting_hard(rng: Random) -> Puzzle:
    landmark, *others = random_figures(rng, 6)
    wanted = rng.choice(SIDES)

    def stage() -> Scene | None:
        scene: Scene | None = (landmark.at(rng, 1.0, x=(-1, 1)),)
        for figure in others:
            tries = (scatter(rng, [figure], 1.0, beside=scene) for _ in range(8) if scene)
            scene = next((new for new in tries if new and relations.side(new[-1], new[0])), None)
        return scene

    def solve(scene: Scene) -> int | None:
        sides = [relations.side(solid, scene[0]) for solid in scene[1:]]
        return None if None in sides else sides.count(wanted)

    return Puzzle(f"How many of the other objects are further {wanted} than the {landmark}?", COUNTS, stage, solve)


def position_easy(rng: Random) -> Puzzle:
    balls = random_figures(rng, 2, shape="ball")
    return Puzzle(
        f"Is the {balls[0]} on the left or on the right?",
        SIDES,
        lambda: _side_by_side(rng, balls, sizes=(2.0, 2.0)),
        lambda scene: relations.side(*scene),
    )


def position_hard(rng: Random) -> Puzzle:
    figures = random_figures(rng, 5)

    def solve(scene: Scene) -> str | None:
        depth, side = relations.depth_order(*scene[:2]), relations.side(*scene[:2])
        return depth and side and f"{depth} and to the {side}"

    return Puzzle(
        f"As the camera sees it, where is the {figures[0]} relative to the {figures[1]}?",
        [f"{depth} and to the {side}" for depth in ("in front", "behind") for side in SIDES],
        lambda: scatter(rng, figures, 1.2),
        solve,
        lettered=True,
    )


def distance_easy(rng: Random) -> Puzzle:
    figures = random_figures(rng, 2)
    return Puzzle(
        "What color is the object that is closer to the camera?",
        [figure.colour for figure in figures],
        lambda: _near_and_far(rng, figures, sizes=(1.8, 1.8)),
        lambda scene: _colour(relations.nearest_to_camera(scene)),
    )


def distance_hard(rng: Random) -> Puzzle:
    figures = random_figures(rng, 4)
    return Puzzle(
        f"What color is the object that stands closest to the {figures[0]}?",
        [figure.colour for figure in figures[1:]],
        lambda: scatter(rng, figures, 1.1),
        lambda scene: _colour(relations.nearest_to(scene[0], scene[1:])),
    )


def size_easy(rng: Random) -> Puzzle:
    figures = random_figures(rng, 2)
    return Puzzle(
        "What color is the larger object?",
        [figure.colour for figure in figures],
        lambda: _side_by_side(rng, figures, sizes=rng.sample((2.7, 1.1), 2)),
        lambda scene: _colour(relations.largest(scene)),
    )


def size_hard(rng: Random) -> Puzzle:
    figures = random_figures(rng, 2, shape=rng.choice(SHAPES))
    ratios = {0.5: "half as wide", 1.0: "equally wide", 2.0: "twice as wide"}
    return Puzzle(
        f"Allowing for perspective, how wide is the {figures[0]} really, compared with the {figures[1]}?",
        list(ratios.values()),
        lambda: _near_and_far(rng, figures, sizes=rng.choices((1.0, 2.0), k=2)),
        lambda scene: ratios[scene[0].size / scene[1].size],
        lettered=True,
    )


def occlusion_easy(rng: Random) -> Puzzle:
    figures = random_figures(rng, 2)

    def stage() -> Scene | None:
        first, second = rng.sample(figures, 2)
        front = first.at(rng, 2.2, x=(-2, 2), y=(-2, 0.5))
        back = second.at(rng, 2.2, x=(front.x - 1.3, front.x + 1.3), y=(front.y + 2, front.y + 3.4))
        return (front, back) if apart(front, back) and in_frame(front) and in_frame(back) else None

    return Puzzle(
        "What color is the object that is partly hidden?",
        [figure.colour for figure in figures],
        stage,
        lambda scene: _colour(relations.partly_hidden(*scene)),
    )


def occlusion_hard(rng: Random) -> Puzzle:
    target, *others = random_figures(rng, 5)
    edge = rng.choice(SIDES)

    def stage() -> Scene | None:
        # Each side has one solid in line with the target and one out of line.
        middle = target.at(rng, 1.1, x=(-0.6, 0.6), y=(-1, 3))
        in_line = (middle.y - 0.1, middle.y + 0.1)
        off = [middle.y + rng.choice((-1, 1)) * rng.uniform(2.4, 3.2) for _ in SIDES]
        places = [((-4, -2), in_line), ((2, 4), in_line), ((-4, -2), (off[0],) * 2), ((2, 4), (off[1],) * 2)]
        placed = [figure.at(rng, 1.1, x, y) for figure, (x, y) in zip(others, rng.sample(places, 4), strict=True)]
        return in_plain_view(middle, *placed)

    return Puzzle(
        f"Imagine looking straight across the table at the {target} from the table's {edge} edge, with your "
        "eyes at table height. What color is the object that would block your view?",
        [figure.colour for figure in others],
        stage,
        lambda scene: _colour(relations.blocker(scene[0], scene[1:], seen_from=edge)),
    )


def viewpoint_easy(rng: Random) -> Puzzle:
    figures = random_figures(rng, 2)
    return Puzzle(
        "Imagine standing at the far side of the table, facing the camera. From there, on which side of the "
        f"{figures[1]} would you see the {figures[0]}?",
        SIDES,
        lambda: _side_by_side(rng, figures, sizes=(1.9, 1.9)),
        # Turning round swaps the sides, as swapping the solids does.
        lambda scene: relations.side(scene[1], scene[0]),
    )


def viewpoint_hard(rng: Random) -> Puzzle:
    figures = random_figures(rng, 4)
    return Puzzle(
        f"Imagine standing where the {figures[0]} is, facing the {figures[1]}. On which side of you is the "
        f"{figures[2]}?",
        SIDES,
        lambda: scatter(rng, figures, 1.1),
        lambda scene: relations.side_when_facing(scene[2], stand=scene[0], face=scene[1]),
    )


def _side_by_side(rng: Random, figures: Sequence[Figure], *, sizes: Sequence[float]) -> Scene | None:
    spans = rng.sample([(-2.9, -2.0), (2.0, 2.9)], 2)
    placed = (figure.at(rng, size, x, (-1, 1)) for figure, size, x in zip(figures, sizes, spans, strict=True))
    return in_plain_view(*placed)


def _near_and_far(rng: Random, figures: Sequence[Figure], *, sizes: Sequence[float]) -> Scene | None:
    spans = rng.sample([(-3.0, -1.8), (3.2, 4.6)], 2)
    placed = (figure.at(rng, size, (-3, 3), y) for figure, size, y in zip(figures, sizes, spans, strict=True))
    return in_plain_view(*placed)


def _colour(solid: Solid | None) -> str | None:
    return solid.colour if solid else None
