"""The changes that one `forget` will make, as each type of note drafts them."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.paths import folder_of, glob_matcher, is_canvas, is_note
from vault_tools.documents.doctype import UNTYPED, Catalog, DocType
from vault_tools.documents.document import Document, read_export, to_json
from vault_tools.documents.edit import Edit
from vault_tools.documents.own_words import FORGOTTEN, Content
from vault_tools.documents.passage import Passage, Span
from vault_tools.links.fragments import Anchors
from vault_tools.markdown.canvas import parse_canvas
from vault_tools.markdown.note import SECOND_HALF, Link, Note
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.spans import blanked
from vault_tools.markdown.splices import Splice, apply_splices
from vault_tools.storage.files import TextFile, decode
from vault_tools.storage.store import Store

# What our writers put behind a link: its path as the caller spelt it, or what it is cited for.
_BEHIND_LINK = re.compile(r' \([^\s()]*[/_.][^()\n]*\)| - ".*"')
# A line, with those that are indented under it.
_ENTRY = re.compile(r"(?m)^([ \t]*)\S.*(?:\n\1[ \t]+\S.*)*\n?")
CONFLICT_MARKER = re.compile(r"(?m)^(?:[<|>]{7}(?: .*)?|={7})\r?$\n?")


class _View(Protocol):
    """What an erasure needs of a `View`, which stands a layer above."""

    @property
    def catalog(self) -> Catalog: ...
    def doc_type(self, path: str) -> DocType | None: ...
    def resolve(self, source: str, link: Link) -> tuple[str | None, str]: ...


class Erasure:
    """What a type's `erase` and `drop_references` draft with. Nothing is written until the end.

    Each method that changes a note returns it as it will be, for the next step to build on.
    """

    def __init__(
        self,
        store: Store,
        view: _View,
        folder: str,
        files: Sequence[str],
        matches: Callable[[str], bool] | None,
    ) -> None:
        self._store, self._view, self._matches = store, view, matches
        self._content = Content(view.catalog)
        self._on_disk: dict[str, Document | None] = {}
        self._exports: dict[str, bytes] = {}
        self._in_folder: dict[str, list[str]] = {}
        for path in files:
            place = path
            while (place := folder_of(place)).startswith(folder):
                self._in_folder.setdefault(place, []).append(path)
        self.folder = folder  # the user's
        self.files = files  # all in that folder, in order
        self.removed: set[str] = set()
        self.drafts: dict[str, Document] = {}
        self.shortened: set[str] = set()  # the drafts that lose text, and not just links
        self.moves: dict[str, str] = {}  # the new path of each note whose name holds the text
        self.logged: list[str] = []

    @property
    def is_by_text(self) -> bool:
        """Whether some text is being forgotten, and not a turn, an address or everything."""
        return self._matches is not None

    def matches(self, text: str) -> bool:
        """Whether some plain text has what is being forgotten."""
        return bool(self._matches and self._matches(text))

    def holds(self, document: Document, markdown: str) -> bool:
        """Whether a piece of a note has the text, other than as a label of the note's writer."""
        return self.matches(self._content.of_body(markdown, document.doc_type))

    def move(self, path: str, new: str) -> None:
        """Give a note another name in its folder. Links to it follow."""
        if new != path:
            self.moves[path] = new
            self.shortened.add(path)

    def log(self, line: str) -> None:
        """Add ids to the user's list of what was forgotten, which other copies of the vault get."""
        self.logged.append(line)

    def before(self, path: str) -> Document | None:
        """Read a note as it is on disk."""
        self.open(path)
        return self._on_disk[path]

    def open(self, path: str) -> Document | None:
        """Read a note or canvas as it is drafted. None if it is absent, removed or no text."""
        if path not in self._on_disk:
            self._on_disk[path] = None
            with suppress(DocumentIOError):
                is_scanned = is_note(path) or is_canvas(path)
                file = self._store.read_optional(path) if is_scanned else None
                self._on_disk[path] = file and self.document_of(file)
        return None if path in self.removed else self.drafts.get(path) or self._on_disk[path]

    def document_of(self, file: TextFile) -> Document:
        """Scan a text that need not be on disk."""
        note = parse_canvas(file.text) if is_canvas(file.path) else parse(file.text)
        doc_type = self._view.catalog.type_of(file.path, note) or UNTYPED
        return Document(file, note, doc_type, self._store)

    def type_of(self, path: str) -> DocType | None:
        """The type that a note had before anything was removed."""
        return self._view.doc_type(path)

    def target(self, document: Document, link: Link) -> str | None:
        """The path that a link led to before anything was removed."""
        return self._view.resolve(document.path, link)[0]

    def dead_links(self, document: Document) -> list[Link]:
        """The note's links to a file, heading or block that goes."""
        return [link for link in document.note.links if self._is_dead(document.path, link)]

    def _is_dead(self, source: str, link: Link) -> bool:
        target, status = self._view.resolve(source, link)
        if target in self.shortened and target in self.drafts and link.fragment and status == "ok":
            return Anchors(self.drafts[target].note, target).status(link.fragment) != "ok"
        return target in self.removed

    def remove(self, path: str, doc_type: DocType | None = None) -> None:
        """Remove a file. Given its type, the files that such a note owns go too."""
        for each in (path, *(self.owned_by(path, doc_type) if doc_type else ())):
            if self._store.exists(each):
                self.removed.add(each)
                self.drafts.pop(each, None)
                self.moves.pop(each, None)

    def owned_by(self, path: str, doc_type: DocType) -> list[str]:
        """The files that go with a note of that type at that path."""
        folder, fits = folder_of(path), glob_matcher((*doc_type.exports, *doc_type.owns))
        beside = self._in_folder.get(folder, ()) if doc_type.exports or doc_type.owns else ()
        return [each for each in beside if fits(each[len(folder) + 1 :])]

    def replace(self, document: Document, text: str) -> Document:
        """Give a note new text."""
        if text != document.text:
            document = self.document_of(document.file._replace(text=text))
            self.drafts[document.path] = document
        return document

    def cut(
        self, document: Document, spans: Iterable[Span], also: Iterable[Splice] = ()
    ) -> Document:
        """Take stretches out of a note. The markers of a merge conflict stay."""
        text, splices = document.text, [*also]
        for start, end in spans:
            markers = CONFLICT_MARKER.findall(text, start, end) if document.note.conflicts else ()
            # What stood between two blank lines takes one of them along.
            is_apart = re.search(r"\n\r?\n\Z", text[max(start - 3, 0) : start]) and not markers
            blank = re.match(r"\r?\n", text[end : end + 2]) if is_apart else None
            splices.append(Splice(start, end + (blank.end() if blank else 0), "".join(markers)))
        if splices:
            self.shortened.add(document.path)
        return self.replace(document, _spliced(text, splices))

    def cut_entries(self, document: Document, start: int, end: int) -> Document:
        """Cut each row, item or line of a stretch that holds the text or links to what goes."""
        text, dead = document.text, [link.start for link in self.dead_links(document)]
        # A link to a note that moves is about to lose the old name.
        moving = (k for k in document.note.links if self.target(document, k) in self.moves)
        said = blanked(text, sorted((link.start, link.end) for link in moving))
        spans = [
            (first, last)
            for first, last in (entry.span() for entry in _ENTRY.finditer(text, start, end))
            # A table would be lost with its first row.
            if not text.startswith("|--", last)
            and (any(first <= at < last for at in dead) or self.holds(document, said[first:last]))
        ]
        return self.cut(document, spans)

    def exported(self, path: str) -> dict[str, Any]:
        """Read a JSON file as it is drafted. One that is absent or damaged is empty."""
        drafted = self._exports.get(path)
        return dict(json.loads(drafted)) if drafted else read_export(self._store, path)

    def export(self, path: str, value: object) -> None:
        """Overwrite a file with JSON, or with nothing for None."""
        if value is None or value != self.exported(path):
            self._exports[path] = b"" if value is None else f"{to_json(value, 2)}\n".encode()

    def erase(self, document: Document, passages: Collection[Passage]) -> None:
        """Erase passages in the way of the note's type."""
        doc_type = document.doc_type
        for path in (path for passage in passages for path in passage.files):
            if path.startswith(f"{self.folder}/"):
                self.remove(path)
        if doc_type.erase:
            return doc_type.erase(self, document, passages)
        spans = [passage.span for passage in passages if passage.span]
        headings = {heading.start: heading for heading in document.note.headings}
        if len(spans) < len(passages):
            return self.remove(document.path, doc_type)
        if doc_type.sections and not doc_type.passages:  # The type needs its headings.
            spans = [(headings[a].end if a in headings else a, b) for a, b in spans]
        # Without its heading, a section would pass for a part of the one above.
        titles = [headings[a] for a, b in spans if a in headings and headings[a].end == b]
        spans = [span for span in spans if span not in [(h.start, h.end) for h in titles]]
        retitled = (Splice(h.text_start, h.text_start + len(h.text), FORGOTTEN) for h in titles)
        document = self.cut(document, spans, retitled)
        if not document.text[document.note.body_start :].strip():
            self.remove(document.path, doc_type)
        return None

    def unlinked(self, document: Document, links: Iterable[Link]) -> str:
        """The note's text without these links. A person's link leaves the label they wrote."""
        is_ours = document.doc_type.indivisible and document.path.startswith(f"{self.folder}/")
        links = sorted(links, key=lambda link: link.start)
        text = _spliced(document.text, _unlinking(document.text, links, is_ours))
        return _without_cards(text, links)

    def bytes_of(self, path: str) -> bytes:
        """A file as it will be."""
        if path in self.drafts:
            return self.drafts[path].text.encode(errors="replace")
        if path in self._exports:
            return self._exports[path]
        return self._store.read_bytes(path, limit=None) or b""

    @property
    def changed(self) -> set[str]:
        """The files that stay, with other content."""
        exports = filter(self._store.exists, self._exports)
        return {*self.drafts, *self.moves, *exports} - self.removed

    def draft(self, edit: Edit) -> None:
        """Put all of it into one edit."""
        for path, document in self.drafts.items():
            on_disk = self._on_disk[path]
            assert on_disk is not None
            edit.put_unchecked(on_disk.file, document.text)
        for path in self._exports.keys() - self.removed:
            edit.overwrite(path, self._exports[path])
        for path in sorted(self.removed):
            edit.delete(path)
        for path, new in self.moves.items():
            edit.move(path, new)


