"""What a node is told of the model, and how it makes sure that it has the very same."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from os import chdir
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from spatialtests.errors import ModelError
from spatialtests.models import Checkpoint, Loadable, Pipeline, Recording, resolve
from spatialtests.models.python import PythonFactory
from spatialtests.models.python_files import module_spec, source_of
from spatialtests.models.runtime import version_of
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

    def found_here(self, arguments: Mapping[str, Any]) -> Loadable:
        """On a node. Other weights there would be cached, and gated, under the name of the run's."""
        with suppress(OSError):
            chdir(self.working_directory)
        if self.code_folder and str(self.code_folder) not in sys.path:
            sys.path.append(str(self.code_folder))
        model = resolve(self.spec, version=self.version, cache=Settings().answers, set_ups=[arguments])
        assert not isinstance(model, Recording)
        for name, mark in _marks(model).items():
            if mark != self.marks.get(name):
                raise ModelError(f"{name} is {mark} there, and {self.marks.get(name)} where pytest runs.")
        return model.model_copy(update=self.chosen_by_the_run)


def _marks(model: Loadable) -> dict[str, str | None]:
    marks = {
        f"the version of {name}": version_of(name) for name in ["spatialtests", *_LIBRARIES.get(model.backend, ())]
    }
    if isinstance(model, Checkpoint | Pipeline):
        marks["the hash of the model's files"] = model.weights[:32]
    if isinstance(model, PythonFactory):
        marks[f"the hash of {model.module}"] = (model.source or source_of(model.module)[0])[:32]
        for name, files in model.named_files.items():
            marks[f"the hash of the files that the arguments {name[:8]} name"] = files and files[:32]
    return marks


def _code_folder(module: str) -> Path | None:
    top = module_spec(module.partition(".")[0])
    place = top and next(iter(top.submodule_search_locations or ()), top.origin)
    return Path(place).parent if place else None
