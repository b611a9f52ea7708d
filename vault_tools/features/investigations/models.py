"""An investigation's records and settings, and what they call for: gates and checkpoints.

In a record, None stands for a value that cannot be read.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from vault_tools.core.lazy import lazily
from vault_tools.core.validation import Record
from vault_tools.core.wording import count
from vault_tools.features.investigations import vocabulary
from vault_tools.features.investigations.vocabulary import question_ids, same_statement, same_words

_Count = Annotated[int, Field(ge=1, strict=True)]
_public_suffixes = cache(lazily("publicsuffixlist:PublicSuffixList"))


class SourceClaim(Record):
    """A claim taken from a source, as `record_source` takes it."""

    statement: str
    confidence: str  # H, M, L, U or I
    perspective: str
    supports: str | None = None  # the id of a claim that this one backs up
    question: str | None = None  # narrows it to one of the source's several questions


class RecordedClaim(Record):
    """A claim as the investigation holds it, with its source."""

    id: str | None  # None for a claim that someone typed without a block id
    question: str  # the one under which it stands
    statement: str
    confidence: str | None
    perspective: str | None
    supports: str | None
    source: str | None  # an id in the Source Log
    url: str | None
    tier: int | None


class SubQuestion(Record):
    """One question of the plan, with its owner, status and claims."""

    id: str
    text: str
    owner: str | None
    perspectives: list[str]
    primary_tool: str | None
    fallback_tool: str | None
    status: str | None
    searches: list[str]
    claims: list[RecordedClaim]


class LoggedSource(Record):
    """An entry of the Source Log, with the ids of the questions that it serves."""

    id: str | None
    url: str
    date: str | None
    tier: int | None
    questions: list[str]
    page: str | None  # the link to its captured page


class Conflict(Record):
    """Two claims that disagree, and how that was resolved."""

    id: str | None
    description: str
    positions: list[str]  # the ids of the claims that it links to
    resolved: bool
    resolution: str | None
    preferred: str | None


class PhaseEvent(Record):
    """A row of the Phase Log."""

    time: str
    agent: str
    kind: str  # Phase, Override, Source, Conflict, Checkpoint or Report
    detail: str


class StateProblem(Record):
    """A line of the investigation's note that cannot be read, and why."""

    line: int
    message: str


class InvestigationState(Record):
    """All that an investigation says, as `Investigation.state` returns it."""

    topic: str
    phase: str | None
    lead: str
    questions: list[SubQuestion]
    conflicts: list[Conflict]
    gaps: list[str]
    sources: list[LoggedSource]
    log: list[PhaseEvent]
    problems: list[StateProblem]  # what was typed in a way that cannot be read


class SourceReceipt(Record):
    """What `record_source` returns: the ids of the source and its claims, and advice."""

    source: str
    claims: list[str]  # an id for each claim given, in order; a repeat has its earlier id
    page: str | None  # the vault path of the captured page that was linked
    advice: list[str]


class InvestigationSettings(Record):
    min_questions: _Count = 3
    max_questions: _Count = 7
    min_perspectives: _Count = 2
    confirmed_sources: _Count = 2
    high_confidence_sources: _Count = 3
    checkpoint_sources: _Count = 3
    checkpoint_token_share: Annotated[float, Field(gt=0, le=1)] = 0.8
    max_claim_chars: _Count = 1000
    max_source_chars: _Count = 20_000

    @model_validator(mode="after")
    def _leave_room_for_a_plan(self) -> Self:
        if self.min_questions > self.max_questions:
            raise ValueError("min_questions is above max_questions, so no plan could pass")
        return self


# Gates: what each phase needs before the next may start.


def unmet(state: InvestigationState, settings: InvestigationSettings) -> list[str]:
    gate = _GATES.get(state.phase or "")
    return [*unreadable(state), *(gate(state, settings) if gate else ())]


def unreadable(state: InvestigationState) -> list[str]:
    return [f"line {problem.line}: {problem.message}" for problem in state.problems]


def overruled(state: InvestigationState) -> set[str]:
    """The claims that a resolution decided against. They count as evidence no longer."""
    return {
        position
        for conflict in state.conflicts
        if conflict.resolved and conflict.preferred in conflict.positions
        for position in conflict.positions
        if position != conflict.preferred
    }


def _planning(state: InvestigationState, settings: InvestigationSettings) -> Iterator[str]:
    least, most = settings.min_questions, settings.max_questions
    if not least <= len(state.questions) <= most:
        yield f"the plan has {count(len(state.questions), 'question')}, and needs {least} to {most}"
    for question in state.questions:
        if (planned := _distinct(question.perspectives)) < settings.min_perspectives:
            yield (
                f"{question.id} has {count(planned, 'perspective')}, "
                f"and needs {settings.min_perspectives}"
            )