def scanned(catalog: Catalog, path: str, data: bytes | None) -> Document:
    """One version of a note, with LF line ends. One that is absent or no text is empty."""
    text, encoding = decode(b"")
    with suppress(DocumentIOError):
        text, encoding = decode(data or b"")
    note = parse(text := text.replace("\r\n", "\n"))
    file = TextFile(path, text, "", encoding)
    return Document(file, note, catalog.type_of(path, note) or UNTYPED)


def whole_lines(text: str, start: int, end: int) -> Span:
    """Widen a span to the start of its first line, and past the end of its last."""
    return text.rfind("\n", 0, start) + 1, text.find("\n", max(start, end - 1)) + 1 or len(text)


def entries_at(text: str, offsets: Iterable[int]) -> list[Span]:
    """The line at each offset, with those that are indented under it."""
    found = (_ENTRY.match(text, text.rfind("\n", 0, offset) + 1) for offset in offsets)
    return [entry.span() for entry in found if entry]


def section_span(note: Note, title: str) -> Span:
    """The text under the second-level heading that starts so; empty if there is none."""
    for position, heading in enumerate(note.headings):
        if heading.level == 2 and heading.text.lower().startswith(title.lower()):
            return heading.end, note.section_end(position)
    return 0, 0


def _spliced(text: str, splices: Iterable[Splice]) -> str:
    """Of splices that overlap, the first grows to cover the rest."""
    apart: list[Splice] = []
    for splice in sorted(splices, key=lambda each: (each.start, -each.end)):
        if not apart or apart[-1].end <= splice.start:
            apart.append(splice)
        elif apart[-1].end < splice.end:
            apart[-1] = apart[-1]._replace(end=splice.end)
    return apply_splices(text, apart)


