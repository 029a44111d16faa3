"""A row's images and its true mask, in each of the places where a layout keeps them."""

from pathlib import PurePosixPath
from typing import NamedTuple

from spatialtests.benchmarks.spatialgen.choices import without_label
from spatialtests.benchmarks.spatialgen.package import Package
from spatialtests.benchmarks.spatialgen.rows import GenRow, decoded
from spatialtests.images import LazyImage

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")


class Shown(NamedTuple):
    scene: tuple[LazyImage, ...]
    options: tuple[LazyImage, ...]
    """One for each option, where those are pictures."""


def images_of(row: GenRow, package: Package) -> Shown:
    media = [one for one in row.input.media if one.role.strip().lower() != "option"]
    listed = [one for one in row.input.media if one.role.strip().lower() == "option"]
    if all(one.label for one in listed):
        listed.sort(key=lambda one: (one.label or "").strip("(). ").upper())
    names = [one.media.path if one.media else without_label(one.text) for one in row.choices]
    named = [name for name in names if name.lower().endswith(_IMAGE_SUFFIXES)]
    options = [_near(row, package, name) for name in named or [one.path for one in listed]]
    scene = [package.image(one.path) for one in media] or _older_images(row, package)
    if row.task == "navigation" and not options:
        scene, options = scene[:1], scene[1:]
    digests = {option.digest for option in options}
    return Shown((scene[0], *(image for image in scene[1:] if image.digest not in digests)), tuple(options))


def mask_of(row: GenRow, package: Package) -> LazyImage:
    answer = decoded(row.answer)
    in_answer = answer.get("path") if isinstance(answer, dict) else answer
    in_answer = in_answer if str(in_answer).lower().endswith(_IMAGE_SUFFIXES) else None
    if not (name := row.evaluation.mask_path or in_answer or row.metadata.mask or row.target.mask_path):
        raise ValueError("it names no mask, in evaluation.mask_path, answer.path, metadata.mask or target.mask_path")
    return _near(row, package, name)


def _older_images(row: GenRow, package: Package) -> list[LazyImage]:
    if names := row.metadata.images or row.metadata.file_names:
        return [_near(row, package, name) for name in names]
    if isinstance(row.image, LazyImage):
        return [row.image]
    if not (name := row.image_path or row.image):
        raise ValueError("it names no image, in input.media or image_path")
    return [package.image(name)]


def _near(row: GenRow, package: Package, name: str) -> LazyImage:
    """Older rows give a path from the main image's folder, or from its task's."""
    if not row.image_path:
        return package.image(name)
    main, name = PurePosixPath(row.image_path.replace("\\", "/")), name.replace("\\", "/")
    folders = [part for part in main.parent.parts if not part.startswith(("benchmarks", "subbenchmarks"))]
    in_task = (PurePosixPath(*folders[:2], one) for one in (name.removeprefix("image/"), name))
    return package.image(*map(str, [main.parent / name, *in_task, name]))
