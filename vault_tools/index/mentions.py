"""Where a file or folder is named in a form that only some plugin or setting understands.

Nothing says for sure that such text is a path, so it is never rewritten.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from vault_tools.core.errors import DocumentIOError, warn
from vault_tools.core.paths import SETTINGS_FILE, TEMPLATER_SETTINGS, fold, folder_of, name_of
from vault_tools.index.view import View
from vault_tools.links.resolver import Resolver
from vault_tools.markdown.link_syntax import WIKILINK, split_wikilink
from vault_tools.markdown.note import Note
from vault_tools.storage.files import decode, read_bytes

MentionKind = Literal["dataview", "property", "bookmark", "setting"]

_BOOKMARKS = ".obsidian/bookmarks.json"
# In each file, the keys whose values are paths from the root, at any depth.
_SETTINGS = {
    _BOOKMARKS: ("path",),
    ".obsidian/app.json": ("attachmentFolderPath", "newFileFolderPath", "userIgnoreFilters"),
    ".obsidian/templates.json": ("folder",),
    ".obsidian/daily-notes.json": ("folder", "template"),
    ".obsidian/zk-prefixer.json": ("folder", "template"),
    ".obsidian/note-composer.json": ("template",),
    TEMPLATER_SETTINGS: (
        *("templates_folder", "user_scripts_folder", "folder", "template"),
        *("startup_templates", "enabled_templates_hotkeys"),
    ),
    SETTINGS_FILE: ("ignore", "ignore_links"),
}
_NEVER_PATHS = ("tags", "aliases", "cssclasses")
_PATH_KEY = re.compile(r"(?i)(?:folder|path|directory)s?\Z")
_LONGEST_PATH = 1024


class PathMention(NamedTuple):
    kind: MentionKind
    path: str  # of the note or settings file that holds it
    line: int
    text: str
    is_path: bool = True  # False if only a slash or an extension can show that it is one

    @property
    def name(self) -> str:
        if self.text.startswith("[["):
            return split_wikilink(self.text[2:-2])[0]
        return self.text.strip().partition("#")[0].replace("\\", "/")

    def file(self, resolver: Resolver) -> str | None:
        """The file that it names, if any."""
        name = self.name
        if not name or name.endswith("/"):
            return None
        if self.text.startswith("[["):
            return resolver.resolve(name, self.path)
        if self.kind in ("bookmark", "setting"):
            return resolver.resolve("/" + name.lstrip("/"), self.path)
        target = resolver.resolve(name, self.path)
        # Unlike a link, it means whole names, and `Node.js` is not the note of that name.
        tail = "/" + fold(posixpath.normpath(name)).lstrip("./")
        tails = (tail, tail + ".md") if self.is_path or "/" in name else (tail,)
        return target if target and f"/{fold(target)}".endswith(tails) else None

    def places(self) -> tuple[str, ...]:
        """Where it leads as a plain path, folded: from the root, or from its note."""
        name = fold(self.name)
        if self.text.startswith("[[") or not (self.is_path or "/" in name or "." in name):
            return ()
        beside = [posixpath.join(fold(folder_of(self.path)), name)] * (self.kind == "property")
        return tuple(posixpath.normpath(place) for place in (name.lstrip("/"), *beside))


def mentions_in_vault(view: View) -> Iterator[PathMention]:
    """Candidates, most of which name nothing."""
    for path, note in view.notes():
        for line, text, is_path in note.mentions:
            yield PathMention("dataview", path, line, text, is_path)
        if note.properties and not ((kind := view.catalog.type_of(path, note)) and kind.inert):
            yield from _in_properties(path, note)
    for path, keys in _SETTINGS.items():
        yield from _in_settings(view, path, keys)


def _in_properties(path: str, note: Note) -> Iterator[PathMention]:
    for span in note.property_spans:
        if span.key.lower() in _NEVER_PATHS:
            continue
        for key, value in _strings(span.key, note.properties.get(span.key)):
            if "[[" in value:  # Only a value that is wholly one link is kept as a link.
                for link in re.findall(WIKILINK, value):
                    if link != value.removeprefix("!"):
                        yield PathMention("property", path, span.line, link)
            elif len(value) < _LONGEST_PATH and "://" not in value and "](" not in value:
                is_path = _PATH_KEY.search(key) is not None
                if is_path or "/" in value or "." in name_of(value):
                    yield PathMention("property", path, span.line, value, is_path)


def _in_settings(view: View, path: str, keys: tuple[str, ...]) -> Iterator[PathMention]:
    import tomllib

    try:
        text = decode(read_bytes(f"{view.root}/{path}"))[0]
        values = tomllib.loads(text) if path == SETTINGS_FILE else json.loads(text.strip() or "{}")
        found = [value for key, value in _strings("", values) if key in keys and value.strip("./")]
    except (FileNotFoundError, NotADirectoryError):
        return
    except (OSError, ValueError, DocumentIOError, RecursionError) as error:
        warn(f"{path} cannot be read ({error}), so the paths in it are not looked at")
        return
    position = 0
    for value in found:
        written = json.dumps(value, ensure_ascii=False)
        at = max(text.find(written, position), position)
        position = at + 1
        kind: MentionKind = "bookmark" if path == _BOOKMARKS else "setting"
        yield PathMention(kind, path, text.count("\n", 0, at) + 1, value)


def _strings(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each string at any depth, with the nearest key."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for pair in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _strings(*pair)
