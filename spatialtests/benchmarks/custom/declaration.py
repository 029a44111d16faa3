"""What a table in thresholds.toml says about a team's own data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from spatialtests.answers.measurement.quantities import DEFAULT_TOLERANCE, Quantity
from spatialtests.answers.places.frames import FRAMES

CHOICES = {
    "answer_is": ("text", "letter", "index_from_0", "index_from_1"),
    "truth_coordinates": tuple(name for name, frame in FRAMES.items() if frame.scale != "resized"),
    "box_format": ("xyxy", "xywh", "cxcywh"),
}


@dataclass(frozen=True)
class DataDeclaration:
    """Where one subset's rows are, and how to read their columns."""

    form: str
    base: Path
    """The folder that its paths start from."""
    file: Path | None = None
    sheet: str | None = None
    encoding: str | None = None
    hub: str | None = None
    config: str | None = None
    split: str = "test"
    revision: str | None = None
    images: Path | None = None
    videos: Path | None = None
    fps: float | None = None
    """Of its folders and lists of frames."""
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each role's columns. A role that is not here is looked for under its own name."""
    slices: tuple[str, ...] = ()
    only: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    answer_is: str | None = None
    unit: str | None = None
    tolerance: float | Quantity = DEFAULT_TOLERANCE
    truth_coordinates: str | None = None
    box_format: str | None = None

    def columns_of(self, role: str) -> tuple[str, ...]:
        return self.columns.get(role, (role,))

    def lacks_for(self, role: str) -> str | None:
        """What must be declared before a box or a polygon can be read. Neither is ever told from the numbers."""
        for key in {"box": ("truth_coordinates", "box_format"), "polygon": ("truth_coordinates",)}.get(role, ()):
            if getattr(self, key) is None:
                return f"say how the {role} is written. Set {key} to one of: {', '.join(CHOICES[key])}"
        return None
