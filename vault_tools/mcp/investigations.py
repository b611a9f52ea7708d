"""Tools for shared research state."""

from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field

from vault_tools.features.investigations.investigation import Investigation
from vault_tools.features.investigations.models import SourceReceipt
from vault_tools.features.prompts.viewport import TextViewport
from vault_tools.mcp.investigation_actions import Action, Advance, Create
from vault_tools.mcp.toolset import Start, Toolset, tool
from vault_tools.vault.receipts import Receipt, Write

Agent = Annotated[str | None, Field(description="Your name, if you are not the lead")]


class Briefing(NamedTuple):
    path: str
    text: str
    next_start: int | None
    checkpoint_due: str | None


class InvestigationTools(Toolset):
    @tool()
    def read_investigation(
        self,
        name: Annotated[str, Field(description="Its path, or its folder in investigations/")],
        question: Annotated[str | None, Field(description="An id such as SQ-1")] = None,
        brief_for: Annotated[str | None, Field(description="A sub-agent's name")] = None,
        agent: Agent = None,
        start: Start = 0,
    ) -> Briefing:
        """Resume an investigation: its phase, open questions, conflicts, what the next phase
        still needs, and the last checkpoint. With question, read only that question's claims; with
        brief_for, get that sub-agent's instructions. list_files with investigations/** finds them.
        """
        investigation = Investigation(name, agent, vault=self.vault)
        if question is not None:
            text = investigation.read_question(question)
        else:
            text = investigation.resume() if brief_for is None else investigation.brief(brief_for)
        page = TextViewport(start, column_width=None).page(text)
        path = investigation.path.relative_to(self.vault.root).as_posix()
        return Briefing(path, page.text, page.next_start, investigation.checkpoint_due())

    @tool(writes=True)
    def write_investigation(
        self,
        name: Annotated[str, Field(description="Its path or folder; for create, the topic")],
        change: Action,
        agent: Agent = None,
    ) -> Receipt:
        """Create an investigation, or make one change to it. Plan 3 to 7 questions with two
        perspectives each, advance, record each source's claims as soon as you have read it, advance
        through cross-validation, then report. A sub-agent may write only to its own questions. ids
        are those of the new question, claims or conflict."""
        write = Write(self.vault)
        if isinstance(change, Create):
            return write.receipt(Investigation.create(self.vault, name, agent).path, "Created.")
        investigation = Investigation(name, agent, vault=self.vault)
        result = getattr(investigation, change.action)(**change.model_dump(exclude={"action"}))
        path = result if isinstance(result, Path) else investigation.path
        if isinstance(result, SourceReceipt):
            return write.receipt(path, " ".join(["Recorded.", *result.advice]), ids=result.claims)
        if isinstance(change, Advance):
            return write.receipt(path, f"The phase is now {result}.")
        return write.receipt(path, "Written.", ids=[result] if isinstance(result, str) else None)
