"""What the language knows of files: their properties, fields and links."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from posixpath import splitext

from vault_tools.bases.dates import Date, parse_date
from vault_tools.bases.values import (
    Failure,
    File,
    Link,
    Tag,
    Value,
    is_url,
    parse_number,
    tag_key,
    to_text,
)
from vault_tools.core.errors import DocumentIOError, os_reason, warn
from vault_tools.core.paths import PROPERTY_TYPES, fold, folder_of, is_note, name_of, title_of
from vault_tools.index.view import View
from vault_tools.markdown.link_syntax import split_wikilink
from vault_tools.storage.files import decode, read_bytes


def declared_types(root: Path) -> dict[str, str]:
    """Obsidian's type for each property, by its name in lower case."""
    try:
        types = json.loads(decode(read_bytes(root / PROPERTY_TYPES))[0].lstrip("\ufeff"))
        return {fold(name): str(kind) for name, kind in types.get("types", {}).items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, DocumentIOError, ValueError, AttributeError, RecursionError):
        warn(f"{PROPERTY_TYPES} cannot be read as JSON, so types are taken from the values")
        return {}


def wikilink_parts(text: str) -> tuple[str, str | None] | None:
    """The destination and label, if `text` is one wikilink."""
    inner = text[2:-2]
    if not (text.startswith("[[") and text.endswith("]]") and inner) or "[[" in inner:
        return None
    _, _, label, start, end = split_wikilink(inner)
    return inner[start:end], label


def find_key(values: dict[str, Value], name: str) -> str | None:
    """Obsidian ignores the case of a property's name. The exact spelling wins."""
    if name in values:
        return name
    lower = name.lower()
    for key in values:
        if key.lower() == lower:
            return key
    return None


class Files:
    """For one query, under the view's lock."""

    def __init__(self, view: View, types: Mapping[str, str] | None = None) -> None:
        self.view = view
        # Unpacking these is most of what a row costs. To keep all properties would cost more.
        self.raw_properties, self.raw_tags = lru_cache(1)(view.properties), cache(view.tags)
        self._types = cache(lambda: types or declared_types(view.root))
        self.links = cache(self._links)
        self._reached = cache(lambda path: {link.identity for link in self.links(path)})

    def link(self, text: str, source: str, label: str | None = None) -> Link:
        written, own_label = wikilink_parts(text) or (text, None)
        target = None
        if written and not is_url(written):
            target = self.view.resolver.resolve(written.partition("#")[0].strip(), source)
        shown = target if target and self.view.shows(target) else None
        return Link(written, label or own_label, shown)

    def property(self, path: str, name: str) -> Value:
        values = self.raw_properties(path)
        key = find_key(values, name)
        if key is None or (raw := values[key]) is None:
            return None
        if key.lower() == "tags":
            items = raw if isinstance(raw, list) else [raw]
            names = (to_text(self._value(i, "text", path)) for i in items if i is not None)
            return [Tag(name.removeprefix("#")) for name in names]
        return self._value(raw, self._types().get(fold(key), ""), path)

    def properties(self, path: str) -> dict[str, Value]:
        return {key: self.property(path, key) for key in self.raw_properties(path)}

    def _value(self, raw: object, kind: str, path: str) -> Value:
        """A value that does not fit its declared type stays what it is."""
        if isinstance(raw, str):
            if raw.startswith("[[") and wikilink_parts(raw):
                return self.link(raw, path)
            if kind == "number" and (number := parse_number(raw)) is not None:
                return number
            if kind == "checkbox":
                return {"true": True, "false": False}.get(raw.lower(), raw)
            is_dated = kind in ("date", "datetime") or (not kind and raw[4:8:3] == "--")
            if is_dated and (date := parse_date(raw)):
                return Date(date.local) if kind == "datetime" else date
            return raw
        if isinstance(raw, list):
            return [self._value(item, "" if kind == "multitext" else kind, path) for item in raw]
        if isinstance(raw, dict):
            return {key: self._value(item, "", path) for key, item in raw.items()}
        if isinstance(raw, bool) or raw is None:
            return raw
        return str(raw) if kind == "text" else float(str(raw))

    def tags(self, path: str) -> list[Tag]:
        first: dict[str, Tag] = {}
        for name in self.raw_tags(path):
            first.setdefault(tag_key(name), Tag(f"#{name}"))
        return [*first.values()]

    def _links(self, path: str) -> list[Link]:
        """Those in properties, those in the text, and then the embeds."""
        return self.scanned(path, embeds=False) + self.scanned(path, embeds=True)

    def scanned(self, path: str, *, embeds: bool) -> list[Link]:
        note = self.view.note(path) if is_note(path) else None
        links = []
        for link in note.links if note else ():
            if link.embed == embeds:
                written = f"{link.path}#{link.fragment}" if link.fragment else link.path
                label = link.label or " > ".join(filter(None, written.split("#")))
                links.append(self.link(written, path, label))
        return links

    def has_link(self, path: str, link: Link) -> bool:
        return link.identity in self._reached(path)

    def backlinks(self, path: str) -> list[Link]:
        """The app lists them as it happened to index them. Here the shortest path is first."""
        sources = sorted(self.view.may_link_to(path), key=lambda source: (len(source), source))
        wanted = Link(path, None, path)
        return [Link(s, title_of(s), s) for s in sources if self.has_link(s, wanted)]

    def stat(self, path: str) -> os.stat_result:
        try:
            return os.stat(f"{self.view.root}/{path}")
        except OSError as error:
            raise Failure(f"Cannot read {path}: {os_reason(error)}") from None


def _created(stat: os.stat_result) -> float:
    """Python has no time of birth on Linux, so there it is the earliest time that it has."""
    known = stat.st_ctime if sys.platform == "win32" else min(stat.st_ctime, stat.st_mtime)
    return float(getattr(stat, "st_birthtime", known))


FILE_FIELDS: dict[str, Callable[[Files, str], Value]] = {
    "name": lambda _, path: title_of(path),
    "fullname": lambda _, path: name_of(path),
    "basename": lambda _, path: splitext(name_of(path))[0],
    "ext": lambda _, path: splitext(path)[1][1:].lower(),
    "path": lambda _, path: path,
    "folder": lambda _, path: folder_of(path) or "/",
    "file": lambda _, path: File(path),
    "size": lambda files, path: float(files.stat(path).st_size),
    "ctime": lambda files, path: Date.at(_created(files.stat(path)) * 1000),
    "mtime": lambda files, path: Date.at(files.stat(path).st_mtime * 1000),
    "properties": Files.properties,
    "tags": Files.tags,
    "links": lambda files, path: files.links(path),
    "embeds": lambda files, path: files.scanned(path, embeds=True),
    "backlinks": Files.backlinks,
}
