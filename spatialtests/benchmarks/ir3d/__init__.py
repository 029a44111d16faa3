"""IR3D-Bench (arXiv 2506.23329): a model sees a CLEVR image, and writes the 3D scene as JSON."""

from spatialtests.answers.sample import Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source
from spatialtests.benchmarks.ir3d.clevr import SHAPE_CAMERA
from spatialtests.benchmarks.ir3d.layouts import SCENES, find_scenes
from spatialtests.benchmarks.loading.hub import download_repository
from spatialtests.benchmarks.reconstruction import ask_for_scene, reconstruction
from spatialtests.core.images import LazyImage

REPOSITORY = "Piang/IR3D-bench"

_PAPER_UNIT = 480 * 320 / 1000
"""In pixels. The official code divides by the image's area, and the paper's table seems to be that times 1,000."""


def load(subset: str, source: Source) -> Rows:
    folder = source.folder or download_repository(REPOSITORY, benchmark="ir3d")
    found, notes = find_scenes(folder)
    samples = []
    for path, scene in found:
        image = LazyImage.from_file(path)
        samples.append(Sample(path.stem, (ask_for_scene(image, SHAPE_CAMERA),), scene.truth(), image.digest))
    origin, revision = (str(folder), None) if source.folder else (REPOSITORY, folder.name)
    return Rows(samples, origin, revision, notes=notes)


_TEST = reconstruction(SCENES, SHAPE_CAMERA, pixel_distance_paper=_PAPER_UNIT)

IR3D = Benchmark(
    name="ir3d",
    subsets={"test": _TEST},
    overall=_TEST,
    load=load,
    max_new_tokens=4096,
    repository=REPOSITORY,
    licence="CC BY 4.0",
)
