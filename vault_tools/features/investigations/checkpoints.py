"""When an agent should write down where it stands. The Phase Log is all the memory this needs."""

from vault_tools.core.errors import VaultError
from vault_tools.features.investigations.models import InvestigationState, PhaseEvent
from vault_tools.features.investigations.notation import question_ids
from vault_tools.features.investigations.settings import InvestigationSettings
from vault_tools.features.investigations.vocabulary import same_words


def trigger(
    state: InvestigationState, agent: str, question: str | None, settings: InvestigationSettings
) -> str | None:
    """`question` is the one that the agent is about to turn to, if it says so."""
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
    if worked_on and not set.intersection(*worked_on):
        return "question-switch"
    return None


def near_limit(tokens: int | None, limit: int | None, settings: InvestigationSettings) -> bool:
    if tokens is None and limit is None:
        return False
    if not isinstance(tokens, int) or not isinstance(limit, int) or tokens < 0 or limit < 1:
        raise VaultError("give both the tokens used and the limit, as whole numbers, or neither")
    return tokens >= limit * settings.checkpoint_token_share


def last_checkpoint(state: InvestigationState, agent: str) -> PhaseEvent | None:
    """The agent's own, or else anyone's."""
    checkpoints = [event for event in state.log if event.kind == "Checkpoint"]
    own = [event for event in checkpoints if same_words(event.agent) == same_words(agent)]
    return (own or checkpoints)[-1] if checkpoints else None
