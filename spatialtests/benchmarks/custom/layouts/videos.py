"""Tells which column holds a file's videos. Beside images, a column of that name may only say where they came from."""

from pathlib import PurePath

from spatialtests.benchmarks.custom.cells import is_empty
from spatialtests.benchmarks.custom.layouts.conversations import COLUMNS as CHAT_COLUMNS
from spatialtests.benchmarks.custom.layouts.records import IMAGE_COLUMNS, VIDEO_COLUMNS, Layout
from spatialtests.benchmarks.custom.placeholders import VIDEO
from spatialtests.benchmarks.custom.video_cells import VideoFolder, has_a_video_suffix, videos_listed_in


def with_their_column(given: Layout, folder: VideoFolder) -> Layout:
    """The layout with the role `video` declared, if its rows have videos to be shown."""
    declared, columns = given.declared, given.columns
    if "video" in declared.columns:
        return given
    images = declared.columns.get("image") or tuple(name for name in IMAGE_COLUMNS if name in columns)[:1]
    names_any_file = images in (("file_name",), ("filename",))  # As in the hub's folders of images and of videos.
    if names_any_file and all(has_a_video_suffix(record.cells.get(images[0])) for record in given.records):
        return given.with_roles(video=images, image=())

    column = _likeliest(columns)
    rows = [record.cells for record in given.records if column and not is_empty(record.cells.get(column))]
    if not (column and rows):
        return given
    with_videos, asked = given.with_roles(video=(column,)), (*declared.columns_of("question"), *CHAT_COLUMNS)
    lacks_an_image = any(all(is_empty(row.get(name)) for name in images) for row in rows)
    is_marked = any(VIDEO in str(row.get(name)) for row in rows for name in asked)
    if lacks_an_image or is_marked or declared.videos or declared.fps:
        return with_videos

    used = (*declared.slices, *declared.only, *(name for names in declared.columns.values() for name in names))
    if column in used or column not in ("video", "videos", "video_path", "video_file"):
        return given
    if any(_is_at_hand(video, row.get(images[0]), folder) for row in rows for video in videos_listed_in(row[column])):
        return with_videos
    note = f'The column {column} is not shown to the model. If it should be, set columns = {{ video = "{column}" }}.'
    return given._replace(notes=(*given.notes, note))


def _likeliest(columns: list[str]) -> str | None:
    for name in VIDEO_COLUMNS:
        alike = [name] if name in columns else [column for column in columns if column.endswith(f".{name}")]
        if len(alike) == 1:
            return alike[0]
    return None


def _is_at_hand(video: object, image: object, folder: VideoFolder) -> bool:
    """Whether a video is more than a name, and more than the folder that the row's image is in."""
    if not isinstance(video, str | int | float):
        return True
    path = folder.path_named(video)
    return path is not None and path.name not in PurePath(str(image).replace("\\", "/")).parts
