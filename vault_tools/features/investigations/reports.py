"""What an investigation tells its readers: briefs for agents, and the synthesis note."""

import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import count as numbers

from vault_tools.core.clock import format_time
from vault_tools.core.errors import NotFoundError, warn
from vault_tools.core.paths import folder_of
from vault_tools.core.wording import count, one_line
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import paragraphs
from vault_tools.documents.edit import Edit
from vault_tools.features.investigations import models, state_note
from vault_tools.features.investigations.vocabulary import (
    CONFIRMED,
    INSUFFICIENT,
    REPORT,
    SYNTHESIS,
    same_words,
)
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import format_callout
from vault_tools.markdown.escaping import escape_inline, prefix_lines, unescape_inline
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.property_values import PropertyReader, protect_text
from vault_tools.markdown.splices import Splice, apply_splices
from vault_tools.storage.files import digest_of
from vault_tools.vault.vault import Vault

_LINE_CHARS = 200
_LISTED = 20
_ENTITIES = re.compile(r"(?m)(^[ \t]*(?:[-*+] +)?)?((?:&#[0-9]{1,7};)+)(?=(.{0,2}))")
# Labels, block ids, links, comments, line breaks, entities and the commas of a list.
_STRUCTURE = re.compile(r"\*\*|%%|<!|(?i:<br)|&#|\A[,;]|\^|\[")


def question_text(note: state_note.StateNote, question: models.SubQuestion) -> str:
    """The question as it stands in the note, with what its links lead to."""
    place, embeds = note.places[question.id][0], []
    for each in place.claims:
        if block := note.blocks.get(state_note.shared_id(each) or ""):
            end = note.visible.index("]]", each.span.start) + 2
            embeds.append(Splice(each.span.start, end, note.text[block.start : block.end]))
    text = apply_splices(note.text[: place.end], embeds)[place.heading.start :]
    cited, ids = {c.source for c in question.claims}, {c.id for c in question.claims}
    sources = [
        f"{source.id}: {source.url} (tier {source.tier or 'unknown'}, {source.date or 'undated'})"
        for source in note.state.sources
        if source.id and source.id in cited
    ]
    conflicts = [_conflict(c) for c in note.state.conflicts if ids.intersection(c.positions)]
    own = _legible(text.replace("\r\n", "\n").rstrip())
    return paragraphs(own, _list("Sources", sources), _list("Conflicts", conflicts)) + "\n"


def _legible(source: str) -> str:
    """With entities as their characters, except where outside text could pose as structure."""

    def decode(match: re.Match[str]) -> str:
        lead, text, after = match[1], unescape_inline(match[2]), match[3]
        opens_block = lead is not None and text not in ("`", "_", "<")
        mark = _STRUCTURE.search(text + after)
        is_structure = opens_block or (mark and mark.start() < len(text))
        return match[0] if is_structure or not text.isprintable() else (lead or "") + text

    return _ENTITIES.sub(decode, source)


def resume_text(state: models.InvestigationState, agent: str, path: str, unmet: list[str]) -> str:
    is_open = [q for q in state.questions if q.status not in (CONFIRMED, INSUFFICIENT)]
    conflicts = [_conflict(conflict) for conflict in state.conflicts if not conflict.resolved]
    checkpoints = [event for event in state.log if event.kind == "Checkpoint"]
    own = [event for event in checkpoints if same_words(event.agent) == same_words(agent)]
    last = next(reversed(own or checkpoints), None)
    text = paragraphs(
        f"# Investigation: {one_line(state.topic, _LINE_CHARS)}",
        [
            f"State: {path}",
            f"Phase: {state.phase or 'unknown'}",
            f"So far: {count(len(state.questions), 'question')} "
            f"({len(state.questions) - len(is_open)} closed), "
            f"{count(len(state.sources), 'source')}, {count(len(state.gaps), 'gap')}",
        ],
        _list("Open questions", _first([*map(_question, is_open)])) or "Open questions: none",
        _list("Open conflicts", _first(conflicts)) or "Open conflicts: none",
        _list("Needed for the next phase", _first(unmet)),
        f"Last checkpoint ({last.agent}, {last.time}):\n{prefix_lines(last.detail)}"
        if last
        else "Last checkpoint: none",
    )
    return text + "\n"


