"""Why two reports' scores on a gate are not like for like."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from spatialtests.gating.baselines.same_data import Conditions
from spatialtests.gating.baselines.same_settings import differences
from spatialtests.gating.results import GateResult
from spatialtests.models.backend import Backend
from spatialtests.running.provenance import Provenance


class Unlike(NamedTuple):
    """One difference between two runs of a gate."""

    kind: Literal["other data", "asked differently", "scored differently"]
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


def unlike(usual: GateResult, other: GateResult, *, backends: Sequence[type[Backend]]) -> list[Unlike]:
    """How `other` differs from `usual`. `backends` has the back end of each."""
    found = []
    if usual.provenance.keys() != other.provenance.keys():
        found.append(Unlike("other data", "it takes in other subsets"))
    if usual.main != other.main:
        found.append(Unlike("scored differently", f"its score is {other.main}, not {usual.main}"))
    for then, now in (
        (usual.provenance[task], one) for task, one in other.provenance.items() if task in usual.provenance
    ):
        found += [Unlike("other data", detail) for detail in _in_data(then, now)]
        found += [Unlike("asked differently", detail) for detail in _in_asking(then, now, backends)]
        found += [Unlike("scored differently", detail) for detail in _in_scoring(then, now)]
    return list(dict.fromkeys(found))


def _in_data(then: Provenance, now: Provenance) -> Iterator[str]:
    if then.data_digest == now.data_digest:
        return
    if then.limit == now.limit:
        yield "its samples, labels or images are not the same"
    else:
        yield f"limit was {then.limit or 'not set'}, and is {now.limit or 'not set'}"


def _in_asking(then: Provenance, now: Provenance, backends: Sequence[type[Backend]]) -> Iterator[str]:
    profiles = {side.coordinates.profile for side in (then, now) if side.coordinates}
    if (then.prompt, then.prompt_version) != (now.prompt, now.prompt_version) or len(profiles) > 1:
        yield "the prompt is another"
    if len({side.video.given_as for side in (then, now) if side.video} - {None}) > 1:
        yield "one got its frames as video, and the other as images"
    # There the arguments choose the model itself, or have no effect.
    arguments_count = not any(backend.is_built_by_arguments or backend.is_recorded for backend in backends)
    found = differences(Conditions.of(then), Conditions.of(now), prompts=(), backends=backends, scores=())
    yield from (difference.text for difference in found if difference.setting or arguments_count)


def _in_scoring(then: Provenance, now: Provenance) -> Iterator[str]:
    if then.reader_version != now.reader_version or then.scored_otherwise(now):
        yield "another release of spatialtests read or scored its replies"
    yield from Conditions.of(then).other_judge(Conditions.of(now))
    if len({then.clip_weights, now.clip_weights} - {None}) > 1:
        yield "the encoder is another"
