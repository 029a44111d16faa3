"""Whether the name that a server answers under is that of the model which was asked for."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

_DECORATION = re.compile(r"(?:\.gguf|@main|:latest)$")

_DATE = r"20[0-9]{2}-?[01][0-9]-?[0-3][0-9]"

_DATED = re.compile(rf"(.*?)[-_@:]{_DATE}")

_RELEASE = re.compile(
    rf"[-_@:](?:(?:preview|exp)-)?(?:{_DATE}|[01][0-9]-?[0-3][0-9]|2[0-9][01][0-9]|00[0-9]|v[0-9]+(?:\.[0-9]+)*)"
)
"""A date in full, without its year or without its day, or a version such as 001 or v2."""


def is_same_model(asked: str, answered: str) -> bool:
    """Compare two names. `gpt-4o-2024-08-06` and `/models/gpt-4o.gguf` are `gpt-4o`, and `gpt-4o-mini` is not."""
    (*our_folders, ours), (*their_folders, theirs) = (
        _DECORATION.sub("", name.strip().lower()).strip("/").split("/") for name in (asked, answered)
    )
    if any(our != their for our, their in zip(reversed(our_folders), reversed(their_folders), strict=False)):
        return False
    if ours.endswith("-latest") and _words(ours.removesuffix("-latest")) == _words(theirs):
        return _numbers(theirs).startswith(_numbers(ours))
    if dated := _DATED.fullmatch(ours):
        return theirs in (ours, dated[1])
    return ours == theirs or (theirs.startswith(ours) and bool(_RELEASE.fullmatch(theirs.removeprefix(ours))))


def listed_models(body: object) -> list[dict[str, object]]:
    """The entries of a server's answer at /models. None are taken from a list that goes on."""
    listed = body.get("data") if isinstance(body, dict) and not body.get("has_more") else None
    entries = listed if isinstance(listed, list) else []
    return [entry for entry in entries if isinstance(entry, dict) and entry.get("id")]


def is_listed(asked: str, catalogue: Sequence[dict[str, object]]) -> bool:
    """Whether the server lists a model. `base:adapter` needs its base, and its adapter too if any are listed."""
    names = [name for entry in catalogue for name in _names_of(entry)]
    # A gateway may list a pattern, such as `openai/*`.
    if any(is_same_model(asked, name) or fnmatchcase(asked, name) for name in names):
        return True
    base, _, adapter = asked.rpartition(":")
    adapters = [entry["id"] for entry in catalogue if entry.get("parent")]
    return base in names and (adapter in adapters or not adapters)


def are_aliases(asked: str, answered: str, catalogue: Sequence[dict[str, object]]) -> bool:
    """Whether the server lists both names for one model: vLLM gives each name's `root`, and llama.cpp `aliases`."""
    groups = list(map(_names_of, catalogue))
    ours, theirs = ({alias for names in groups if name in names for alias in names} for name in (asked, answered))
    return bool(ours & theirs)


def _names_of(entry: dict[str, object]) -> set[str]:
    listed = entry.get("aliases")
    aliases = listed if isinstance(listed, list) else []
    # An adapter's root may be its base, which is another model.
    names = [entry.get("id"), None if entry.get("parent") else entry.get("root"), *aliases]
    return {name for name in names if isinstance(name, str) and name}


def _words(name: str) -> list[str]:
    """The words of a name, without the numbers and marks of a release."""
    return [word for word in name.split("-") if not re.fullmatch(r"[0-9.]+|preview|exp", word)]


def _numbers(name: str) -> str:
    return "".join(f"{word}-" for word in name.split("-") if re.fullmatch(r"[0-9.]+", word))