def brief_text(
    state: models.InvestigationState, agent: str, path: str, settings: models.InvestigationSettings
) -> str:
    owned = [q for q in state.questions if same_words(q.owner or state.lead) == same_words(agent)]
    if not owned:
        owners = ", ".join(sorted({q.owner for q in state.questions if q.owner})) or "none"
        raise NotFoundError(f'"{agent}" owns no question; give it one first (owners: {owners})')
    first, where = owned[0].id, f"{shlex.quote(path)} {owned[0].id}"
    me = f"--agent {shlex.quote(agent)}"
    text = paragraphs(
        f"# Brief for {agent}",
        f"Investigation: {one_line(state.topic, 1000)}\nPhase: {state.phase or 'unknown'}",
        _list(
            "Not read in the note, so this brief may lack something",
            _first(models.unreadable(state)),
        ),
        "## Your questions",
        [line for question in owned for line in _assignment(question)],
        "Stay within these questions. A write to any other is refused, and only the lead "
        f'("{state.lead}") advances phases or resolves conflicts across questions.',
        "## Where to write",
        f"Record each source in {path} as soon as you have read it, in Python with "
        f'`Investigation(path, agent={agent!r}).record_source("{first}", url, date, tier, claims)` '
        "or from the vault's folder with:",
        [
            f"    vault-tools investigation record {where} {me} "
            "--url URL --date DATE --tier TIER --claim CONFIDENCE PERSPECTIVE STATEMENT",
            f"    vault-tools investigation read {where}",
            f"    vault-tools investigation set-status {where} Confirmed {me}",
        ],
        [
            "- Take 3 to 10 short claims from a source. Never paste a page.",
            "- Tiers: 1 primary, 2 authoritative, 3 community.",
            "- Confidence: H, M, L, U (sources conflict), I (insufficient). H needs "
            f"{settings.high_confidence_sources} sites of tier 1 or 2.",
            f"- See each question from {settings.min_perspectives} perspectives. Confirmed needs "
            f"{settings.confirmed_sources} different sites.",
            "- If you find too little, set Insufficient and list the searches that you tried.",
            "- When two claims disagree, record a conflict.",
            f"- Write a checkpoint after {count(settings.checkpoint_sources, 'source')}, after a "
            "conflict, before you switch question, and before your context fills.",
        ],
    )
    return text + "\n"


def _list(title: str, entries: list[str]) -> list[str]:
    return [f"{title}:", *(f"- {entry}" for entry in entries)] if entries else []


def _first(entries: list[str]) -> list[str]:
    more = len(entries) - _LISTED
    return [*entries[:_LISTED], f"and {more} more"] if more > 0 else entries


def _question(question: models.SubQuestion) -> str:
    facts = question.status, question.owner or "no owner", count(len(question.claims), "claim")
    text = one_line(question.text, _LINE_CHARS)
    return f"{question.id}: {text} ({', '.join(filter(None, facts))})"


def _conflict(conflict: models.Conflict) -> str:
    resolution = f"resolved: {conflict.resolution or 'no reason given'}"
    outcome = one_line(resolution, _LINE_CHARS) if conflict.resolved else "open"
    text, sides = one_line(conflict.description, _LINE_CHARS), " against ".join(conflict.positions)
    return f"{conflict.id or 'no id'}: {text} ({sides}; {outcome})"


def _assignment(question: models.SubQuestion) -> Iterable[str]:
    yield f"- {question.id}: {one_line(question.text, 1000)} ({question.status or 'unknown'})"
    for label, value in (
        ("Perspectives", ", ".join(question.perspectives)),
        ("Primary tool", question.primary_tool),
        ("Fallback tool", question.fallback_tool),
    ):
        if value:
            yield f"  - {label}: {value}"


