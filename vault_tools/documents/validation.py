"""Everything that a note's type has to say about it, for checks and for writers alike."""

from collections import Counter
from collections.abc import Iterable, Iterator

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.findings import Finding, beyond
from vault_tools.documents.doctype import DocType
from vault_tools.documents.structure import structure_findings
from vault_tools.markdown.note import Note


def document_findings(path: str, note: Note, doc_type: DocType | None) -> Iterator[Finding]:
    if problem := note.invalid_properties:
        message = f"the properties are not valid YAML: {problem.message}"
        hint = 'put double quotes around a value that holds ": " or starts with [ { @ % or `'
        yield Finding("invalid-properties", "error", path, *problem[:2], message, hint)
    elif doc_type and doc_type.properties:
        from vault_tools.documents.property_model import property_findings

        yield from property_findings(path, note, doc_type)
    if doc_type:
        yield from structure_findings(path, note, doc_type)


def refuse_new_errors(before: Iterable[Finding], after: Iterable[Finding]) -> None:
    """Errors that were there already do not block a write."""
    errors = [finding for finding in after if finding.severity == "error"]
    allowed = Counter(finding.identity for finding in before) if errors else Counter()
    if finding := next(beyond(allowed, errors), None):
        raise DocumentIOError(
            f"{finding.path}:{finding.line}: not written, as it would add the error "
            f"{finding.rule}: {finding.message}; {finding.hint}"
        )
