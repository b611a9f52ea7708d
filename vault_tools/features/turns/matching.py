"""Matches words against research, and a question against a captured page.

A wrong answer is worse than none. So every word of the question must be accounted for: by a key,
by the values beside that key, or by the page's title.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from vault_tools.documents.document import to_json
from vault_tools.index.terms import STOP_WORDS, plain_letters, split_words, stems

# With these a question asks politely, or for a count or the present value. They name no subject.
_PHRASING = """all also anything being current currently exactly far find get give got here just
know list listed many much now please really right s show shown some still tell today total whats
whom whose yet"""
_IGNORED = STOP_WORDS.union(_PHRASING.split())
_SAME_MEANING = {
    **dict.fromkeys(("cost", "costs", "priced", "pricing"), "price"),
    **dict.fromkeys(("available", "availability", "inventory"), "stock"),
    **dict.fromkeys(("wrote", "written", "writer"), "author"),
    **dict.fromkeys(("weigh", "weighs", "heavy"), "weight"),
}


def words(text: str, language: str = "") -> set[str]:
    """The stems of the words that name a subject. A key's name is split into its words too."""
    spaced = re.sub(r"[\W_]+", " ", plain_letters(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)))
    found = set(split_words(spaced)) - _IGNORED
    return set(stems((_SAME_MEANING.get(word, word) for word in found), language))


_COUNTING = words("count number num amount")
_PRICE = words("price")
_AMOUNT = re.compile(r"[$€£¥₹]\s?\d|\d\s?(?:[$€£¥₹円元]|USD|EUR|GBP|dollars|euros)", re.IGNORECASE)
_PERISHABLE = words("price stock cheap cheaper cheapest expensive discount sale sold msrp fee")
_STOCK = re.compile(r"(?i)\b(?:in|out of) stock\b|\bsold out\b|\b\d+ (?:\w+ )?(?:left|remaining)\b")
_THE_PAGE = re.compile(
    r"\b(?:this|that|the)\s+(?:web\s*)?(?:page|site|website|article|post|thread|link|url)\b", re.I
)
_HOW_MEASURED = re.compile(r"(?i)\bhow\s+(?:long|big|large|good|high|often)\b|(?<=s)\s+long\b")
_HOW_MUCH = re.compile(r"(?i)\bhow\s+much(?:['’]s|\s+(?:is|are|was|were|for))\b|\bsells?\s+for\b")
_GENERIC_IN_KEYS = _COUNTING | words(
    "info information data value detail name text date time "
    "usd eur gbp kg g lb lbs oz cm mm m km inches hours minutes seconds percent"
)
_NAMES_AN_ITEM = words("name title product model")
_AN_ORDINAL = re.compile(r"(?i)(?:number|index|current)$|^current")
# An amount beside these words is not what the thing itself costs.
_OTHER_AMOUNTS = words("shipping delivery orders save off coupon")
_LONGEST_PASSAGE = 800


class Question:
    """A question about a page, reduced to the words that an answer must account for."""

    def __init__(self, text: str, title: str) -> None:
        self.wants_count = bool(re.search(r"(?i)\bhow\s+many\b", text) or words(text) & _COUNTING)
        self.is_about_the_page = _THE_PAGE.search(text) is not None
        self.title = words(title)
        plain = _HOW_MUCH.sub(" price ", _HOW_MEASURED.sub(" ", text))
        self.terms = words(_THE_PAGE.sub(" ", plain)) - _COUNTING
        if not self.terms and self.wants_count:
            self.terms = words(plain) - _COUNTING  # "What is the page count?"

    def is_like(self, other: "Question") -> bool:
        """Whether the two ask the same, apart from filler and the page's title."""
        mine, theirs = self.terms - self.title, other.terms - self.title
        if not mine or not theirs:
            mine, theirs = self.terms, other.terms
        same_kind = self.wants_count == other.wants_count
        return mine == theirs and same_kind and bool(mine or self.is_about_the_page)


def is_perishable(question: Question, key: str | None, answer: str) -> bool:
    """Whether price or stock is asked for, in whatever words, or is what the answer gives."""
    asked = question.terms | words(key or "")
    return bool(asked & _PERISHABLE or _AMOUNT.search(answer) or _STOCK.search(answer))


class Match(NamedTuple):
    key: str | None
    answer: str


class _KeyPath(NamedTuple):
    path: str = ""
    around: frozenset[str] = frozenset()  # the words of the keys above and the text beside
    in_list: bool = False


class _Entry(NamedTuple):
    place: _KeyPath
    name: str
    value: Any
    owner: str  # the name of the item that has it, such as a product's


