"""Finds the folders that hold a checkpoint's processor, since training seldom saves it whole. Imports no torch."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from spatialtests.core.errors import UsageError
from spatialtests.core.files import read_text
from spatialtests.models.saved import SavedFolder, folder_or_hub_id

_TOKENIZER, _IMAGE_PROCESSOR = "tokenizer_config.json", "preprocessor_config.json"

_TEMPLATES = ("chat_template.jinja", "chat_template.json")

_PROCESSOR_FILES = (
    *("*processor*", "*tokenizer*", "*chat_template*", "special_tokens_map.json", "added_tokens.json"),
    *("vocab*", "merges.txt", "tekken.json", "*.model", "*.tiktoken", "*.py"),
)
"""All that loading a processor may read. The weights beside them, which training writes last, change nothing."""


class ProcessorParts(NamedTuple):
    """The folder that a processor is loaded from, and those of the parts that replace its own."""

    whole: Path
    tokenizer: Path
    image_processor: Path
    template: Path

    @property
    def takes_images(self) -> bool:
        return _has_processor(self.whole) or _has_processor(self.image_processor)

    @property
    def chat_template(self) -> str | None:
        """The template that prompts are written in."""
        if self.template != self.whole:
            return template_in(self.template)
        # In the order in which transformers looks. A text model's may stand in its tokenizer's configuration.
        return _template_among(self.whole, "processor_config.json", *reversed(_TEMPLATES), _TOKENIZER)


def find_processor(
    base: Path, adapter: Path | None, named: str | None, *, cache: Path
) -> tuple[ProcessorParts, SavedFolder | None]:
    """The processor's parts, and the further folder that holds some of them: the `named` one, or a training run's."""
    own = adapter or base
    further = _named(named, cache) if named else None
    if named is None and not _is_whole(own):
        runs = (_run_folder_of(folder) for folder in (adapter, base) if folder and not _is_whole(folder))
        if run := next((folder for folder in runs if folder and _is_whole(folder)), None):
            further = SavedFolder.find_files(str(run), _PROCESSOR_FILES, given=f"the processor in {run}", cache=cache)

    folders = [*([further.folder] if further else []), own, base]
    whole = next(filter(_is_whole, folders), base)
    ahead = folders[: folders.index(whole)]
    # A tokenizer that was saved alone is the one that was trained with, and may have added tokens.
    tokenizers = [*([] if _is_whole(own) else [own]), *ahead]
    # Saving a tokenizer also writes its own template, which often knows no images.
    templates = (folder for folder in ahead if _suits(template_in(folder), with_images=_has_processor(whole)))
    parts = ProcessorParts(
        whole=whole,
        tokenizer=next((folder for folder in tokenizers if (folder / _TOKENIZER).is_file()), whole),
        image_processor=next((folder for folder in ahead if (folder / _IMAGE_PROCESSOR).is_file()), whole),
        template=next(templates, whole),
    )
    if parts.template == whole and not _template_among(whole, "processor_config.json", *_TEMPLATES):
        parts = parts._replace(template=next(filter(template_in, folders), whole))
    return parts, further


def template_in(folder: Path) -> str | None:
    """A folder's chat template. Like processors, pass over that in tokenizer_config.json: it often knows no images."""
    return _template_among(folder, *_TEMPLATES)


def _named(name: str, cache: Path) -> SavedFolder:
    given = f"--model-arg processor={name}"
    saved = SavedFolder.find_files(folder_or_hub_id(name), _PROCESSOR_FILES, given=given, cache=cache)
    if not (_is_whole(saved.folder) or any((saved.folder / part).is_file() for part in (_TOKENIZER, _IMAGE_PROCESSOR))):
        raise UsageError(f"{given} holds no processor. Name the folder that processor.save_pretrained() wrote.")
    return saved


def _run_folder_of(folder: Path) -> Path | None:
    """The `output_dir` of the Trainer that wrote this folder, which a link such as `best` may lead to."""
    return next(
        (path.parent for path in (folder.resolve(), folder) if re.fullmatch(r"checkpoint-\d+", path.name)), None
    )


def _has_processor(folder: Path) -> bool:
    return any(folder.glob("*processor_config.json"))


def _is_whole(folder: Path) -> bool:
    return _has_processor(folder) and (folder / _TOKENIZER).is_file()


def _suits(template: str | None, *, with_images: bool) -> bool:
    return template is not None and not (with_images and not re.search("image|img|vision", template, re.IGNORECASE))


def _template_among(folder: Path, *names: str) -> str | None:
    for path in (folder / name for name in names if (folder / name).is_file()):
        text = read_text(path, UsageError)
        try:
            template = text if path.suffix == ".jinja" else json.loads(text).get("chat_template")
        except (ValueError, RecursionError, AttributeError):
            raise UsageError(f"{path} must hold a JSON object. Save the processor again.") from None
        if isinstance(template, str):
            return template
    return None
