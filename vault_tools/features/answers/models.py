"""What callers give to an `Asker` and get back, and what an answerer is given and returns."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, StringConstraints

from vault_tools.core.validation import Record, as_record
from vault_tools.features.answers.tracebacks import read_traceback
from vault_tools.vault.settings import Settings

Confidence = Literal["high", "medium", "low"]


class AgentError(Record):
    """A coding error to ask about. It is a record, not an exception."""

    message: Annotated[str, StringConstraints(pattern=r"\S")]
    file: str | None = None
    line: int | None = Field(default=None, ge=0)
    stack_trace: str | None = None
    code_snippet: str | None = None
    attempted_fixes: list[str] = []
    technology: str | None = None

    @classmethod
    def from_traceback(cls, text: str, **fields: object) -> Self:
        """Reads a traceback or a compiler's output. `fields` win over what it finds."""
        return as_record(cls, read_traceback(text) | fields)


class Citation(Record):
    number: int = Field(ge=0, lt=10**9)  # as in the answer's `[1]`
    title: str
    path: str | None = None  # of a note in the vault
    fragment: str | None = None  # its heading, or `^id`
    url: str | None = None
    excerpt: str = ""


class Answer(Record):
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
    citation: Citation
    text: str
    relevance: float  # the share of the question's telling words that it holds


class Question(NamedTuple):
    """What an answerer is given."""

    text: str
    history: tuple[tuple[str, str], ...]  # the chain's questions and answers, oldest first
    conversation_id: str | None  # from this answerer's last reply in the chain
    notebook: str | None
    settings: Settings
    # The best passages that this user may see, of at least the given relevance.
    passages: Callable[[float], list[Passage]]


class Reply(Record):
    """What an answerer returns."""

    text: str
    citations: list[Citation] = []
    found: bool = True
    remote: bool = True  # false if nothing was sent, so that asking again is free
    model: str | None = None
    conversation_id: str | None = None


Answerer = Callable[[Question], Reply]


class TracedAnswer(Record):
    note: str
    question: str
    confidence: str


class TracedSession(Record):
    session: str
    report: str | None  # None if the vault does not have this session
    goal: str | None
    answers: list[TracedAnswer]


class TracedCommit(Record):
    hash: str
    time: datetime
    subject: str
    sessions: list[str]


class Trace(Record):
    sessions: list[TracedSession]
    commits: list[TracedCommit]  # newest first
