"""A weighted mean with a 95% interval that allows for samples sharing an image."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from math import ceil, floor, fsum
from operator import attrgetter

from spatialtests.answers.metrics import Term
from spatialtests.gating.results import Estimate

TAIL = 0.025

ROUNDING = 1e-12
"""The tolerance of a comparison, so that 11 of 20 clears 0.55, whatever the last bit of a sum."""

_CLUSTER = attrgetter("cluster")


def rounded_up(value: float, decimals: int = 2) -> float:
    return float(ceil(value * 10**decimals - 1e-9) / 10**decimals)


def rounded_down(value: float, decimals: int = 2) -> float:
    return float(floor(value * 10**decimals + 1e-9) / 10**decimals)


def by_cluster(terms: Sequence[Term]) -> list[list[Term]]:
    clusters = defaultdict(list)
    for term in terms:
        clusters[term.cluster].append(term)
    return list(clusters.values())


def estimate(terms: Sequence[Term]) -> Estimate:
    """Korn and Graubard's interval: Clopper-Pearson's, at the sample size that the clusters are worth.

    With one sample per image and equal weights, it is the exact binomial interval.
    """
    from scipy.special import betaincinv

    mean = fsum(term.value * term.weight for term in terms) / fsum(term.weight for term in terms)
    size = _effective_size(terms, mean)
    hits, misses = mean * size, (1 - mean) * size
    low = float(betaincinv(hits, misses + 1, TAIL)) if hits > 0 else 0.0
    high = float(betaincinv(hits + 1, misses, 1 - TAIL)) if misses > 0 else 1.0
    return Estimate(value=mean, low=min(low, mean), high=max(high, mean))


def _effective_size(terms: Sequence[Term], mean: float) -> float:
    """How many independent samples would tell as much."""
    from scipy.special import stdtrit

    # Sorted, and not `by_cluster`, whose lists would be a large run's peak of memory. No `fsum` depends on the order.
    terms = sorted(terms, key=_CLUSTER)
    count, clusters = sum(1 for _ in groupby(terms, _CLUSTER)), (cluster for _, cluster in groupby(terms, _CLUSTER))
    if count == 1:
        return 1.0
    if mean in (0, 1):
        # Nothing varies, so nothing shows that an image's samples are independent: assume that they are not.
        return 1 / fsum(fsum(term.weight for term in cluster) ** 2 for cluster in clusters)

    residuals = (fsum(term.weight * (term.value - mean) for term in cluster) for cluster in clusters)
    variance = fsum(residual**2 for residual in residuals) * count / (count - 1)
    variance_of_one = mean * (1 - mean) * len(terms) / (len(terms) - 1)
    if_independent = 1 / fsum(term.weight**2 for term in terms)
    size = min(variance_of_one / variance, if_independent) if variance else if_independent
    # A variance that comes from few clusters is itself unsure.
    return size * float(stdtrit(len(terms) - 1, TAIL) / stdtrit(count - 1, TAIL)) ** 2
