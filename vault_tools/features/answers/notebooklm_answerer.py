"""Answers from a NotebookLM notebook, through notebooklm-py and the login that it keeps."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from vault_tools.core.errors import VaultError, warn
from vault_tools.core.wording import one_line
from vault_tools.features.answers.models import Citation, Question, Reply
from vault_tools.features.answers.refusals import is_refusal

if TYPE_CHECKING:
    from notebooklm import AskResult, Source

_LOG_IN = "run `notebooklm login`"


def answer(question: Question) -> Reply:
    if not question.notebook:
        raise VaultError(
            "no notebook is named; give --notebook ID, set NOTEBOOKLM_NOTEBOOK, or set notebook "
            "under [answers] in vault-tools.toml (`notebooklm list` shows the ids)"
        )
    try:
        import notebooklm
    except ImportError:
        raise VaultError(
            'this answerer needs the notebooklm extra; run `pip install ".[notebooklm]"` in a clone'
        ) from None
    import httpx

    try:
        # In a thread of its own, since the caller may already be running an event loop.
        with ThreadPoolExecutor(1) as pool:
            result, sources = pool.submit(asyncio.run, _ask(question, question.notebook)).result()
    except FileNotFoundError:
        raise VaultError(f"you are not logged in to NotebookLM; {_LOG_IN}") from None
    except notebooklm.RateLimitError:
        raise VaultError("NotebookLM's quota is used up; try again later") from None
    except (notebooklm.AuthError, ValueError) as error:
        raise VaultError(f"the NotebookLM login failed ({_reason(error)}); {_LOG_IN}") from None
    except (notebooklm.NotebookLMError, httpx.HTTPError, OSError) as error:
        way_out = "try again later" if "rate" in str(error) else "check the notebook and network"
        raise VaultError(f"NotebookLM gave no answer ({_reason(error)}); {way_out}") from None
    citations = _citations(result, sources)
    text = result.answer.strip()
    return Reply(
        text=text or "NotebookLM gave an empty answer.",
        citations=citations,
        found=bool(text) and (bool(citations) or not is_refusal(text)),
        conversation_id=result.conversation_id or None,
    )


async def _ask(question: Question, notebook: str) -> "tuple[AskResult, list[Source]]":
    from notebooklm import NotebookLMClient, NotebookLMError

    text = question.text
    if question.history and not question.conversation_id:
        asked, answered = question.history[-1]
        text = f"Earlier: {one_line(asked, 200)}\nAnswer: {one_line(answered, 400)}\n\n{text}"
    async with NotebookLMClient.from_storage() as client:
        # With no id this continues the user's current chat. A new one would need theirs deleted.
        result = await client.chat.ask(notebook, text, conversation_id=question.conversation_id)
        try:
            return result, await client.sources.list(notebook) if result.references else []
        except NotebookLMError as error:
            warn(f"the sources' titles could not be listed ({_reason(error)}); ids are cited")
            return result, []


def _citations(result: "AskResult", sources: "list[Source]") -> list[Citation]:
    by_id = {source.id: source for source in sources}
    citations = []
    for position, reference in enumerate(result.references, 1):
        source = by_id.get(reference.source_id)
        citations.append(
            Citation(
                number=reference.citation_number or position,
                title=(source and source.title) or reference.source_id,
                url=source.url if source else None,
                excerpt=one_line(reference.cited_text or "", 500),
            )
        )
    return citations


def _reason(error: Exception) -> str:
    """A URL's query can hold a session token."""
    return one_line(re.sub(r"(https?://[^\s?]+)\?\S+", r"\1", str(error)), 200) or repr(error)
