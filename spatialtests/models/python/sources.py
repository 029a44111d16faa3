"""Hashes a `python:` model's source, and the files that its arguments name. Nothing is imported to do so."""

import ast
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from itertools import islice
from pathlib import Path
from typing import Any

from spatialtests.core.hashing import digest_of, digest_of_file
from spatialtests.models.fingerprint import MEMO, fingerprint_of

MOST_FILES = 10_000
"""The limit for a folder that an argument names. It may be a whole data set, or not meant as a path, as "/" can be."""

_INSTALLED = {"site-packages", "dist-packages"}


def module_spec(name: str) -> ModuleSpec | None:
    """Find a module without importing its packages, which may import torch."""
    package, _, last = name.rpartition(".")
    if not package:
        with suppress(ValueError, ImportError):  # A module that was made by hand has no spec.
            return find_spec(name)
        return None
    parent = module_spec(package)
    return PathFinder.find_spec(last, list(parent.submodule_search_locations or ())) if parent else None


def module_file(name: str) -> Path | None:
    spec = module_spec(name)
    return Path(spec.origin).resolve() if spec and spec.origin and spec.has_location else None


def source_of(module: str) -> tuple[str, set[str]]:
    """The hash of a module's code and of all code that it imports, and the installed libraries at which that stops.

    A package counts whole, since it may import its modules by name as it runs.
    """
    own = module.partition(".")[0]
    digests: dict[str, str] = {}
    libraries, seen, waiting = set(), set(), [module]
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or top in libraries or (top != own and top in (*sys.stdlib_module_names, "spatialtests")):
            continue
        seen.add(name)
        if top != own and _is_installed(top):
            libraries.add(top)
            continue
        waiting += filter(None, [name.rpartition(".")[0]])
        file = module_file(name)
        if file is None or not file.is_file():
            continue
        is_package = file.name == "__init__.py"
        files = file.parent.rglob("*.py") if is_package and name == top else [file]
        digests |= {f"{name}:{path.relative_to(file.parent)}": digest_of_file(path) for path in files if path.is_file()}
        waiting += _imported_by(file, package=name if is_package else name.rpartition(".")[0])
    return digest_of(digests), libraries


def digest_of_named_files(arguments: Mapping[str, Any], *, cache: Path) -> str | None:
    """A hash of each file or folder that a value names. None if one cannot be read, or is too large."""
    digests = []
    try:
        for path in _paths_in(arguments):
            files = sorted(islice(_files_in(path), MOST_FILES + 1))
            if len(files) > MOST_FILES:
                return None
            digests.append(fingerprint_of(files, path, cache / MEMO))
    except OSError:
        return None
    return digest_of(digests)


def _is_installed(top: str) -> bool:
    spec = module_spec(top)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(_INSTALLED.intersection(Path(place).parts) for place in places)


def _imported_by(file: Path, *, package: str) -> Iterator[str]:
    """The names that a file imports, inside functions too. Some may turn out to be no modules."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # An extension module, or a mistake that importing it will report.
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                with suppress(ImportError):
                    base = resolve_name("." * level + (module or ""), package)
                    yield from (base, *(f"{base}.{alias.name}" for alias in names))
            case ast.Call(
                func=ast.Attribute(attr="import_module") | ast.Name(id="import_module" | "__import__"),
                args=[ast.Constant(value=str(name)), *_],
            ) if name[:1].isidentifier():
                yield name


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _paths_in(item)
    elif isinstance(value, str):
        path = os.path.expanduser(value)  # noqa: PTH111
        if os.path.exists(path):  # noqa: PTH110
            yield Path(path)


def _files_in(path: Path) -> Iterator[Path]:
    """The files at or under a path, without hidden ones, such as those of git, and Python's own cache."""
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        yield from filter(Path.is_file, (Path(folder, name) for name in names if name[0] != "."))
