"""The Markdown of an answer, of a session's report, and of the block for an agent."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote as percent_encode

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.core.paths import folder_of, name_of
from vault_tools.core.wording import one_line
from vault_tools.documents.body import Body
from vault_tools.documents.doctype import TYPE_PROPERTY, DocType
from vault_tools.documents.document import Document, paragraphs
from vault_tools.documents.edit import Edit
from vault_tools.documents.structure import Section, find_sections
from vault_tools.features.answers import plugin
from vault_tools.features.answers.models import Citation, Reply
from vault_tools.features.answers.prose import key_finding, without_markers
from vault_tools.index.view import View
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import Fence, Span, format_field
from vault_tools.markdown.escaping import (
    escape_inline,
    escape_label,
    fence,
    prefix_lines,
    quote,
    restore_prose,
    strip_prefixes,
    unescape_inline,
)
from vault_tools.markdown.note import Note, Problem
from vault_tools.markdown.property_edits import format_properties, set_properties
from vault_tools.markdown.property_values import PropertyReader, protect_text
from vault_tools.markdown.spans import HIDDEN, masked
from vault_tools.markdown.splices import add_to_section, apply_splices, replace_marked

_NUMBER = r"[*_]{0,2}\[(\d{1,9})\][*_]{0,2}(?!\()"
_CITATION = re.compile(rf"[ \t]*(?:[-*+] +)?{_NUMBER}[ \t]*(.*)")
_LIKE_A_CITATION = re.compile(r"[-*+] .*?(?:\[\[|\]\()|[-*+] +\W*\d+\W* ")
_WEB_LINK = re.compile(r"\[(.*)\]\((https?://\S+)\)")
_HEADINGS = plugin.QUESTION_HEADING, plugin.ANSWER_HEADING, plugin.CITATIONS_HEADING
_START = "<!-- The next answer replaces everything from here to the end mark. -->"
_END = "<!-- End of the latest answer. -->"


class StoredAnswer(NamedTuple):
    """An answer as its note has it. The note is the only record, so edits to it count."""

    path: str
    properties: PropertyReader
    query: str
    answer: str
    citations: list[Citation]

    @property
    def is_unresolved(self) -> bool:
        return self.text("status") == "unresolved"

    @property
    def is_settled(self) -> bool:
        """False if nothing was found and looking again is free: the vault may have grown."""
        return not self.is_unresolved or self.properties.get("remote") is not False

    @property
    def cited(self) -> set[int]:
        return {citation.number for citation in self.citations}

    def text(self, key: str) -> str:
        return self.properties.text(key) or ""

    def number(self, key: str, default: float) -> float:
        number = self.properties.number(key, 0, 10**9)
        return default if number is None else number


def is_a(view: View, path: str, doc_type: DocType) -> bool:
    found = view.doc_type(path)
    return found is not None and found.name == doc_type.name


def answer_text(
    links: LinkFormatter, path: str, facts: dict[str, Any], query: str, answer: str, reply: Reply
) -> str:
    """An answer's note. What the source said is kept too, if the answer differs from it."""
    given, raw = {key: value for key, value in facts.items() if value not in (None, [])}, reply.text
    body = paragraphs(
        f"# {escape_inline(one_line(PropertyReader(given).text('question') or '', 100))}",
        f"## {plugin.QUESTION_HEADING}",
        fence(query),
        f"## {plugin.ANSWER_HEADING}",
        quote(answer),
        f"## {plugin.CITATIONS_HEADING}",
        _citation_list(links, path, reply.citations, excerpts=True),
        None if raw.strip() == answer else f"## {plugin.RAW_HEADING}\n\n{fence(raw)}",
    )
    return f"{format_properties({TYPE_PROPERTY: plugin.ANSWER.name, **given})}\n{body}\n"


def read_answer(view: View, loaded: Document) -> StoredAnswer:
    loaded.require_distinct_ids()
    parts = _Parts(loaded.text, loaded.note, [*map(loaded.section, _HEADINGS)])
    loaded.require_understood(parts.problems)
    citations = [_citation(view, loaded, *each) for each in parts.citations]
    properties = PropertyReader(loaded.note.properties)
    return StoredAnswer(loaded.path, properties, parts.query, parts.answer, citations)


