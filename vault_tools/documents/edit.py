"""One checked write. Every writer drafts its changes here, so every guard applies to each."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from vault_tools.core.errors import ConflictError, DocumentIOError
from vault_tools.documents.doctype import TYPE_PROPERTY, UNTYPED, Catalog, DocType
from vault_tools.documents.document import Document, MissingDocumentError, conflict_error, to_json
from vault_tools.documents.ids import with_last_ids
from vault_tools.documents.structure import document_findings, refuse_new_errors
from vault_tools.markdown.note import Note
from vault_tools.markdown.property_edits import set_properties
from vault_tools.markdown.scanner import parse, parse_appended
from vault_tools.markdown.splices import (
    Splice,
    apply_splices,
    blank_line_before,
    newline_of,
    with_newlines,
)
from vault_tools.storage.changes import ERASED, Change, Rename, Step
from vault_tools.storage.files import Encoding, TextFile, digest_of, encode
from vault_tools.storage.store import Store

_MOST_KEPT_SCANS = 32


class Revision(NamedTuple):
    """New text for a note or canvas of any type, with its scans."""

    file: TextFile
    before: Note
    text: str
    after: Note


class Edit:
    """Drafts of files, which `Vault.edit` commits as one change or not at all.

    A draft that would harm its note raises at once, and leaves the other drafts as they were.
    Each method that drafts a document gives it as it will be, for the next step to build on.
    """

    def __init__(
        self, store: Store, catalog: Callable[[], Catalog], scans: dict[str, Note]
    ) -> None:
        """`scans` outlives the edit, so that a writer need not parse what it wrote last."""
        self.store = store
        self._catalog = catalog
        self._scans = scans
        self._changes: dict[str, Change] = {}
        self._drafts: dict[str, TextFile] = {}
        self._renames: list[Rename] = []
        self.own: list[Step] = []  # the core's bookkeeping, which no scope refuses or shows

    @property
    def steps(self) -> list[Step]:
        """The changes drafted so far, for the store to commit."""
        return [*self._changes.values(), *self.own, *self._renames]

    def open_optional(self, path: str, doc_type: DocType) -> Document | None:
        """Read a note with the drafts made so far. None if it is absent."""
        file = self._drafts.get(path) or self.store.read_optional(path)
        if file is None:
            return None
        loaded = self._loaded(file, self._scans.get(file.digest) or parse(file.text), doc_type)
        if not loaded.doc_type.inert:
            loaded.require_merged()
        return loaded

    def open(self, path: str, doc_type: DocType) -> Document:
        """Read a note with the drafts made so far. One that is absent is an error."""
        document = self.open_optional(path, doc_type)
        if document is None:
            raise MissingDocumentError(f"{path} does not exist; create it first")
        return document

    def create(self, path: str, text: str, doc_type: DocType) -> Document:
        """Draft a new note. A file that exists is never overwritten."""
        return self._draft(Document(_absent(path), parse(""), UNTYPED), text, parse(text), doc_type)

    def replace(self, document: Document, text: str) -> Document:
        """Draft new text for a whole note."""
        if text == document.text:
            return document
        return self._draft(document, text, parse(text), document.doc_type)

    def splice(self, document: Document, splices: Iterable[Splice]) -> Document:
        """Replace stretches of a note, each given as start, end and new text."""
        return self.replace(document, apply_splices(document.text, splices))

    def set_properties(self, document: Document, values: Mapping[str, object]) -> Document:
        """Set these properties, and leave every other line as it is."""
        return self.replace(document, set_properties(document.text, values, document.path))

    def append(self, document: Document, addition: str) -> Document:
        """Add text that starts with a heading at the end of a note, without parsing the rest."""
        document.require_writable()
        old, newline = document.text, newline_of(document.text)
        head = old + with_newlines(blank_line_before(old, len(old)), newline)
        addition = with_newlines(addition, newline)
        text = head + addition
        note = parse_appended(document.note, head, addition) if old.endswith("\n") else parse(text)
        return self._draft(document, text, note, document.doc_type)

    def create_note(self, path: str, text: str) -> None:
        """Draft a new note of whatever type its path and text give it."""
        text, note = with_last_ids(path, text, parse(text))
        refuse_new_errors((), document_findings(path, note, self._catalog().type_of(path, note)))
        self._put(_absent(path), text)

    def revise(self, revision: Revision) -> str:
        """Draft new text for a file of whatever type it has, and give its new digest."""
        if revision.text == revision.file.text:
            return revision.file.digest
        self.require_harmless(revision)
        text, _ = with_last_ids(revision.file.path, revision.text, revision.after)
        return self._put(revision.file, text).digest

    def require_harmless(self, revision: Revision) -> None:
        """Raises what `revise` would, and drafts nothing."""
        file, before, text, after = revision
        type_of = self._catalog().type_of
        _refuse_harm(revision, type_of(file.path, before), type_of(file.path, after))
        encode(text, file.encoding, file.path)

    def put_unchecked(self, file: TextFile, text: str) -> str:
        """Draft a file's text with no guard but the scope, and give its digest."""
        return self._put(file, text).digest

    def create_file(self, path: str, content: bytes) -> None:
        """Draft a new file of any kind. One that exists is never overwritten."""
        self._add(Change(path, None, content))

    def overwrite(self, path: str, content: bytes) -> None:
        """Draft a file whatever is there now, which suits one that is derived."""
        self._add(Change(path, self._digest_on_disk(path), content))

    def export(self, path: str, value: object) -> None:
        """Overwrite with JSON, for other programs to read."""
        self.overwrite(path, (to_json(value, indent=2) + "\n").encode())

    def erase(self, path: str) -> None:
        """Remove a file or a whole folder for good, in the trash too. The edit has no history."""
        self.move(path, f"{ERASED}/{os.urandom(8).hex()}")

    def delete(self, path: str) -> None:
        """Delete a file, and the folders that this leaves empty."""
        self._add(Change(path, self._digest_on_disk(path), None))

    def move(self, source: str, destination: str) -> None:
        """Move a file or folder after all else, so drafts use the old paths. No link follows."""
        self._renames.append(Rename(source, destination))

    def _loaded(self, file: TextFile, note: Note, doc_type: DocType) -> Document:
        if len(self._scans) > _MOST_KEPT_SCANS:
            self._scans.clear()
        self._scans[file.digest] = note
        return Document(file, note, doc_type.variant_for(note), self.store)

    def _draft(self, before: Document, text: str, note: Note, doc_type: DocType) -> Document:
        file, new_type = before.file, doc_type.variant_for(note)
        _refuse_harm(Revision(file, before.note, text, note), before.doc_type, new_type)
        if not before.note.unclosed:
            Document(file, note, new_type).require_writable()
        # A note in the plain layout keeps the properties that its own readers expect.
        if TYPE_PROPERTY in note.properties or not self._has_plain_layout(file.path):
            text, note = with_last_ids(file.path, text, note)
        return self._loaded(self._put(file, text), note, doc_type)

    def _has_plain_layout(self, path: str) -> bool:
        doc_type = self._catalog().type_at(path)
        return bool(doc_type and doc_type.plain_layout)

    def _put(self, file: TextFile, text: str) -> TextFile:
        if self._drafts.get(file.path, file).digest != file.digest:
            raise ConflictError(f"{file.path} is drafted already in this edit; build on that draft")
        content = encode(text, file.encoding, file.path)
        self._add(Change(file.path, file.digest or None, content))
        self._drafts[file.path] = file._replace(text=text, digest=digest_of(content))
        return self._drafts[file.path]

    def _add(self, change: Change) -> None:
        if change.content is None or digest_of(change.content) != change.expected:
            self.store.real_path(change.path, writing=True)
        first = self._changes.get(change.path, change)
        self._changes[change.path] = change._replace(expected=first.expected)
        self._drafts.pop(change.path, None)

    def _digest_on_disk(self, path: str) -> str | None:
        old = self.store.read_bytes(path, limit=None)
        return None if old is None else digest_of(old)


def _absent(path: str) -> TextFile:
    return TextFile(path, "", "", Encoding())


def _refuse_harm(revision: Revision, old_type: DocType | None, new_type: DocType | None) -> None:
    file, before, text, after = revision
    if before.conflicts and len(after.conflicts) >= len(before.conflicts):
        raise conflict_error(file.path, before.conflicts[0])
    # What stands in a conflict is not yet the record.
    if old_type and old_type.protected and not before.conflicts:
        kept = new_type.protected(text, after) if new_type and new_type.protected else {}
        for name, value in old_type.protected(file.text, before).items():
            if kept.get(name) != value:
                raise DocumentIOError(
                    f"{file.path}: not written, as it would change the {name}, which is a record "
                    "of what happened; leave that part as it is"
                )
    refuse_new_errors(
        document_findings(file.path, before, old_type),
        document_findings(file.path, after, new_type),
    )
