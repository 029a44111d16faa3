"""COCO's annotation files. A sample is a category in an image, or an annotation that has a phrase of its own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, Field, ValidationError

from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.layouts.records import Layout, Record
from spatialtests.benchmarks.custom.segmentations import Segmentation, without_strays
from spatialtests.core.errors import DataError, first_problem

_FORMS = ("point", "box", "count")


class _Image(BaseModel):
    """An entry of `images`."""

    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(BaseModel):
    """An entry of `categories`."""

    id: int | str
    name: Annotated[str, AfterValidator(lambda name: " ".join(name.split()))]


class _Sentence(BaseModel):
    """A referring expression, as RefCOCO writes it."""

    text: str = Field(validation_alias=AliasChoices("sent", "raw", "sentence", "text"))


class _Annotation(BaseModel):
    """An entry of `annotations`: one object in one image."""

    id: int | str | None = None
    image_id: int | str
    category_id: int | str | None = None
    bbox: list[float] = []
    segmentation: Any = None
    iscrowd: bool = False
    phrase: str | None = Field(None, validation_alias=AliasChoices("phrase", "expression", "sentence", "caption"))
    sentences: list[_Sentence | str] = []
    rotation: float = Field(0, validation_alias=AliasChoices(AliasPath("attributes", "rotation"), "rotation"))

    @property
    def phrases(self) -> list[str]:
        """Its referring expressions, each once."""
        said = [self.phrase or "", *(item if isinstance(item, str) else item.text for item in self.sentences)]
        return list({text.strip().lower(): text.strip() for text in said if text.strip()}.values())


class _File(BaseModel):
    """A whole annotation file."""

    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def is_coco(cells: Mapping[str, Any]) -> bool:
    return all(isinstance(cells.get(key), list) for key in ("images", "annotations"))


def layout(whole: Record, declared: DataDeclaration) -> Layout:
    if declared.form not in _FORMS:
        raise DataError(
            f"these are COCO annotations, which hold no questions. Set form to one of: {', '.join(_FORMS)}."
        )
    try:
        file = _File.model_validate(whole.cells)
    except ValidationError as error:
        raise DataError(f"{first_problem(error)}. COCO's format needs it.") from None
    images = {image.id: image for image in file.images}
    names: dict[int | str | None, str] = {category.id: category.name for category in file.categories}
    groups: dict[tuple[int | str, str], list[_Annotation]] = defaultdict(list)
    of_a_kind: dict[tuple[int | str, str], list[_Annotation]] = defaultdict(list)
    for number, annotation in enumerate(file.annotations):
        phrases = [] if declared.form == "count" else annotation.phrases
        kind = names.get(annotation.category_id, "")
        if annotation.image_id not in images or not (phrases or kind):
            raise DataError(f"annotations.{number} names an image or a category that the file lacks. Add it.")
        uses_bbox = declared.form == "box" or (declared.form == "point" and not annotation.segmentation)
        if annotation.rotation % 180 and uses_bbox:
            raise DataError(
                f"annotations.{number} has a rotation of {annotation.rotation:g} degrees, so its bbox is not where the "
                "object is. Export it as a polygon, or as an upright box."
            )
        # A cup with a phrase of its own is still a cup.
        of_a_kind[annotation.image_id, kind].append(annotation.model_copy(update={"phrase": None}))
        if not phrases:
            groups[annotation.image_id, kind] = of_a_kind[annotation.image_id, kind]
        for phrase in phrases:
            groups[annotation.image_id, phrase].append(annotation.model_copy(update={"phrase": phrase}))
    asked = {key: group for key, group in groups.items() if _can_be_asked(group, declared.form)}
    records = [_record(images[image], name, group, names) for (image, name), group in asked.items()]
    why = "are crowds" if declared.form == "count" else "have several objects, so that no one box is right"
    left_out = len(groups) - len(asked)
    note = f"{left_out} of the {len(groups)} categories in its images {why}, and are not asked."
    if declared.form != "count":
        unused = dict.fromkeys(("question", "box") if declared.form == "point" else ("question",))
        records = [record._replace(cells={**record.cells, **unused}) for record in records]
    return Layout(records, replace(declared, truth_coordinates="pixel", box_format="xywh"), (note,) if left_out else ())


def _can_be_asked(group: Sequence[_Annotation], form: str) -> bool:
    has_a_crowd = any(annotation.iscrowd for annotation in group)
    return form == "point" or not (has_a_crowd or (form == "box" and len(group) > 1))


def _record(image: _Image, name: str, group: Sequence[_Annotation], names: Mapping[int | str | None, str]) -> Record:
    size = (image.width, image.height) if image.width and image.height else None
    cells = {
        "id": f"{image.id}/{name}",
        "image": image.file_name,
        "category": names.get(group[0].category_id),
        "object": group[0].phrase or f"the {name}",
        "question": f'How many objects of the kind "{name}" are in the image?',
        "answer": len(group),
        "mask": Segmentation([without_strays(item.segmentation) or _outline(item.bbox) for item in group]),
        "box": group[0].bbox,
    }
    return Record(f"image {image.id}, {name}", cells, photo_size=size)


def _outline(bbox: Sequence[float]) -> list[list[float]]:
    """A box as an outline, since files for detection have boxes alone."""
    if len(bbox) != 4:
        return []
    left, top, width, height = bbox
    return [[left, top, left + width, top, left + width, top + height, left, top + height]]
