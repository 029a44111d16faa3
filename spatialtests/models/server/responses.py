"""Reads what a server's response amounts to. HTTP 200 need not be an answer, and 400 need not be an error."""

import json
import re
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from spatialtests.answers.reading.reasoning import THINK, closes_reasoning
from spatialtests.core.printable import shortened
from spatialtests.core.records import NoReply, Receipt, Reply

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

_TOO_LARGE = re.compile(
    r"(?:entity|payload|body|content) (?:is )?too large|(?:request|payload) size exceeds|too many images"
    r"|At most \d+ image",
    re.IGNORECASE,
)

_BAD_KEY = re.compile(r"API[ _]key[ _](?:not valid|invalid|expired)|valid API key", re.IGNORECASE)

_SPENT_QUOTA = re.compile(r"insufficient_quota|PerDay")

_REFUSES = re.compile(
    r"unsupported|not support|unknown|unexpected|unrecogni[sz]ed|not (?:permitted|allowed)|extra_forbidden|deprecated",
    re.IGNORECASE,
)


_ENDED = re.compile(r"none|(?:stop|eos|eot|end|complete|finish)\w*|tool_calls?|function_call", re.IGNORECASE)

_AT_THE_CAP = re.compile(r"(?:model_)?length|max_\w*tokens", re.IGNORECASE)

_BROKE_OFF = re.compile(r"abort|error|fail|cancel|time_?out|insufficient", re.IGNORECASE)

_REASONING_FIELDS = ("reasoning_content", "reasoning")

_CONTEXT_IS_FULL = NoReply(
    "the server stopped at its length limit before it wrote a token, so the prompt fills its context. "
    "Give it a longer context, or send smaller images with --model-arg max_pixels=N."
)


@dataclass(frozen=True)
class TryAgain:
    """A failure that may pass."""

    reason: str
    wait: float | None = None
    """The seconds that the server asked for."""
    rate_limited: bool = False
    overloaded: bool = False
    """Whether fewer requests at a time might help."""


@dataclass(frozen=True)
class FieldRefused:
    """The server's refusal of one field of the request."""

    field: str
    reason: str


@dataclass(frozen=True)
class TooLarge:
    """The server's refusal of a request with so many bytes or images."""

    reason: str


Meaning = Reply | NoReply | TryAgain | FieldRefused | TooLarge


def meaning_of(
    status: int,
    headers: Mapping[str, str],
    text: str,
    *,
    fields: Collection[str],
    reply_in: Callable[[Any], Reply | NoReply | None] | None = None,
) -> Meaning:
    """Read a response. `fields` are those that the server might refuse. `reply_in` reads a success, if not as text."""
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
    if status == 413 or (status == 400 and _TOO_LARGE.search(text)):
        return TooLarge(reason)
    if status == 429 and _SPENT_QUOTA.search(text):
        return NoReply(f"{reason}\nThe quota is spent.", fatal=True)
    advice = headers.get("x-should-retry")
    if advice == "true" or (advice != "false" and (status in (408, 409, 429) or status >= 500)):
        return TryAgain(reason, _wait_asked(headers, text), rate_limited=status == 429, overloaded=status in (429, 503))
    if status == 400 and error.get("code") in _POLICY_CODES:
        return Reply("", refused=True)
    field = _field_refused(error, text, fields) if status in (400, 422) else None
    return FieldRefused(field, reason) if field else NoReply(reason)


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
    param = error.get("param")
    if isinstance(param, str) and param:
        return param if param in fields else None
    message = str(error.get("message") or text)
    named = {field: found.start() for field in fields if (found := re.search(rf"\b{re.escape(field)}\b", message))}
    return min(named, key=named.__getitem__) if named and _REFUSES.search(message) else None


def _wait_asked(headers: Mapping[str, str], text: str) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) / per_second
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    gemini = re.search(r'"retryDelay"\s*:\s*"(\d+(?:\.\d+)?)s"', text)
    return float(gemini[1]) if gemini else None


def completion(body: Any, *, cap: int | None = None, may_think: bool = False) -> Reply | NoReply | None:
    """The reply in a body, or None if asking again may help. With `may_think`, part of `cap` is for reasoning."""
    match body:
        case {"choices": [dict(choice), *_]} if not (body.get("error") or choice.get("error")):
            message = choice["message"] if isinstance(choice.get("message"), dict) else {}
        case _:
            return None
    finish, text, receipt = choice.get("finish_reason"), _text_of(message.get("content")), receipt_in(body)
    if message.get("refusal") or str(finish).lower().startswith("content_filter"):
        return Reply(_text_of(message.get("refusal")) or text, refused=True, receipt=receipt)
    if _BROKE_OFF.search(str(finish)):
        return None
    # Some servers say "stop" at the cap too.
    is_at_the_cap = bool(_AT_THE_CAP.fullmatch(str(finish))) or (cap is not None and receipt.completion_tokens == cap)
    truncated = is_at_the_cap or not _ENDED.fullmatch(str(finish))
    field = next((name for name in _REASONING_FIELDS if message.get(name)), None)
    if text.strip():
        # Without a reasoning parser, a <think> that the template opened never reaches us.
        is_marked = field or closes_reasoning(text) or text.lstrip().startswith(THINK)
        opener = THINK if truncated and may_think and not is_marked else ""
        return Reply(opener + text.strip(), truncated=truncated, receipt=receipt)
    if is_at_the_cap:
        wrote_nothing = receipt.completion_tokens == 0 and not field
        return _CONTEXT_IS_FULL if wrote_nothing else Reply("", truncated=True, receipt=receipt)
    if field and not truncated:
        return NoReply(
            f"the reply ended with text in {field} and none in content. Check that the server's reasoning parser "
            "fits the model, and whether the model thinks."
        )
    # With no text, only a reason that is known shows that the model itself said nothing.
    return Reply("", receipt=receipt) if finish and message and not truncated else None


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict) and part.get("type") == "text")
        return "".join(str(part.get("text") or "") for part in parts)
    return content if isinstance(content, str) else ""


def receipt_in(body: dict[str, Any]) -> Receipt:
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
    kinds = ("input", "output") if "prompt_tokens" not in usage else ("prompt", "completion")  # The first for images.
    counts = (usage.get(f"{kind}_tokens") for kind in (*kinds, "total"))
    prompt, written, total = (count if type(count) is int and count >= 0 else None for count in counts)
    if prompt is not None and total is not None:
        written = max(written or 0, total - prompt)  # Some servers count thinking in the total alone.
    said = (body.get(key) for key in ("system_fingerprint", "model"))
    fingerprint, model = (shortened(text, 400) if isinstance(text, str) else None for text in said)
    return Receipt(prompt, written, fingerprint, answered_by=model or None)