def _investigation(state: InvestigationState, settings: InvestigationSettings) -> Iterator[str]:
    for question in state.questions:
        seen = _distinct(claim.perspective for claim in question.claims)
        if question.status == vocabulary.INSUFFICIENT:
            if not question.searches:
                yield f"{question.id} is Insufficient, and needs the searches tried"
        elif seen < settings.min_perspectives:
            yield (
                f"{question.id} has claims from {count(seen, 'perspective')}, and needs "
                f"{settings.min_perspectives}, or the status Insufficient with the searches tried"
            )


def _cross_validation(state: InvestigationState, settings: InvestigationSettings) -> Iterator[str]:
    claims = [
        c for question in state.questions for c in question.claims if c.question == question.id
    ]
    ids, rejected = {claim.id for claim in claims}, overruled(state)
    for conflict in state.conflicts:
        if len(ids.intersection(conflict.positions)) < 2:
            name = conflict.id or f'the conflict "{conflict.description[:60]}"'
            yield f"{name} needs both positions, each a link to a claim"
    for question in state.questions:
        sites = _sites(claim for claim in question.claims if claim.id not in rejected)
        if question.status == vocabulary.CONFIRMED and sites < settings.confirmed_sources:
            yield (
                f"{question.id} is Confirmed by {count(sites, 'independent source')}, "
                f"and needs {settings.confirmed_sources} (different sites)"
            )
    for group in _agreeing([claim for claim in claims if claim.id not in rejected]):
        sites = _sites(claim for claim in group if claim.tier in (1, 2))
        for claim in group:
            if claim.confidence == "H" and sites < settings.high_confidence_sources:
                yield (
                    f"{claim.id or repr(claim.statement[:60])} is H with "
                    f"{count(sites, 'independent source')} of tier 1 or 2, and needs "
                    f"{settings.high_confidence_sources}; add support, or lower it"
                )


_GATES = {
    vocabulary.PLANNING: _planning,
    vocabulary.INVESTIGATION: _investigation,
    vocabulary.CROSS_VALIDATION: _cross_validation,
}


def _agreeing(claims: list[RecordedClaim]) -> list[list[RecordedClaim]]:
    """Groups of claims that support one another, or say the same in the same words."""
    from networkx.utils import UnionFind

    groups: UnionFind[str] = UnionFind()
    statements = {claim.id: same_statement(claim.statement) for claim in claims if claim.id}
    for claim in claims:
        if claim.supports in statements:
            groups.union(same_statement(claim.statement), statements[claim.supports])
    members: dict[str, list[RecordedClaim]] = {}
    for claim in claims:
        members.setdefault(groups[same_statement(claim.statement)], []).append(claim)
    return list(members.values())


def _distinct(perspectives: Iterable[str | None]) -> int:
    return len({same_words(perspective) for perspective in perspectives if perspective})


def _sites(claims: Iterable[RecordedClaim]) -> int:
    """A claim of confidence I says that a source had too little, and so confirms nothing."""
    return len({_site_of(claim.url) for claim in claims if claim.confidence != "I"} - {None})


def host_of(url: str) -> str | None:
    try:
        host = urlsplit(url if "://" in url else f"//{url}").hostname
    except ValueError:
        return None
    return host.rstrip(".") if host and not any(map(str.isspace, host)) else None


def _site_of(url: str | None) -> str | None:
    """`docs.python.org` and `python.org` are one site; `a.co.uk` and `b.co.uk` are two."""
    host = host_of(url) if url else None
    if host is None or ":" in host or host.replace(".", "").isdigit():
        return host
    return str(_public_suffixes().privatesuffix(host) or host)


# Checkpoints: when an agent should write down where it stands. The Phase Log tells.


def checkpoint_trigger(
    state: InvestigationState, agent: str, question: str | None, settings: InvestigationSettings
) -> str | None:
    """Why a checkpoint is due. `question` is the one that the agent turns to, if it says so."""
    me = same_words(agent)
    mine = [at for at, event in enumerate(state.log) if same_words(event.agent) == me]
    last = max((at for at in mine if state.log[at].kind == "Checkpoint"), default=-1)
    since = state.log[last + 1 :]
    own = [event for event in since if same_words(event.agent) == me]
    # The lead answers for everyone's work; a sub-agent's context holds only its own.
    work = since if me == same_words(state.lead) else own
    if any(event.kind == "Conflict" for event in work):
        return "contradiction"
    if any(event.kind == "Phase" for event in since):
        return "phase"
    if sum(event.kind == "Source" for event in work) >= settings.checkpoint_sources:
        return "sources"
    worked_on = [set(question_ids(event.detail)) for event in own if event.kind == "Source"]
    worked_on += [{question}] if question else []
    return "question-switch" if worked_on and not set.intersection(*worked_on) else None
