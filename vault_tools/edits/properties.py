"""Sets and removes one property."""

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.edits.drafts import Revision
from vault_tools.markdown.note import Note
from vault_tools.markdown.property_edits import remove_property, set_properties
from vault_tools.markdown.scanner import parse
from vault_tools.storage.files import TextFile


def with_property(file: TextFile, note: Note, key: str, value: object) -> Revision:
    if not key.strip():
        raise VaultError("a property needs a name")
    try:
        text = set_properties(file.text, {key: value}, file.path)
    except RecursionError:
        raise DocumentIOError(f'the value for "{key}" is nested too deeply; flatten it') from None
    return Revision(file, note, text, parse(text))


def without_property(file: TextFile, note: Note, key: str) -> Revision:
    text = remove_property(file.text, key, file.path)
    return Revision(file, note, text, parse(text))
