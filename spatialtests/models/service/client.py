"""Asks a chat server, several requests at a time."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import openai

from spatialtests.errors import describe
from spatialtests.models.service.arguments import CAPS, ServiceArguments
from spatialtests.models.service.messages import as_messages
from spatialtests.models.service.names import are_aliases, is_same_model
from spatialtests.models.service.patience import Pace, Patience
from spatialtests.models.service.responses import FieldRefused, Meaning, TryAgain, completion, meaning_of
from spatialtests.printable import HIDDEN, scrubbed
from spatialtests.records import NoReply, Receipt, Reply, Request, Size

_MAY_BE_LEFT_OUT = ("temperature", "seed", "top_p", "top_k", "frequency_penalty", "presence_penalty")
"""Any other field changes what the model is asked to do, so doing without it is the user's decision."""
_CONNECT_SECONDS = 10
_SHORTEST_SECRET = 8
"""A shorter key is a placeholder such as EMPTY, and hiding it would garble replies."""


class _Halt(threading.Event):
    """Set when one request has shown that the others are in vain, or when the caller has gone."""

    cause = NoReply("the run was stopped")


class ChatClient:
    def __init__(self, name: str, arguments: ServiceArguments, shared_folder: Path | None) -> None:
        self._name, self._arguments, self._key = name, arguments, arguments.key
        timeout = openai.Timeout(arguments.timeout, connect=min(arguments.timeout, _CONNECT_SECONDS))
        # The client's own retries have no deadline, and know neither Gemini's waits nor a spent quota.
        self._client = openai.OpenAI(
            base_url=arguments.base_url, api_key=self._key or "none", timeout=timeout, max_retries=0
        )
        self._pace = Pace(shared_folder, arguments.base_url)
        self._refused: frozenset[str] = frozenset()

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply]:
        halt = _Halt()
        # Unlike an executor's, these threads do not keep the process alive after Ctrl-C.
        with ThreadPool(self._arguments.concurrency) as pool:
            try:
                return pool.map(lambda request: self._ask(request, halt), requests, chunksize=1)
            finally:
                halt.set()

    def _ask(self, request: Request, halt: _Halt) -> Reply | NoReply:
        if halt.is_set():
            return halt.cause
        outcome = self._persist(request, halt)
        if isinstance(outcome, Reply):
            return outcome
        outcome = replace(outcome, reason=self._shown(outcome.reason))
        if outcome.fatal and not halt.is_set():
            halt.cause = outcome
            halt.set()
        return outcome

    def _persist(self, request: Request, halt: _Halt) -> Reply | NoReply:
        content, size = self._content(request)
        patience, refused = Patience(self._pace, self._arguments.deadline, halt), self._refused
        while True:
            self._pace.wait(halt)
            if halt.is_set():
                return halt.cause
            match self._send(content, self._fields(request, refused)):
                case Reply() as reply:
                    if other := self._other_model(reply):
                        return other
                    # Only a reply proves that the fields were the cause.
                    self._refused |= refused
                    self._pace.tell_reply()
                    receipt = replace(reply.receipt or Receipt(), adaptations=_adaptations(refused))
                    return replace(reply, input_size=size, receipt=receipt)
                case TryAgain() as failure:
                    self._pace.tell_trouble(self._shown(failure.reason))
                    if given_up := patience.wait_out(failure):
                        return given_up
                case FieldRefused(field) if field in (CAPS[0], *_MAY_BE_LEFT_OUT):
                    refused |= {field}
                case FieldRefused(field, reason):
                    return NoReply(reason) if field in CAPS else NoReply(f"{reason}\nLeave {field} out.", fatal=True)
                case NoReply() as error:
                    return error

    def _other_model(self, reply: Reply) -> NoReply | None:
        """A reply from another model than the one under test must be neither scored nor cached."""
        answered, expected = reply.receipt and reply.receipt.answered_by, self._arguments.served_as or self._name
        if not answered or any(is_same_model(name, answered) for name in (expected, self._name)):
            return None
        if are_aliases(self._name, answered, self._catalogue):
            return None
        return NoReply(
            f"the server answered as {answered}, and {self._name} was asked for. Serve that model, or if both are "
            f"names of one model, pass --model-arg served_as={answered}.",
            fatal=True,
        )

    @cached_property
    def _catalogue(self) -> object:
        """What the server lists at /models, if it does."""
        try:
            return self._client.models.with_raw_response.list().http_response.json()
        except (openai.OpenAIError, ValueError):
            return None

    def _content(self, request: Request) -> tuple[Any, Size | None]:
        return as_messages(request, self._arguments)

    def _fields(self, request: Request, refused: frozenset[str]) -> dict[str, Any]:
        kept = {name: value for name, value in self._arguments.fields.items() if name not in refused}
        return {CAPS[CAPS[0] in refused]: request.max_new_tokens, **kept}

    def _post(self, content: Any, fields: dict[str, Any]) -> Any:
        create = self._client.chat.completions.with_raw_response.create
        return create(model=self._name, messages=content, extra_body=fields).http_response

    def _reply_in(self, body: Any) -> Reply | NoReply | None:
        return completion(body)

    def _send(self, content: Any, fields: dict[str, Any]) -> Meaning:
        try:
            response = self._post(content, fields)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            return TryAgain(f"no response came within {self._arguments.timeout:g} s (--model-arg timeout)")
        except openai.APIConnectionError as error:
            cause = f"the connection to {self._arguments.base_url} failed: {describe(error.__cause__ or error)}"
            return TryAgain(self._without_key(cause))
        text = self._without_key(response.text)
        meaning = meaning_of(response.status_code, response.headers, text, fields=fields, reply_in=self._reply_in)
        if isinstance(meaning, NoReply) and response.status_code == 401 and not self._key:
            return replace(meaning, reason=f"{meaning.reason} None is set: export OPENAI_API_KEY.")
        return meaning

    def _shown(self, reason: str) -> str:
        return scrubbed(reason, self._arguments.extra_body)

    def _without_key(self, text: str) -> str:
        """Servers quote the key that they refuse, in JSON that may escape its slashes."""
        if len(self._key) < _SHORTEST_SECRET:
            return text
        return text.replace(self._key, HIDDEN).replace(self._key.replace("/", "\\/"), HIDDEN)


def _adaptations(refused: frozenset[str]) -> tuple[str, ...]:
    return tuple(f"sent {CAPS[1]} for {name}" if name in CAPS else f"left out {name}" for name in sorted(refused))
