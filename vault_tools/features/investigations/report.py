"""The synthesis note. It is written anew each time, but never over someone's edits."""

from collections.abc import Iterator
from itertools import count

from vault_tools.core.clock import format_time
from vault_tools.core.errors import warn
from vault_tools.core.paths import folder_of
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, paragraphs
from vault_tools.features.investigations.conflicts import overruled
from vault_tools.features.investigations.doc_types import REPORT, SYNTHESIS
from vault_tools.features.investigations.models import Conflict, RecordedClaim, SubQuestion
from vault_tools.features.investigations.notation import format_heading, format_list, format_url
from vault_tools.features.investigations.sheet import Sheet
from vault_tools.features.investigations.vocabulary import CONFIRMED
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import format_callout
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import format_properties, protect_text, set_properties
from vault_tools.markdown.splices import Splice, apply_splices
from vault_tools.storage.changes import Change
from vault_tools.storage.files import digest_of
from vault_tools.vault.vault import Vault


class Report:
    def __init__(self, vault: Vault, state_path: str, sheet: Sheet) -> None:
        self._vault = vault
        self._state_path = state_path
        self._sheet = sheet
        self._state = sheet.state
        self._links = LinkFormatter(vault.root)
        self._overruled = overruled(sheet.state)
        self._disputed = {p for c in sheet.state.conflicts if not c.resolved for p in c.positions}

    def change(self) -> Change:
        body, folder = self._body(), folder_of(self._state_path)
        values = {
            TYPE_PROPERTY: REPORT.name,
            "topic": protect_text(self._state.topic),
            "phase": self._state.phase,
            "body_digest": _digest(body),
        }
        for number in count(1):
            name = "synthesis.md" if number == 1 else f"synthesis-{number}.md"
            document = Document(self._vault.store, f"{folder}/{name}".lstrip("/"), REPORT)
            old = document.load_optional()
            if old is None:
                if number > 1:
                    warn(f"the earlier report was edited and is kept; this one is {document.path}")
                created = {"created_at": format_time(self._vault.clock())}
                return document.creating(format_properties(values | created) + body).change
            start = old.note.body_start
            if old.note.properties.get("body_digest") == _digest(old.text[start:]):
                text = apply_splices(old.text, [Splice(start, len(old.text), body)])
                return document.replacing(old, set_properties(text, values, old.path)).change
        raise AssertionError("the numbers never run out")

    def _body(self) -> str:
        state = self._state
        unfinished = f"The investigation is in its {state.phase or 'unknown'} phase."
        text = paragraphs(
            f"# Synthesis: {format_heading(' '.join(state.topic.split()))}",
            f"From the {self._links.wikilink(self._state_path, 'research state')}.",
            None
            if state.phase == SYNTHESIS
            else format_callout("warning", "Draft", unfinished, folded=False),
            "## Findings",
            *(part for question in state.questions for part in self._findings(question)),
            "## Conflicts",
            [line for conflict in state.conflicts for line in self._conflict(conflict)] or "None.",
            "## Gaps",
            [*self._gaps()] or "None.",
        )
        return f"\n{text}\n"

    def _cited(self, claim: RecordedClaim) -> str:
        if claim.id:
            link = self._links.block_link(self._state_path, claim.id, claim.id)
        else:
            heading = self._sheet.places[claim.question][0].heading.text
            link = self._links.wikilink(self._state_path, claim.question, fragment=heading)
        return f"{escape_inline(claim.statement)} {link}"

    def _findings(self, question: SubQuestion) -> Iterator[str]:
        yield f"### {question.id}: {format_heading(question.text)}"
        yield f"**Status:** {question.status or 'unknown'}"
        lines = []
        for claim in question.claims:
            facts = (
                claim.confidence and f"confidence {claim.confidence}",
                claim.perspective and escape_inline(claim.perspective),
                claim.tier and f"tier {claim.tier}",
                claim.url and format_url(claim.url),
                claim.id in self._disputed and "**disputed**",
            )
            said = ", ".join(str(fact) for fact in facts if fact)
            if claim.id not in self._overruled:
                lines.append(f"- {self._cited(claim)}" + (f" ({said})" if said else ""))
        yield "\n".join(lines) or "No findings."

    def _conflict(self, conflict: Conflict) -> Iterator[str]:
        outcome = "Resolved" if conflict.resolved else "Open"
        link = conflict.id and self._links.block_link(self._state_path, conflict.id, conflict.id)
        yield f"- **{outcome}:** {escape_inline(conflict.description)} {link or ''}".rstrip()
        for position in conflict.positions:
            if claim := self._sheet.claims.get(position):
                yield f"  - {self._cited(claim)}" + " (overruled)" * (position in self._overruled)
        if conflict.resolved and conflict.resolution:
            yield f"  - **Resolution:** {escape_inline(conflict.resolution)}"

    def _gaps(self) -> Iterator[str]:
        yield from (f"- {escape_inline(gap)}" for gap in self._state.gaps)
        for question in self._state.questions:
            if question.status != CONFIRMED:
                tried = f"; searches tried: {format_list(question.searches)}"
                status = question.status or "not confirmed"
                yield f"- {question.id} is {status}" + tried * bool(question.searches)
        for event in self._state.log:
            if event.kind == "Override":
                yield f"- A gate was overridden: {escape_inline(event.detail)}"


def _digest(body: str) -> str:
    """Git and editors change line endings and the last line break, which is no edit."""
    return "sha256-" + digest_of(body.replace("\r\n", "\n").strip().encode())[:16]
