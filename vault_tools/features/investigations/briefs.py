"""Short texts for an agent's context: one question, where things stand, and its instructions."""

import re
import shlex
from collections.abc import Iterable

from vault_tools.core.errors import NotFoundError
from vault_tools.core.wording import count, one_line
from vault_tools.documents.document import paragraphs
from vault_tools.features.investigations.checkpoints import last_checkpoint
from vault_tools.features.investigations.models import Conflict, InvestigationState, SubQuestion
from vault_tools.features.investigations.notation import legible
from vault_tools.features.investigations.question_body import SHARED_CLAIM
from vault_tools.features.investigations.settings import InvestigationSettings
from vault_tools.features.investigations.sheet import Sheet
from vault_tools.features.investigations.vocabulary import CONFIRMED, INSUFFICIENT, same_words
from vault_tools.markdown.escaping import prefix_lines

_LINE_CHARS = 200
_LISTED = 20


def question_text(sheet: Sheet, question: SubQuestion) -> str:
    """The question as it stands in the note, with what its links lead to."""

    def shared_claim(embed: re.Match[str]) -> str:
        block = sheet.blocks.get(embed[1].lower())
        return sheet.text[block.start : block.end] if block else embed[0]

    place = sheet.places[question.id][0]
    text = sheet.text[place.heading.start : place.end]
    text = re.sub(rf"(?m)^[-*+] {SHARED_CLAIM}(?=[ \t\r]*$)", shared_claim, text)
    cited, ids = {c.source for c in question.claims}, {c.id for c in question.claims}
    sources = [
        f"{source.id}: {source.url} (tier {source.tier or 'unknown'}, {source.date or 'undated'})"
        for source in sheet.state.sources
        if source.id and source.id in cited
    ]
    conflicts = [_conflict(c) for c in sheet.state.conflicts if ids.intersection(c.positions)]
    parts = (
        legible(text.replace("\r\n", "\n").rstrip()),
        _list("Sources", sources),
        _list("Conflicts", conflicts),
    )
    return paragraphs(*parts) + "\n"


def resume_text(state: InvestigationState, agent: str, path: str, unmet: list[str]) -> str:
    is_open = [q for q in state.questions if q.status not in (CONFIRMED, INSUFFICIENT)]
    conflicts = [_conflict(conflict) for conflict in state.conflicts if not conflict.resolved]
    last = last_checkpoint(state, agent)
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
    state: InvestigationState, agent: str, path: str, settings: InvestigationSettings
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


def _question(question: SubQuestion) -> str:
    facts = question.status, question.owner or "no owner", count(len(question.claims), "claim")
    return (
        f"{question.id}: {one_line(question.text, _LINE_CHARS)} ({', '.join(filter(None, facts))})"
    )


def _conflict(conflict: Conflict) -> str:
    outcome = (
        f"resolved: {conflict.resolution or 'no reason given'}" if conflict.resolved else "open"
    )
    return (
        f"{conflict.id or 'no id'}: {one_line(conflict.description, _LINE_CHARS)} "
        f"({' against '.join(conflict.positions)}; {one_line(outcome, _LINE_CHARS)})"
    )


def _assignment(question: SubQuestion) -> Iterable[str]:
    yield f"- {question.id}: {one_line(question.text, 1000)} ({question.status or 'unknown'})"
    for label, value in (
        ("Perspectives", ", ".join(question.perspectives)),
        ("Primary tool", question.primary_tool),
        ("Fallback tool", question.fallback_tool),
    ):
        if value:
            yield f"  - {label}: {value}"
