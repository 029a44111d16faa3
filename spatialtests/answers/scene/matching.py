"""Pairs an answer's objects with the true ones."""

from typing import NamedTuple

import numpy as np

from spatialtests.answers.scene.objects import TRAITS, Scene, TrueScene
from spatialtests.core.cameras import Floats

FEWEST_SHARED_TRAITS = 2


class Pair(NamedTuple):
    """The index of a true object, and that of the answered one that is paired with it."""

    true: int
    answered: int


def distances(answer: Scene, truth: TrueScene) -> Floats:
    """The distance from each true centre (a row) to each answered one, over the picture's diagonal, at most 1."""
    camera = truth.centre_camera
    centres = camera.project(np.reshape([solid.location for solid in answer.objects], (-1, 3)))
    apart: Floats = np.linalg.norm(np.array(truth.centres)[:, None] - centres, axis=-1) / camera.diagonal
    return apart.clip(max=1)


def shared_traits(answer: Scene, truth: TrueScene) -> Floats:
    """How many traits each true object (a row) shares with each answered one."""
    traits, true_traits = (np.array([solid.traits for solid in scene.objects]) for scene in (answer, truth))
    shared: Floats = (true_traits[:, None] == traits).sum(axis=-1, dtype=float)
    return shared


def match(answer: Scene, truth: TrueScene) -> list[Pair]:
    """The assignment with the most shared traits. Position only breaks ties, as between identical objects."""
    from scipy.optimize import linear_sum_assignment

    if not answer.objects:
        return []
    shared = shared_traits(answer, truth)
    counts = shared >= FEWEST_SHARED_TRAITS
    # Each criterion outweighs the sum of the next over all pairs. An exact description never loses a tie.
    step, merit = len(truth.objects) + 1, np.zeros(shared.shape)
    for criterion in (shared, shared == len(TRAITS), counts, -distances(answer, truth) * counts):
        merit = merit * step + criterion
    pairs = zip(*linear_sum_assignment(merit, maximize=True), strict=True)
    return [Pair(int(true), int(answered)) for true, answered in pairs if counts[true, answered]]
