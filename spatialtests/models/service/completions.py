"""Reads the body of a successful response. It need not hold a finished reply."""

import re
from typing import Any

from spatialtests.printable import shortened
from spatialtests.reading.reasoning import THINK, closes_reasoning
from spatialtests.records import NoReply, Receipt, Reply

_ENDED = re.compile(r"none|(?:stop|eos|eot|end|complete|finish)\w*|tool_calls?|function_call", re.IGNORECASE)
_AT_THE_CAP = re.compile(r"(?:model_)?length|max_\w*tokens", re.IGNORECASE)
_BROKE_OFF = re.compile(r"abort|error|fail|cancel|time_?out|insufficient", re.IGNORECASE)
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_NO_ROOM = NoReply(
    "the server stopped at its length limit before it wrote a token, so the prompt fills its context. "
    "Give it a longer context, or send smaller images with --model-arg max_pixels=N."
)


def completion(body: Any, *, cap: int | None = None, may_think: bool = False) -> Reply | NoReply | None:
    """None if asking again may help. `may_think` says that a part of the `cap` is meant for reasoning."""
    match body:
        case {"choices": [dict(choice), *_]} if not (body.get("error") or choice.get("error")):
            message = found if isinstance(found := choice.get("message"), dict) else {}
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
        is_thinking = (
            truncated and may_think and not (field or closes_reasoning(text) or text.lstrip().startswith(THINK))
        )
        return Reply(THINK * is_thinking + text.strip(), truncated=truncated, receipt=receipt)
    if is_at_the_cap:
        return _NO_ROOM if receipt.completion_tokens == 0 and not field else Reply("", truncated=True, receipt=receipt)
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
    usage = found if isinstance(found := body.get("usage"), dict) else {}
    kinds = ("input", "output") if "prompt_tokens" not in usage else ("prompt", "completion")  # The first for images.
    counts = (usage.get(f"{kind}_tokens") for kind in (*kinds, "total"))
    prompt, written, total = (count if type(count) is int and count >= 0 else None for count in counts)
    if prompt is not None and total is not None:
        written = max(written or 0, total - prompt)  # Some servers count thinking in the total alone.
    said = (body.get(key) for key in ("system_fingerprint", "model"))
    fingerprint, model = (shortened(text, 400) if isinstance(text, str) else None for text in said)
    return Receipt(prompt, written, fingerprint, answered_by=model or None)
