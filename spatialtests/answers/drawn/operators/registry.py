"""The registry of operators. A signature describes each: inputs are positional, parameters keyword-only."""

import inspect
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

Need = Literal["clip", "ocr", "start", "anchors", "option_images"]

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operator:
    run: Callable[..., Any]
    """Takes the canvas first."""
    inputs: tuple[type, ...]
    parameters: type[BaseModel]
    output: type
    needs: frozenset[Need]
    is_code: bool
    """Whether it reads a sign that stands for an answer, which shows no drawing skill."""
    gives: Container[Any] | None
    """The values that it can give, if not all of its type."""

    @property
    def purpose(self) -> str:
        return (inspect.getdoc(self.run) or "").partition("\n")[0]


OPERATORS: dict[str, Operator] = {}


def operator(
    *needs: Need, is_code: bool = False, gives: Container[Any] | None = None
) -> Callable[[Function], Function]:
    def register(run: Function) -> Function:
        types = get_type_hints(run, include_extras=True)
        _, *declared = inspect.signature(run).parameters.values()
        inputs = tuple(types[parameter.name] for parameter in declared if parameter.kind is not parameter.KEYWORD_ONLY)
        fields: dict[str, Any] = {
            parameter.name: (types[parameter.name], ... if parameter.default is parameter.empty else parameter.default)
            for parameter in declared
            if parameter.kind is parameter.KEYWORD_ONLY
        }
        parameters = create_model(run.__name__, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)
        OPERATORS[run.__name__] = Operator(run, inputs, parameters, types["return"], frozenset(needs), is_code, gives)
        return run

    return register
