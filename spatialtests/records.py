"""The records that flow from benchmark to report."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

    from spatialtests.depth_maps import DepthMap
    from spatialtests.drawings import Drawing
    from spatialtests.images import LazyImage
    from spatialtests.scoring.regions import Mask
    from spatialtests.scoring.samples import Truth


class Size(NamedTuple):
    width: int
    height: int


class Point(NamedTuple):
    """In fractions of the image's width and height, from its top left corner."""

    x: float
    y: float

    @property
    def centre(self) -> Point:
        return self

    @property
    def on_image(self) -> bool:
        return 0 <= self.x <= 1 and 0 <= self.y <= 1

    def __str__(self) -> str:
        return f"({self.x:.3f}, {self.y:.3f})"


class Box(NamedTuple):
    """In the same fractions as a `Point`."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def centre(self) -> Point:
        return Point((self.left + self.right) / 2, (self.top + self.bottom) / 2)

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def __str__(self) -> str:
        return f"{Point(self.left, self.top)} to {Point(self.right, self.bottom)}"


Vector = tuple[float, float, float]


@dataclass(frozen=True, order=True)
class SceneObject:
    name: str
    traits: tuple[str, str, str, str]
    """Its colour, size, material and shape, each in one spelling, or "" where it is not given."""
    location: Vector
    rotation: Vector
    """XYZ Euler angles, in degrees."""
    radius: float
    """For a cube, half of its edge."""
    height: float

    @property
    def shape(self) -> str:
        return self.traits[3] or "cube"

    def __str__(self) -> str:
        return f"{self.name} at ({', '.join(f'{number:.3g}' for number in self.location)})"


@dataclass(frozen=True)
class Scene:
    """A model's reconstruction. Its objects are sorted, so that the order in which it gave them decides nothing."""

    objects: tuple[SceneObject, ...]

    def __str__(self) -> str:
        return "; ".join(map(str, self.objects)) or "an empty scene"


@dataclass(frozen=True)
class Area:
    """A part of the image that a model painted."""

    digest: str
    mask: Mask = field(compare=False)

    def __str__(self) -> str:
        return f"{self.mask.area:.1%} of the image, within {self.mask.bounds}"


@dataclass(frozen=True)
class Quantity:
    """A measurement, in the one unit that its kind is compared in: m, m2, m3, kg or deg."""

    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.value:.9g} {self.unit}"


Place = Point | Box
Answer = str | int | tuple[Place, ...] | Scene | Area | Quantity
Outcome = Literal["answered", "unparsed", "truncated", "refused", "error"]


class AnswerForm(Protocol):
    """What kind of answer a question wants, and how to find it in a reply. It never holds the truth."""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        """The one answer that `text` gives, or None. A text that was `cut_short` must state it outright."""


class PictureForm(ABC):
    """An answer form whose answers are drawn."""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        """Words are no answer."""
        return None

    @property
    @abstractmethod
    def wants_an_area(self) -> bool: ...

    @abstractmethod
    def parse(self, reply: Reply) -> Reading: ...


@dataclass(frozen=True)
class Question:
    """One way of asking a sample."""

    prompt: str
    images: tuple[LazyImage, ...]
    form: AnswerForm
    parts: Mapping[str, str] = field(default_factory=dict)
    """What another wording can be built from: the `question` without its format instruction, and the `object`."""
    depths: tuple[DepthMap, ...] = ()
    """With depth input, a map for each photo. Their pictures are the last of the `images`."""
    anchors: Mapping[str, Point] = field(default_factory=dict)
    """Places that the question speaks of: the `start` of a path, or the marks that its options stand for."""
    option_images: tuple[LazyImage, ...] = ()
    """Where the options are pictures, one for each. They are among the `images`."""


