"""Finds the base model of a PEFT adapter. Imports no torch."""

from pathlib import Path

from spatialtests.core.errors import ModelError, UsageError
from spatialtests.models.saved import SavedFolder, folder_or_hub_id, has_whole_model

ADAPTER_CONFIG = "adapter_config.json"


def base_of(adapter: SavedFolder, named: str | None, *, given: str, cache: Path) -> SavedFolder:
    """The model that an adapter was trained on: the one that the user has `named`, or else its configuration's."""
    if has_whole_model(adapter.folder):
        raise UsageError(
            f"{given} holds both a PEFT adapter and a whole model, which may have it merged in already. "
            "Keep one of them in that folder."
        )
    if not any((adapter.folder / f"adapter_model.{kind}").is_file() for kind in ("safetensors", "bin")):
        raise UsageError(f"{given} is a PEFT adapter without adapter_model.safetensors. Save it again.")
    if named:
        base = SavedFolder.find(folder_or_hub_id(named), given=f"--model-arg base={named}", cache=cache)
    else:
        base = _configured_base(adapter, given=given, cache=cache)
    if (base.folder / ADAPTER_CONFIG).exists():
        raise UsageError(
            f"{given}: its base model {base.spec} holds an adapter too. Merge that one, and pass --model-arg base=PATH."
        )
    return base


def _configured_base(adapter: SavedFolder, *, given: str, cache: Path) -> SavedFolder:
    config = adapter.config(ADAPTER_CONFIG, given=given)
    name, revision = config.get("base_model_name_or_path"), config.get("revision")
    if not isinstance(name, str) or not name.strip():
        raise UsageError(f"{given} is a PEFT adapter that names no base model. Pass --model-arg base=PATH.")
    spec = folder_or_hub_id(name, Path.cwd(), adapter.folder)
    if revision and not Path(spec).is_absolute():
        spec = f"{spec}@{revision}"
    place = f"base_model_name_or_path in {adapter.folder / ADAPTER_CONFIG}"
    try:
        return SavedFolder.find(spec, given=f"the base model {name} ({place})", cache=cache)
    except (UsageError, ModelError) as error:
        raise type(error)(f"{error} If the base has moved, pass --model-arg base=PATH.") from error.__cause__
