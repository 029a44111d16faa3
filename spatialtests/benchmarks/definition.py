"""What a benchmark must say about itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from spatialtests.errors import DataError
from spatialtests.hashing import digest_of
from spatialtests.records import Sample
from spatialtests.scoring.metrics import Metric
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
        ((commonest, times),) = Counter(sample.id for sample in self.samples).most_common(1)
        if times > 1:
            raise DataError(f"{self.origin} has {times} rows with the id {commonest!r}. Remove the copies.")

    @property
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
            if isinstance(sample.truth, Target) and (doubt := sample.truth.doubt(sample.questions[0].images[0].size)):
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


@dataclass(frozen=True)
class Subset:
    """What a gate can measure: one of a benchmark's subsets, or its `overall`."""

    size: int
    """How many samples count in the published benchmark. A run on fewer is partial."""
    slices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    metrics: Mapping[str, Metric] = field(default_factory=lambda: {"accuracy": Metric()})
    pointing: Pointing | None = None
    main: str = "accuracy"
    """The metric that leads in reports."""
    max_new_tokens: int | None = None
    """Where it is not the benchmark's."""
    one_prompt: bool = False
    """Whether every sample is asked in the same words."""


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

    @property
    def gates(self) -> dict[str, Subset]:
        return {**self.subsets, OVERALL: self.overall}

    def subsets_behind(self, gate: str) -> list[str]:
        """The subsets that must be asked to measure a gate."""
        if gate != OVERALL:
            return [gate]
        pools = [pool for metric in self.overall.metrics.values() for pool, _ in metric.average.pools()]
        return [name for name in self.subsets if any(name in (pool.subsets or self.subsets) for pool in pools)]
