"""A depth model, as far as it can be known without importing torch."""

from pathlib import Path

from pydantic import BaseModel

from spatialtests.core.errors import UsageError
from spatialtests.models.saved import SavedFolder


class DepthCheckpoint(BaseModel):
    """A depth model's files, and what its output means."""

    saved: SavedFolder
    gives_inverse: bool
    """Whether its output grows towards the camera."""
    in_metres: bool

    @classmethod
    def find(cls, spec: str, *, cache: Path) -> "DepthCheckpoint":
        given = f"--depth={spec}"
        saved = SavedFolder.find(spec, given=given, cache=cache)
        config = saved.config(given=given)
        match config.get("model_type"):
            case "depth_pro":
                # Without its field-of-view head, its distances have no scale.
                return cls(saved=saved, gives_inverse=False, in_metres=bool(config.get("use_fov_model")))
            case "depth_anything":
                metric = config.get("depth_estimation_type") == "metric"
                return cls(saved=saved, gives_inverse=not metric, in_metres=metric)
            case other:
                raise UsageError(
                    f"{given} has the architecture {other!r}, of which it is not known whether it gives depth or "
                    "its inverse. Use Depth Pro (apple/DepthPro-hf) or Depth Anything."
                )
