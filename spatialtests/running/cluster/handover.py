"""What a node is told of the model, and how it makes sure that it has the very same."""

import importlib.metadata
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from os import chdir
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from spatialtests.errors import ModelError
from spatialtests.hashing import digest_of_file
from spatialtests.models import Checkpoint, Loadable, Pipeline, Recording, resolve
from spatialtests.models.python import PythonFactory
from spatialtests.settings import Settings

_LIBRARIES = {"transformers": ["transformers"], "diffusers": ["transformers", "diffusers"]}


class Handover(BaseModel):
    spec: str
    version: str | None
    chosen_by_the_run: dict[str, str | bool]
    marks: dict[str, str | None]
    working_directory: Path
    code_folder: Path | None

    @classmethod
    def of(cls, model: Loadable) -> Self:
        return cls(
            spec=model.spec,
            version=model.version,
            chosen_by_the_run=model.model_dump(include={"default_dtype", "may_be_text_only"}),
            marks=_marks(model),
            working_directory=Path.cwd(),
            code_folder=_code_folder(model.module) if isinstance(model, PythonFactory) else None,
        )

    def found_here(self) -> Loadable:
        """On a node. Other weights there would be cached, and gated, under the name of the run's."""
        with suppress(OSError):
            chdir(self.working_directory)
        if self.code_folder and str(self.code_folder) not in sys.path:
            sys.path.append(str(self.code_folder))
        model = resolve(self.spec, version=self.version, cache=Settings().answers)
        assert not isinstance(model, Recording)
        for name, mark in _marks(model).items():
            if mark != self.marks.get(name):
                raise ModelError(f"{name} is {mark} there, and {self.marks.get(name)} where pytest runs.")
        return model.model_copy(update=self.chosen_by_the_run)


def _marks(model: Loadable) -> dict[str, str | None]:
    marks = {f"the version of {name}": _version(name) for name in ["spatialtests", *_LIBRARIES.get(model.backend, ())]}
    if isinstance(model, Checkpoint | Pipeline):
        marks["the hash of the model's files"] = model.weights[:32]
    if isinstance(model, PythonFactory):
        file = Path(getattr(_module(model.module), "origin", None) or "")
        marks[f"the hash of {model.module}"] = digest_of_file(file)[:32] if file.is_file() else None
    return marks


def _version(library: str) -> str | None:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return None


def _module(name: str) -> ModuleSpec | None:
    """Without importing its packages, which may import torch."""
    package, _, last = name.rpartition(".")
    if not package:
        return find_spec(name)
    parent = _module(package)
    return PathFinder.find_spec(last, list(parent.submodule_search_locations or ())) if parent else None


def _code_folder(module: str) -> Path | None:
    top = _module(module.partition(".")[0])
    place = top and next(iter(top.submodule_search_locations or ()), top.origin)
    return Path(place).parent if place else None
