"""Asks a server for pictures: as image edits, or as chat replies that hold an image."""

import base64
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spatialtests.core.drawings import Drawing
from spatialtests.core.errors import DataError
from spatialtests.core.geometry import Size
from spatialtests.core.records import NoReply, Reply, Request
from spatialtests.models.server.arguments import ImageArguments
from spatialtests.models.server.client import ChatClient
from spatialtests.models.server.responses import completion, receipt_in
from spatialtests.models.server.uploads import Upload

_SIZES = ("1024x1024", "1536x1024", "1024x1536")

_ASPECTS = ("1:1", "4:3", "3:4", "16:9", "9:16", "3:2", "2:3")

_DATA_URL = re.compile(r"data:image/[\w.+-]+;base64,([\w+/=]*)")

_ONLY_A_LINK = NoReply(
    "the server sent a link in place of the picture, and links are not followed. Have it send the data, as with "
    """--model-arg 'extra_body={"response_format": "b64_json"}'.""",
    fatal=True,
)


class ImageClient(ChatClient):
    """A served model that draws."""

    def __init__(self, name: str, arguments: ImageArguments, shared_folder: Path | None) -> None:
        super().__init__(name, arguments, shared_folder)
        self._edits = arguments.api == "edits"

    def _content(self, request: Request, uploads: Sequence[Upload]) -> Any:
        if not self._edits:
            return super()._content(request, uploads)
        files = [
            (f"{number}.{upload.media_type.removeprefix('image/')}", upload.content, upload.media_type)
            for number, upload in enumerate(uploads)
        ]
        # The client library sends a list as image[], and one file as image.
        return {"prompt": request.prompt, "image": files if len(files) > 1 else files[0]}

    def _size_seen(self, request: Request, uploads: Sequence[Upload], reply: Reply) -> None:
        return None

    def _fields(self, request: Request, refused: frozenset[str]) -> dict[str, Any]:
        shape = Size(*request.images[0].size)
        if self._edits:
            ours: dict[str, Any] = {"size": _nearest(_SIZES, shape)}
        else:
            ours = {"modalities": ["image", "text"], "image_config": {"aspect_ratio": _nearest(_ASPECTS, shape)}}
        wanted = (ours | self._arguments.fields).items()
        return {name: value for name, value in wanted if name not in refused and value is not None}

    def _post(self, content: Any, fields: dict[str, Any]) -> Any:
        if not self._edits:
            return super()._post(content, fields)
        return self._client.images.with_raw_response.edit(model=self._name, **content, extra_body=fields).http_response

    def _reply_in(self, request: Request, body: Any) -> Reply | NoReply | None:
        match body:
            case {"error": error} if error:
                return None
            case {"data": [{"b64_json": str(encoded)}, *_]} if encoded:
                return _drawn(encoded, body)
            case {"data": [{"url": str(url)}, *_]}:
                return _drawn_at(url, body)
            case {"choices": [{"message": dict(message)}, *_]} if urls := _image_urls(message):
                return _drawn_at(urls[-1], body)  # Those before it are a reasoning model's drafts.
        return completion(body)


def _image_urls(message: dict[str, Any]) -> list[str]:
    urls = []
    for parts in (message.get("content"), message.get("images")):
        for part in parts if isinstance(parts, list) else [parts]:
            match part:
                case {"image_url": {"url": str(url)} | str(url)}:
                    urls.append(url)
                case {"text": str(text)} | str(text):
                    urls += [found[0] for found in _DATA_URL.finditer(text)]
    return urls


def _drawn_at(url: str, body: dict[str, Any]) -> Reply | NoReply:
    return _drawn(url.partition(",")[2], body) if url.startswith("data:") else _ONLY_A_LINK


def _drawn(encoded: str, body: dict[str, Any]) -> Reply | NoReply:
    try:
        picture = Drawing.from_content(base64.b64decode(encoded), "from the server")
    except (ValueError, DataError) as error:
        return NoReply(f"the server's picture is damaged: {error}")
    return Reply("", receipt=receipt_in(body), picture=picture)


def _nearest(shapes: Sequence[str], size: Size) -> str:
    def distortion(shape: str) -> float:
        width, height = map(int, re.split("[x:]", shape))
        return abs(math.log(width / height * size.height / size.width))

    return min(shapes, key=distortion)
