"""Writes and reads the note of one answer. The note is the only record, so edits to it count."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote as percent_encode

from vault_tools.core.errors import VaultError
from vault_tools.core.wording import one_line
from vault_tools.documents.document import Document, Loaded, paragraphs
from vault_tools.features.answers.doc_types import (
    ANSWER,
    ANSWER_HEADING,
    CITATIONS_HEADING,
    QUESTION_HEADING,
    RAW_HEADING,
)
from vault_tools.features.answers.models import Citation
from vault_tools.features.answers.note_values import text_of
from vault_tools.index.view import View
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import Fence, read_elements
from vault_tools.markdown.escaping import (
    escape_inline,
    escape_label,
    fence,
    quote,
    restore_prose,
    strip_prefixes,
    unescape_inline,
)
from vault_tools.markdown.property_edits import format_properties
from vault_tools.storage.store import Store

_CITATION = re.compile(r"(?m)^[-*+] +\*\*\[(\d{1,9})\]\*\* *(.*)(?:\n[ \t]+> ?(.*))?")
_WEB_LINK = re.compile(r"\[(.*)\]\((https?://\S+)\)")


class Stored(NamedTuple):
    path: str
    properties: dict[str, Any]
    query: str
    answer: str
    citations: list[Citation]

    @property
    def is_settled(self) -> bool:
        """False if nothing was found and looking again is free: the vault may have grown."""
        return self.text("status") != "unresolved" or self.properties.get("remote") is not False

    @property
    def cited(self) -> set[int]:
        return {citation.number for citation in self.citations}

    def text(self, key: str) -> str:
        return text_of(self.properties, key)

    def number(self, key: str, default: float) -> float:
        value = self.properties.get(key)
        return value if isinstance(value, int | float) and 0 <= value < 10**9 else default


def render_note(links: LinkFormatter, stored: Stored, raw: str) -> str:
    """`raw` is what the source said, and is kept wherever the answer differs from it."""
    properties: Mapping[str, object] = {
        key: value for key, value in stored.properties.items() if value not in (None, [])
    }
    body = paragraphs(
        f"# {escape_inline(one_line(stored.text('question'), 100))}",
        f"## {QUESTION_HEADING}",
        fence(stored.query),
        f"## {ANSWER_HEADING}",
        quote(stored.answer),
        f"## {CITATIONS_HEADING}",
        citation_list(links, stored.path, stored.citations, excerpts=True),
        None if raw.strip() == stored.answer else f"## {RAW_HEADING}\n\n{fence(raw)}",
    )
    return f"{format_properties(properties)}\n{body}\n"


def citation_list(
    links: LinkFormatter, path: str, citations: Sequence[Citation], *, excerpts: bool
) -> str:
    lines = []
    for citation in citations:
        lines.append(f"- **[{citation.number}]** {_source(links, path, citation)}")
        if excerpts and citation.excerpt.strip():
            lines.append(f"  > {escape_inline(citation.excerpt)}")
    return "\n".join(lines) or "None."


def _source(links: LinkFormatter, path: str, citation: Citation) -> str:
    if citation.path:
        try:
            fragment = citation.fragment or ""
            return links.dual_link(path, citation.path, citation.title, fragment=fragment)
        except VaultError:
            return escape_label(citation.path)  # Obsidian cannot link a name with `#` or `[`.
    if citation.url and citation.url.startswith(("http://", "https://")):
        url = percent_encode(citation.url, safe="%/:?#@!&+,;=~", errors="replace")
        return f"[{escape_label(citation.title)}]({re.sub('%(?=%)', '%25', url)})"
    return escape_label(citation.title)


def load_note(store: Store, view: View, path: str) -> Stored:
    return read_note(view, Document(store, path, ANSWER).load())


def read_note(view: View, loaded: Loaded) -> Stored:
    question = loaded.body(loaded.section(QUESTION_HEADING))
    fences = (element.text for element in read_elements(question) if isinstance(element, Fence))
    answer = loaded.body(loaded.section(ANSWER_HEADING)).replace("\r\n", "\n")
    return Stored(
        loaded.path,
        loaded.note.properties,
        next(fences, question.strip()),
        restore_prose(strip_prefixes(answer.strip())),
        _read_citations(view, loaded),
    )


def _read_citations(view: View, loaded: Loaded) -> list[Citation]:
    section = loaded.section(CITATIONS_HEADING)
    citations = []
    for item in _CITATION.finditer(loaded.text, section.heading.end, section.end):
        label, place = item[2].strip(), {}
        inside = [link for link in loaded.note.links if item.start(2) <= link.start < item.end(2)]
        if inside:
            link = inside[-1]
            label = link.label or link.path
            target = view.resolve(loaded.path, link).target
            place = {"path": target, "fragment": link.fragment or None}
        elif web := _WEB_LINK.fullmatch(label):
            label, place = web[1], {"url": web[2]}
        excerpt = unescape_inline((item[3] or "").strip())
        title = unescape_inline(label)
        citations.append(Citation(number=int(item[1]), title=title, excerpt=excerpt, **place))
    return citations
