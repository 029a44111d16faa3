"""Where a model should point, and each benchmark's rule for scoring the places that it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from spatialtests.records import Area, Box, Place, Point, Size
from spatialtests.scoring.regions import Mask, Region, iou

_HALF = 0.5 - 1e-9


def share_inside(places: Sequence[Place], region: Region) -> float:
    """RefSpatial: the share of the points that hit. A box counts as all of its pixels."""
    return fmean(
        region.share_of(place) if isinstance(place, Box) and place.area else region.holds(place.centre)
        for place in places
    )


def either_of_first_two(places: Sequence[Place], region: Region) -> float:
    """RoboSpatial's rule of 2026-05-13."""
    return float(any(isinstance(place, Point) and region.holds(place) for place in places[:2]))


def centres_inside(places: Sequence[Place], region: Region) -> float:
    """RefCOCO: a box counts by its centre. Several places share the score, so that scattering them gains nothing."""
    return fmean(region.holds(place.centre) for place in places)


def boxes_overlapping(places: Sequence[Place], region: Region) -> float:
    """The share of the places that are boxes with an IoU of at least 0.5."""
    truth = region.bounds
    return fmean(isinstance(place, Box) and truth is not None and iou(place, truth) >= _HALF for place in places)


@dataclass(frozen=True)
class Target:
    region: Region
    rule: Callable[[Sequence[Place], Region], float] = share_inside

    def score(self, places: Sequence[Place]) -> float:
        return self.rule(places, self.region)

    def overlap(self, area: Area) -> tuple[float, float, float]:
        """Precision, recall and IoU, on the true mask's own pixels."""
        size = self.region.size if isinstance(self.region, Mask) else area.mask.size
        painted, true = area.mask.raster(size), self.region.raster(size)
        shared = int((painted & true).sum())
        precision, recall, union = (shared / max(int(whole.sum()), 1) for whole in (painted, true, painted | true))
        return precision, recall, union

    def doubt(self, photo: Size) -> str | None:
        """What is odd about a mask. The official scorers take each as it is, and so it is no error."""
        area = self.region.area
        if not isinstance(self.region, Mask):
            return None
        if not area:
            return "are empty"
        stretch = self.region.size.width / self.region.size.height * photo.height / photo.width
        return None if 0.9 < stretch < 1.1 else "are of another shape than their photo, and were stretched"

    def __str__(self) -> str:
        bounds = self.region.bounds
        return f"a region within {bounds}" if bounds else "an empty region"
