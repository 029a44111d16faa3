"""The page's styles and scripts, as they go into the one file. There is no build step."""

import re
from base64 import b64encode
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent

_STYLES = ("base", "tables", "plots", "samples", "pictures")

_IMPORTED_FILE = re.compile(r'(?<=from ")[./]+(?:vendor/)?(\w+)\.js(?=")')


@cache
def styles() -> str:
    return "".join((_FOLDER / f"styles/{name}.css").read_text(encoding="utf-8") for name in _STYLES)


@cache
def modules() -> dict[str, str]:
    """For an import map: each module's data URL, by the name of its file. A library carries its licence."""
    urls = {}
    for path in sorted([*_FOLDER.glob("scripts/*.js"), *_FOLDER.glob("vendor/*.js")]):
        # A data URL has no folder for "./data.js" to lie in.
        source = _IMPORTED_FILE.sub(r"\1", path.read_text(encoding="utf-8"))
        if (licence := path.with_suffix(".LICENSE")).exists():
            source = f"/*!\n{licence.read_text(encoding='utf-8')}*/\n{source}"
        urls[path.stem] = f"data:text/javascript;base64,{b64encode(source.encode()).decode()}"
    return urls
