"""Records and resolves conflicts between claims."""

from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.documents.statements import format_claim
from vault_tools.features.investigations.doc_types import CONFLICTS
from vault_tools.features.investigations.models import InvestigationState
from vault_tools.features.investigations.notation import linked_id, own_link
from vault_tools.features.investigations.revision import Revision
from vault_tools.features.investigations.vocabulary import OPEN, RESOLVED
from vault_tools.markdown.escaping import escape_inline


def record_conflict(revision: Revision, first: str, second: str, description: str | None) -> str:
    a, b = map(revision.sheet.claim, (first, second))
    if a.id == b.id:
        raise VaultError(f"{a.id} cannot conflict with itself; give two different claims")
    holding = [q for q in revision.state.questions if {a.id, b.id} & {c.id for c in q.claims}]
    if not any(map(revision.owns, holding)):
        revision.own_question(a.question)
    for conflict in revision.state.conflicts:
        if conflict.id and set(conflict.positions) == {a.id, b.id} and not conflict.resolved:
            return conflict.id
    name = next(revision.new_ids("conflict"))
    details = {"Position A": own_link(str(a.id)), "Position B": own_link(str(b.id)), "Status": OPEN}
    text = escape_inline(description or f"{a.id} and {b.id} disagree")
    revision.add_to(CONFLICTS, format_claim(name, text, details))
    revision.log("Conflict", f"{name} between {a.id} and {b.id}")
    return name


def resolve_conflict(revision: Revision, typed: str, resolution: str, prefer: str | None) -> None:
    conflicts = {conflict.id: conflict for conflict in revision.state.conflicts if conflict.id}
    conflict = conflicts.get(linked_id(str(typed)) or "")
    if conflict is None:
        known = ", ".join(conflicts) or "none"
        raise NotFoundError(f"there is no conflict {typed!r:.60}; the conflicts are: {known}")
    claims = revision.sheet.claims
    questions = {claims[name].question for name in conflict.positions if name in claims}
    if len(questions) == 1:
        revision.own_question(*questions)
    else:
        revision.require_lead("resolve a conflict across questions")
    if conflict.resolved:
        raise VaultError(
            f"{conflict.id} is resolved already; to decide it anew, set its status to {OPEN}"
        )
    details = {"Status": RESOLVED, "Resolution": escape_inline(resolution)}
    if prefer is not None:
        preferred = linked_id(str(prefer))
        if preferred is None or preferred not in conflict.positions:
            sides = " or ".join(conflict.positions)
            raise VaultError(f"{prefer!r:.60} is no position of {conflict.id}; prefer {sides}")
        details["Preferred"] = own_link(preferred)
    elif conflict.preferred:
        details["Preferred"] = ""
    revision.set_details(conflict.id, details)


def overruled(state: InvestigationState) -> set[str]:
    """The claims that a resolution decided against. They count as evidence no longer."""
    return {
        position
        for conflict in state.conflicts
        if conflict.resolved and conflict.preferred in conflict.positions
        for position in conflict.positions
        if position != conflict.preferred
    }
