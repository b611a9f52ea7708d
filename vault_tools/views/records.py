"""Each file as the page shows it: a note's HTML, a canvas's cards, a base's tables."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache, partial
from html import escape
from typing import Any
from urllib.parse import quote

from vault_tools.bases.results import Linked
from vault_tools.core.clock import with_offset
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import is_base, is_canvas, is_note, is_scanned, title_of
from vault_tools.core.wording import one_line
from vault_tools.documents.passage import Span
from vault_tools.documents.statements import statements_in
from vault_tools.index.sections import document_in
from vault_tools.links.fragments import block_id_of
from vault_tools.markdown.escaping import unescape_inline
from vault_tools.markdown.front_matter import find_block, load_yaml
from vault_tools.markdown.html import render, web_link, with_web_links
from vault_tools.markdown.html_source import label_of, line_starts
from vault_tools.markdown.inline import whole_link
from vault_tools.markdown.note import FIRST_HALF, Link, Locator, Note
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.spans import HIDDEN, blanked, comment_spans
from vault_tools.views.selection import Selection
from vault_tools.views.tables import Record, Tables, value_html

_IMAGE_SIZE = re.compile(r"(?:^|\|)\s*([0-9]{1,4})(?:x[0-9]+)?\s*$")
_NUMBER_IN_REPR = re.compile(r"[ \[]-?(?:\d|inf|nan)")
_ONE_TAG = re.compile(r"#?[^\s,#]+")
_ENDS = re.compile(r"(?i)(?:expires|until)\**:")
_QUESTION = re.compile(r"(?m)^#+ .*User Query\s+(?:\*\*[\w ]+:\*\*\s*)?([^#\s].*)")
# An SVG in an `img` runs no script and loads nothing.
_IMAGE_NAME = re.compile(r"(?ai)\.(avif|bmp|gif|jpe?g|png|svg|webp)\Z")
_SUBTYPES = {"jpg": "jpeg", "svg": "svg+xml"}


def image_type(path: str) -> str | None:
    name = _IMAGE_NAME.search(path)
    return name and "image/" + _SUBTYPES.get(name[1].lower(), name[1].lower())


@lru_cache(maxsize=2**14)  # Quoting is slow, and targets recur.
def _encoded(text: str) -> str:
    """As `encodeURIComponent` gives it."""
    return quote(text, safe="!*'()", errors="replace")


def place_url(path: str, fragment: str = "") -> str:
    return f"#/{_encoded(path)}" + (f"%23{_encoded(fragment)}" if fragment else "")


class Library:
    """The records of the selected files in their order, and after them those of the tables."""

    def __init__(self, selection: Selection, now: datetime) -> None:
        self.view, self._excluded = selection.view, selection.excluded
        self.numbers = {path: number for number, path in enumerate(selection.graph)}
        self.records: list[Record] = [{} for _ in self.numbers]
        self.images: list[tuple[str, str]] = []  # each with the file that uses it, first
        self.tables = Tables(selection, now, self.records, self._cell_link)
        self.question = cache(self._question)
        self.about: dict[str, Record] = {}  # for the index, from a note's passages
        self._real, self._now = selection.real, with_offset(now)
        for path, number in self.numbers.items():
            self.records[number] = self._record(path)

    def _record(self, path: str) -> Record:
        if not is_scanned(path):
            if image_type(path):
                return {"problem": "no note on this page uses it"}
            return {"problem": "the page holds notes, canvases, bases and images only"}
        text, note, _ = self.view.read(path) or ("", None, "")
        if note is None:
            problem = self.view.unreadable.get(path, "it could not be read")
            return {"problem": problem.replace(str(self.view.root), "")}
        site = _Site(self, path)
        if is_base(path):
            return {"html": self.tables.all_views(path, text)}
        if is_canvas(path):
            return {"html": "".join(site.cards(text))}
        doc_type = self.view.doc_type(path)
        # The index keeps no links of an inert note, but a reader can follow them.
        note = parse(text) if doc_type and doc_type.inert else note
        claims = statements_in(path, text, note) if note.blocks and _ENDS.search(text) else []
        ends = {str(claim.id).lower(): claim.ended_at or claim.expires_at for claim in claims}
        states = {name: "ended" for name, end in ends.items() if self._is_past(end)}
        parts = {}
        if doc_type and doc_type.passages and not doc_type.indivisible:
            with suppress(VaultError):
                parts = dict(self._parts(path, text, states))
        return {**site.note(text, note, parts), "states": states}

    def _is_past(self, time: datetime | None) -> bool:
        return time is not None and with_offset(time) <= self._now

    def _parts(self, path: str, shown: str, states: dict[str, str]) -> Iterator[tuple[str, Span]]:
        """Each exchange or fact, with its span in the text that is shown. Fills in `states`."""
        # Only the real text has the comments by which a note's type may tell its parts.
        text, note, _ = self._real.read(path) or ("", None, "")
        passages = document_in(self._real, path, text, note).passages() if note else []
        locate, starts = Locator(text), [*line_starts(shown), len(shown)]
        for each in passages:
            if not (each.span and each.text) or each.kind == "note":
                continue
            first, last = locate(each.span[0])[0], locate(each.span[1] - 1)[0]
            name = (block_id_of(each.fragment) or f"line={first}").lower()
            if each.messages:
                self.about.setdefault(path, {"at": each.at and each.at.isoformat()})
            else:
                self.about[path] = {"states": each.kind}
                states[name] = "ended" if self._is_past(each.until) else "current"
            if last < len(starts):  # The note may have been saved again since.
                yield name, (starts[first - 1], starts[last])

    def _question(self, path: str) -> str:
        """A conversation's title, or what a turn was asked, since all turns have one name."""
        doc_type = self.view.doc_type(path)
        read = self.view.read(path) if doc_type and doc_type.ranks_as == "turn" else None
        if not (doc_type and read and read[1]):
            return ""
        if not doc_type.indivisible:
            return one_line(str(read[1].properties.get("title") or title_of(path)), 200)
        text, note = read[0], read[1]
        text = blanked(text, comment_spans(text, note.body_start, html=True))
        asked = _QUESTION.search(text.replace(HIDDEN, ""), note.body_start)
        return one_line(next(iter(note.aliases), unescape_inline(asked[1]) if asked else ""), 200)

    def tags_around(self, target: str | None, fragment: str, problem: str = "") -> tuple[str, str]:
        """For the label of a link."""
        if target is None:
            return '<span class="broken" title="No file has this name">', "</span>"
        if target not in self.numbers:
            name = "This file" if target in self._excluded else escape(target)
            return f'<span class="outside" title="{name} is not on this page">', "</span>"
        state = f'class="broken" title="{problem}"' if problem else 'class="internal"'
        return f'<a {state} href="{place_url(target, fragment)}">', "</a>"

    def _cell_link(self, link: Linked) -> str:
        target, destination, label = link.target, link.destination, link.label
        if target is None and "://" in destination:
            return escape(label).join(web_link(destination))
        if target in self.numbers and label == title_of(target):
            label = self.question(target) or label
        fragment = destination.partition("#")[2] if destination != target else ""
        return escape(label).join(self.tags_around(target, fragment))


