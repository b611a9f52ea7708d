"""A typed note as it was read, and the JSON files that stand beside it for other programs."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from vault_tools.core.errors import DocumentIOError, NotFoundError, PluginError, VaultError
from vault_tools.core.paths import folder_of
from vault_tools.documents.doctype import DocType
from vault_tools.documents.passage import Passage
from vault_tools.documents.structure import (
    Section,
    duplicate_findings,
    find_sections,
    heading_line,
)
from vault_tools.links.fragments import Anchors
from vault_tools.markdown.note import Note, Problem
from vault_tools.storage.files import TextFile
from vault_tools.storage.store import Store


class MissingDocumentError(NotFoundError, DocumentIOError):
    """The document has not been created, or someone removed it."""


class Document(NamedTuple):
    """A note as it was read: its `path` and `text`, its scan as `note`, and its type."""

    file: TextFile
    note: Note
    doc_type: DocType
    store: Store | None = None

    def beside(self, name: str) -> dict[str, Any]:
        """Read a JSON file in the note's folder. One that is absent or damaged is empty."""
        path = f"{folder_of(self.path)}/{name}".lstrip("/")
        return read_export(self.store, path) if self.store else {}

    @property
    def text(self) -> str:
        """The whole note, properties included."""
        return self.file.text

    @property
    def path(self) -> str:
        """Its path from the vault's root."""
        return self.file.path

    def sections(self) -> list[Section]:
        """The sections that the note's type declares, as far as the note has them."""
        return find_sections(self.note, self.doc_type)

    def passages(self) -> list[Passage]:
        """What is recalled and forgotten of the note: as its type says, or else each section."""
        if self.doc_type.passages:
            try:
                return [*self.doc_type.passages(self)]
            except VaultError:
                raise
            except Exception as error:
                failure = f'the type "{self.doc_type.name}" failed on {self.path}: {error!r}'
                raise PluginError(f"{failure}; report it to its makers") from error
        text, note = self.text, self.note
        anchors, starts = Anchors(note, self.path), [*(h.start for h in note.headings), len(text)]
        opening = text[note.body_start : starts[0]].strip()
        found = [Passage(opening, (note.body_start, starts[0]))] if opening else []
        for heading, end in zip(note.headings, starts[1:], strict=True):
            body, fragment = text[heading.end : end].strip(), anchors.address_around(heading.line)
            found.append(Passage(body, (heading.start, end), fragment, labels=heading.text))
        return found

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
        """The text under a section's heading."""
        return self.text[section.heading.end : section.end]

    def error(self, line: int, message: str) -> DocumentIOError:
        """Make the error for something wrong in a line of this note."""
        return DocumentIOError(f"{self.path}:{line}: {message} (line {line})")

    def require_merged(self) -> None:
        """Raise if the note has a merge conflict."""
        for line in self.note.conflicts:
            raise conflict_error(self.path, line)

    def require_distinct_ids(self) -> None:
        """Raise if a block id stands twice, as when two clones each gave it out."""
        for finding in duplicate_findings(self.path, self.note, self.doc_type):
            if finding.severity == "error":
                raise self.error(finding.line, f"{finding.message}; give one of them a free id")

    def require_understood(self, problems: Iterable[Problem]) -> None:
        """Raise for the first of these problems, with its line."""
        for line, _, reason in sorted(problems):
            raise self.error(line, f"cannot be read: {reason}")

    def require_writable(self) -> None:
        """Raise if the properties are invalid, or a fence or comment would swallow new text."""
        if problem := self.note.invalid_properties:
            raise self.error(
                problem.line, f"the properties are not valid YAML: {problem.message}; fix them"
            )
        if problem := self.note.unclosed:
            raise self.error(
                problem.line, f"{problem.message} is never closed, and hides the rest; close it"
            )


def conflict_error(path: str, line: int) -> DocumentIOError:
    return DocumentIOError(
        f"{path}:{line}: the note has an unresolved merge conflict; keep the lines that are right, "
        f"and delete the <<<<<<<, ======= and >>>>>>> lines (line {line})"
    )


def paragraphs(*parts: str | Iterable[str] | None) -> str:
    """The parts that are not empty, a blank line apart. A list is the lines of one part."""
    texts = (
        part if isinstance(part, str) else "\n".join(filter(None, part or ())) for part in parts
    )
    return "\n\n".join(filter(None, texts))


def to_json(value: object, indent: int | None = None) -> str:
    """Readable JSON that UTF-8 can hold."""
    try:
        text = json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise VaultError(
            f"the data cannot be stored as JSON ({error}); "
            "give text, finite numbers, booleans, lists and dicts"
        ) from None
    return re.sub(r"[\ud800-\udfff]", lambda match: f"\\u{ord(match[0]):04x}", text)


def read_json(store: Store, path: str) -> Any:
    """None if the file is absent."""
    file = store.read_optional(path)
    try:
        return None if file is None else json.loads(file.text)
    except (ValueError, RecursionError) as error:
        raise DocumentIOError(f"{path} is not valid JSON ({error}); fix or delete it") from None


def read_export(store: Store, path: str) -> dict[str, Any]:
    """An export is rewritten from its note, so a damaged one counts as empty."""
    try:
        value = read_json(store, path)
    except DocumentIOError:
        return {}
    return value if isinstance(value, dict) else {}
