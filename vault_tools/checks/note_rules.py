"""Rules that look at one note alone."""

import re
from collections.abc import Iterator

from vault_tools.checks.rule import RESOLVE, NoteContext
from vault_tools.core.findings import Finding
from vault_tools.documents.structure import document_findings, find_sections, unfolded_words


def _invalid_tags(context: NoteContext, value: object) -> Iterator[Finding]:
    for item in value if isinstance(value, list) else [value]:
        # A template has yet to fill in its placeholders.
        if isinstance(item, str) and re.search(r"\S\s+\S|,", item) and not re.search("{{|<%", item):
            names = ", ".join(re.findall(r"[^\s,#]+", item))
            message = f'"{item}" is no tag, as a tag has no space or comma'
            hint = f"write a list, as in tags: [{names}], or join the words with a hyphen"
            line = context.note.line_of_property("tags")
            yield context.finding("invalid-tag", line, message, hint=hint)


def check_note(context: NoteContext) -> Iterator[Finding]:
    note, doc_type = context.note, context.doc_type
    if doc_type or note.invalid_properties or note.conflicts or len(note.blocks) > 1:
        for finding in document_findings(context.path, note, doc_type):
            if finding.rule == "merge-conflict" and doc_type and doc_type.written_by:
                finding = finding._replace(hint=f"{RESOLVE}, or {finding.hint}")
            yield finding
    for key, value in note.properties.items():
        if key.lower() == "tags":
            yield from _invalid_tags(context, value)
    if doc_type and any(spec.word_budget for spec in doc_type.sections):
        for rank, _, heading, end in find_sections(note, doc_type):
            budget = doc_type.sections[rank].word_budget
            # A word takes two characters at least, so most sections need not be read.
            if budget and end - heading.end > 2 * budget:
                words = unfolded_words(context.text[heading.end : end])
                if words > budget:
                    message = f'"{heading.text}" is over its budget of {budget:,} words'
                    hint = f"it has {words:,}; shorten it, or fold detail away in a callout"
                    yield context.finding("word-budget", heading.line, message, hint=hint)
