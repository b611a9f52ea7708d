"""What an `Asker` returns, what an answerer is given and returns, and the `[answers]` table."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import Field, field_validator

from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.core.validation import Record
from vault_tools.core.wording import choose_from
from vault_tools.vault.plugins import installed_plugins
from vault_tools.vault.settings import Settings

NOTEBOOKLM = "notebooklm"

Confidence = Literal["high", "medium", "low"]


class Citation(Record):
    """A source that an answer cites: a place in the vault, or a URL."""

    number: int = Field(ge=0, lt=10**9)  # as in the answer's `[1]`
    title: str
    path: str | None = None  # of a note in the vault
    fragment: str | None = None  # its heading, or `^id`
    url: str | None = None
    excerpt: str = ""


class Answer(Record):
    """What `Asker.ask` returns. `note` is the vault path at which the answer is kept."""

    answer: str
    citations: list[Citation]
    confidence: Confidence
    duplicate_of: str | None  # the same as `note` when a stored answer was returned
    note: str
    question: str
    status: Literal["answered", "unresolved"]
    relevance: float
    similar_to: str | None
    answerer: str
    session: str
    chain: str
    chain_turn: int
    markdown: str  # the block for the agent
    commit: str | None = None


class Passage(NamedTuple):
    """A piece of the vault that an answerer may quote, with its citation."""

    citation: Citation
    text: str
    relevance: float  # the share of the question's telling words that it holds
    is_strong: bool = True  # it holds the rare ones, and a turn also stands out from the rest


class Question(NamedTuple):
    """What an answerer is given: the question, its history, and a way to find passages."""

    text: str
    history: tuple[tuple[str, str], ...]  # the chain's questions and answers, oldest first
    conversation_id: str | None  # from this answerer's last reply in the chain
    notebook: str | None
    settings: Settings
    # The best passages that this user may see, of at least the given relevance.
    passages: Callable[[float], list[Passage]]


class Reply(Record):
    """What an answerer returns. `found` is false if its source has no answer."""

    text: str
    citations: list[Citation] = []
    found: bool = True
    remote: bool = True  # false if nothing was sent, so that asking again is free
    model: str | None = None
    conversation_id: str | None = None
    weak: bool = False  # its citations may not answer the question, so it is never `high`


class TracedAnswer(Record):
    """One answer of a traced research session."""

    note: str
    question: str
    confidence: str


class TracedSession(Record):
    """A research session and its answers, in a `Trace`."""

    session: str
    report: str | None  # None if the vault does not have this session
    goal: str | None
    answers: list[TracedAnswer]


class TracedCommit(Record):
    """A git commit, and the research sessions that its trailers name."""

    hash: str
    time: datetime
    subject: str
    sessions: list[str]


class Trace(Record):
    """What `Asker.trace` returns: research sessions, and the commits that they led to."""

    sessions: list[TracedSession]
    commits: list[TracedCommit]  # newest first


class BudgetSettings(Record):
    enabled: bool = True
    auto_expansion: int = Field(default=35, ge=0)
    errors: int = Field(default=10, ge=0)
    manual: int = Field(default=5, ge=0)
    total: int | None = Field(default=None, ge=0)  # the sum of the three, unless this is lower
    window_hours: float = Field(default=24, gt=0, le=24 * 366)
    queue_timeout: float = Field(default=600, ge=0)  # seconds


class AnswerSettings(Record):
    max_query_chars: int = Field(default=2000, ge=100, le=MAX_QUERY_CHARS)
    similarity: float = Field(default=0.85, gt=0, le=1)
    chain_turns: int = Field(default=5, ge=1)
    passages: int = Field(default=3, ge=1, le=50)
    passage_chars: int = Field(default=1500, ge=100, le=100_000)
    min_relevance: float = Field(default=0.6, ge=0, le=1)
    notebook: str = ""
    budgets: dict[str, BudgetSettings] = {}

    @field_validator("budgets")
    @classmethod
    def _name_answerers(cls, budgets: dict[str, BudgetSettings]) -> dict[str, BudgetSettings]:
        known = installed_plugins().answerers
        for name in budgets.keys() - known.keys():
            raise ValueError(f'"{name}" is not an answerer; {choose_from(name, known)}')
        return budgets

    def budget_of(self, answerer: str) -> BudgetSettings | None:
        budget = self.budgets.get(answerer, BudgetSettings(enabled=answerer == NOTEBOOKLM))
        return budget if budget.enabled else None