@dataclass(frozen=True)
class Sample:
    """One row of a benchmark, with a question for each order of its options."""

    id: str
    questions: tuple[Question, ...]
    truth: Truth
    cluster: str
    """Names the photo. Samples of one photo are not independent evidence."""
    slices: Mapping[str, str] = field(default_factory=dict)
    depth: DepthMap | None = None
    """The benchmark's own map of the photo."""
    unposed: Sample | None = None
    """As the benchmark has it, once it is reworded for a model or given depth."""


@dataclass(frozen=True)
class Request:
    """All that a model is shown. The images are upright, 8-bit RGB."""

    prompt: str
    images: Sequence[Image]
    max_new_tokens: int
    depths: Sequence[NDArray[np.float32]] = ()
    """With depth input, for each photo an array of its height and width, in which larger is farther."""
    depth_unit: str | None = None
    thinking_budget: int = 0
    """The part of `max_new_tokens` that is meant for reasoning."""
    jpeg_files: Sequence[Callable[[], bytes | None]] = field(default=(), compare=False, repr=False)
    """For each image, a way to get the JPEG that it was decoded from. Only a served model has them."""

    @property
    def depth(self) -> NDArray[np.float32] | None:
        """The first photo's."""
        return self.depths[0] if self.depths else None


@dataclass(frozen=True)
class Receipt:
    """What a back end can tell about how a reply came about."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    """Reasoning included."""
    fingerprint: str | None = None
    """A server's name for its own set-up."""
    adaptations: tuple[str, ...] = ()
    """What was changed in the request because the server refused it."""
    plain_because: str | None = None
    """Why a checkpoint could not take the fast path."""
    answered_by: str | None = None
    """The name that a server gave for the model that replied."""


@dataclass(frozen=True)
class Reply:
    """What a model said or drew, and whether it hit the token cap or declined."""

    text: str
    truncated: bool = False
    refused: bool = False
    input_size: tuple[int, int] | None = None
    """The first image's width and height as the model saw it. The `resized` frame needs it."""
    receipt: Receipt | None = field(default=None, compare=False)
    picture: Drawing | None = None


@dataclass(frozen=True)
class NoReply:
    """Stands where a reply should be when the run broke. It is never scored and never cached."""

    reason: str
    fatal: bool = False
    """No other request would fare better, so none is sent."""


@dataclass(frozen=True)
class Parsing:
    """How a picture was read."""

    note: str = ""
    code: str | None = None
    """Why it gave no answer."""
    found: Mask | None = None
    """What was taken for the drawing, laid over the source image."""
    verdict: Reply | None = None
    """What the fallback parser said."""


@dataclass(frozen=True)
class Reading:
    """A reply, and the answer that was read from it."""

    reply: Reply | NoReply
    answer: Answer | None
    outcome: Outcome
    parsing: Parsing | None = None

    def counts_as(self, outcome: str) -> bool:
        """A reply that hit the token cap counts as truncated, even if its answer could be read."""
        hit_the_cap = isinstance(self.reply, Reply) and self.reply.truncated
        return self.outcome == outcome or (outcome == "truncated" and hit_the_cap)


@dataclass(frozen=True)
class Score:
    """How a sample went: a reading per question, and their mean score, which is None after an error."""

    sample: Sample
    readings: tuple[Reading, ...]
    value: float | None
    measures: Mapping[str, float] = field(default_factory=dict)
    """Its other measures by name, each from 0 to 1, where they were worked out ahead or read back from a report."""
    judge_reply: Reply | NoReply | None = None
    """What the judge said of its answer, if one was asked."""
    probed: Mapping[str, Score] = field(default_factory=dict)
    """How the sample went when it was asked in another way, by the name of that probe."""
    chance: Mapping[str, float] = field(default_factory=dict)
    """What a guess would get: its `accuracy`, and those other measures for which that is known."""

    @property
    def pictures(self) -> list[Drawing]:
        return [one.reply.picture for one in self.readings if isinstance(one.reply, Reply) and one.reply.picture]
