"""tabletop: generated 3D scenes with exact answers. It needs no download."""

from collections.abc import Callable, Iterator
from dataclasses import astuple
from itertools import count, islice
from random import Random
from typing import NamedTuple

from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.tabletop import puzzles
from spatialtests.benchmarks.tabletop.puzzles import Puzzle
from spatialtests.benchmarks.tabletop.render import RENDERER_VERSION, render
from spatialtests.benchmarks.tabletop.scene import Scene
from spatialtests.hashing import digest_of
from spatialtests.images import LazyImage
from spatialtests.reading import Choice, Count
from spatialtests.records import Answer, AnswerForm, Question, Sample
from spatialtests.scoring.metrics import Mean, Metric, pool

GENERATOR_VERSION = 1
SAMPLES_PER_SUBSET = 96

PUZZLES: dict[str, Callable[[Random], Puzzle]] = {
    f"{skill}_{level}": getattr(puzzles, f"{skill}_{level}")
    for skill in ("counting", "position", "distance", "size", "occlusion", "viewpoint")
    for level in ("easy", "hard")
}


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
            if (scene := puzzle.stage()) and (truth := puzzle.solve(scene)) in options:
                scenes.setdefault(truth, scene)
        # Shuffled, so that neither a sample's id nor its place in a batch tells its answer.
        for truth in rng.sample(options, len(options)):
            yield Staged(puzzle, options, scenes[truth], truth)


def load(subset: str, source: Source) -> Rows:
    scenes = islice(staged_scenes(subset, source.seed), SAMPLES_PER_SUBSET)
    samples = [_sample(str(number), subset, staged) for number, staged in enumerate(scenes)]
    return Rows(samples, "generated", f"v{GENERATOR_VERSION}, seed {source.seed}", shuffled=True)


def _sample(sample_id: str, subset: str, staged: Staged) -> Sample:
    digest = digest_of("tabletop", RENDERER_VERSION, [astuple(solid) for solid in staged.scene])
    image = LazyImage(f"tabletop/{subset} {sample_id}", digest, lambda: render(staged.scene).image)
    prompt, form, truth = _worded(staged)
    return Sample(sample_id, (Question(prompt, (image,), form),), truth, digest)


def _worded(staged: Staged) -> tuple[str, AnswerForm, Answer]:
    """The prompt, the form of its answer, and the truth in that form."""
    question = staged.puzzle.question
    if isinstance(staged.truth, int):
        return f"{question} Answer with a number.", Count(question), staged.truth
    form = Choice(tuple(map(str, staged.options)), staged.puzzle.lettered, question)
    if form.lettered:
        lines = [f"({letter}) {option}" for letter, option in zip(form.answers, form.options, strict=True)]
        prompt = "\n".join([question, *lines, "Answer with the option's letter."])
    else:
        # A question that already names its options is not made to repeat them.
        listed = "" if " or " in question else f" {' or '.join(form.options).capitalize()}?"
        prompt = f"{question}{listed} Answer the question directly."
    return prompt, form, form.answers[staged.options.index(staged.truth)]


def _mean_of(level: str) -> Metric:
    return Metric(Mean(*(pool(name) for name in PUZZLES if name.endswith(level))))


TABLETOP = Benchmark(
    name="tabletop",
    subsets={name: Subset(SAMPLES_PER_SUBSET) for name in PUZZLES},
    overall=Subset(
        SAMPLES_PER_SUBSET * len(PUZZLES),
        metrics={"accuracy": _mean_of(""), "easy": _mean_of("easy"), "hard": _mean_of("hard")},
    ),
    load=load,
    max_new_tokens=100,
    generated=True,
)
