"""The base of every writer: loads a typed note and drafts checked changes to it."""

from collections.abc import Iterable
from typing import NamedTuple

from vault_tools.core.errors import DocumentIOError, NotFoundError
from vault_tools.documents.doctype import DocType
from vault_tools.documents.structure import (
    Section,
    document_findings,
    find_sections,
    heading_line,
    refuse_new_errors,
)
from vault_tools.markdown.note import Note
from vault_tools.markdown.scanner import parse, parse_appended
from vault_tools.markdown.splices import blank_line_before, newline_of, with_newlines
from vault_tools.storage.changes import Change, new_file, rewritten
from vault_tools.storage.files import Encoding, TextFile, digest_of
from vault_tools.storage.store import Store


class MissingDocumentError(NotFoundError, DocumentIOError):
    """The document has not been created, or someone removed it."""


class Loaded(NamedTuple):
    file: TextFile
    note: Note
    doc_type: DocType

    @property
    def text(self) -> str:
        return self.file.text

    @property
    def path(self) -> str:
        return self.file.path

    def sections(self) -> list[Section]:
        return find_sections(self.note, self.doc_type)

    def section(self, heading: str) -> Section:
        """The section of the spec with this heading. A missing one is an error."""
        specs = self.doc_type.sections
        rank = next(rank for rank, spec in enumerate(specs) if spec.heading == heading)
        sections = self.sections()
        for section in sections:
            if section.rank == rank:
                return section
        self.require_writable()
        line = next((s.heading.line for s in sections if s.rank > rank), self.text.count("\n") + 1)
        raise self.error(line, f'the section is gone; put "{heading_line(specs[rank])}" back')

    def body(self, section: Section) -> str:
        return self.text[section.heading.end : section.end]

    def error(self, line: int, message: str) -> DocumentIOError:
        return DocumentIOError(f"{self.path}:{line}: {message} (line {line})")

    def require_writable(self) -> None:
        if problem := self.note.invalid_properties:
            raise self.error(
                problem.line, f"the properties are not valid YAML: {problem.message}; fix them"
            )
        if problem := self.note.unclosed:
            raise self.error(
                problem.line, f"{problem.message} is never closed, and hides the rest; close it"
            )


class Draft(NamedTuple):
    """A change that passed the type's checks, and the document as it will be."""

    change: Change
    result: Loaded


class Document:
    """Drafts are committed with `Store.transact`, so that several can go as one."""

    def __init__(self, store: Store, path: str, doc_type: DocType) -> None:
        self.store = store
        self.path = path
        self.doc_type = doc_type
        self._known: Loaded | None = None

    def load_optional(self) -> Loaded | None:
        """What is on disk now. It is parsed again only if it is not what we last saw or wrote."""
        file = self.store.read_optional(self.path)
        if file is None:
            return None
        known = self._known
        if known is None or known.file.digest != file.digest:
            known = self._known = self._loaded(file, parse(file.text))
        return known

    def load(self) -> Loaded:
        loaded = self.load_optional()
        if loaded is None:
            raise MissingDocumentError(f"{self.path} does not exist; create it first")
        return loaded

    def creating(self, text: str) -> Draft:
        return self._draft(None, new_file(self.path, text), Encoding(), text, parse(text))

    def replacing(self, loaded: Loaded, text: str) -> Draft:
        change = rewritten(loaded.file, text)
        return self._draft(loaded, change, loaded.file.encoding, text, parse(text))

    def appending(self, loaded: Loaded, addition: str) -> Draft:
        """`addition` starts with a heading. Only it is parsed, however long the document is."""
        loaded.require_writable()
        old, newline = loaded.text, newline_of(loaded.text)
        head = old + with_newlines(blank_line_before(old, len(old)), newline)
        addition = with_newlines(addition, newline)
        text = head + addition
        note = parse_appended(loaded.note, head, addition) if old.endswith("\n") else parse(text)
        return self._draft(loaded, rewritten(loaded.file, text), loaded.file.encoding, text, note)

    def _loaded(self, file: TextFile, note: Note) -> Loaded:
        return Loaded(file, note, self.doc_type.variant_for(note))

    def _draft(
        self, before: Loaded | None, change: Change, encoding: Encoding, text: str, note: Note
    ) -> Draft:
        file = TextFile(self.path, text, digest_of(change.content or b""), encoding)
        after = self._loaded(file, note)
        refuse_new_errors(
            document_findings(self.path, before.note, before.doc_type) if before else (),
            document_findings(self.path, note, after.doc_type),
        )
        if not (before and before.note.unclosed):
            after.require_writable()
        self._known = after
        return Draft(change, after)


def paragraphs(*parts: str | Iterable[str] | None) -> str:
    """The parts that are not empty, a blank line apart. A list is the lines of one part."""
    texts = (
        part if isinstance(part, str) else "\n".join(filter(None, part or ())) for part in parts
    )
    return "\n\n".join(filter(None, texts))
