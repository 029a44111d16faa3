"""COCO's annotation files. A sample is a category in an image, or an annotation that has a phrase of its own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, Field, ValidationError

from spatialtests.errors import DataError
from spatialtests.own.declaration import Declaration
from spatialtests.own.layouts.records import Layout, Record
from spatialtests.own.segmentations import Segmentation, without_strays

_FORMS = ("point", "box", "count")


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(BaseModel):
    id: int | str
    name: Annotated[str, AfterValidator(lambda name: " ".join(name.split()))]


class _Sentence(BaseModel):
    text: str = Field(validation_alias=AliasChoices("sent", "raw", "sentence", "text"))


class _Annotation(BaseModel):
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
        said = [self.phrase or "", *(one if isinstance(one, str) else one.text for one in self.sentences)]
        return list({one.strip().lower(): one.strip() for one in said if one.strip()}.values())


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def is_coco(cells: Mapping[str, Any]) -> bool:
    return all(isinstance(cells.get(key), list) for key in ("images", "annotations"))


def layout(whole: Record, declared: Declaration) -> Layout:
    if declared.form not in _FORMS:
        raise DataError(
            f"these are COCO annotations, which hold no questions. Set form to one of: {', '.join(_FORMS)}."
        )
    try:
        file = _File.model_validate(whole.cells)
    except ValidationError as error:
        problem = error.errors()[0]
        raise DataError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}. COCO's format needs it.") from None
    images, names = {one.id: one for one in file.images}, {one.id: one.name for one in file.categories}
    groups: dict[tuple[int | str, str], list[_Annotation]] = defaultdict(list)
    of_a_kind: dict[tuple[int | str, str], list[_Annotation]] = defaultdict(list)
    for number, one in enumerate(file.annotations):
        phrases, kind = [] if declared.form == "count" else one.phrases, names.get(one.category_id or 0, "")
        if one.image_id not in images or not (phrases or kind):
            raise DataError(f"annotations.{number} names an image or a category that the file lacks. Add it.")
        if one.rotation % 180 and (declared.form == "box" or (declared.form == "point" and not one.segmentation)):
            raise DataError(
                f"annotations.{number} has a rotation of {one.rotation:g} degrees, so its bbox is not where the "
                "object is. Export it as a polygon, or as an upright box."
            )
        # A cup with a phrase of its own is still a cup.
        of_a_kind[one.image_id, kind].append(one.model_copy(update={"phrase": None}))
        if not phrases:
            groups[one.image_id, kind] = of_a_kind[one.image_id, kind]
        for phrase in phrases:
            groups[one.image_id, phrase].append(one.model_copy(update={"phrase": phrase}))
    asked = {key: group for key, group in groups.items() if _can_be_asked(group, declared.form)}
    records = [_record(images[image], name, group, names) for (image, name), group in asked.items()]
    why = "are crowds" if declared.form == "count" else "have several objects, so that no one box is right"
    left_out = len(groups) - len(asked)
    notes = (f"{left_out} of the {len(groups)} categories in its images {why}, and are not asked.",) * bool(left_out)
    if declared.form != "count":
        records = [one._replace(cells={**one.cells, "question": None}) for one in records]
    if declared.form == "point":
        records = [one._replace(cells={**one.cells, "box": None}) for one in records]
    return Layout(records, replace(declared, truth_coordinates="pixel", box_format="xywh"), notes)


def _can_be_asked(group: Sequence[_Annotation], form: str) -> bool:
    has_a_crowd = any(one.iscrowd for one in group)
    return form == "point" or not (has_a_crowd or (form == "box" and len(group) > 1))


def _record(image: _Image, name: str, group: Sequence[_Annotation], names: Mapping[int | str, str]) -> Record:
    size = (image.width, image.height) if image.width and image.height else None
    cells = {
        "id": f"{image.id}/{name}",
        "image": image.file_name,
        "category": names.get(group[0].category_id or 0),
        "object": group[0].phrase or f"the {name}",
        "question": f'How many objects of the kind "{name}" are in the image?',
        "answer": len(group),
        "mask": Segmentation([without_strays(one.segmentation) or _outline(one.bbox) for one in group]),
        "box": group[0].bbox,
    }
    return Record(f"image {image.id}, {name}", cells, photo_size=size)


def _outline(bbox: Sequence[float]) -> list[list[float]]:
    """Files for detection have boxes alone."""
    if len(bbox) != 4:
        return []
    left, top, width, height = bbox
    return [[left, top, left + width, top, left + width, top + height, left, top + height]]
