"""A question put to a captured page, as the words that an answer must account for."""

import re

from vault_tools.features.turns.words import words

COUNTING = words("count number num amount")
PRICE = words("price")
AMOUNT = re.compile(r"[$€£¥₹]\s?\d|\d\s?(?:[$€£¥₹円元]|USD|EUR|GBP|dollars|euros)", re.IGNORECASE)

_PERISHABLE = words("price stock cheap cheaper cheapest expensive discount sale sold msrp fee")
_STOCK = re.compile(r"(?i)\b(?:in|out of) stock\b|\bsold out\b|\b\d+ (?:\w+ )?(?:left|remaining)\b")
_THE_PAGE = re.compile(
    r"\b(?:this|that|the)\s+(?:web\s*)?(?:page|site|website|article|post|thread|link|url)\b", re.I
)
_HOW_MEASURED = re.compile(r"(?i)\bhow\s+(?:long|big|large|good|high|often)\b|(?<=s)\s+long\b")
_HOW_MUCH = re.compile(r"(?i)\bhow\s+much(?:['’]s|\s+(?:is|are|was|were|for))\b|\bsells?\s+for\b")


class Question:
    def __init__(self, text: str, title: str) -> None:
        self.wants_count = bool(re.search(r"(?i)\bhow\s+many\b", text) or words(text) & COUNTING)
        self.is_about_the_page = _THE_PAGE.search(text) is not None
        self.title = words(title)
        plain = _HOW_MUCH.sub(" price ", _HOW_MEASURED.sub(" ", text))
        self.terms = words(_THE_PAGE.sub(" ", plain)) - COUNTING
        if not self.terms and self.wants_count:
            self.terms = words(plain) - COUNTING  # "What is the page count?"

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
    return bool(asked & _PERISHABLE or AMOUNT.search(answer) or _STOCK.search(answer))