def answer_problems(text: str, note: Note) -> list[Problem]:
    found = {section.rank: section for section in reversed(find_sections(note, plugin.ANSWER))}
    sections = [found[rank] for rank in range(len(_HEADINGS)) if rank in found]
    # A missing section has a rule of its own.
    return _Parts(text, note, sections).problems if len(sections) == len(_HEADINGS) else []


class _Parts:
    """The question, the answer and the citations, as people leave them."""

    def __init__(self, text: str, note: Note, sections: Sequence[Section]) -> None:
        starts = [section.heading.start for section in find_sections(note, plugin.ANSWER)]
        # Each runs to the next of ours, so that someone's own heading hides nothing.
        ends = dict(pairwise([*starts, len(text)]))
        bodies = (Body(text, s.heading.end, ends[s.heading.start]) for s in sections)
        question, answer, cited = bodies
        fences = (element.text for element in question.elements if isinstance(element, Fence))
        self.query = next(fences, text[question.start : sections[0].end].strip())
        typed = text[answer.start : sections[1].end].replace("\r\n", "\n").strip()
        quoted = answer.quoted(answer.elements)
        self.answer = restore_prose(strip_prefixes(typed) if quoted is None else quoted)
        self.citations = [*self._citations(cited, masked(text, note.body_start), sections[2].end)]
        self.problems = answer.problems + cited.problems

    @staticmethod
    def _citations(body: Body, shown: str, own_end: int) -> Iterator[tuple[re.Match[str], str]]:
        """Each with its excerpt, which is the indented quote below it."""
        found: dict[int, tuple[re.Match[str], list[str]]] = {}
        excerpt: list[str] | None = None
        is_unquoted = False
        for line in re.compile(r"[^\r\n]+").finditer(shown, body.start, body.end):
            span = Span(line=shown.count("\n", 0, line.start()) + 1)
            if item := _CITATION.fullmatch(shown, *line.span()):
                if int(item[1]) in found:
                    body.report(span, f"citation {item[1]} stands twice; give one a free number")
                found[int(item[1])] = item, (excerpt := [])
            elif quoted := re.match(r"[ \t]+> ?(.*)", line[0]):
                if excerpt is not None:
                    if is_unquoted:  # That was a remark, then.
                        excerpt.clear()
                    excerpt.append(quoted[1].strip(" \t" + HIDDEN))
                is_unquoted = False
            elif line.start() < own_end and _LIKE_A_CITATION.match(line[0]):
                body.report(span, 'this citation has no number; start it like "- **[1]** "')
            elif excerpt == [] and line[0][0] in " \t" and line[0].strip(" \t" + HIDDEN):
                excerpt.append(line[0].strip())
                is_unquoted = True
        return ((item, "\n".join(lines)) for item, lines in found.values())


