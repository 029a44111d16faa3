"""What a benchmark must say about itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spatialtests.errors import DataError
from spatialtests.hashing import digest_of
from spatialtests.records import Sample
from spatialtests.scoring.looking import LOOKING, looking_overall
from spatialtests.scoring.metrics import Mean, Metric, pool
from spatialtests.scoring.samples import stored_truth
from spatialtests.scoring.targets import Target

OVERALL = "overall"


@dataclass(frozen=True)
class Source:
    """Where rows come from: a local `folder`, or else the hub. Generated benchmarks use the `seed`."""

    folder: Path | None = None
    seed: int = 0
    with_depth: bool = False
    """Whether its own depth maps will be used."""


@dataclass(frozen=True)
class Rows:
    """A subset's samples, and where they came from."""

    samples: Sequence[Sample]
    origin: str
    revision: str | None = None
    shuffled: bool = False
    """Whether the order is already random and balanced, so that the first rows are the best draw."""
    notes: tuple[str, ...] = ()
    """What a reader of the score must know about these rows."""

    def __post_init__(self) -> None:
        if not self.samples:
            raise DataError(f"{self.origin} has no rows for this subset. Fetch the data again.")
        for sample in self.samples:
            if not isinstance(sample.id, str) or sample.truth is None:
                raise DataError(f"{self.origin}: the sample {sample.id!r} needs an id that is text, and a truth.")
        ((commonest, times),) = Counter(sample.id for sample in self.samples).most_common(1)
        if times > 1:
            raise DataError(f"{self.origin} has {times} rows with the id {commonest!r}. Remove the copies.")

    @cached_property
    def digest(self) -> str:
        """Changes with any sample's id, truth or images, and not with the order of the rows."""
        rows = [
            (one.id, stored_truth(one), [image.digest for image in one.questions[0].images]) for one in self.samples
        ]
        return digest_of(sorted(rows, key=lambda row: row[0]))

    def with_targets_checked(self) -> "Rows":
        """Decodes the masks, so that a broken one shows before any inference, and notes those that look wrong."""
        doubtful = defaultdict(list)
        for sample in self.samples:
            photos = sample.questions[0].images
            if photos and isinstance(sample.truth, Target) and (doubt := sample.truth.doubt(photos[0].size)):
                doubtful[doubt].append(sample.id)
        notes = (
            f"The masks of {len(ids)} of {len(self.samples)} samples {doubt}, such as that of sample {ids[0]}."
            for doubt, ids in doubtful.items()
        )
        return replace(self, notes=(*self.notes, *notes))

    def limited(self, limit: int | None) -> "Rows":
        """A fixed draw of `limit` samples that keeps the slices' proportions, and holds every smaller draw."""
        if limit is None or limit >= len(self.samples):
            return self
        if self.shuffled:
            return replace(self, samples=self.samples[:limit])
        strata = defaultdict(list)
        for sample in self.samples:
            strata[digest_of(dict(sample.slices))].append(sample.id)
        # Each stratum is spread evenly over 0 to 1 in a shuffled order, and the lowest places are drawn.
        places = {
            sample_id: (rank + int(stratum[:8], 16) / 16**8) / len(ids)
            for stratum, ids in strata.items()
            for rank, sample_id in enumerate(sorted(ids, key=digest_of))
        }
        drawn = set(sorted(places, key=places.__getitem__)[:limit])
        return replace(self, samples=[sample for sample in self.samples if sample.id in drawn])


@dataclass(frozen=True)
class Pointing:
    """Marks a subset whose answers are places in the image."""

    parts: tuple[str, ...] = ("question", "object")
    """The `parts` that its questions have."""
    has_boxes: bool = False
    """Whether the truth is a box, so that one can be asked for."""
    always_box: bool = False


@dataclass(frozen=True)
class Subset:
    """What a gate can measure: one of a benchmark's subsets, or its `overall`."""

    size: int = 0
    """How many samples count in the published benchmark. A run on fewer is partial. 0 leaves it to the data."""
    slices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each one's values. Without any, they are those of the data."""
    metrics: Mapping[str, Metric] = field(default_factory=lambda: {"accuracy": Metric()})
    pointing: Pointing | None = None
    main: str = "accuracy"
    """The metric that leads in reports."""
    max_new_tokens: int | None = None
    """Where it is not the benchmark's."""
    one_prompt: bool = False
    """Whether every sample is asked in the same words."""
    has_options: bool = False
    """Whether every sample is a `Choice` whose prompt lists the options, so that they can be reordered."""
    can_be_mirrored: bool = False
    """Whether only the words left and right tie its questions to a side of the image."""


@dataclass(frozen=True, eq=False)
class Benchmark:
    name: str
    subsets: Mapping[str, Subset]
    overall: Subset
    load: Callable[[str, Source], Rows]
    """Loads the subset of that name."""
    max_new_tokens: int
    prompt_version: int = 1
    generated: bool = False
    """Whether it makes its own rows, and so reads no data."""
    has_depth: bool = False
    repository: str | None = None
    """On the Hugging Face hub. Without one, users bring the data."""

    @classmethod
    def of(
        cls, name: str, subsets: Mapping[str, Subset], load: Callable[[str, Source], Rows], **others: Any
    ) -> "Benchmark":
        """One whose `overall` is the mean of its subsets. `others` are further fields."""
        slices = {key: () for subset in subsets.values() for key in subset.slices}
        metrics = {"accuracy": Metric(Mean(*map(pool, subsets)))}
        overall = Subset(sum(subset.size for subset in subsets.values()), slices, metrics)
        return cls(name, subsets, overall, load, **{"max_new_tokens": 256, **others})

    @cached_property
    def gates(self) -> dict[str, Subset]:
        """Each with the metrics that show whether a model looks."""
        gates = {name: _with_looking(subset) for name, subset in self.subsets.items()}
        parts = {name: gates[name].metrics for name in self.subsets_behind(OVERALL)}
        metrics = {**self.overall.metrics, **looking_overall(self.overall.metrics["accuracy"], parts)}
        return {**gates, OVERALL: replace(self.overall, metrics=metrics)}

    def subsets_behind(self, gate: str) -> list[str]:
        """The subsets that must be asked to measure a gate."""
        if gate != OVERALL:
            return [gate]
        pools = [pool for metric in self.overall.metrics.values() for pool, _ in metric.average.pools()]
        return [name for name in self.subsets if any(name in (pool.subsets or self.subsets) for pool in pools)]


def slice_values(samples: Iterable[Sample], key: str) -> list[str]:
    return sorted({sample.slices[key] for sample in samples if key in sample.slices})


def _with_looking(subset: Subset) -> Subset:
    offered = {"blank_gain": True, "order_agreement": subset.has_options, "mirror_agreement": subset.can_be_mirrored}
    added = {name: LOOKING[name] for name in LOOKING if offered[name] and name not in subset.metrics}
    return replace(subset, metrics={**subset.metrics, **added})
