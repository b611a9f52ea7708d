"""The part of `Vault` that makes notes."""

from vault_tools.core.errors import ConflictError, VaultError
from vault_tools.core.paths import (
    folder_of,
    is_note,
    name_of,
    portable_name,
    require_linkable,
    without_md,
)
from vault_tools.core.wording import choose_from
from vault_tools.documents.validation import document_findings, refuse_new_errors
from vault_tools.index.lookup import inside_path
from vault_tools.storage.changes import Change, new_file
from vault_tools.vault.workspace import Workspace


class Creating(Workspace):
    def create_note(self, path: str, text: str) -> str:
        """Write a new note, adding `.md` if need be, and give its path. Never overwrites."""
        from vault_tools.markdown.scanner import parse

        self.require_folder()
        path = inside_path(self.root, path)
        path = path if is_note(path) else path + ".md"
        require_linkable(path)
        note = parse(text)
        refuse_new_errors(
            (), document_findings(path, note, self.policy.catalog.type_of(path, note))
        )

        def plan() -> list[Change]:
            if taken := self.store.names_like(folder_of(path), name_of(path)):
                raise ConflictError(f"{path} already exists as {taken[0]}; choose another name")
            return [new_file(path, text)]

        self.store.real_path(path, writing=True)
        self.store.transact(plan)
        return path

    def new_note(self, doc_type: str, name: str) -> str:
        """Make a valid note of a type, in the type's folder unless `name` has one."""
        from vault_tools.documents.templates import new_note_text

        types = self.policy.catalog.by_name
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
        text = new_note_text(kind, title, self.clock(), keep_title=file_name != title)
        folder = folder_of(name) or kind.folder
        return self.create_note(f"{folder}/{file_name}.md" if folder else f"{file_name}.md", text)