class _Site:
    """Where the links of one file lead."""

    def __init__(self, library: Library, path: str) -> None:
        self._library, self._path = library, path
        self._resolve = cache(partial(library.view.resolve, path))
        self.base, self.place_url = partial(library.tables.block, path), partial(place_url, path)

    def note(self, text: str, note: Note, parts: dict[str, Span]) -> Record:
        body = render(text, note, self._distinct(note), self, parts)
        return {**body._asdict(), "html": self._properties(text, note) + body.html}

    def cards(self, text: str) -> Iterator[str]:
        """A canvas's, from top to bottom."""

        def position(card: dict[str, Any]) -> list[float]:
            return [card[k] if isinstance(card.get(k), int | float) else 0 for k in "yx"]

        nodes = json.loads(text, strict=False).get("nodes", []) if text.strip() else []
        for card in sorted((node for node in nodes if isinstance(node, dict)), key=position):
            source = card.get("text") or card.get("url") or card.get("label") or ""
            if card.get("file"):
                source = f"![[{card['file']}{card.get('subpath') or ''}]]"
            note = parse(source := f"\n{source}")
            html = render(source, note, self._distinct(note), self, {}).html
            yield html and f'<div class="card">{html}</div>'

    def _distinct(self, note: Note) -> Iterator[tuple[int, Link]]:
        """A dual link whose halves agree is shown once."""
        links, resolve, start = note.links, self._resolve, None
        for position, link in enumerate(links):
            if link.dual == FIRST_HALF and resolve(link) == resolve(links[position + 1]):
                start = link.start
            else:
                yield link.start if start is None else start, link
                start = None

    def _properties(self, text: str, note: Note) -> str:
        if note.invalid_properties:
            typed = escape(text[: note.body_start].strip())
            return f'<pre data-line="1" tabindex="0">{typed}</pre>' if typed else ""
        values = note.properties
        # YAML reads `01234` and `1.10` as numbers, which are not written so.
        if _NUMBER_IN_REPR.search(repr(values)) and (head := find_block(text)):
            values = load_yaml(text[head.yaml_start : head.yaml_end], str).value
        rows = [
            f'<tr data-line="{note.line_of_property(key)}"><th scope="row">{escape(key)}</th>'
            f"<td>{shown}</td></tr>"
            for key, value in values.items()
            if (shown := value_html(value, partial(self._text, key.lower() == "tags")))
        ]
        summary = '<details class="properties" open><summary>Properties</summary>'
        return f"{summary}<table>{''.join(rows)}</table></details>" if rows else ""

    def _text(self, are_tags: bool, text: str) -> str:
        if link := whole_link(text.strip()):
            return escape(label_of(link)).join(self.link(link))
        return self.tag(text) if are_tags and _ONE_TAG.fullmatch(text) else with_web_links(text)

    def link(self, link: Link) -> tuple[str, str]:
        target, status = self._resolve(link)
        if target in self._library.numbers and image_type(target):
            self._library.images.append((self._path, target))
        problem = "" if status == "ok" else f"The note has no such {status.partition('-')[2]}"
        return self._library.tags_around(target, link.fragment, problem)

    def embed(self, link: Link) -> str:
        """A link, which the page replaces or follows with the content."""
        target, status = self._resolve(link)
        label = escape(label_of(link)).join(self.link(link))
        if target is None or status != "ok":
            return label
        if target not in self._library.numbers:
            return f'{label} <span class="quiet">(left out: outside this part of the vault)</span>'
        if is_base(target):
            return self._library.tables.embedded(target, link.fragment, self._path, label)
        data = f'data-record="{self._library.numbers[target]}"'
        if image_type(target):
            size = _IMAGE_SIZE.search(link.label or "")
            alt = _IMAGE_SIZE.sub("", link.label or "") or link.path
            data += f' data-alt="{escape(alt)}" data-width="{size[1] if size else ""}"'
        elif is_note(target):
            data += f' data-fragment="{escape(link.fragment)}"'
        return f'<span class="embed" {data}>{label}</span>'

    def tag(self, label: str) -> str:
        url = "#search/" + _encoded(f"tag:{label.lstrip('#')}")
        return f'<a class="tag" href="{url}">{escape(label)}</a>'
