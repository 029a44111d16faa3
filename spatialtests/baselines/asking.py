"""How a run was asked differently from its baseline. A model is compared only with one that was asked alike."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from spatialtests.printable import listed, shortened
from spatialtests.provenance import Asking

_CHAT_ARGUMENTS = ("system_prompt", "chat_template_kwargs")
_OF_THE_MODEL = (
    *("dtype", "device", "batch_size", "attn_implementation", "fast_path", "trust_remote_code"),
    *("variant", "cpu_offload", "base_url", "served_as", "api_key", "api_key_env", "concurrency", "timeout"),
    "deadline",
)
"""Model arguments that say which model runs, or where. Any other changes what it is asked."""
_ALSO_DECLARES = {
    "prompt_file": ("prompt",),
    "thinking_budget": ("max_new_tokens",),
    "profile": ("prompt", "coordinates"),
    "model_arg": _CHAT_ARGUMENTS,
}
_NAMED = 3


class Difference(NamedTuple):
    text: str
    setting: str | None
    """The name by which `--changed` declares it. None if it needs no declaring."""


def differences(
    then: Asking, now: Asking, *, prompts: Sequence[tuple[str, str]], backends: Collection[str]
) -> list[Difference]:
    """`prompts` has the two hashes of each sample's prompt, and `backends` the two models' back ends."""
    found = list(_in_settings(then, now))
    if count := sum(old != new for old, new in prompts):
        rewords = (one.setting for one in found if one.setting in ("depth", "ask_for", "interface", "protocols"))
        cause = next(rewords, "prompt") if then.prompt == now.prompt else "prompt"
        samples = "every sample" if count == len(prompts) else f"{count} samples"
        found.insert(0, Difference(f"the prompt is another on {samples}", cause))
    return [*found, *_in_model_arguments(then, now, backends)]


def why_refused(found: Iterable[Difference], changed: Collection[str]) -> str | None:
    """None if every difference is declared."""
    declared = {None, *changed, *(name for one in changed for name in _ALSO_DECLARES.get(one, ()))}
    undeclared = list(dict.fromkeys(one for one in found if one.setting not in declared))
    if not undeclared:
        return None
    settings = dict.fromkeys([*changed, *(str(one.setting) for one in undeclared)])
    return (
        f"it was asked in another way: {listed([one.text for one in undeclared], _NAMED, separator='; ')}. Ask as it "
        f"was asked, or pass --changed={','.join(settings)} if that change is what you are testing."
    )


def _in_settings(then: Asking, now: Asking) -> Iterator[Difference]:
    # A depth model is the same under another path, and another if its weights are.
    if then.depth_weights and now.depth_weights:
        if then.depth_weights != now.depth_weights:
            old, new = (f"{one.depth} ({str(one.depth_weights)[:12]})" for one in (then, now))
            yield Difference(_was_and_is("depth", old, new), "depth")
    elif then.depth != now.depth:
        yield Difference(_was_and_is("depth", then.depth, now.depth), "depth")
    for name in ("interface", "max_new_tokens", "coordinates", "ask_for"):
        if (old := getattr(then, name)) != (new := getattr(now, name)):
            follows_the_interface = None in (old, new) and then.interface != now.interface
            yield Difference(_was_and_is(name, old, new), "interface" if follows_the_interface else name)
    if then.protocol and now.protocol and then.protocol.definition != now.protocol.definition:
        old, new = (f"{one.name} of {one.hash[:12]}" for one in (then.protocol, now.protocol))
        yield Difference(_was_and_is("the protocol", old, new), "protocols")


def _in_model_arguments(then: Asking, now: Asking, backends: Collection[str]) -> Iterator[Difference]:
    for name in sorted(then.model_settings.keys() | now.model_settings.keys()):
        if (old := then.model_settings.get(name)) != (new := now.model_settings.get(name)):
            yield Difference(_was_and_is(name, old, new), _setting_for(name, backends))


def _setting_for(argument: str, backends: Collection[str]) -> str | None:
    """A recording has no arguments to compare, and those of a python: model are how it is built."""
    if "replay" in backends:
        return None
    if argument in _CHAT_ARGUMENTS:
        return argument
    return None if argument in _OF_THE_MODEL or "python" in backends else "model_arg"


def _was_and_is(name: str, old: object, new: object) -> str:
    old, new = ("not set" if value is None else shortened(str(value), 70) for value in (old, new))
    return f"{name} was {old}, and is {new}"
