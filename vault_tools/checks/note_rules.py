"""Rules that look at one note alone."""

from collections.abc import Iterator

from vault_tools.checks.rule import RESOLVE, NoteContext
from vault_tools.core.findings import Finding
from vault_tools.documents.structure import document_findings, find_sections, unfolded_words


def check_note(context: NoteContext) -> Iterator[Finding]:
    note, doc_type = context.note, context.doc_type
    if doc_type or note.invalid_properties or note.conflicts or len(note.blocks) > 1:
        for finding in document_findings(context.path, note, doc_type):
            if finding.rule == "merge-conflict" and doc_type and doc_type.written_by:
                finding = finding._replace(hint=f"{RESOLVE}, or {finding.hint}")
            yield finding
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
