"""Whether the name that a server answers under is that of the model which was asked for."""

import re

_DECORATION = re.compile(r"(?:\.gguf|@main|:latest)$")
_DATE = r"20[0-9]{2}-?[01][0-9]-?[0-3][0-9]"
_DATED = re.compile(rf"(.*?)[-_@:]{_DATE}")
_RELEASE = re.compile(rf"[-_@:](?:(?:preview|exp)-)?(?:{_DATE}|[01][0-9]-?[0-3][0-9]|2[0-9][01][0-9]|00[0-9])")
"""A date in full, without its year or without its day, or a number such as 001."""


def is_same_model(asked: str, answered: str) -> bool:
    """By the names alone. `gpt-4o-2024-08-06` and `/models/gpt-4o.gguf` are `gpt-4o`, and `gpt-4o-mini` is not."""
    (*our_folders, ours), (*their_folders, theirs) = (
        _DECORATION.sub("", name.strip().lower()).strip("/").split("/") for name in (asked, answered)
    )
    if any(one != other for one, other in zip(reversed(our_folders), reversed(their_folders), strict=False)):
        return False
    if ours.endswith("-latest") and _words(ours.removesuffix("-latest")) == _words(theirs):
        return _numbers(theirs).startswith(_numbers(ours))
    if dated := _DATED.fullmatch(ours):
        return theirs in (ours, dated[1])
    return ours == theirs or (theirs.startswith(ours) and bool(_RELEASE.fullmatch(theirs.removeprefix(ours))))


def are_aliases(asked: str, answered: str, catalogue: object) -> bool:
    """By the server's list of models, in which vLLM gives each name's `root`, and llama.cpp a model's `aliases`."""
    listed = catalogue.get("data") if isinstance(catalogue, dict) else None
    for_each_name = (
        [_names_of(entry) for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    )
    ours, theirs = ({one for names in for_each_name if name in names for one in names} for name in (asked, answered))
    return bool(ours & theirs)


def _names_of(entry: dict[str, object]) -> set[str]:
    aliases = found if isinstance(found := entry.get("aliases"), list) else []
    # An adapter's root may be its base, which is another model.
    names = [entry.get("id"), None if entry.get("parent") else entry.get("root"), *aliases]
    return {name for name in names if isinstance(name, str) and name}


def _words(name: str) -> list[str]:
    """Without the numbers and marks of a release."""
    return [word for word in name.split("-") if not re.fullmatch(r"[0-9.]+|preview|exp", word)]


def _numbers(name: str) -> str:
    return "".join(f"{word}-" for word in name.split("-") if re.fullmatch(r"[0-9.]+", word))
