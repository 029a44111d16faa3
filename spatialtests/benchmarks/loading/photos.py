"""The photos of rows that have several: finding their files, and telling which rows share one."""

from collections.abc import Sequence

from spatialtests.benchmarks.loading.folders import DataFolder, images_from_files
from spatialtests.core.images import LazyImage


def images_of(
    rows: Sequence[Sequence[LazyImage | str]], folder: DataFolder, *, fix: str
) -> list[tuple[LazyImage, ...]]:
    """Each row's images, with those that are paths found in the folder."""
    paths = list(dict.fromkeys(photo for photos in rows for photo in photos if isinstance(photo, str)))
    files = dict(zip(paths, images_from_files(paths, [folder], fix=fix), strict=True))
    return [tuple(files[photo] if isinstance(photo, str) else photo for photo in photos) for photos in rows]


def clusters_of(rows: Sequence[Sequence[LazyImage]]) -> list[str]:
    """A name for each row, which is the same for rows that share a photo, be it through other rows."""
    keys = [[photo.digest for photo in photos] for photos in rows]
    joined_to = {key: key for photos in keys for key in photos}

    def first_of(key: str) -> str:
        while joined_to[key] != key:
            key = joined_to[key]
        return key

    for photos in keys:
        firsts = set(map(first_of, photos))
        joined_to.update(dict.fromkeys([*firsts, *photos], min(firsts)))
    return [first_of(photos[0]) for photos in keys]
