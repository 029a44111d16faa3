"""`python:MODULE:FACTORY`: any object with a `generate` method."""

import importlib
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from spatialtests.errors import ModelError, UsageError
from spatialtests.hashing import digest_of
from spatialtests.models.interface import Model
from spatialtests.models.python_files import digest_of_named_files, module_file, source_of
from spatialtests.models.runtime import Runtime
from spatialtests.printable import without_secrets


class PythonFactory(BaseModel):
    backend: Literal["python"] = "python"
    module: str
    factory: str
    version: str | None
    file: Path | None = None
    """The module's, as it will be imported."""
    source: str | None = None
    """The hash of its code. This and the next two are worked out only where replies are cached."""
    runtime: Runtime | None = None
    named_files: dict[str, str | None] = {}
    """For each set of arguments, by its hash, that of the files which it names. None if they cannot be hashed."""

    @classmethod
    def find(
        cls, target: str, *, version: str | None, cache: Path, set_ups: Iterable[Mapping[str, Any]] = ()
    ) -> "PythonFactory":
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
        model = cls(module=module, factory=factory, version=version, file=module_file(module))
        if version:
            model.source, libraries = source_of(module)
            model.runtime = Runtime.here(libraries)
            distinct = {digest_of(dict(arguments)): arguments for arguments in set_ups}
            model.named_files = {name: digest_of_named_files(one, cache=cache) for name, one in distinct.items()}
        return model

    @property
    def spec(self) -> str:
        return f"python:{self.module}:{self.factory}"

    def settings(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return without_secrets(arguments)

    def identity(self, arguments: Mapping[str, Any]) -> str | None:
        """None without a version: the code may load weights that no argument names."""
        files = self.named_files.get(digest_of(dict(arguments)))
        if not (self.runtime and files):
            return None
        # Every argument counts, since one that is named like a secret may still choose the model. So does the file's
        # place, since the same code in another project has other files beside it.
        code = self.spec, str(self.file), self.source
        return digest_of(code, self.version, dict(arguments), files, self.runtime.on("auto"))

    def load(self, arguments: Mapping[str, Any]) -> Model:
        _search_working_directory()
        factory: Any = importlib.import_module(self.module)
        for name in self.factory.split("."):
            factory = getattr(factory, name)
        model: Model = factory(**arguments)
        if not callable(getattr(model, "generate", None)):
            raise ModelError(f"{self.factory}() returned a {type(model).__name__}, which has no generate(requests).")
        return model


def _search_working_directory() -> None:
    """Unlike `python -m pytest`, plain `pytest` does not."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
