"""Operations on shared research state."""

from functools import reduce
from inspect import signature
from operator import or_
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, create_model

from vault_tools.core.validation import Record
from vault_tools.features.investigations.investigation import Investigation
from vault_tools.features.investigations.models import SourceClaim, SourceReceipt
from vault_tools.features.investigations.vocabulary import CONFIDENCE, STATUS
from vault_tools.retrieval.viewport import TextViewport
from vault_tools.vault.operations import Start, fields_of
from vault_tools.vault.receipts import Receipt, Write
from vault_tools.vault.vault import Vault


def _action(method: str, **told: Any) -> type[Record]:
    """A method's arguments as a record. `told` replaces a type, or drops the argument with None."""
    parameters = [*signature(getattr(Investigation, method)).parameters.values()][1:]
    fields: dict[str, Any] = {"action": (Literal[method], ...)}
    fields |= {
        p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
    }
    given = {name: field for name, field in (fields | told).items() if field}
    return create_model(method.title().replace("_", ""), __base__=Record, **given)


_ACTIONS = (
    _action("create", topic=None, agent=None, clock=None),
    _action("add_question", perspectives=(list[str], [])),
    _action("update_question", perspectives=(list[str] | None, None)),
    _action(
        "set_status",
        status=(Literal[*STATUS.names], ...),
        searches=(list[str], Field([], description="Those tried; Insufficient needs them")),
    ),
    _action(
        "record_source",
        question=(str | list[str], Field(description="An id such as SQ-1, or several")),
        date=(str | None, Field(None, description="YYYY-MM-DD")),
        tier=(int, Field(description="1 primary, 2 authoritative, 3 community")),
        claims=(list[SourceClaim], Field(description="3 to 10; confidence is H, M, L, U or I")),
        page=None,
    ),
    _action("set_confidence", confidence=(Literal[*CONFIDENCE.names], ...)),
    _action("record_conflict"),
    _action(
        "resolve_conflict",
        prefer=(str | None, Field(None, description="The id of the claim that stands")),
    ),
    _action("add_gap"),
    _action("checkpoint"),
    _action(
        "advance",
        override=(str | None, Field(None, description="The reason for passing an unmet gate")),
    ),
    _action("report"),
)
Action: Any = Annotated[reduce(or_, _ACTIONS), Field(discriminator="action")]
Agent = Annotated[str | None, Field(description="Your name, if you are not the lead")]


class Briefing(NamedTuple):
    path: str
    text: str
    next_start: int | None
    checkpoint_due: str | None


def read_investigation(
    vault: Vault,
    name: Annotated[str, Field(description="Its path, or its folder in investigations/")],
    question: Annotated[str | None, Field(description="An id such as SQ-1")] = None,
    brief_for: Annotated[str | None, Field(description="A sub-agent's name")] = None,
    agent: Agent = None,
    start: Start = 0,
    tokens: Annotated[int | None, Field(description="How many are in your context now")] = None,
    token_limit: Annotated[int | None, Field(description="How many it can hold")] = None,
    next_question: Annotated[str | None, Field(description="The id that you turn to next")] = None,
) -> Briefing:
    """Resume an investigation: its phase, open questions, conflicts, what the next phase
    still needs, and the last checkpoint. With question, read only that question's claims; with
    brief_for, get that sub-agent's instructions. list_files with investigations/** finds them.
    checkpoint_due says why to write a checkpoint now, going also by the last three arguments.
    """
    investigation = Investigation(name, agent, vault=vault)
    if question is not None:
        text = investigation.read_question(question)
    else:
        text = investigation.resume() if brief_for is None else investigation.brief(brief_for)
    page = TextViewport(start, column_width=None).page(text)
    path = investigation.path.relative_to(vault.root).as_posix()
    due = investigation.checkpoint_due(tokens, token_limit, question=next_question)
    return Briefing(path, page.text, page.next_start, due)


def write_investigation(
    vault: Vault,
    name: Annotated[str, Field(description="Its path or folder; for create, the topic")],
    change: Action,
    agent: Agent = None,
) -> Receipt:
    """Create an investigation, or make one change to it. Plan 3 to 7 questions with two
    perspectives each, advance, record each source's claims as soon as you have read it, advance
    through cross-validation, then report. A sub-agent may write only to its own questions. ids
    are those of the new question, claims or conflict."""
    write = Write(vault)
    if change.action == "create":
        return write.receipt(Investigation.create(vault, name, agent).path, "Created.")
    investigation = Investigation(name, agent, vault=vault)
    result = getattr(investigation, change.action)(**change.model_dump(exclude={"action"}))
    path = result if isinstance(result, Path) else investigation.path
    if isinstance(result, SourceReceipt):
        return write.receipt(path, " ".join(["Recorded.", *result.advice]), ids=result.claims)
    if change.action == "advance":
        return write.receipt(path, f"The phase is now {result}.")
    return write.receipt(path, "Written.", ids=[result] if isinstance(result, str) else None)


write_investigation.__doc__ = (
    f"{write_investigation.__doc__} Fields are text unless shown, and ? is optional. "
    + "change is one of "
    + "; ".join(map(fields_of, _ACTIONS))
)
