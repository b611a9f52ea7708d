"""The fixed words of an investigation, read in the ways that people and models spell them."""

import re
from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar
from unicodedata import normalize

from vault_tools.core.errors import VaultError
from vault_tools.features.investigations.doc_types import PHASES

T = TypeVar("T")

PENDING, INVESTIGATING, CONFIRMED, INSUFFICIENT = (
    "Pending",
    "Investigating",
    "Confirmed",
    "Insufficient",
)
OPEN, RESOLVED = "Open", "Resolved"
TIER_NAMES = {1: "primary", 2: "authoritative", 3: "community"}
CONFIDENCE_NAMES = {
    "H": "high",
    "M": "medium",
    "L": "low",
    "U": "uncertain",
    "I": "insufficient",
}

_WORD = re.compile(r"[^\W_]+(?:[./][^\W_]+)*")
# A unit after a number, a word such as `mW`, and a command's option.
_CASED = re.compile(r"((?<=\d) ?[^\W\d_]{1,3}\b|\b[a-zµμ][A-Z]\w?\b|(?<!\S)-[A-Za-z]\b)")


class Choice(NamedTuple, Generic[T]):
    name: str
    names: Mapping[T, str]

    def read(self, typed: object) -> T | None:
        """The first word decides, so that a remark may follow it."""
        text = re.sub(r"(?<=cross)[\W_]+|\btier\b", "", str(typed).lower())
        word = _WORD.search(text)
        for value, name in self.names.items():
            if word and word[0] in (str(value).lower(), name.lower().replace("-", "")):
                return value
        return None

    def replaced(self, written: str, value: str) -> str:
        """`written` with `value` for its first word, and any remark as it was."""
        word, old = _WORD.search(written), self.read(written)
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


STATUS = Choice("status", {s: s for s in (PENDING, INVESTIGATING, CONFIRMED, INSUFFICIENT)})
CONFLICT_STATUS = Choice("status", {OPEN: OPEN, RESOLVED: RESOLVED})
PHASE = Choice("phase", {phase: phase for phase in PHASES})
TIER = Choice("tier", TIER_NAMES)
CONFIDENCE = Choice("confidence", CONFIDENCE_NAMES)


def same_words(text: str) -> str:
    """What is left to compare without case, spacing and a full stop."""
    return " ".join(normalize("NFC", text).casefold().split()).rstrip(".")


def same_statement(text: str) -> str:
    """Like `same_words`, but case counts where it carries meaning: 5 mW is not 5 MW."""
    parts = _CASED.split(" ".join(normalize("NFC", text).split()).rstrip("."))
    return "".join(part if at % 2 else part.casefold() for at, part in enumerate(parts))
