"""What each phase needs before the next may start."""

from collections.abc import Iterable, Iterator

from vault_tools.core.errors import VaultError
from vault_tools.core.wording import count
from vault_tools.features.investigations import doc_types as names
from vault_tools.features.investigations.conflicts import overruled
from vault_tools.features.investigations.models import InvestigationState, RecordedClaim
from vault_tools.features.investigations.revision import Revision
from vault_tools.features.investigations.settings import InvestigationSettings
from vault_tools.features.investigations.sites import site_of
from vault_tools.features.investigations.vocabulary import (
    CONFIRMED,
    INSUFFICIENT,
    same_statement,
    same_words,
)
from vault_tools.markdown.escaping import escape_inline


def unmet(state: InvestigationState, settings: InvestigationSettings) -> list[str]:
    gates = {
        names.PLANNING: _planning,
        names.INVESTIGATION: _investigation,
        names.CROSS_VALIDATION: _cross_validation,
    }
    gate = gates.get(state.phase or "")
    unreadable = [f"line {problem.line}: {problem.message}" for problem in state.problems]
    return [*unreadable, *(gate(state, settings) if gate else ())]


def advance(revision: Revision, settings: InvestigationSettings, override: str | None) -> str:
    revision.require_lead("advance the phase")
    phase, missing = revision.state.phase, unmet(revision.state, settings)
    if phase is None:
        raise VaultError(f"{revision.loaded.path}: {missing[0]}")
    if phase == names.SYNTHESIS:
        raise VaultError(f"{phase} is the last phase; finish with `report`")
    if missing and override is None:
        listed = "".join(f"\n  {need}" for need in missing)
        raise VaultError(f"{phase} is not done; meet these, or override with a reason:{listed}")
    if missing:
        revision.log("Override", escape_inline(f"{override} (unmet: {'; '.join(missing)})"))
    following = names.PHASES[names.PHASES.index(phase) + 1]
    revision.properties["phase"] = following
    revision.log("Phase", f"{phase} to {following}")
    return following


def _distinct(perspectives: Iterable[str | None]) -> int:
    return len({same_words(perspective) for perspective in perspectives if perspective})


def _sites(claims: Iterable[RecordedClaim]) -> int:
    """A claim of confidence I says that a source had too little, and so confirms nothing."""
    return len({site_of(claim.url) for claim in claims if claim.confidence != "I"} - {None})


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
        if question.status == INSUFFICIENT:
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
        if question.status == CONFIRMED and sites < settings.confirmed_sources:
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
