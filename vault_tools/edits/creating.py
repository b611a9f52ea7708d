"""Plans new notes."""

from datetime import datetime

from vault_tools.core.errors import ConflictError, VaultError
from vault_tools.core.paths import folder_of, name_of, portable_name, without_md
from vault_tools.core.wording import choose_from
from vault_tools.documents.doctype import Catalog
from vault_tools.documents.edit import Edit
from vault_tools.documents.templates import new_note_text


def plan_note(edit: Edit, path: str, text: str) -> None:
    edit.create_note(path, text)
    if taken := edit.store.names_like(folder_of(path), name_of(path)):
        raise ConflictError(f"{path} already exists as {taken[0]}; choose another name")


def typed_note(catalog: Catalog, doc_type: str, name: str, now: datetime) -> tuple[str, str]:
    """The path and text of a valid note of a type."""
    types = catalog.by_name
    if doc_type not in types:
        choices = [name for name, kind in types.items() if not kind.written_by]
        raise VaultError(f'there is no type "{doc_type}"; {choose_from(doc_type, choices)}')
    kind = types[doc_type]
    if kind.written_by:
        raise VaultError(f"notes of type {doc_type} are made by {kind.written_by}; use that")
    title = without_md(name_of(name)).strip()
    if not title:
        raise VaultError("the note needs a name")
    file_name = portable_name(title, max_length=200)
    text = new_note_text(kind, title, now, keep_title=file_name != title)
    folder = folder_of(name) or kind.folder
    return f"{folder}/{file_name}.md" if folder else f"{file_name}.md", text
