"""New text for one file, and the checks that every edit must pass."""

from collections.abc import Callable
from typing import NamedTuple

from vault_tools.core.errors import ConflictError, DocumentIOError
from vault_tools.documents.doctype import Catalog, DocType
from vault_tools.documents.structure import document_findings, refuse_new_errors
from vault_tools.edits.records import EditResult
from vault_tools.markdown.note import Note
from vault_tools.markdown.scanner import parse
from vault_tools.storage.changes import Change, rewritten
from vault_tools.storage.files import TextFile, decode, digest_of


class Revision(NamedTuple):
    file: TextFile
    before: Note
    text: str
    after: Note

    def checked(self, catalog: Catalog) -> Change:
        """The change to commit, refused if it would harm the note."""
        path = self.file.path
        old_type, new_type = catalog.type_of(path, self.before), catalog.type_of(path, self.after)
        kept = _protected(new_type, self.text, self.after)
        for name, value in _protected(old_type, self.file.text, self.before).items():
            if kept.get(name) != value:
                raise DocumentIOError(
                    f"{path}: not written, as it would change the {name}, which is a record of "
                    "what happened; leave that part as it is"
                )
        refuse_new_errors(
            document_findings(path, self.before, old_type),
            document_findings(path, self.after, new_type),
        )
        change = rewritten(self.file, self.text)
        if self.file.encoding.codec == "cp1252" and not _reads_back(change, self.text):
            raise DocumentIOError(
                f"{path} is saved as Windows-1252, and with this text it would be taken for "
                "UTF-8; save the file as UTF-8 first"
            )
        return change


def plan_revision(
    file: TextFile, edit: Callable[[TextFile, Note], Revision], digest: str | None, catalog: Catalog
) -> tuple[list[Change], EditResult]:
    """An edit of one note that no link has to follow."""
    if digest is not None and digest.strip().lower() != file.digest:
        raise ConflictError(
            f"{file.path} changed since that digest was taken; read it again and retry"
        )
    revision = edit(file, parse(file.text))
    if revision.text == file.text:
        return [], EditResult(file.path, [], 0, file.digest)
    change = revision.checked(catalog)
    return [change], EditResult(file.path, [file.path], 0, digest_after(change))


def digest_after(change: Change) -> str:
    return digest_of(change.content or b"")


def _protected(doc_type: DocType | None, text: str, note: Note) -> dict[str, str]:
    return dict(doc_type.protected(text, note)) if doc_type and doc_type.protected else {}


def _reads_back(change: Change, text: str) -> bool:
    try:
        return decode(change.content or b"")[0] == text
    except DocumentIOError:
        return False
