"""The parts of a chat message as plain data, with the files in them taken out."""

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from vault_tools.documents.document import to_json
from vault_tools.features.memory.conversation_note import Item, Role

Fields = dict[str, Any]

_DATA_URL = re.compile(r"data:([\w.+/-]*)(?:;[\w=.-]+)*;base64,(.*)", re.DOTALL)
_HOLDERS = ("image_url", "file", "input_audio", "audio", "source", "content")
_FOR_THE_PROVIDER = re.compile(r"encrypted_\w+|cache_control")
# For bytes that come with no type, as an assistant's audio does.
_STARTS = {b"%PDF": "pdf", b"RIFF": "wav", b"ID3": "mp3", b"fLaC": "flac", b"OggS": "ogg"}


def fields(value: object) -> Fields:
    """The entries of a dict, or the attributes of an object, that are not None."""
    found = value if isinstance(value, Mapping | BaseModel) else getattr(value, "__dict__", {})
    return {key: each for key, each in dict(found).items() if each is not None}


def first(holder: Fields, *keys: str) -> Any:
    return next((holder[key] for key in keys if key in holder), None)


def listed(value: object) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | BaseModel):
        return [*value]
    return [] if value is None else [value]


def attachments(part: object, role: Role = "media", name: str = "") -> list[Item]:
    """A part that is not text: its bytes, an image's URL, or failing those its JSON."""
    if part is None:
        return []
    files: list[Item] = []
    data = plain(part, files)
    inner = _flat(fields(part))
    url, kind = first(inner, "url", "image_url"), str(first(fields(part), "type", "kind"))
    if "image" in kind and re.fullmatch(r"https?://\S+", str(url)):
        return [Item(role, url, "image")]
    if data and not (files and data == files[0].name):
        data = {role: data} if role == "attachment" else data
        files.insert(0, Item(role, data if isinstance(data, str) else to_json(data), name))
    return [each._replace(role=role) for each in files]


def plain(value: Any, files: list[Item]) -> Any:
    """`value` as JSON's types. Each file in it is added to `files`, and leaves its name."""
    is_object = isinstance(value, BaseModel | SimpleNamespace) or is_dataclass(value)
    if file := _file({"data": value} if isinstance(value, str | bytes) else fields(value)):
        files.append(file)
        return file.name
    if is_object or (isinstance(value, Mapping) and "type" in value):
        value = {k: v for k, v in fields(value).items() if not _FOR_THE_PROVIDER.fullmatch(str(k))}
    if isinstance(value, Mapping):
        return {str(key): plain(each, files) for key, each in value.items()}
    if isinstance(value, str):
        return value
    if isinstance(value, Iterable):
        return [plain(each, files) for each in value]
    return to_jsonable_python(value, fallback=str, inf_nan_mode="null")


def _flat(part: Fields) -> Fields:
    return part | next(filter(None, (fields(part.get(key)) for key in _HOLDERS)), {})


def _file(part: Fields) -> Item | None:
    """None unless the part is a file's bytes, or their base 64."""
    if not part.keys() & {"type", "kind", "part_kind"} and part.keys() != {"data"}:
        return None  # A tool's own data, of which more than the file must be kept.
    inner = _flat(part)
    data = first(inner, "file_data", "base64", "data", "url", "image_url")
    form = part.get("type") in ("image", "audio", "input_audio") and inner.get("format")
    media = str(first(inner, "media_type", "mime_type", "mimeType") or form or "").lower()
    name = str(inner.get("filename", ""))
    if isinstance(data, str):
        if url := _DATA_URL.fullmatch(data):
            media, data = url[1].lower(), url[2]
        elif inner.get("type") == "text" or not (media or {"file_data", "transcript"} & {*inner}):
            return None
        try:
            data = base64.b64decode("".join(data.split()), b"-_", validate=True)
        except ValueError:
            return None
    if not isinstance(data, bytes):
        return None
    subtype = re.sub(r".*/(x-)?", "", media.replace("audio/mpeg", "mp3"))
    suffix = "txt" if media.startswith("text/") else subtype if subtype.isalnum() else ""
    suffix = suffix or next((each for start, each in _STARTS.items() if data.startswith(start)), "")
    if not name:
        kind = re.search("image|audio|video", f"{media} {part.get('type')}")
        name = f"{kind[0] if kind else 'file'}.{suffix or 'bin'}"
    elif suffix and not name.lower().endswith((f".{suffix}", ".jpg")):
        name += f".{suffix}"
    return Item("media", "", name, data=data)
