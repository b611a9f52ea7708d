"""The records that an investigation takes and gives. None stands for a value it cannot read."""

from vault_tools.core.validation import Record


class SourceClaim(Record):
    """What a caller gives to `record_source`."""

    statement: str
    confidence: str  # H, M, L, U or I
    perspective: str
    supports: str | None = None  # the id of a claim that this one backs up
    question: str | None = None  # narrows it to one of the source's several questions


class RecordedClaim(Record):
    id: str | None  # None for a claim that someone typed without a block id
    question: str  # the one under which it stands
    statement: str
    confidence: str | None
    perspective: str | None
    supports: str | None
    source: str | None  # an id in the Source Log
    url: str | None
    tier: int | None


class SubQuestion(Record):
    id: str
    text: str
    owner: str | None
    perspectives: list[str]
    primary_tool: str | None
    fallback_tool: str | None
    status: str | None
    searches: list[str]
    claims: list[RecordedClaim]


class LoggedSource(Record):
    id: str | None
    url: str
    date: str | None
    tier: int | None
    questions: list[str]
    page: str | None  # the link to its captured page


class Conflict(Record):
    id: str | None
    description: str
    positions: list[str]  # the ids of the claims that it links to
    resolved: bool
    resolution: str | None
    preferred: str | None


class PhaseEvent(Record):
    """A row of the Phase Log."""

    time: str
    agent: str
    kind: str  # Phase, Override, Source, Conflict, Checkpoint or Report
    detail: str


class StateProblem(Record):
    line: int
    message: str


class InvestigationState(Record):
    topic: str
    phase: str | None
    lead: str
    questions: list[SubQuestion]
    conflicts: list[Conflict]
    gaps: list[str]
    sources: list[LoggedSource]
    log: list[PhaseEvent]
    problems: list[StateProblem]  # what was typed in a way that cannot be read


class SourceReceipt(Record):
    source: str
    claims: list[str]  # an id for each claim given, in order; a repeat has its earlier id
    page: str | None  # the vault path of the captured page that was linked
    advice: list[str]
