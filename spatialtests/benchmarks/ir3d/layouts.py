"""Finds the scenes and their images: in IR3D-Bench's pair of folders, in stock CLEVR, or in an archive of either."""

import re
from collections.abc import Sequence
from pathlib import Path

from spatialtests.benchmarks.ir3d.clevr import ClevrScene
from spatialtests.benchmarks.loading.archives import ARCHIVES, unpacked
from spatialtests.benchmarks.loading.folders import DataFolder
from spatialtests.benchmarks.loading.tables import Table
from spatialtests.core.errors import DataError
from spatialtests.core.files import read_json
from spatialtests.core.printable import listed

SCENES = 1500
"""The authors seem to use the first 1,500 of CLEVR's 15,000 val scenes."""

_VAL = re.compile(r"CLEVR_val_(\d{1,9}|scenes.*)\.(png|json)", re.IGNORECASE)

Found = list[tuple[Path, ClevrScene]]
"""Each image with its scene."""


def find_scenes(root: Path) -> tuple[Found, tuple[str, ...]]:
    """The scenes under a folder, and notes on what a reader of the score must know about them."""
    folder = DataFolder(root)
    found = _in_any_layout(folder)
    if found is None and (archives := folder.matching(*ARCHIVES)):
        found = _in_any_layout(DataFolder(unpacked(archives, _is_needed)))
    if found is None:
        raise folder.lacks("image and json folders, and no CLEVR_val_scenes.json")
    foreign = sum(not _VAL.fullmatch(image.name) for image, _ in found)
    return found, (f"{foreign} of {len(found)} scenes are not from CLEVR's val split.",) if foreign else ()


def _in_any_layout(folder: DataFolder) -> Found | None:
    if files := folder.matching("json/*.json"):
        return _in_pairs([path for path in files if _VAL.fullmatch(path.name)] or files)
    if files := folder.matching("CLEVR_val_scenes*.json"):
        scenes = _scenes_in(files[0])
        names = [scene.image_filename or "(no name)" for scene in scenes]
        images = {name: folder.file(name) for name in names}
        _check_all_there([name for name, path in images.items() if path is None], folder.root)
        return [(path, scene) for scene in scenes if (path := images[scene.image_filename or ""])]
    return None


def _in_pairs(files: Sequence[Path]) -> Found:
    parents = sorted({path.parent for path in files})
    if len(parents) > 1:
        raise DataError(f"found both {parents[0]} and {parents[1]}. Point --data at the copy to use.")
    root = parents[0].parent
    scenes = {path.stem.lower(): path for path in files}
    pictures = DataFolder(root).matching("image/*.png", "images/*.png")
    images = {path.stem.lower(): path for path in pictures if path.parent.parent == root}
    stems = sorted(scenes.keys() | images.keys())[:SCENES]
    missing = [f"json/{images[stem].stem}.json" for stem in stems if stem not in scenes]
    _check_all_there(missing + [f"image/{scenes[stem].stem}.png" for stem in stems if stem not in images], root)
    return [(images[stem], _only_scene(scenes[stem])) for stem in stems]


def _only_scene(path: Path) -> ClevrScene:
    scenes = _scenes_in(path)
    if len(scenes) != 1:
        raise DataError(f"{path} has {len(scenes)} scenes, and should have one. Fetch the data again.")
    return scenes[0]


def _scenes_in(path: Path) -> list[ClevrScene]:
    content = read_json(path, DataError, fix="Fetch it again.")
    scenes = content.get("scenes", [content]) if isinstance(content, dict) else None
    if not isinstance(scenes, list) or not all(isinstance(scene, dict) for scene in scenes):
        raise DataError(f'{path} must hold {{"scenes": [...]}}, as CLEVR has them. Fetch it again.')
    return list(Table(str(path), None, scenes[:SCENES]).rows(ClevrScene))


def _check_all_there(missing: Sequence[str], root: Path) -> None:
    if missing:
        raise DataError(f"{root} lacks {len(missing)} of its files: {listed(missing, 5)}. Fetch the data again.")


def _is_needed(name: str) -> bool:
    match = _VAL.fullmatch(name)
    return bool(match and (not match[1].isdecimal() or int(match[1]) < SCENES))
