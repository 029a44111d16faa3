"""Turns a row into a question in words, and its truth into the type that a reader gives."""

import re
from functools import partial
from typing import Any

from spatialtests.answers.count import Count
from spatialtests.answers.form import Answer, AnswerForm
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.syntaxes import places_in
from spatialtests.answers.places.targets import Target, TruePath, either_of_first_two, share_inside
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.loading.masks import mask_pixels
from spatialtests.benchmarks.loading.tables import decoded
from spatialtests.benchmarks.spatialgen.choices import Options, TrueOrFalse, options_of, true_or_false
from spatialtests.benchmarks.spatialgen.package import Package, RowImages, images_of, mask_of
from spatialtests.benchmarks.spatialgen.rows import GenRow
from spatialtests.core.geometry import Point
from spatialtests.core.images import LazyImage
from spatialtests.core.regions import Mask

_EXACT = ("accuracy", "exact_match", "exact_count", "depth_ab")

_METRICS = {"grounding": ("point_in_mask",), "affordance": ("mask_precision", "point_in_mask"), "trajectory": ("dfd",)}

_OWN_FORMAT = re.compile(r"\s*Your answer should be formatted.*", re.DOTALL | re.IGNORECASE)

_FRACTIONS = "x and y are fractions from 0 to 1 of the image's width and height, from its top left corner."


def sample_of(row: GenRow, task: str, package: Package) -> Sample:
    metrics = _METRICS.get(task, _EXACT)
    metric = (row.evaluation.metric or metrics[0]).strip().lower()
    if metric not in metrics:
        raise ValueError(f"its metric is {metric!r}, and {task} is scored by {' or '.join(metrics)}")
    shown = images_of(row, package)
    truth: Answer | Target | TruePath
    if task == "trajectory":
        question, truth = _about_a_path(row, shown.scene)
    elif task in ("grounding", "affordance"):
        question, truth = _about_a_region(row, shown.scene, mask_of(row, package))
    else:
        question, truth = _about_a_fact(row, shown, options_of(row, task))
    return Sample(row.id, (question,), truth, shown.scene[0].digest)


def _about_a_path(row: GenRow, images: tuple[LazyImage, ...]) -> tuple[Question, TruePath]:
    path = _points(row.evaluation.trajectory or row.answer, images[0], "path")
    asked, form = _asked(row), Places(images[0], boxes_count=False, is_path=True)
    in_order = f"{asked} Give the path as points in order, from its start to its end."
    prompt = _prompt(in_order, f'Answer in JSON, as {{"points": [[x, y], ...]}}. {_FRACTIONS}')
    parts = {"question": in_order, "task": asked}
    return Question(prompt, images, form, parts, anchors={"start": path[0]}), TruePath(path)


def _about_a_region(row: GenRow, images: tuple[LazyImage, ...], mask: LazyImage) -> tuple[Question, Target]:
    if mask.name in (image.name for image in images):
        raise ValueError(f"its true mask {mask.name} is among the images that the model is shown")
    is_region = row.task == "affordance"
    pixels = partial(mask_pixels, mask, images[0])
    shared = is_region or row.evaluation.metric_config.get("aggregation") == "mean"
    target = Target(Mask(mask.digest, pixels, nearest_pixel=True), share_inside if shared else either_of_first_two)
    prompt = _prompt(_asked(row), f'Give the one best point in JSON, as {{"points": [[x, y]]}}. {_FRACTIONS}')
    return Question(prompt, images, Places(images[0], boxes_count=False), {"question": _asked(row)}), target


