"""Operations on a user's turns and their research."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import Field

from vault_tools.core.errors import VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import user_folder
from vault_tools.core.validation import Record
from vault_tools.features.turns import models
from vault_tools.features.turns.doc_types import CONTEXT_FILE, PAGE_FILE
from vault_tools.features.turns.manager import TurnManager
from vault_tools.features.turns.pages import WebpageCacheManager
from vault_tools.retrieval.viewport import TextViewport
from vault_tools.vault.operations import Limit, Offset, Paged, Start, fields_of, page_of
from vault_tools.vault.receipts import Receipt, Write
from vault_tools.vault.scope import Scope
from vault_tools.vault.vault import Vault

User = Annotated[str | None, Field(description="Whose turns; default: the user that you act for")]


class Turn(NamedTuple):
    turn: int
    path: str
    status: str | None
    topic: str | None
    intent: str | None
    quality: float | None


class Memory(NamedTuple):
    turns: Paged[Turn]
    research: list[models.CachedResearch]


class NewTurn(NamedTuple):
    turn: int
    path: str
    digest: str | None
    findings: list[Finding]


class CachedPage(NamedTuple):
    text: str | None
    path: str | None
    visited_at: datetime | None
    next_start: int | None


class ResearchFact(Record):
    topic: str = Field(description="Such as commerce.laptop; the same for all of a turn's facts")
    intent: str
    text: str
    time_sensitive: bool = Field(False, description="True if it expires, as a price does")


def list_turns(
    vault: Vault,
    user: User = None,
    research_on: Annotated[str | None, Field(description="A topic or some words")] = None,
    limit: Limit = 10,
    offset: Offset = 0,
) -> Memory:
    """List a user's turns, newest first; read one with read_note. With research_on, also
    find what earlier turns learned about that, with its age and whether it is still fresh."""
    turns = _turns(vault, user)
    rows = [
        Turn(t.turn_number, f"{t.turn_dir}/{CONTEXT_FILE}", t.status, t.topic, t.intent, t.quality)
        for t in turns.get_recent_turns(offset + limit + 1)
    ]
    research = [] if research_on is None else turns.find_research(research_on, limit)
    return Memory(page_of(rows, offset, limit, whole=False), research)


def create_turn(vault: Vault, query: str, user: User = None) -> NewTurn:
    """Start the record of one exchange, from the user's own words; write_turn adds to it."""
    write = Write(vault)
    number, context = _turns(vault, user).create_turn(query)
    receipt = write.receipt(context.context_path, "Created.")
    return NewTurn(number, receipt.path, receipt.digest, receipt.findings)


def write_turn(
    vault: Vault,
    turn: int,
    user: User = None,
    analysis: models.QueryAnalysis | None = None,
    reflection: models.ReflectionResult | None = None,
    context: models.GatheredContext | None = None,
    plan: models.TaskPlan | None = None,
    execution: models.ToolExecutionResult | None = None,
    synthesis: models.SynthesisResult | None = None,
    validation: models.ValidationResult | None = None,
    fact: ResearchFact | None = None,
    finalize: models.Labels | None = None,
) -> Receipt:
    """Add exactly one record to a turn. The phases go in the order analysis, reflection,
    context, plan, execution, synthesis, validation; any may be skipped. execution may repeat,
    and a second plan, synthesis or validation opens a new attempt. fact keeps research for
    later turns, and finalize marks the turn completed. ids are block ids to cite."""
    turns = _turns(vault, user)
    note = turns.require_turn(turn)
    writers: list[tuple[Any, Callable[[Any], list[str] | None]]] = [
        (analysis, note.write_section_0),
        (reflection, note.write_section_1),
        (context, note.write_section_2),
        (plan, note.write_section_3),
        (execution, note.append_section_4),
        (synthesis, note.write_section_5),
        (validation, note.write_section_6),
        (finalize, lambda labels: note.finalize(labels.topic, labels.intent, labels.quality)),
    ]
    given = [(record, writer) for record, writer in writers if record is not None]
    if len(given) + (fact is not None) > 1:  # Beside another record, an empty one is not meant.
        given = [(record, writer) for record, writer in given if record.model_fields_set]
    if len(given) + (fact is not None) != 1:
        raise VaultError("give exactly one record, such as plan or synthesis, in each call")
    write = Write(vault)
    if fact is not None:
        research = note.research
        if not research.research_path.exists():
            research.create(note.original_query, turns.session_id, turn, fact.topic, fact.intent)
        add = research.append_time_sensitive if fact.time_sensitive else research.append_evergreen
        return write.receipt(research.research_path, "Written.", ids=[add(fact.text)])
    record, writer = given[0]
    return write.receipt(note.context_path, "Written.", ids=writer(record))


write_turn.__doc__ = (
    f"{write_turn.__doc__} Fields are text unless shown, and ? is optional. "
    + "; ".join(
        f"{name} {fields_of(kind)}"
        for name, hint in write_turn.__annotations__.items()
        for kind in get_args(hint)[:1]
        if isinstance(kind, type) and issubclass(kind, Record)
    )
)


def cache_page(
    vault: Vault,
    turn: int,
    url: str,
    title: str,
    text: Annotated[str, Field(description="The page's content")],
    user: User = None,
    summary: Annotated[dict[str, Any] | None, Field(description="Its main facts, by name")] = None,
) -> Receipt:
    """Keep a web page that you have read in a turn, so that later turns need not visit it. It
    replaces what this turn kept of that URL."""
    pages = _turns(vault, user).require_turn(turn).pages
    write = Write(vault)
    folder = pages.create_cache(url, title)
    pages.save_page_content(folder, text)
    if summary:
        pages.update_content_summary(folder, summary)
    return write.receipt(folder / PAGE_FILE, "Kept.")


def read_cached_page(
    vault: Vault,
    url: str,
    user: User = None,
    question: Annotated[str | None, Field(description="Get only its answer")] = None,
    max_age: Annotated[str | None, Field(description="Such as 6h or 30d")] = None,
    start: Start = 0,
) -> CachedPage:
    """Before you visit a URL, look for the latest copy that the user's turns kept. If text is
    null, no copy is fresh enough or answers the question: visit the page."""
    turns = _turns(vault, user)
    for latest in turns.get_recent_turns(1):
        pages = WebpageCacheManager(vault.root / latest.turn_dir, vault=vault)
        if question:
            if found := pages.get_cached_answer(url, question, max_age):
                return CachedPage(found.answer, found.page, found.visited_at, None)
        elif folder := pages.get_cache(url, max_age):
            text = pages.get_page_content(folder)
            page = TextViewport(start, column_width=None).page(text or "")
            path = (folder / PAGE_FILE).relative_to(vault.root).as_posix()
            visited = pages.get_manifest(folder).visited_at
            return CachedPage(text and page.text, path, visited, page.next_start)
    return CachedPage(None, None, None, None)


def _turns(vault: Vault, user: str | None) -> TurnManager:
    user = user or (vault.scope or Scope()).user
    if user is None:
        raise VaultError("say whose turns with user, which is that user's id")
    (vault.scope or Scope()).guard(f"{user_folder(user)}/", False)
    return TurnManager(user, vault)
