"""The optional parts of the package, and the error for one that is not installed."""

from importlib.util import find_spec

from spatialtests.core.errors import UsageError

_MODULES = {
    "coco": ("pycocotools",),
    "diffusers": ("diffusers",),
    "excel": ("python_calamine",),
    "openai": ("openai",),
    "peft": ("peft",),
    "pictures": ("cv2", "skimage"),
    "ray": ("ray",),
    "siglip": ("sentencepiece", "google.protobuf"),
    "spatialgen": ("yaml",),
    "video": ("av",),
}


def require(extra: str, what: str) -> None:
    """Raise unless the extra that `what` needs is installed. The extra is not imported."""
    for module in _MODULES[extra]:
        if not (find_spec(module.partition(".")[0]) and find_spec(module)):
            raise UsageError(f"{what} needs {module}. Run: pip install 'spatialtests[{extra}]'")
