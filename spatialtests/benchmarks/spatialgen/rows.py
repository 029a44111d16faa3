"""A row in the unified schema, genbench.v1, or in any of its older shapes."""

from typing import Annotated, Any

from pydantic import AliasChoices, Field, field_validator, model_validator

from spatialtests.answers.reading.literals import plain_keys
from spatialtests.benchmarks.loading.tables import Id, Row, decoded, label_among
from spatialtests.core.images import LazyImage
from spatialtests.core.spelling import plain_name

_MAY_BE_JSON = ("input", "choices", "options", "evaluation", "target", "metadata", "metadata_json")


class _Part(Row):
    """Base of a row and its nested objects, in which a blank value counts as absent."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, record: Any) -> Any:
        """Parquet gives every row every key, with null where it has none."""
        if not isinstance(record, dict):
            return record
        return {key: value for key, value in plain_keys(record).items() if value is not None and value != ""}


class Media(_Part):
    """An image file, and the part that it plays in the question."""

    path: str
    role: str = "primary"
    label: str | None = None


class _Input(_Part):
    """The images that the model is shown."""

    type: Annotated[str, label_among("image", "multi_image", "video_frames")] = "image"
    media: list[Media] = Field(default_factory=list)


class RowOption(_Part):
    """One option, as text or as a picture."""

    label: str | None = None
    text: str = ""
    media: Media | None = None

    @field_validator("text", "label", mode="before")
    @classmethod
    def _in_words(cls, value: object) -> object:
        return str(value).lower() if isinstance(value, bool) else value


class _Evaluation(_Part):
    """How the row is scored, and against what."""

    metric: str | None = None
    metric_config: dict[str, Any] = Field(default_factory=dict)
    mask_path: str | None = None
    coordinates: Any = None
    trajectory: Any = None


class _Metadata(_Part):
    """Facts on the question, and the files that older rows name here."""

    images: list[str] = Field(default_factory=list)
    file_names: list[str] = Field(default_factory=list)
    mask: str | None = None
    coordinates: Any = None
    category: str | None = Field(default=None, validation_alias=AliasChoices("category_name", "category"))
    caption: str | None = None
    subj: str | None = None
    obj: str | None = None


class _Target(_Part):
    """Where some older rows name their true mask."""

    mask_path: str | None = None


class GenRow(_Part):
    """One question of the benchmark, with its answer."""

    schema_version: Annotated[str, label_among("genbench.v1")] = "genbench.v1"
    id: Id
    task: str
    question: str = Field(pattern=r"\S")
    answer: Any
    input: _Input = _Input()
    image_path: str | None = None
    image: LazyImage | str | None = None
    """The image itself, as the hub's parquet embeds it, or its path."""
    choices: list[RowOption] = Field(default_factory=list, max_length=26)
    evaluation: _Evaluation = _Evaluation()
    metadata: _Metadata = _Metadata()
    target: _Target = _Target()

    @model_validator(mode="before")
    @classmethod
    def _in_one_shape(cls, written: dict[str, Any]) -> dict[str, Any]:
        record = {key: decoded(value) if key in _MAY_BE_JSON else value for key, value in written.items()}
        metadata = _table(record.get("metadata"))
        metadata = _table(record.get("metadata_json")) | _table(decoded(metadata.get("metadata_json"))) | metadata
        options = record.get("choices") or record.get("options") or []
        if isinstance(options, dict):
            options = [{"label": label, "text": text} for label, text in options.items()]
        if isinstance(options, list):
            options = [option if isinstance(option, dict) else {"text": option} for option in options]
        return record | {"metadata": metadata, "choices": options, "target": _table(record.get("target"))}

    @field_validator("task")
    @classmethod
    def _plain(cls, task: str) -> str:
        """The reference splits a task of mixed forms into TASK__FORM__METRIC."""
        name = plain_name(task).partition("__")[0]
        return {"multi_hop": "multihop", "mental_modelling": "mental_modeling"}.get(name, name)


def _table(value: object) -> dict[str, Any]:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        raise ValueError("its metadata is a string that is not JSON")
    cells = plain_keys(value) if isinstance(value, dict) else {}
    return {key: cell for key, cell in cells.items() if cell is not None}
