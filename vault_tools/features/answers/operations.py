"""The operation that asks a knowledge source."""

from typing import Annotated, NamedTuple

from pydantic import Field

from vault_tools.core.errors import VaultError
from vault_tools.core.findings import Finding
from vault_tools.features.answers.agent_error import AgentError
from vault_tools.features.answers.asker import Asker
from vault_tools.features.answers.models import Citation
from vault_tools.vault.receipts import Write
from vault_tools.vault.vault import Vault


class KeptAnswer(NamedTuple):
    answer: str
    citations: list[Citation]
    confidence: str
    duplicate_of: str | None
    note: str
    digest: str | None
    findings: list[Finding]
    commit: str | None = None


def ask(
    vault: Vault,
    question: str,
    answerer: Annotated[str, Field(description="vault, llm or notebooklm")] = "vault",
    session: Annotated[str | None, Field(description="Groups answers; default: today")] = None,
    follow_up: Annotated[str | None, Field(description="An earlier answer's note")] = None,
    fresh: Annotated[bool, Field(description="Ask even if it was asked before")] = False,
    error: Annotated[
        str | None, Field(description="A traceback; question may then be empty")
    ] = None,
    goal: Annotated[str | None, Field(description="What you are trying to do")] = None,
    commit: Annotated[bool, Field(description="Commit the session's notes to git")] = False,
    tried: Annotated[list[str] | None, Field(description="Fixes of the error that failed")] = None,
) -> KeptAnswer:
    """Get a cited answer, and keep it as a note. The default answerer quotes the vault's best
    passages and sends nothing anywhere. A question asked before gets the stored answer."""
    asked: str | AgentError = question
    if error:
        asked = AgentError.from_traceback(error, attempted_fixes=tried or [])
        goal = " ".join(filter(None, (goal, question)))
    elif tried:
        raise VaultError("tried goes with error; give the error too, or say it in the question")
    write = Write(vault)
    asker = Asker(vault, answerer, session=session)
    kept = asker.ask(asked, goal=goal, follow_up=follow_up, fresh=fresh, commit=commit)
    receipt = write.receipt(kept.note, "Kept.")
    cited = kept.answer, kept.citations, kept.confidence, kept.duplicate_of
    return KeptAnswer(*cited, kept.note, receipt.digest, receipt.findings, kept.commit)
