"""Matches a question against a captured page. A wrong answer is worse than none.

So every word of the question must be accounted for: by a key, by the values beside that key,
or by the page's title.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from vault_tools.documents.exports import to_json
from vault_tools.features.turns.words import words

_COUNTING = words("count number num amount")
_GENERIC_IN_KEYS = _COUNTING | words("info information data value detail name text")
_PERISHABLE = words(
    "price stock cheap cheaper cheapest expensive discount sale deal offer sold msrp fee"
)
_THE_PAGE = re.compile(
    r"\b(?:this|that|the)\s+(?:web\s*)?(?:page|site|website|article|post|thread|link|url)\b", re.I
)
_LONGEST_PASSAGE = 800


class Question:
    def __init__(self, text: str, title: str) -> None:
        self.wants_count = bool(re.search(r"(?i)\bhow\s+many\b", text) or words(text) & _COUNTING)
        self.terms = words(_THE_PAGE.sub(" ", text)) - _COUNTING or words(text) - _COUNTING
        if re.search(r"(?i)\bhow\s+much\s+(?:is|are|was|were|for)\b", text):
            self.terms |= words("price")
        self.title = words(title)

    @property
    def is_perishable(self) -> bool:
        return bool(self.terms & _PERISHABLE)

    def is_like(self, other: "Question") -> bool:
        """Whether the two ask the same, apart from filler and the page's title."""
        mine, theirs = self.terms - self.title, other.terms - self.title
        if not mine or not theirs:
            mine, theirs = self.terms, other.terms
        return bool(mine) and mine == theirs and self.wants_count == other.wants_count


class Match(NamedTuple):
    key: str
    answer: str


class _Entry(NamedTuple):
    path: str
    name: str
    value: Any
    around: set[str]  # the words of the keys above it and the text beside it
    owner: str  # that text, such as a product's name


def from_data(question: Question, data: Any) -> Match | None:
    fits = [(fit, entry) for entry in _entries(data, "", set()) if (fit := _fit(question, entry))]
    if not fits:
        return None
    best = max(fit for fit, _ in fits)
    entries = [entry for fit, entry in fits if fit == best]
    if len(entries) == 1:
        return Match(entries[0].path, _shown(question, entries[0].value))
    parts = [f"{entry.owner or entry.path}: {_shown(question, entry.value)}" for entry in entries]
    return Match(entries[0].name, "; ".join(parts))


def _entries(data: Any, path: str, above: set[str]) -> Iterator[_Entry]:
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _entries(item, f"{path}[{index}]", above)
    elif isinstance(data, dict):
        labels = [v for v in data.values() if isinstance(v, str) and len(v) < 200] if path else []
        around = above | words(" ".join(labels))
        for key, value in data.items():
            here = f"{path}.{key}" if path else key
            owner = next((label for label in labels if label is not value), "")
            yield _Entry(here, key, value, around, owner)
            yield from _entries(value, here, around | words(key))


def _fit(question: Question, entry: _Entry) -> tuple[int, int] | None:
    """Higher is better: more of the key asked for, and less of it left over."""
    key = words(entry.name)
    specific = key - _GENERIC_IN_KEYS or key
    asked = specific & question.terms
    if entry.value in (None, "") or len(asked) * 2 <= len(specific):
        return None
    if not question.terms <= key | entry.around | question.title:
        return None
    # A key that only repeats the title is not what a question with other words asks for.
    if asked <= question.title and question.terms - question.title - entry.around - key:
        return None
    if question.wants_count:
        if not isinstance(entry.value, list) and not re.search(r"\d", str(entry.value)):
            return None
    elif key & _COUNTING and not question.is_perishable and not question.terms & _GENERIC_IN_KEYS:
        return None
    return len(asked - question.title) * 2 + len(asked), len(asked) - len(specific)


def _shown(question: Question, value: Any) -> str:
    if question.wants_count and isinstance(value, list):
        return str(len(value))
    return value if isinstance(value, str) else to_json(value)


def from_text(question: Question, page: str, *, is_covered: bool) -> str | None:
    """The best passage. `is_covered` is the caller's word that the page has the answer."""
    wanted = question.terms - question.title or question.terms
    best, best_score = None, (-1, False, 0)
    for heading, passage in _passages(page):
        own = words(passage)
        if re.search(r"[$€£¥]\s?\d|\d\s?(?:[$€£¥]|USD|EUR|GBP)", passage):
            own |= words("price")
        found = wanted & (own | words(heading))
        has_number = re.search(r"\d", passage) is not None
        answers = bool(wanted) and found == wanted and (has_number or not question.wants_count)
        score = (len(found), has_number and question.wants_count, len(question.terms & own))
        if (answers or is_covered) and score > best_score:
            best, best_score = passage, score
    return best


def _passages(page: str) -> Iterator[tuple[str, str]]:
    """Paragraphs, with the heading above them. Long ones are cut between sentences."""
    heading = ""
    for paragraph in re.split(r"\n\s*\n|\n(?=#{1,6} )", page):
        if title := re.match(r"\s*#{1,6} (.*)", paragraph):
            heading, paragraph = title[1], paragraph[title.end() :]
        passage = ""
        for sentence in re.split(r"(?<=[.!?。\n])(?=\s|[^\x00-\x7f])", paragraph):
            if passage.strip() and len(passage) + len(sentence) > _LONGEST_PASSAGE:
                yield heading, passage.strip()
                passage = ""
            passage += sentence
        if passage.strip():
            yield heading, passage.strip()
