"""What a server's response amounts to. HTTP 200 need not be an answer, and 400 need not be an error."""

import json
import re
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from spatialtests.models.service.completions import completion
from spatialtests.printable import shortened
from spatialtests.records import NoReply, Reply

_POLICY_CODES = ("content_policy_violation", "invalid_prompt", "content_filter", "moderation_blocked")
_FINAL = {
    401: "Check the API key.",
    402: "Check the account's billing.",
    403: "Check what the API key may use.",
    404: "Check base_url, which often ends in /v1, and the model's name.",
    405: "Check base_url, which often ends in /v1.",
}
_TAKES_NO_IMAGES = re.compile(
    r"mmproj|image input is not supported|At most 0 image|not a multimodal model", re.IGNORECASE
)
_BAD_KEY = re.compile(r"API[ _]key[ _](?:not valid|invalid|expired)|valid API key", re.IGNORECASE)
_SPENT_QUOTA = re.compile(r"insufficient_quota|PerDay")
_REFUSES = re.compile(
    r"unsupported|not support|unknown|unexpected|unrecogni[sz]ed|not (?:permitted|allowed)|extra_forbidden|deprecated",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TryAgain:
    reason: str
    wait: float | None = None
    """The seconds that the server asked for."""
    rate_limited: bool = False


@dataclass(frozen=True)
class FieldRefused:
    field: str
    reason: str


Meaning = Reply | NoReply | TryAgain | FieldRefused


def meaning_of(
    status: int,
    headers: Mapping[str, str],
    text: str,
    *,
    fields: Collection[str],
    reply_in: Callable[[Any], Reply | NoReply | None] | None = None,
) -> Meaning:
    """`fields` are those of the request that the server might not take. `reply_in` reads a success, if not as text."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = None
    error = _error_in(body)
    reason = f"the server answered {status}: {shortened(str(error.get('message') or text), 400) or 'nothing'}"
    if 200 <= status < 300:
        return (reply_in or completion)(body) or TryAgain(f"{reason}, which is no finished reply")
    status = 401 if status == 400 and _BAD_KEY.search(text) else status  # As Gemini has it.
    if status in _FINAL:
        return NoReply(f"{reason}\n{_FINAL[status]}", fatal=True)
    if _TAKES_NO_IMAGES.search(text):  # llama.cpp answers 500, as if it might pass.
        return NoReply(f"{reason}\nStart the server so that it takes images.", fatal=True)
    if status == 429 and _SPENT_QUOTA.search(text):
        return NoReply(f"{reason}\nThe quota is spent.", fatal=True)
    advice = headers.get("x-should-retry")
    if advice == "true" or (advice != "false" and (status in (408, 409, 429) or status >= 500)):
        return TryAgain(reason, _wait_asked(headers, text), rate_limited=status == 429)
    if status == 400 and error.get("code") in _POLICY_CODES:
        return Reply("", refused=True)
    if status in (400, 422) and (field := _field_refused(error, text, fields)):
        return FieldRefused(field, reason)
    return NoReply(reason)


def _error_in(body: Any) -> dict[str, Any]:
    match body:
        case [first, *_] if isinstance(first, dict):  # Gemini wraps it in a list.
            return _error_in(first)
        case {"error": dict(error)}:
            return error
        case {"error": message} | {"detail": message}:
            return {"message": message}
    return body if isinstance(body, dict) else {}


def _field_refused(error: Mapping[str, Any], text: str, fields: Collection[str]) -> str | None:
    if isinstance(param := error.get("param"), str) and param:
        return param if param in fields else None
    message = str(error.get("message") or text)
    named = {field: found.start() for field in fields if (found := re.search(rf"\b{re.escape(field)}\b", message))}
    return min(named, key=named.__getitem__) if named and _REFUSES.search(message) else None


def _wait_asked(headers: Mapping[str, str], text: str) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) / per_second
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    gemini = re.search(r'"retryDelay"\s*:\s*"(\d+(?:\.\d+)?)s"', text)
    return float(gemini[1]) if gemini else None
