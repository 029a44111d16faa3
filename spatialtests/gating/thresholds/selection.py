"""Reads a tier's `select`: names of gates, joined by and, or and not as in pytest's -k."""

import ast
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.printable import shortened
from spatialtests.core.spelling import plain_name
from spatialtests.gating.gate import Gate, members_of

_WORD = re.compile(r"[^\s(),]+")

_OPERATORS = ("and", "or", "not")

_MOST_WORDS = 500


def selected(select: object, gates: Sequence[Gate], place: str) -> list[Gate]:
    """The gates that any of the expressions chooses, in the file's order. A pool's name stands for its members."""
    expressions = select if isinstance(select, list) else [select]
    if not all(isinstance(expression, str) for expression in expressions):
        raise UsageError(f'{place}: expected names in quotes, as in ["blink/counting", "tabletop"].')
    names = {name for expression in expressions for name in _chosen_by(str(expression), gates, place)}
    if not names:
        raise UsageError(f"{place}: it chooses no gate. To choose all of them, leave it out.")
    return [gate for gate in gates if gate.name in names]


def _chosen_by(expression: str, gates: Sequence[Gate], place: str) -> set[str]:
    if len(re.findall(r"[()]|[^\s()]+", expression)) > _MOST_WORDS:
        raise UsageError(f"{place}: an expression may have up to {_MOST_WORDS} words. Write a list of them.")
    by_word: dict[str, set[str]] = {}

    def as_python(word: re.Match[str]) -> str:
        if word[0].lower() in _OPERATORS:
            return word[0].lower()
        name = f"word_{len(by_word)}"
        by_word[name] = _named(word[0], gates, place)
        return name

    text = " ".join(_WORD.sub(as_python, expression).split())
    try:
        return _value(ast.parse(text, mode="eval").body, by_word, {gate.name for gate in gates if not gate.is_pooled})
    except (SyntaxError, RecursionError):
        raise UsageError(
            f'{place}: cannot read "{shortened(expression)}". Join names with and, or and not, or write a list.'
        ) from None


def _value(node: ast.expr, by_word: Mapping[str, set[str]], everything: set[str]) -> set[str]:
    match node:
        case ast.Name(id=word):
            return by_word[word]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return everything - _value(operand, by_word, everything)
        case ast.BoolOp(op=ast.And(), values=parts):
            return everything.intersection(*(_value(part, by_word, everything) for part in parts))
        case ast.BoolOp(values=parts) | ast.Tuple(elts=parts):
            return {name for part in parts for name in _value(part, by_word, everything)}
    raise SyntaxError


def _named(word: str, gates: Sequence[Gate], place: str) -> set[str]:
    """The gates of that name, benchmark or subset, where * stands for anything. Or else those whose name holds it."""
    pattern = plain_name(word)

    def is_called(gate: Gate) -> bool:
        names = gate.name, gate.name.replace("/", "."), gate.benchmark.name, gate.label
        return any(fnmatchcase(plain_name(name), pattern) for name in names)

    called = [gate for gate in gates if is_called(gate)]
    found = called or [gate for gate in gates if pattern in plain_name(gate.name)]
    if not found:
        raise UsageError(f"{place}: {unknown('gate', word, (gate.name for gate in gates))}")
    return {gate.name for gate in members_of(found)}