def _unlinking(text: str, dead: list[Link], is_ours: bool) -> Iterator[Splice]:
    for before, link in zip([None, *dead], dead, strict=False):
        if link.kind == "canvas":
            continue
        end, label = link.end, None if is_ours or link.embed else link.label
        if is_ours and not link.quoted and (behind := _BEHIND_LINK.match(text, end)):
            end = behind.end()
        if link.dual == SECOND_HALF and before:
            yield Splice(before.end, end, "")
        else:
            # Within YAML or JSON, only plain words are sure to leave the value whole.
            is_plain = re.fullmatch(r"[\w ]+" if link.quoting != "none" else r"[^\n]+", label or "")
            yield Splice(link.start, end, str(label) if is_plain else FORGOTTEN)


def _without_cards(canvas: str, dead: Iterable[Link]) -> str:
    """A card that showed a file becomes one of text, so its place and its arrows stay."""
    files = {(link.path, link.fragment) for link in dead if link.kind == "canvas"}
    if not files:
        return canvas
    data = json.loads(canvas)
    for node in data["nodes"]:
        shown = isinstance(node, dict) and (node.get("file"), str(node.get("subpath") or "")[1:])
        if shown in files:
            node.pop("subpath", None)
            del node["file"]
            node |= {"type": "text", "text": FORGOTTEN}
    return json.dumps(data, indent="\t", ensure_ascii=False)
