"""`python:MODULE:FACTORY`: any object with a `generate` method."""

import importlib
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from spatialtests.errors import ModelError, UsageError
from spatialtests.hashing import digest_of
from spatialtests.models.interface import Model
from spatialtests.printable import without_secrets


class PythonFactory(BaseModel):
    backend: Literal["python"] = "python"
    module: str
    factory: str
    version: str | None

    @classmethod
    def find(cls, target: str, *, version: str | None) -> "PythonFactory":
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
        return cls(module=module, factory=factory, version=version)

    @property
    def spec(self) -> str:
        return f"python:{self.module}:{self.factory}"

    def settings(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return without_secrets(arguments)

    def identity(self, arguments: Mapping[str, Any]) -> str | None:
        """None without a version: nothing else shows whether the weights behind the code have changed."""
        # Every argument counts, since one that is named like a secret may still choose the model.
        return digest_of(self.spec, self.version, dict(arguments)) if self.version else None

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
