"""RefSpatial's way to ask for a point, which also serves the benchmarks that have no prompt of their own."""

from spatialtests.images import LazyImage
from spatialtests.reading import Places
from spatialtests.records import Question

SUFFIX = (
    "Your answer should be formatted as a list of tuples, i.e. [(x1, y1)], where each tuple contains the x and y "
    "coordinates of a point satisfying the conditions above. The coordinates should be between 0 and 1, indicating "
    "the normalized pixel locations of the points in the image."
)


def point_out(phrase: str, image: LazyImage) -> Question:
    request = f"Please point out {phrase.rstrip('.')}."
    return Question(
        f"{request} {SUFFIX}", (image,), Places(image, question=request), {"question": request, "object": phrase}
    )
