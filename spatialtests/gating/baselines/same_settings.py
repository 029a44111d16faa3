"""How a run was asked differently from its baseline. A model is compared only with one that was asked alike."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from spatialtests.answers.sample import Score
from spatialtests.core.printable import listed, shortened
from spatialtests.models.backend import Backend
from spatialtests.running.cut_off import lacked_room_to_think
from spatialtests.running.provenance import AskSettings

_CHAT_ARGUMENTS = ("system_prompt", "chat_template_kwargs")

_ALSO_DECLARES = {
    "prompt_file": ("prompt",),
    "thinking_budget": ("max_new_tokens",),
    "profile": ("prompt", "coordinates"),
    "model_arg": _CHAT_ARGUMENTS,
}

_NAMED = 3


class Difference(NamedTuple):
    """One way in which a run was asked differently from its baseline."""

    text: str
    setting: str | None
    """The name by which `--changed` declares it. None if it needs no declaring."""


def differences(
    then: AskSettings,
    now: AskSettings,
    *,
    prompts: Sequence[tuple[str, str]],
    backends: Sequence[type[Backend]],
    scores: Sequence[Score],
) -> list[Difference]:
    """Every difference. `prompts` and `backends` have the old and the new of each, and `scores` are the baseline's."""
    found = [*_in_settings(then, now), *_in_room_to_think(then, now, scores, *backends)]
    if count := sum(old != new for old, new in prompts):
        rewords = (one.setting for one in found if one.setting in ("depth", "ask_for", "interface", "protocols"))
        cause = next(rewords, "prompt") if then.prompt == now.prompt else "prompt"
        samples = "every sample" if count == len(prompts) else f"{count} samples"
        found.insert(0, Difference(f"the prompt is another on {samples}", cause))
    return [*found, *_in_model_arguments(then, now, backends)]


def why_refused(found: Iterable[Difference], changed: Collection[str]) -> str | None:
    """Why the comparison is refused, or None if `changed` declares every difference."""
    declared = {None, *changed, *(name for one in changed for name in _ALSO_DECLARES.get(one, ()))}
    undeclared = list(dict.fromkeys(change for change in found if change.setting not in declared))
    if not undeclared:
        return None
    settings = dict.fromkeys([*changed, *(str(change.setting) for change in undeclared)])
    return (
        f"it was asked in another way: {listed([one.text for one in undeclared], _NAMED, separator='; ')}. Ask as it "
        f"was asked, or pass --changed={','.join(settings)} if that change is what you are testing."
    )


def _in_settings(then: AskSettings, now: AskSettings) -> Iterator[Difference]:
    # A depth model is the same under another path, and another if its weights are.
    if then.depth_weights and now.depth_weights:
        if then.depth_weights != now.depth_weights:
            old, new = (f"{run.depth} ({str(run.depth_weights)[:12]})" for run in (then, now))
            yield Difference(_was_and_is("depth", old, new), "depth")
    elif then.depth != now.depth:
        yield Difference(_was_and_is("depth", then.depth, now.depth), "depth")
    if then.max_new_tokens != now.max_new_tokens:
        text, budget = (
            _was_and_is("max_new_tokens", then.max_new_tokens, now.max_new_tokens),
            now.default_thinking_budget,
        )
        unasked = f", with the --thinking-budget of {budget} that a model which reasons gets" if budget else ""
        yield Difference(text + unasked, "max_new_tokens")
    if then.frames != now.frames:
        yield Difference(_was_and_is("frames", then.frames, now.frames), "frames")
    for name in ("interface", "coordinates", "ask_for"):
        old, new = getattr(then, name), getattr(now, name)
        if old != new:
            follows_the_interface = None in (old, new) and then.interface != now.interface
            yield Difference(_was_and_is(name, old, new), "interface" if follows_the_interface else name)
    if then.protocol and now.protocol and then.protocol.definition != now.protocol.definition:
        old, new = (f"{protocol.name} of {protocol.hash[:12]}" for protocol in (then.protocol, now.protocol))
        yield Difference(_was_and_is("the protocol", old, new), "protocols")


def _in_room_to_think(
    then: AskSettings, now: AskSettings, scores: Sequence[Score], old: type[Backend], new: type[Backend]
) -> Iterator[Difference]:
    """A baseline that lost replies for lack of a second try would be too easy to match. A recording gets none."""
    is_new = now.spare_thinking_budget > then.spare_thinking_budget and not new.is_recorded
    if is_new and then.max_new_tokens == now.max_new_tokens:
        replies = (reading.reply for score in scores for reading in score.readings)
        if count := sum(lacked_room_to_think(reply, is_served=old.is_remote) for reply in replies):
            text = f"{count} of its replies were cut off for lack of a --thinking-budget, and now get a second try"
            yield Difference(text, "max_new_tokens")


def _in_model_arguments(
    then: AskSettings, now: AskSettings, backends: Collection[type[Backend]]
) -> Iterator[Difference]:
    for name in sorted(then.model_settings.keys() | now.model_settings.keys()):
        old, new = then.model_settings.get(name), now.model_settings.get(name)
        if old != new:
            yield Difference(_was_and_is(name, old, new), _setting_for(name, backends))


def _setting_for(argument: str, backends: Collection[type[Backend]]) -> str | None:
    """The name that declares a changed argument. A recording needs none, nor does what builds a python: model."""
    if any(backend.is_recorded for backend in backends):
        return None
    if argument in _CHAT_ARGUMENTS:
        return argument
    builds_it = any(argument in backend.engine_arguments or backend.is_built_by_arguments for backend in backends)
    return None if builds_it else "model_arg"


def _was_and_is(name: str, old: object, new: object) -> str:
    old, new = ("not set" if value is None else shortened(str(value), 70) for value in (old, new))
    return f"{name} was {old}, and is {new}"