def _about_a_fact(row: GenRow, shown: RowImages, options: Options | None) -> tuple[Question, Answer]:
    asked, anchors = _asked(row), {}
    form: AnswerForm
    truth: Answer
    if options:
        options = _as_pictures(options, shown) if shown.options else options
        form = choice = options.form(asked)
        truth, lines = choice.answers[options.meant_by(_answer_among_pictures(row, shown))], _listed(options)
        written = row.evaluation.coordinates or row.metadata.coordinates
        if row.task == "depth" and written:
            anchors = _marks(written, shown.scene[0], choice.answers)
    elif row.task == "counting":
        form, truth, lines = Count(asked), _count(row.answer), ["Answer with a number."]
    else:
        form, truth, lines = TrueOrFalse(asked), true_or_false(row.answer), ["Answer yes or no."]
    parts = {name: text for name, text in (("subject", row.metadata.subj), ("reference", row.metadata.obj)) if text}
    images = (*shown.scene, *shown.options)
    return Question(_prompt(asked, *lines), images, form, parts, anchors=anchors, option_images=shown.options), truth


def _asked(row: GenRow) -> str:
    """The question, with what the metadata says of it where it does not say that itself."""
    asked = _OWN_FORMAT.sub("", row.question).strip() or row.question
    label, fact = {
        "orientation": ("The object", row.metadata.category),
        "relationship": ("The statement", row.metadata.caption),
    }.get(row.task, ("", None))
    return f"{asked}\n{label}: {fact}" if fact and fact.lower().strip(" .") not in asked.lower() else asked


def _prompt(*lines: str) -> str:
    return "\n".join(["Go only by what the images show.", *lines, "Give no reasoning, and use no Markdown."])


def _listed(options: Options) -> list[str]:
    pairs = zip(options.labels, options.texts, strict=True) if options.listed else ()
    unlettered = "the number" if options.labels[0].isdecimal() else "the label"
    kind = "the option's letter" if options.lettered else unlettered
    return [*(label if label == text else f"{label}. {text}" for label, text in pairs), f"Answer with {kind}."]


def _as_pictures(options: Options, shown: RowImages) -> Options:
    """The options as "image 2", "image 3" and so on. A file's name might give the answer away."""
    if len(options.labels) != len(shown.options):
        raise ValueError(f"it has {len(options.labels)} options, and pictures for {len(shown.options)}")
    numbers = range(len(shown.scene) + 1, len(shown.scene) + len(shown.options) + 1)
    return Options(options.labels, tuple(f"image {number}" for number in numbers), listed=True)


def _answer_among_pictures(row: GenRow, shown: RowImages) -> object:
    """Where the options are pictures, their own texts are gone, so an answer that is one becomes its index."""
    texts = [option.text for option in row.choices]
    return texts.index(row.answer) if shown.options and texts.count(row.answer) == 1 else row.answer


def _count(answer: object) -> int:
    count = Count().read(str(answer))
    if isinstance(answer, bool) or not isinstance(count, int):
        raise ValueError(f"the answer {answer!r} is not a count")
    return count


def _marks(written: Any, image: LazyImage, labels: tuple[str, ...]) -> dict[str, Point]:
    written = decoded(written)
    if isinstance(written, dict):
        written = [written[key] for key in sorted(written, key=str.upper)]
    points = _points(written, image, "coordinates")
    if len(points) != len(labels):
        raise ValueError(f"its coordinates have {len(points)} points for {len(labels)} options")
    return dict(zip(labels, points, strict=True))


def _points(written: object, image: LazyImage, name: str) -> tuple[Point, ...]:
    """The points that are written. They are in pixels, unless no value is above 1: such pixels would be one corner."""
    pairs = [place.numbers for place in places_in(str(written), boxes=False)]
    if len(pairs) < 2 or any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"its {name} must be two or more [x, y] pairs, not {str(written)[:80]}")
    width, height = image.size if max(map(max, pairs)) > 1 else (1, 1)
    points = tuple(Point(x / width, y / height) for x, y in pairs)
    if not all(-0.1 <= number <= 1.1 for point in points for number in point):
        raise ValueError(f"its {name} must lie on the image, which is {image.size.width} x {image.size.height}")
    return points
