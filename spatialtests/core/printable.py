"""Makes text safe to show: no control characters, no secrets, and not too long."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_SECRET_NAME = re.compile(r"(?:^|[_-])(?:(?:api)?key|token|secret|password|authorization|credentials?)$", re.I)

_URL_PASSWORD = re.compile(r"(?<=://)[^/@\s]+(?=@)")

_LINE_BREAK = re.compile(r"[\r\n\t]+")

HIDDEN = "<hidden>"


def printable(text: str) -> str:
    """The text with every control character but the newline spelled out, terminal escapes included."""
    if text.replace("\n", "").isprintable():  # As nearly all is, and this is a hundred times quicker.
        return text
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def shortened(text: str, length: int = 160) -> str:
    """One printable line. The middle gives way, since answers stand at either end."""
    if len(text) > length:
        text = f"{text[: length // 2]} [...] {text[-length // 2 :]}"
    return printable(_LINE_BREAK.sub(" ", text))


def listed(names: Sequence[str], most: int, *, separator: str = ", ") -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return separator.join(shortened(name) for name in names[:most]) + more


def listed_samples(names: Sequence[str], most: int) -> str:
    """How many samples these are, and the first of them."""
    return f"{len(names)} sample{'s' if len(names) > 1 else ''} ({listed(names, most)})"


def without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with the values of keys, tokens and passwords hidden."""

    def clean(name: str, value: Any) -> Any:
        if _SECRET_NAME.search(name):
            return HIDDEN
        if isinstance(value, Mapping):
            return without_secrets(value)
        if isinstance(value, list):
            return [clean(name, item) for item in value]
        return _URL_PASSWORD.sub(HIDDEN, value) if isinstance(value, str) else value

    return {name: clean(name, value) for name, value in settings.items()}


def scrubbed(message: str, settings: Mapping[str, Any]) -> str:
    """A message without any secret value from `settings`. Exceptions often quote what they were given."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            message = scrubbed(message, value)
        elif isinstance(value, list):
            for item in value:
                message = scrubbed(message, {name: item})
        elif _SECRET_NAME.search(name) and len(str(value)) > 3:
            message = message.replace(str(value), HIDDEN)
    return _URL_PASSWORD.sub(HIDDEN, message)
