"""What a benchmark must say about itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spatialtests.answers.metrics import Mean, Metric, group
from spatialtests.answers.sample import Sample
from spatialtests.core.errors import DataError
from spatialtests.core.hashing import digest_of, digest_of_items

OVERALL = "overall"


@dataclass(frozen=True)
class Source:
    """Where rows come from: a local `folder`, or else the hub. Generated benchmarks use the `seed`."""

    folder: Path | None = None
    seed: int = 0
    with_depth: bool = False
    """Whether its own depth maps will be used."""
    scenes: int | None = None
    """How many samples to generate for a subset, if not its usual number."""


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
    excluded: Mapping[str, str] = field(default_factory=dict)
    """The ids that were left out, each with its reason."""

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
        """A hash of every sample's id, truth, images and clips, whatever the order of the rows."""
        return digest_of_items(
            (sample.id, sample.stored_truth, [medium.digest for medium in sample.questions[0].media])
            for sample in sorted(self.samples, key=lambda sample: sample.id)
        )

    def with_targets_checked(self) -> "Rows":
        """Decodes the masks, so that a broken one shows before any inference, and notes those that look wrong."""
        doubtful = defaultdict(list)
        for sample in self.samples:
            if truth_warning := sample.form.truth_warning(sample.truth):
                doubtful[truth_warning].append(sample.id)
        notes = (
            f"The masks of {len(ids)} of {len(self.samples)} samples {truth_warning}, such as that of sample {ids[0]}."
            for truth_warning, ids in doubtful.items()
        )
        return replace(self, notes=(*self.notes, *notes))

    @cached_property
    def draw(self) -> list[str]:
        """The ids in the fixed order in which a limit draws them, which keeps the slices' proportions."""
        if self.shuffled:
            return [sample.id for sample in self.samples]
        strata = defaultdict(list)
        for sample in self.samples:
            strata[digest_of(dict(sample.slices))].append(sample.id)
        # Each stratum is spread evenly over 0 to 1 in a shuffled order, and the lowest places are drawn.
        places = {
            sample_id: (rank + int(stratum[:8], 16) / 16**8) / len(ids)
            for stratum, ids in strata.items()
            for rank, sample_id in enumerate(sorted(ids, key=digest_of))
        }
        return sorted(places, key=places.__getitem__)

    def limited(self, limit: int | None) -> "Rows":
        """The first `limit` samples of the `draw`, in their own order."""
        if limit is None or limit >= len(self.samples):
            return self
        drawn = set(self.draw[:limit])
        return replace(self, samples=[sample for sample in self.samples if sample.id in drawn])

    def without(self, excluded: Mapping[str, str]) -> "Rows":
        if not (samples := [sample for sample in self.samples if sample.id not in excluded]):
            raise DataError(
                f"exclude leaves none of the {len(self.samples)} samples. To stop gating on them, use waive."
            )
        return replace(self, samples=samples, excluded=excluded) if excluded else self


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
    """Each slice's values. Where none are given, they are those of the data."""
    metrics: Mapping[str, Metric] = field(default_factory=lambda: {"accuracy": Metric()})
    pointing: Pointing | None = None
    main: str = "accuracy"
    """The metric that leads in reports."""
    max_new_tokens: int | None = None
    """The cap on each reply, where it is not the benchmark's."""
    one_prompt: bool = False
    """Whether every sample is asked in the same words."""
    has_options: bool = False
    """Whether every sample is a `Choice` whose prompt lists the options, so that they can be reordered."""
    can_be_mirrored: bool = False
    """Whether only the words left and right tie its questions to a side of the image."""


@dataclass(frozen=True, eq=False)
class Benchmark:
    """A benchmark's subsets, their metrics, and how to load them."""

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
    """Its data set on the Hugging Face hub. Without one, users bring the data."""
    licence: str | None = None
    """The licence of its data, where that is known. Its photos may have terms of their own."""
    download_megabytes: int | None = None
    """About how much all of its subsets download, where that is known."""
    data_of: str | None = None
    """The benchmark whose files hold its rows too, so that one `--data` serves both."""

    @classmethod
    def of(
        cls, name: str, subsets: Mapping[str, Subset], load: Callable[[str, Source], Rows], **others: Any
    ) -> "Benchmark":
        """A benchmark whose `overall` is the mean of its subsets. `others` are further fields."""
        slices = {key: () for subset in subsets.values() for key in subset.slices}
        metrics = {"accuracy": Metric(Mean(*map(group, subsets)))}
        overall = Subset(sum(subset.size for subset in subsets.values()), slices, metrics)
        return cls(name, subsets, overall, load, **{"max_new_tokens": 256, **others})

    @cached_property
    def gates(self) -> dict[str, Subset]:
        """What can be gated, by name."""
        return {**self.subsets, OVERALL: self.overall}

    def subsets_behind(self, gate: str) -> list[str]:
        """The subsets that must be asked to measure a gate."""
        if gate != OVERALL:
            return [gate]
        pools = [pool for metric in self.overall.metrics.values() for pool, _ in metric.average.groups()]
        return [name for name in self.subsets if any(name in (pool.subsets or self.subsets) for pool in pools)]


def slice_values(samples: Iterable[Sample], key: str) -> list[str]:
    return sorted({sample.slices[key] for sample in samples if key in sample.slices})
