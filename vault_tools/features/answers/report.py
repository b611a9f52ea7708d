"""A session's report. It is added to and never rebuilt, so people can write in it."""

from datetime import datetime

from vault_tools.core.clock import parse_time
from vault_tools.core.errors import DocumentIOError
from vault_tools.core.wording import one_line
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document
from vault_tools.features.answers.answer_note import Stored
from vault_tools.features.answers.doc_types import ANSWER, LIST_HEADING, REPORT
from vault_tools.features.answers.key_findings import key_finding
from vault_tools.features.answers.note_values import list_of, properties_at, text_of
from vault_tools.features.answers.shelf import Shelf
from vault_tools.index.view import View
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import format_properties, protect_text, set_properties
from vault_tools.markdown.splices import add_to_section, apply_splices
from vault_tools.storage.changes import Change


def report_changes(
    shelf: Shelf, view: View, session: str, goal: str | None, stored: Stored, now: datetime
) -> list[Change]:
    """Lists an answer, new or reused, unless the report has it already."""
    path = shelf.report_of(session)
    document = Document(shelf.vault.store, path, REPORT)
    old = document.load_optional()
    loaded = old or document.creating(_empty_report(session)).result
    properties = loaded.note.properties
    loaded.require_writable()
    if properties.get(TYPE_PROPERTY) != REPORT.name:
        raise DocumentIOError(f"{path} is not a session report; rename it, or use another session")
    section, text = loaded.section(LIST_HEADING), loaded.text
    start, end = section.heading.end, section.end
    # A note that another process has just written is not in the view yet.
    listed = {
        view.resolve(path, link).target or f"{link.path}.md"
        for link in loaded.note.links
        if link.kind == "wikilink" and start <= link.start < end
    }
    values: dict[str, object] = {}
    if goal and not text_of(properties, "goal"):
        values["goal"] = protect_text(goal)
    if stored.path not in listed:
        addition = _entry(LinkFormatter(shelf.vault.root), path, stored, session)
        text = apply_splices(text, [add_to_section(text, start, end, addition)])
        others = (p for p in listed if view.digest(p))
        strangers = sum(properties_at(view, p).get(TYPE_PROPERTY) != ANSWER.name for p in others)
        for plural, key in (("answerers", "answerer"), ("notebooks", "notebook")):
            if name := stored.text(key):
                names = dict.fromkeys((*list_of(properties, plural), name))
                values[plural] = [*map(protect_text, names)]
        values["answer_count"] = len(listed) - strangers + 1
        if not parse_time(properties.get("started_at")):
            values["started_at"] = now
        values["ended_at"] = now
    text = set_properties(text, values, path)
    return [(document.replacing(old, text) if old else document.creating(text)).change]


def _empty_report(session: str) -> str:
    properties = format_properties({TYPE_PROPERTY: REPORT.name, "session_id": session})
    return f"{properties}\n# Research session {escape_inline(session)}\n\n## {LIST_HEADING}\n"


def _entry(links: LinkFormatter, path: str, stored: Stored, session: str) -> str:
    facts = [stored.text("source"), stored.text("answerer")]
    facts.append(f"{stored.text('confidence')} confidence")
    if stored.text("status") == "unresolved":
        facts.append("unresolved")
    if stored.text("session_id") != session:
        facts.append(f"reused from session {stored.text('session_id')}")
    link = links.dual_link(path, stored.path, one_line(stored.text("question"), 120))
    finding = escape_inline(key_finding(stored.answer, stored.cited))
    return f"- {link} ({escape_inline(', '.join(facts))})\n  > {finding}".rstrip()
