"""Asks a chat server, several requests at a time."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import openai

from spatialtests.core.errors import describe
from spatialtests.core.files import MEGABYTE
from spatialtests.core.printable import HIDDEN, listed, scrubbed, shortened
from spatialtests.core.records import NoReply, Receipt, Reply, Request
from spatialtests.models.server.arguments import CAPS, ServerArguments
from spatialtests.models.server.messages import as_messages
from spatialtests.models.server.names import are_aliases, is_listed, is_same_model, listed_models
from spatialtests.models.server.responses import FieldRefused, Meaning, TooLarge, TryAgain, completion, meaning_of
from spatialtests.models.server.retry import Retries, ServerState
from spatialtests.models.server.uploads import MOST_AS_PNG_FRAMES, Upload, Uploads

_MAY_BE_LEFT_OUT = ("temperature", "seed", "top_p", "top_k", "frequency_penalty", "presence_penalty")
"""Any other field changes what the model is asked to do, so doing without it is the user's decision."""

_CONNECT_SECONDS = 10

_BUSY = (408, 429, 502, 503, 504)

_TEMPLATE_TOKENS = 50

_MAX_MEGABYTES = 256
"""Of a request's images, in base64."""

_FRAME_PIXELS_IN_FLIGHT = 200_000_000
"""Each request in flight holds its own copies of its frames' files. This is 20 clips of 32 frames of 640 x 480."""

_SHORTEST_SECRET = 8
"""A shorter key is a placeholder such as EMPTY, and hiding it would garble replies."""


class Halt(threading.Event):
    """Set when one request has shown that the others are in vain, or when the caller has gone."""

    cause = NoReply("the run was stopped")


