"""What one gate, or one part of an `overall` gate, asks of a model."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.core.settings import DATASET_DEPTH, DEFAULT_THINKING_BUDGET, NO_DEPTH, PICTURE, Settings
from spatialtests.models.backend import Backend
from spatialtests.running.probes import definitions_of

if TYPE_CHECKING:
    from spatialtests.answers.drawn.frozen import FrozenProtocols
    from spatialtests.answers.drawn.protocol import VisualProtocol


class Caps(NamedTuple):
    """The most tokens in a reply, and the part of them that is meant for reasoning."""

    max_new_tokens: int
    thinking_budget: int
    spare_thinking_budget: int = 0
    """What is added for a second try, where a reply shows that it lacked room to think."""


class Exclusion(NamedTuple):
    """One entry of `exclude`."""

    id: str
    reason: str
    tasks: tuple[str, ...]
    """The names of the tasks of which one has the sample. Several, for an id in `overall` without its subset."""
    place: str
    """Where it is written."""


@dataclass(frozen=True)
class Task:
    """A subset under some settings. A gate has one; an `overall` gate has several."""

    benchmark: Benchmark
    subset: str
    variant: str = ""
    settings: Settings = field(default_factory=Settings)
    frozen: "FrozenProtocols | None" = field(default=None, kw_only=True)
    """Its benchmark's protocols, if it is answered by drawing."""
    probe: str | None = field(default=None, kw_only=True)
    """The name of the probe by which it asks another task's samples again."""
    fewest_rows: int | None = field(default=None, kw_only=True)
    """The `min_samples` in its own gate's table, which says that its data may be shorter than it was."""
    exclusions: tuple[Exclusion, ...] = field(default=(), kw_only=True)

    @property
    def label(self) -> str:
        return f"{self.subset}@{self.variant}" if self.variant else self.subset

    @property
    def name(self) -> str:
        return f"{self.benchmark.name}/{self.label}{self._probe_suffix}"

    @property
    def part(self) -> str:
        """Its key among a gate's scores, and in a snapshot."""
        return f"{self.subset}{self._probe_suffix}"

    @property
    def _probe_suffix(self) -> str:
        return f"+{self.probe}" if self.probe else ""

    @property
    def is_fresh(self) -> bool:
        """Whether its questions are this run's alone, so that no baseline can have them."""
        return self.benchmark.generated and self.settings.tabletop_seed == self.settings.fresh_seed

    @property
    def source(self) -> Source:
        folders = self.settings.data
        folder = folders.get(self.benchmark.name) or folders.get(self.benchmark.data_of or self.benchmark.name)
        with_depth = self.settings.depth == DATASET_DEPTH
        return Source(folder, self.settings.tabletop_seed, with_depth, self.settings.tabletop_scenes)

    def excluded_among(self, ids: Collection[str]) -> dict[str, str]:
        """Its excluded ids with their reasons, given its data's `ids`. A row may be excluded because it is gone."""
        return {one.id: one.reason for one in self.exclusions if len(one.tasks) == 1 or one.id in ids}

    def rows_among(self, whole: Rows) -> Rows:
        """The rows that it asks. The limit comes first, so that an exclusion brings no other row into the draw."""
        return whole.limited(self.settings.limit).without(self.excluded_among({one.id for one in whole.samples}))

    def places_of_excluded(self, *, excluded: int, asked: int) -> int:
        """How many more samples it would have asked, had none been excluded."""
        return min(excluded, max(self.settings.limit - asked, 0)) if self.settings.limit else excluded

    def caps(self, model: Backend) -> Caps:
        settings = self.settings
        cap = settings.max_new_tokens or self.definition.max_new_tokens or self.benchmark.max_new_tokens
        budget = self.default_thinking_budget(model) or settings.thinking_budget or 0
        is_settled = budget or settings.thinking_budget is not None or settings.max_new_tokens or self.draws
        return Caps(cap + budget, budget, 0 if is_settled else DEFAULT_THINKING_BUDGET)

    def default_thinking_budget(self, model: Backend) -> int:
        """The tokens for reasoning that the model gets without the user's asking."""
        if self.settings.thinking_budget is not None:
            return 0
        return model.default_thinking_budget(self.settings.model_arg, self.settings.prompt or "")

    @property
    def definition(self) -> Subset:
        return definitions_of(self.benchmark)[self.subset]

    @property
    def has_depth(self) -> bool:
        return self.settings.depth != NO_DEPTH

    @property
    def draws(self) -> bool:
        return self.settings.interface == PICTURE

    @property
    def protocol(self) -> "VisualProtocol | None":
        entry = self.frozen.content.tasks.get(self.subset) if self.frozen else None
        return entry.protocol if entry else None

    @property
    def is_read_by_a_judge(self) -> bool:
        return bool(self.protocol and self.protocol.fallback)

    @property
    def is_matched_by_clip(self) -> bool:
        return bool(self.protocol and "clip" in self.protocol.needs)
