"""Sets and removes one property, which keeps the type that it has."""

import math
import re
from contextlib import suppress
from pathlib import Path

from vault_tools.bases.files import declared_types
from vault_tools.core.errors import DocumentIOError, VaultError, warn
from vault_tools.core.paths import fold
from vault_tools.documents.edit import Revision
from vault_tools.markdown.note import Note
from vault_tools.markdown.property_edits import remove_property, set_properties, typed_value
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.markdown.scanner import parse
from vault_tools.storage.files import TextFile

_LINK = r"!?\[\[[^\[\]]+\]\]"
_LINKS = re.compile(rf"{_LINK}(?:[\s,;]*{_LINK})+[\s,;]*")
_ITEM = re.compile(rf"(?:{_LINK}|\[[^\[\]]*\]\([^()]*\)|[^,\n])+")
_ALWAYS_LISTS = ("tags", "aliases", "cssclasses")
_DECLARED = {"multitext": "list", "tags": "list", "aliases": "list"}
_CHECKED = {"true": True, "yes": True, "false": False, "no": False}


class CommandLineValue(str):
    """A value from a command line, where `7` and `true` need not be text."""


def with_property(
    file: TextFile, note: Note, key: str, value: object, root: Path, as_text: bool
) -> Revision:
    if not key.strip():
        raise VaultError("a property needs a name")
    try:
        if isinstance(value, str):
            value = str(value) if as_text else _meant(value, key, _type_of(root, note, key))
        text = set_properties(file.text, {key: value}, file.path)
    except RecursionError:
        raise DocumentIOError(f'the value for "{key}" is nested too deeply; flatten it') from None
    return Revision(file, note, text, parse(text))


def without_property(file: TextFile, note: Note, key: str) -> Revision:
    text = remove_property(file.text, key, file.path)
    return Revision(file, note, text, parse(text))


def _type_of(root: Path, note: Note, key: str) -> str | None:
    value = PropertyReader(note.properties).get(key)
    for kind, name in ((list, "list"), (bool, "checkbox"), (int, "number"), (float, "number")):
        if isinstance(value, kind):
            return name
    if declared := declared_types(root).get(fold(key)):
        return _DECLARED.get(declared, declared)
    return "list" if key.lower() in _ALWAYS_LISTS else None if value is None else "text"


def _meant(given: str, key: str, kind: str | None) -> object:
    text = given.strip()
    guess = typed_value(text)
    if _LINKS.fullmatch(text):
        return re.findall(_LINK, text)
    if kind not in ("list", "checkbox", "number"):
        stays_text = kind == "text" and isinstance(guess, int | float)
        is_typed = isinstance(given, CommandLineValue) and not stays_text
        return typed_value(str(given)) if is_typed else str(given)
    if guess is None or not text:
        return [] if kind == "list" and not text else None
    if kind == "list":
        items = re.findall(r"[^\s,#]+" if key.lower() == "tags" else _ITEM, text)
        return guess if isinstance(guess, list) else [*filter(None, map(str.strip, items))]
    if kind == "checkbox" and text.lower() in _CHECKED:
        return _CHECKED[text.lower()]
    if kind == "number":
        for number in (int, float):
            with suppress(ValueError, OverflowError):
                if math.isfinite(value := number(text)):
                    return value
        # A program that gives words has asked for text.
        if not isinstance(given, CommandLineValue):
            warn(f'"{key}" was a number, and is text now')
            return given
    wanted = "true or false" if kind == "checkbox" else "a number such as 1.5"
    raise VaultError(
        f'"{key}" is a {kind}, which {text!r:.60} is not; give {wanted}, ask for text, '
        "or remove the property first"
    )