class Synthesis:
    """Drafts the report. It is written anew each time, but never over someone's edits."""

    def __init__(self, vault: Vault, state_path: str, note: state_note.StateNote) -> None:
        self._vault = vault
        self._state_path = state_path
        self._note = note
        self._state = note.state
        self._links = LinkFormatter(vault.root)
        self._overruled = models.overruled(note.state)
        self._disputed = {p for c in note.state.conflicts if not c.resolved for p in c.positions}

    def draft(self, edit: Edit) -> tuple[str, bool]:
        """Gives the path, and whether the note is new."""
        body, folder = self._body(), folder_of(self._state_path)
        values = {
            TYPE_PROPERTY: REPORT.name,
            "topic": protect_text(self._state.topic),
            "phase": self._state.phase,
            "body_digest": _digest(body),
        }
        for number in numbers(1):
            name = "synthesis.md" if number == 1 else f"synthesis-{number}.md"
            path = f"{folder}/{name}".lstrip("/")
            old = edit.open_optional(path, REPORT)
            if old is None:
                if number > 1:
                    warn(f"the earlier report was edited and is kept; this one is {path}")
                created = {"created_at": format_time(self._vault.clock())}
                edit.create(path, format_properties(values | created) + body, REPORT)
                return path, True
            start = old.note.body_start
            if PropertyReader(old.note.properties).text("body_digest") == _digest(old.text[start:]):
                edit.set_properties(edit.splice(old, [Splice(start, len(old.text), body)]), values)
                return path, False
        raise AssertionError("the numbers never run out")

    def _body(self) -> str:
        state = self._state
        unfinished = f"The investigation is in its {state.phase or 'unknown'} phase."
        text = paragraphs(
            f"# Synthesis: {state_note.format_heading(' '.join(state.topic.split()))}",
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

    def _cited(self, claim: models.RecordedClaim) -> str:
        if claim.id:
            link = self._links.block_link(self._state_path, claim.id, claim.id)
        else:
            heading = self._note.places[claim.question][0].heading.text
            link = self._links.wikilink(self._state_path, claim.question, fragment=heading)
        return f"{escape_inline(claim.statement)} {link}"

    def _findings(self, question: models.SubQuestion) -> Iterator[str]:
        yield f"### {question.id}: {state_note.format_heading(question.text)}"
        yield f"**Status:** {question.status or 'unknown'}"
        lines = []
        for claim in question.claims:
            facts = (
                claim.confidence and f"confidence {claim.confidence}",
                claim.perspective and escape_inline(claim.perspective),
                claim.tier and f"tier {claim.tier}",
                claim.url and state_note.format_url(claim.url),
                claim.id in self._disputed and "**disputed**",
            )
            said = ", ".join(str(fact) for fact in facts if fact)
            if claim.id not in self._overruled:
                lines.append(f"- {self._cited(claim)}" + (f" ({said})" if said else ""))
        yield "\n".join(lines) or "No findings."

    def _conflict(self, conflict: models.Conflict) -> Iterator[str]:
        outcome = "Resolved" if conflict.resolved else "Open"
        link = conflict.id and self._links.block_link(self._state_path, conflict.id, conflict.id)
        yield f"- **{outcome}:** {escape_inline(conflict.description)} {link or ''}".rstrip()
        for position in conflict.positions:
            if claim := self._note.claims.get(position):
                yield f"  - {self._cited(claim)}" + " (overruled)" * (position in self._overruled)
        if conflict.resolved and conflict.resolution:
            yield f"  - **Resolution:** {escape_inline(conflict.resolution)}"

    def _gaps(self) -> Iterator[str]:
        yield from (f"- {escape_inline(gap)}" for gap in self._state.gaps)
        for question in self._state.questions:
            if question.status != CONFIRMED:
                tried = f"; searches tried: {state_note.format_list(question.searches)}"
                status = question.status or "not confirmed"
                yield f"- {question.id} is {status}" + tried * bool(question.searches)
        for event in self._state.log:
            if event.kind == "Override":
                yield f"- A gate was overridden: {escape_inline(event.detail)}"


def _digest(body: str) -> str:
    """Git and editors change line endings and the last line break, which is no edit."""
    return "sha256-" + digest_of(body.replace("\r\n", "\n").strip().encode())[:16]
