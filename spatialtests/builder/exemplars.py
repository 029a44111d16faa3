"""A right and a wrong answer to a sample, to be drawn. Only ordinary code sees them."""

from spatialtests.builder.synthetic import CannotDrawError, deepest_in
from spatialtests.pictures.form import Drawn
from spatialtests.records import Answer, Area, Point, Sample, Size
from spatialtests.scoring.paths import TruePath
from spatialtests.scoring.regions import Mask
from spatialtests.scoring.targets import Target

_GRID = Size(384, 384)


def answer_to(sample: Sample, form: Drawn, *, right: bool) -> Answer:
    truth = sample.truth
    if isinstance(truth, Target):
        pixels = truth.region.raster(_GRID) == right
        place, mask = deepest_in(pixels), Mask.of(pixels)
        return Area(mask.digest, mask) if form.wants_an_area else (place,)
    if isinstance(truth, TruePath) and (truth.can_be_drawn or not right):
        start, end = truth.points[0], truth.points[-1]
        return truth.points if right else (start, Point(*(0.98 if at < 0.5 else 0.02 for at in end)))
    if isinstance(truth, int):
        return truth if right else truth + 1
    if isinstance(truth, str) and (others := [answer for answer in form.view.options if answer != truth]):
        return truth if right else others[0]
    raise CannotDrawError