def from_data(question: Question, data: Any) -> Match | None:
    words(str(data))  # Stemmed at once, as in `from_text`.
    fits = [(fit, entry) for entry in _entries(data, _KeyPath()) if (fit := _fit(question, entry))]
    if not fits:
        return None
    best = max(fit for fit, _ in fits)
    entries = [entry for fit, entry in fits if fit == best]
    if len(entries) == 1:
        return Match(entries[0].place.path, _shown(question, entries[0].value))
    parts = [f"{e.owner or e.place.path}: {_shown(question, e.value)}" for e in entries]
    return Match(entries[0].name, "; ".join(parts))


def _entries(data: Any, place: _KeyPath) -> Iterator[_Entry]:
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _entries(item, _KeyPath(f"{place.path}[{index}]", place.around, True))
    elif isinstance(data, dict):
        labels = {k: v for k, v in data.items() if isinstance(v, str) and len(v) < 200}
        owner = next((v for k, v in labels.items() if words(k) & _NAMES_AN_ITEM), "")
        around = place.around | words(" ".join(labels.values()) if place.path else owner)
        for key, value in data.items():
            here = _KeyPath(f"{place.path}.{key}" if place.path else key, around, place.in_list)
            yield _Entry(here, key, value, owner)
            yield from _entries(value, here._replace(around=around | words(key)))


def _fit(question: Question, entry: _Entry) -> tuple[int, bool, int] | None:
    """Higher is better: more of the key asked for, the page's own, and less left over."""
    key, place, terms = words(entry.name), entry.place, question.terms
    specific = key - _GENERIC_IN_KEYS or key
    asked = specific & terms
    if entry.value in (None, "") or len(asked) * 2 <= len(specific):
        return None
    rest = terms - key - place.around
    if isinstance(entry.value, str):
        rest -= words(entry.value[:200])
    if place.in_list:
        # One of many, such as a comment or a related product, does not speak for the page.
        named = terms & place.around - key
        if rest or not (named or (entry.owner and not question.is_about_the_page)):
            return None
    elif rest - question.title:
        return None
    if question.wants_count:
        counts = isinstance(entry.value, list) or re.search(r"\d", str(entry.value))
        if not counts or _AN_ORDINAL.search(entry.name):
            return None
    elif key & _COUNTING and not terms & (_GENERIC_IN_KEYS | _PRICE):
        return None
    score = len(asked - question.title) * 2 + len(asked)
    return score, not place.in_list, len(asked) - len(specific)


def _shown(question: Question, value: Any) -> str:
    if question.wants_count and isinstance(value, list):
        return str(len(value))
    return value if isinstance(value, str) else to_json(value)


def from_text(question: Question, page: str, *, is_covered: bool) -> Match | None:
    """The best passage. `is_covered` is the caller's word that the page has the answer."""
    wanted = question.terms - question.title or question.terms
    words(page)  # Stemming a page at once is far quicker than passage by passage.
    candidates = []
    for heading, passage in _passages(page):
        own = words(passage) - _PRICE
        if _AMOUNT.search(passage) and not own & (_OTHER_AMOUNTS - wanted):
            own |= _PRICE
        found = wanted & (own | words(heading) - _PRICE)
        counted = not question.wants_count or _gives_count(passage, wanted)
        if is_covered or (wanted and found == wanted and counted):
            candidates.append(((len(found), counted, len(question.terms & own)), passage))
    best = max((score for score, _ in candidates), default=None)
    tied = [passage for score, passage in candidates if score == best]
    # Of several prices, nothing says which is meant.
    if not tied or (len(tied) > 1 and wanted & _PRICE and not is_covered):
        return None
    return Match(None, tied[0])


def _gives_count(passage: str, wanted: set[str]) -> bool:
    """A number right beside a word that was asked for: "42 comments", or "Comments: 42"."""
    beside = re.findall(r"\d\+? ((?:\w+ )?\w+)|\b(\w{1,40}) ?(?:[:(=]|\d+ of) ?(?=\d)", passage)
    return any(wanted & words(" ".join(pair)) for pair in beside)


def _is_menu(passage: str) -> bool:
    parts = re.split(r"[|·•»]|\]\([^()]*\)", passage)
    short = all(len(part.split()) <= 3 and not re.search(r"[\d.]", part) for part in parts)
    return len(parts) > 3 and short


def _passages(page: str) -> Iterator[tuple[str, str]]:
    """Paragraphs, with the heading above them. Long ones are cut between sentences."""
    heading = ""
    for paragraph in re.split(r"\n\s*\n|\n(?=#{1,6} )", page):
        if title := re.match(r"\s*#{1,6} (.*)", paragraph):
            heading, paragraph = title[1], paragraph[title.end() :]
        if _is_menu(paragraph):
            continue
        passage = ""
        for sentence in re.split(r"(?<=[.!?。\n])(?=\s|[^\x00-\x7f])", paragraph):
            if passage.strip() and len(passage) + len(sentence) > _LONGEST_PASSAGE:
                yield heading, passage.strip()
                passage = ""
            passage += sentence
        if passage.strip():
            yield heading, passage.strip()