class ChatClient:
    """A served chat model. It retries failures, and refuses a reply from any other model."""

    is_direct = False
    """Whether it ignores the proxies that the environment names."""
    most_as_png_frames = MOST_AS_PNG_FRAMES

    def __init__(self, name: str, arguments: ServerArguments, shared_folder: Path | None) -> None:
        self._name, self._arguments, self._key = name, arguments, arguments.key
        timeout = openai.Timeout(arguments.timeout, connect=min(arguments.timeout, _CONNECT_SECONDS))
        # The client's own retries have no deadline, and know neither Gemini's waits nor a spent quota.
        self._client = openai.OpenAI(
            base_url=arguments.base_url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False) if self.is_direct else None,
        )
        self._state = ServerState(shared_folder, arguments.base_url)
        self._refused: frozenset[str] = frozenset()
        self._catalogue: list[dict[str, object]] | None = None
        self._listing = threading.Lock()

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply]:
        halt, uploads = Halt(), Uploads(self._arguments, self.most_as_png_frames)
        # Unlike an executor's, these threads do not keep the process alive after Ctrl-C.
        with ThreadPool(min(self._arguments.concurrency, _most_at_once(requests))) as pool:
            try:
                return pool.map(lambda request: self._ask(request, uploads, halt), requests, chunksize=1)
            finally:
                halt.set()

    def _ask(self, request: Request, uploads: Uploads, halt: Halt) -> Reply | NoReply:
        if halt.is_set():
            return halt.cause
        outcome = self._ask_with_retries(request, uploads.of(request), halt)
        if isinstance(outcome, Reply):
            return outcome
        outcome = replace(outcome, reason=self._shown(outcome.reason))
        if outcome.fatal and not halt.is_set():
            halt.cause = outcome
            halt.set()
        return outcome

    def _ask_with_retries(self, request: Request, uploads: Sequence[Upload], halt: Halt) -> Reply | NoReply:
        if _megabytes(uploads) > _MAX_MEGABYTES:
            return _too_large(f"a request may take at most {_MAX_MEGABYTES} MB.", request, uploads)
        content = self._content(request, uploads)
        retries, refused = Retries(self._state, self._arguments.deadline, halt), self._refused
        while True:
            self._state.wait(halt)
            if halt.is_set():
                return halt.cause
            meaning = self._send(request, content, self._fields(request, refused))
            match self._from_this_model(meaning) if isinstance(meaning, Reply) else meaning:
                case Reply() as reply:
                    # Only a reply proves that the fields were the cause.
                    self._refused |= refused
                    self._state.note_reply()
                    receipt = replace(reply.receipt or Receipt(), adaptations=_adaptations(refused))
                    return replace(reply, input_size=self._size_seen(request, uploads, reply), receipt=receipt)
                case TryAgain() as failure:
                    self._state.note_failure(self._shown(failure.reason))
                    if given_up := retries.wait_out(failure):
                        return given_up
                case FieldRefused(field) if field in (CAPS[0], *_MAY_BE_LEFT_OUT):
                    refused |= {field}
                case FieldRefused(field, reason):
                    return NoReply(reason) if field in CAPS else NoReply(f"{reason}\nLeave {field} out.", fatal=True)
                case TooLarge(reason):
                    return _too_large(reason, request, uploads)
                case NoReply() as error:
                    return error

    def _from_this_model(self, reply: Reply) -> Reply | NoReply | TryAgain:
        """The reply, unless another model gave it: then it must be neither scored nor cached."""
        catalogue = self._listed()
        if isinstance(catalogue, TryAgain):
            return catalogue
        names = (self._name, self._arguments.served_as or self._name)
        answered = reply.receipt and reply.receipt.answered_by
        is_echo = answered in (None, self._name)
        if answered and not any(is_same_model(name, answered) for name in names):
            if are_aliases(self._name, answered, catalogue):
                return reply
            found, other = f"answered as {answered}", answered
        elif is_echo and catalogue and not any(is_listed(name, catalogue) for name in names):
            # SGLang answers to any name, and echoes it.
            offered = [shortened(str(entry["id"])) for entry in catalogue]
            found, other = f"lists only {listed(offered, 5)} at /models", offered[0] if len(offered) == 1 else "NAME"
        else:
            return reply
        return NoReply(
            f"the server {found}, and {self._name} was asked for. Serve that model, or if both are names of one "
            f"model, pass --model-arg served_as={other}.",
            fatal=True,
        )

    def _listed(self) -> list[dict[str, object]] | TryAgain:
        """What the server lists at /models, which is asked once. Some list nothing."""
        with self._listing:
            try:
                if self._catalogue is None:
                    self._catalogue = listed_models(self._client.models.with_raw_response.list().http_response.json())
            except (openai.OpenAIError, ValueError) as error:
                if isinstance(error, openai.APIConnectionError) or getattr(error, "status_code", None) in _BUSY:
                    return TryAgain(self._without_key(f"the server's list at /models did not come: {describe(error)}"))
                self._catalogue = []
            return self._catalogue

    def _size_seen(self, request: Request, uploads: Sequence[Upload], reply: Reply) -> tuple[int, int] | None:
        """The size that the model saw, if known. llama.cpp may resize again, which only its token count shows."""
        size = uploads[0].size if self._arguments.max_pixels and uploads else None
        is_llama_cpp = any(entry.get("owned_by") == "llamacpp" for entry in self._catalogue or ())
        prompt_tokens = reply.receipt and reply.receipt.prompt_tokens
        if not (size and is_llama_cpp and prompt_tokens and len(request.images) == 1):
            return size
        for_text = prompt_tokens - size.width * size.height // self._arguments.size_multiple**2
        most = len(f"{self._arguments.system_prompt}{request.prompt}".encode()) + _TEMPLATE_TOKENS
        return size if 0 <= for_text <= most else None

    def _content(self, request: Request, uploads: Sequence[Upload]) -> Any:
        return as_messages(request, uploads, self._arguments.system_prompt)

    def _fields(self, request: Request, refused: frozenset[str]) -> dict[str, Any]:
        kept = {name: value for name, value in self._arguments.fields.items() if name not in refused}
        cap = CAPS[1] if CAPS[0] in refused else CAPS[0]
        return {cap: request.max_new_tokens, **kept}

    def _post(self, content: Any, fields: dict[str, Any]) -> Any:
        create = self._client.chat.completions.with_raw_response.create
        return create(model=self._name, messages=content, extra_body=fields).http_response

    def _reply_in(self, request: Request, body: Any) -> Reply | NoReply | None:
        return completion(body, cap=request.max_new_tokens, may_think=bool(request.thinking_budget))

    def _send(self, request: Request, content: Any, fields: dict[str, Any]) -> Meaning:
        try:
            response = self._post(content, fields)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            late = f"no response came within {self._arguments.timeout:g} s (--model-arg timeout)"
            return TryAgain(late, overloaded=True)
        except openai.APIConnectionError as error:
            cause = f"the connection to {self._arguments.base_url} failed: {describe(error.__cause__ or error)}"
            return TryAgain(self._without_key(cause))
        text = self._without_key(response.text)
        reply_in = partial(self._reply_in, request)
        meaning = meaning_of(response.status_code, response.headers, text, fields=fields, reply_in=reply_in)
        if isinstance(meaning, NoReply) and response.status_code == 401 and not self._key:
            return replace(meaning, reason=f"{meaning.reason} None is set: export OPENAI_API_KEY.")
        return meaning

    def _shown(self, reason: str) -> str:
        return scrubbed(reason, self._arguments.extra_body)

    def _without_key(self, text: str) -> str:
        """The text with the key hidden. Servers quote a key that they refuse, in JSON that may escape its slashes."""
        if len(self._key) < _SHORTEST_SECRET:
            return text
        return text.replace(self._key, HIDDEN).replace(self._key.replace("/", "\\/"), HIDDEN)


def _most_at_once(requests: Sequence[Request]) -> int:
    pixels = (sum(frame.width * frame.height for clip in one.clips for frame in clip.frames) for one in requests)
    return max(min(len(requests), _FRAME_PIXELS_IN_FLIGHT // (max(pixels, default=0) or 1)), 1)


def _megabytes(uploads: Sequence[Upload]) -> float:
    return sum(len(upload.data) for upload in uploads) / MEGABYTE


def _too_large(reason: str, request: Request, uploads: Sequence[Upload]) -> NoReply:
    images = "1 image" if len(uploads) == 1 else f"{len(uploads)} images"
    fix = "Lower --frames, or use" if request.clips else "Use"
    return NoReply(
        f"{reason}\nThe request has {images}, of {_megabytes(uploads):.1f} MB. {fix} smaller images, or a server that "
        "takes more. With openai:, --model-arg max_pixels=N shrinks them before they are sent."
    )


def _adaptations(refused: frozenset[str]) -> tuple[str, ...]:
    return tuple(f"sent {CAPS[1]} for {name}" if name in CAPS else f"left out {name}" for name in sorted(refused))
