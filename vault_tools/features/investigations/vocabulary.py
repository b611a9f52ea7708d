"""The notes of an investigation and its fixed words, read as people and models spell them."""

import re
from collections.abc import Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar
from unicodedata import normalize

from vault_tools.core.errors import VaultError
from vault_tools.documents.doctype import DocType, PropertySpec, SectionSpec

T = TypeVar("T")

FOLDER, STATE_FILE = "investigations", "research-state.md"

QUESTIONS, CONFLICTS, GAPS = "Sub-Questions", "Conflicts", "Gaps"
SOURCE_LOG, PHASE_LOG = "Source Log", "Phase Log"

PHASES = PLANNING, INVESTIGATION, CROSS_VALIDATION, SYNTHESIS = (
    "Planning",
    "Investigation",
    "Cross-Validation",
    "Synthesis",
)
PENDING, INVESTIGATING, CONFIRMED, INSUFFICIENT = (
    "Pending",
    "Investigating",
    "Confirmed",
    "Insufficient",
)
OPEN, RESOLVED = "Open", "Resolved"
DEFAULT_LEAD = "lead"

_SHARED = (PropertySpec("topic", required=True), PropertySpec("created_at", "datetime"))

STATE = DocType(
    "investigation",
    "The shared state of one investigation",
    properties=(
        *_SHARED,
        PropertySpec("phase", required=True),
        PropertySpec("status"),
        PropertySpec("lead"),
    ),
    sections=tuple(map(SectionSpec, (QUESTIONS, CONFLICTS, GAPS, SOURCE_LOG, PHASE_LOG))),
    ordered=False,
    written_by="vault-tools investigation create",
    indivisible=True,
)

REPORT = DocType(
    "investigation-report",
    "An investigation's findings, each cited",
    properties=(*_SHARED, PropertySpec("phase"), PropertySpec("body_digest")),
    written_by="vault-tools investigation report",
    indivisible=True,
)


_WORD = r"[^\W_]+(?:[./][^\W_]+)*"
# A unit after a number, a word such as `mW`, and a command's option.
_CASED = r"((?<=\d) ?[^\W\d_]{1,3}\b|\b[a-zµμ][A-Z]\w?\b|(?<!\S)-[A-Za-z]\b)"


class Choice(NamedTuple, Generic[T]):
    name: str
    names: Mapping[T, str]
    default: T | None = None  # of a field that is empty or absent

    def read(self, typed: object) -> T | None:
        """The first word decides, so that a remark may follow it."""
        text = re.sub(r"(?<=cross)[\W_]+|\btier\b", "", str(typed).lower())
        word = re.search(_WORD, text)
        for value, name in self.names.items():
            if word and word[0] in (str(value).lower(), name.lower().replace("-", "")):
                return value
        return None

    def replaced(self, written: str, value: str) -> str:
        """`written` with `value` for its first word, and any remark as it was."""
        word, old = re.search(_WORD, written), self.read(written)
        if word is None:
            return value
        rest = written[word.end() :]
        if old is not None:
            rest = re.sub(rf"(?i)\A \({self.names[old]}\)", "", rest)
        elif re.match(r" +\w", rest):
            return f"{value} - {written}"  # such as "In progress", which is all remark
        return written[: word.start()] + value + rest

    def require(self, typed: object) -> T:
        value = self.read(typed)
        if value is None:
            raise VaultError(self.complaint(typed))
        return value

    def show(self, value: T) -> str:
        name = self.names[value]
        return name if name == value else f"{value} ({name})"

    def complaint(self, typed: object) -> str:
        fault = "is missing" if typed in (None, "") else f"cannot be {typed!r:.60}"
        return f"the {self.name} {fault}; use one of {', '.join(map(self.show, self.names))}"


STATUS = Choice(
    "status", {s: s for s in (PENDING, INVESTIGATING, CONFIRMED, INSUFFICIENT)}, PENDING
)
CONFLICT_STATUS = Choice("status", {OPEN: OPEN, RESOLVED: RESOLVED}, OPEN)
PHASE = Choice("phase", {phase: phase for phase in PHASES})
TIER = Choice("tier", {1: "primary", 2: "authoritative", 3: "community"})
CONFIDENCE = Choice(
    "confidence", {"H": "high", "M": "medium", "L": "low", "U": "uncertain", "I": "insufficient"}
)


def same_words(text: str) -> str:
    """What is left to compare without case, spacing and a full stop."""
    return " ".join(normalize("NFC", text).casefold().split()).rstrip(".")


def same_statement(text: str) -> str:
    """Like `same_words`, but case counts where it carries meaning: 5 mW is not 5 MW."""
    parts = re.split(_CASED, " ".join(normalize("NFC", text).split()).rstrip("."))
    return "".join(part if at % 2 else part.casefold() for at, part in enumerate(parts))


def distinct(texts: Iterable[str]) -> list[str]:
    """Of those with the same words, the first."""
    found: dict[str, str] = {}
    for text in texts:
        found.setdefault(same_words(text), text)
    return list(found.values())


def question_ids(text: str) -> list[str]:
    return [f"SQ-{int(number)}" for number in re.findall(r"(?i)\bSQ[-– ]*([0-9]{1,9})\b", text)]
