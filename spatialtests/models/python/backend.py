"""`python:MODULE:FACTORY`: any object with a `generate` method."""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from spatialtests.core.errors import ModelError, UsageError
from spatialtests.core.hashing import digest_of
from spatialtests.models.backend import Backend, ModelArguments
from spatialtests.models.model import Model
from spatialtests.models.python.sources import digest_of_named_files, module_file, module_spec, source_of
from spatialtests.models.runtime import Runtime


@dataclass(frozen=True)
class PythonFactory(Backend):
    """A function or class of the user's that returns the model."""

    name = "python"
    target_kind = "MODULE:FACTORY"
    is_built_by_arguments = True

    target: str
    version: str | None
    file: Path | None = None
    """The file from which the module will be imported."""
    source: str | None = None
    """The hash of its code. This and the next two are worked out only where replies are cached."""
    runtime: Runtime | None = None
    named_files: dict[str, str | None] = field(default_factory=dict)
    """The hash of the files that each set of arguments names, by the set's hash. None if they cannot be hashed."""

    @classmethod
    def find(cls, target: str, *, version: str | None, cache: Path, argument_sets: Sequence[ModelArguments]) -> Self:
        module, _, factory = target.partition(":")
        if not all(part.isidentifier() for part in [*module.split("."), *factory.split(".")]):
            raise UsageError(f"--model=python:{target}: expected python:MODULE:FACTORY, as in python:robot.vlm:load.")
        # Only the top package is looked for: finding a submodule would import it, and perhaps torch.
        _search_working_directory()
        package = module.partition(".")[0]
        if package not in sys.modules and find_spec(package) is None:
            raise UsageError(
                f"--model=python:{target}: there is no module {package!r}. Install it, run pytest from its "
                "folder, or add that folder to PYTHONPATH."
            )
        if not version:
            return cls(target, version, module_file(module))
        source, libraries = source_of(module)
        distinct = {digest_of(dict(arguments)): arguments for arguments in argument_sets}
        named_files = {name: digest_of_named_files(arguments, cache=cache) for name, arguments in distinct.items()}
        return cls(target, version, module_file(module), source, Runtime.here(libraries), named_files)

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    @property
    def factory(self) -> str:
        return self.target.partition(":")[2]

    @property
    def facts(self) -> dict[str, Any]:
        return {"runtime": None, **super().facts, "file": self.file and str(self.file)}

    @property
    def summary(self) -> list[str]:
        return [f"from {self.file}"] if self.file else []

    @property
    def checksums(self) -> dict[str, str | None]:
        files = {name[:8]: digest and digest[:32] for name, digest in self.named_files.items()}
        return {
            f"the hash of {self.module}": (self.source or source_of(self.module)[0])[:32],
            **{f"the hash of the files that the arguments {name} name": digest for name, digest in files.items()},
        }

    @property
    def code_folder(self) -> Path | None:
        top = module_spec(self.module.partition(".")[0])
        place = top and next(iter(top.submodule_search_locations or ()), top.origin)
        return Path(place).parent if place else None

    def identity(self, arguments: ModelArguments) -> str | None:
        """A hash of its code, arguments and files. None without a version: the code may load any other weights."""
        files = self.named_files.get(digest_of(dict(arguments)))
        if not (self.runtime and files):
            return None
        # Every argument counts, since one that is named like a secret may still choose the model. So does the file's
        # place, since the same code in another project has other files beside it.
        code = self.spec, str(self.file), self.source
        return digest_of(code, self.version, dict(arguments), files, self.runtime.on("auto"))

    def load(self, arguments: ModelArguments) -> Model:
        _search_working_directory()
        factory: Any = importlib.import_module(self.module)
        for name in self.factory.split("."):
            factory = getattr(factory, name)
        model: Model = factory(**arguments)
        if not callable(getattr(model, "generate", None)):
            raise ModelError(f"{self.factory}() returned a {type(model).__name__}, which has no generate(requests).")
        return model


def _search_working_directory() -> None:
    """Let modules be imported from the working directory, which `python -m pytest` does and plain `pytest` does not."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