def _citation_list(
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


def _citation(view: View, loaded: Document, item: re.Match[str], excerpt: str) -> Citation:
    label, place = item[2].replace(HIDDEN, "").strip(), {}
    inside = [link for link in loaded.note.links if item.start(2) <= link.start < item.end(2)]
    if link := next((link for link in reversed(inside) if not link.commented), None):
        label = link.label or link.path
        target = view.resolve(loaded.path, link).target
        place = {"path": target, "fragment": link.fragment or None}
    elif web := _WEB_LINK.match(label):
        label, place = web[1], {"url": web[2]}
    title, excerpt = unescape_inline(label), unescape_inline(excerpt)
    return Citation(number=int(item[1]), title=title, excerpt=excerpt, **place)


def add_to_report(
    edit: Edit, view: View, path: str, goal: str | None, stored: StoredAnswer, now: datetime
) -> None:
    """Lists an answer once. A report is added to and never rebuilt, so people can write in it."""
    session = name_of(folder_of(path))
    head = format_properties({TYPE_PROPERTY: plugin.REPORT.name, "session_id": session})
    empty = f"{head}\n# Research session {escape_inline(session)}\n\n## {plugin.LIST_HEADING}\n"
    report = edit.open_optional(path, plugin.REPORT) or edit.create(path, empty, plugin.REPORT)
    report.require_writable()
    doc_type = view.catalog.type_of(path, report.note)
    if doc_type is None or doc_type.name != plugin.REPORT.name:
        raise DocumentIOError(f"{path} is not a session report; rename it, or use another session")
    properties = PropertyReader(report.note.properties)
    section, text = report.section(plugin.LIST_HEADING), report.text
    start, end = section.heading.end, section.end
    # A note that another process has just written is not in the view yet.
    listed = {
        view.resolve(path, link).target or f"{link.path}.md"
        for link in report.note.links
        if link.kind == "wikilink" and start <= link.start < end
    }
    values: dict[str, object] = {}
    if goal and not properties.text("goal"):
        values["goal"] = protect_text(goal)
    if stored.path not in listed:
        addition = _entry(LinkFormatter(view.root), path, stored, session)
        text = apply_splices(text, [add_to_section(text, start, end, addition)])
        for plural, key in (("answerers", "answerer"), ("notebooks", "notebook")):
            if name := stored.text(key):
                names = dict.fromkeys((*properties.texts(plural), name))
                values[plural] = [*map(protect_text, names)]
        earlier = sum(
            not view.digest(other) or is_a(view, other, plugin.ANSWER) for other in listed
        )
        values["answer_count"] = earlier + 1
        if not properties.time("started_at"):
            values["started_at"] = now
        values["ended_at"] = now
    edit.replace(report, set_properties(text, values, path))


def _entry(links: LinkFormatter, path: str, stored: StoredAnswer, session: str) -> str:
    facts = [stored.text("source"), stored.text("answerer")]
    facts.append(f"{stored.text('confidence')} confidence")
    if stored.is_unresolved:
        facts.append("unresolved")
    if stored.text("session_id") != session:
        facts.append(f"reused from session {stored.text('session_id')}")
    link = links.dual_link(path, stored.path, one_line(stored.text("question"), 120))
    finding = escape_inline(key_finding(stored.answer, stored.cited))
    return f"- {link} ({escape_inline(', '.join(facts))})\n  > {finding}".rstrip()


def earlier_turns(chain: Sequence[StoredAnswer], limit: int) -> list[tuple[str, str]]:
    """Questions and answers before a new turn; only their key findings once it is past the limit.

    Their citation numbers are dropped, since those would be read as the new turn's.
    """
    if len(chain) < limit:
        return [(turn.query, without_markers(turn.answer, turn.cited)) for turn in chain]
    return [
        (one_line(turn.text("question"), 200), key_finding(turn.answer, turn.cited))
        for turn in chain
    ]


def agent_block(
    links: LinkFormatter, path: str, stored: StoredAnswer, similar: StoredAnswer | None, chain: str
) -> str:
    """The answer as a block for an agent, with links written for the note at `path`."""
    query = stored.query
    fields = [format_field("Confidence", escape_inline(stored.text("confidence")))]
    if stored.is_unresolved:
        fields[0] += " (unresolved)"
    fields.append(format_field("Note", links.wikilink(stored.path)))
    if similar:
        link = links.wikilink(similar.path, one_line(similar.text("question"), 200))
        fields.append(format_field("Similar question", link))
    # Quoted, so that no line of an error can be taken for the end mark.
    fenced = f"**Query:**\n\n{prefix_lines(fence(query))}"
    asked = fenced if "\n" in query else format_field("Query", escape_inline(query))
    sources = "### Sources", _citation_list(links, path, stored.citations, excerpts=False)
    answer = chain, "### Answer", quote(stored.answer)
    return paragraphs("## Research Result", asked, *fields, *sources, *answer) + "\n"


def chain_text(chain: Sequence[StoredAnswer], limit: int) -> str:
    """The earlier turns of a chain, for `agent_block`."""
    turns = [(escape_inline(one_line(q, 200)), a) for q, a in earlier_turns(chain, limit)]
    if len(chain) >= limit:
        return paragraphs("### Key Findings", (f"- {q}: {escape_inline(a)}" for q, a in turns))
    whole = [f"{format_field('Asked', asked)}\n\n{quote(answer)}" for asked, answer in turns]
    return paragraphs("### Earlier in This Chain", *whole) if whole else ""


def set_latest(edit: Edit, path: str, block: str) -> None:
    """Put the block in `latest.md`. What people write outside the marks stays."""
    latest = edit.open_optional(path, plugin.LATEST)
    old = latest.text if latest else format_properties({TYPE_PROPERTY: plugin.LATEST.name})
    text = replace_marked(old, _START, _END, block.removesuffix("\n"))
    if latest:
        edit.replace(latest, text)
    else:
        edit.create(path, text, plugin.LATEST)
