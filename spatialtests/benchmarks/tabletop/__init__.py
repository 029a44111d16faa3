"""tabletop: generated 3D scenes with exact answers. It needs no download."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple
from functools import lru_cache, partial
from itertools import count
from random import Random
from typing import NamedTuple

import numpy as np

from spatialtests.answers.choice import Choice, lettered_prompt
from spatialtests.answers.count import Count
from spatialtests.answers.form import Answer, AnswerForm
from spatialtests.answers.metrics import Mean, Metric, group
from spatialtests.answers.places.prompts import point_out
from spatialtests.answers.places.targets import Target
from spatialtests.answers.sample import Question, Sample, Segment
from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
from spatialtests.benchmarks.reconstruction import ask_for_scene, reconstruction
from spatialtests.benchmarks.tabletop import puzzles, rebuilding
from spatialtests.benchmarks.tabletop.pointing import POINTING_SUBSETS, PointingTarget, sought_places
from spatialtests.benchmarks.tabletop.puzzles import Puzzle
from spatialtests.benchmarks.tabletop.render import RENDERER_VERSION, render
from spatialtests.benchmarks.tabletop.scene import HEIGHT, WIDTH, Scene
from spatialtests.benchmarks.tabletop.sequences import FPS, SEQUENCE_SUBSETS, StagedSequence, staged_sequences
from spatialtests.core.clips import LazyClip
from spatialtests.core.depth_maps import DepthMap
from spatialtests.core.geometry import Size
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import ImageHeader, LazyImage
from spatialtests.core.regions import Mask

GENERATOR_VERSION = 1

SAMPLES_PER_SUBSET = 96

PUZZLES: dict[str, Callable[[Random], Puzzle]] = {
    f"{skill}_{level}": getattr(puzzles, f"{skill}_{level}")
    for skill in ("counting", "position", "distance", "size", "occlusion", "viewpoint")
    for level in ("easy", "hard")
}

_render = lru_cache(maxsize=1)(render)  # A sample's picture and depth are fetched one after the other.


class Staged(NamedTuple):
    """A puzzle with its options in the order shown, and one scene for it."""

    puzzle: Puzzle
    options: tuple[Answer, ...]
    scene: Scene
    truth: Answer


def staged_scenes(subset: str, seed: int) -> Iterator[Staged]:
    """Endless rounds. A round asks one prompt once per possible answer, so a blind model gets just chance."""
    for number in count():
        rng = Random(f"{seed}/{subset}/{number}")
        puzzle = PUZZLES[subset](rng)
        options = tuple(rng.sample(puzzle.answers, len(puzzle.answers)))
        scenes: dict[Answer, Scene] = {}
        while len(scenes) < len(options):
            scene = puzzle.stage()
            answer = puzzle.solve(scene) if scene else None
            if scene and answer in options:
                scenes.setdefault(answer, scene)
        # Shuffled, so that neither a sample's id nor its place in a batch tells its answer.
        for truth in rng.sample(options, len(options)):
            yield Staged(puzzle, options, scenes[truth], truth)


def load(subset: str, source: Source) -> Rows:
    numbers = map(str, range(source.scenes or SAMPLES_PER_SUBSET))
    if subset in POINTING_SUBSETS:
        samples = list(map(partial(_pointing_sample, subset), numbers, sought_places(subset, source.seed)))
    elif subset in SEQUENCE_SUBSETS:
        samples = list(map(partial(_sequence_sample, subset), numbers, staged_sequences(subset, source.seed)))
    elif subset == "reconstruction":
        samples = list(map(_scene_sample, numbers, rebuilding.scenes_to_rebuild(source.seed)))
    else:
        samples = list(map(partial(_sample, subset), numbers, staged_scenes(subset, source.seed)))
    return Rows(samples, "generated", f"v{GENERATOR_VERSION}, seed {source.seed}", shuffled=True)


def _sample(subset: str, sample_id: str, staged: Staged) -> Sample:
    image, depth = _pictured(staged.scene, f"tabletop/{subset} {sample_id}")
    prompt, form, truth = _worded(staged.puzzle.question, staged.options, staged.truth, staged.puzzle.lettered)
    return Sample(sample_id, (Question(prompt, (image,), form),), truth, image.digest, depth=depth)


def _pointing_sample(subset: str, sample_id: str, target: PointingTarget) -> Sample:
    image, depth = _pictured(target.scene, f"tabletop/{subset} {sample_id}")
    question = point_out(target.phrase, image)
    mask = Mask(digest_of(image.digest, GENERATOR_VERSION, target.phrase), lambda: target.pixels(_render(target.scene)))
    return Sample(sample_id, (question,), Target(mask), image.digest, {"step": str(target.steps)}, depth)


def _scene_sample(sample_id: str, scene: Scene) -> Sample:
    image, depth = _pictured(scene, f"tabletop/reconstruction {sample_id}")
    question = ask_for_scene(image, rebuilding.CAMERA)
    return Sample(sample_id, (question,), rebuilding.truth_of(scene), image.digest, depth=depth)


def _sequence_sample(subset: str, sample_id: str, staged: StagedSequence) -> Sample:
    name = f"tabletop/{subset} {sample_id}"
    images = [_pictured(scene, f"{name}, picture {number}")[0] for number, scene in enumerate(staged.scenes, start=1)]
    prompt, form, truth = _worded(staged.question, staged.options, staged.truth, lettered=False)
    content: Sequence[Segment]
    if subset == "video":
        content = LazyClip.from_frames(images, fps=FPS, name=name), prompt
    else:
        first, second = images
        content = "Here is a table:\n", first, "\nHere it is later, from another side:\n", second, f"\n{prompt}"
    cluster = digest_of([image.digest for image in images])
    return Sample(sample_id, (Question(content=content, form=form),), truth, cluster, {"kind": staged.kind})


def _pictured(scene: Scene, name: str) -> tuple[LazyImage, DepthMap]:
    digest = digest_of("tabletop", RENDERER_VERSION, [astuple(solid) for solid in scene])
    image = LazyImage(name, digest, lambda: _render(scene).image, ImageHeader(Size(WIDTH, HEIGHT)))
    return image, DepthMap(name, digest_of("depth", digest), "tiles", lambda: _render(scene).depth.astype(np.float32))


def _worded(question: str, options: Sequence[Answer], truth: Answer, lettered: bool) -> tuple[str, AnswerForm, Answer]:
    """The prompt, the form of its answer, and the truth in that form."""
    if isinstance(truth, int):
        return f"{question} Answer with a number.", Count(question), truth
    form = Choice(tuple(map(str, options)), lettered, question)
    if form.lettered:
        prompt = lettered_prompt(question, form.options)
    else:
        # A question that already names its options is not made to repeat them.
        listed = "" if " or " in question else f" {' or '.join(form.options).capitalize()}?"
        prompt = f"{question}{listed} Answer the question directly."
    return prompt, form, form.answers[options.index(truth)]


def _mean_of(level: str) -> Metric:
    return Metric(Mean(*(group(name) for name in PUZZLES if name.endswith(level))))


TABLETOP = Benchmark(
    name="tabletop",
    subsets={
        **{
            name: Subset(SAMPLES_PER_SUBSET, has_options="counting" not in name, can_be_mirrored=True)
            for name in PUZZLES
        },
        **{
            name: Subset(SAMPLES_PER_SUBSET, {"step": ("1", "2")}, pointing=Pointing(), can_be_mirrored=True)
            for name in POINTING_SUBSETS
        },
        "reconstruction": reconstruction(SAMPLES_PER_SUBSET, rebuilding.CAMERA),
        **{
            name: Subset(SAMPLES_PER_SUBSET, {"kind": tuple(kinds)}, has_options=True, can_be_mirrored=True)
            for name, kinds in SEQUENCE_SUBSETS.items()
        },
    },
    # The puzzles alone: a model can be sound in words, and unable to point or to take several images.
    overall=Subset(
        SAMPLES_PER_SUBSET * len(PUZZLES),
        metrics={"accuracy": _mean_of(""), "easy": _mean_of("easy"), "hard": _mean_of("hard")},
    ),
    load=load,
    max_new_tokens=100,
    generated=True,
    has_depth=True,
)
