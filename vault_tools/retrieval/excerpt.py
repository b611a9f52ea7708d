"""Shortens texts to the sentences that fit a query best."""

import re
from collections.abc import Sequence
from itertools import chain

from vault_tools.core.tokens import estimate_tokens, fit_tokens
from vault_tools.index.terms import matcher_of, spellings
from vault_tools.retrieval.query import plain_query

# A sentence or a line with the space after it, or as many words of a long one as are worth quoting.
_SENTENCE = re.compile(
    r"(?:.{1,240}?(?:[.!?](?<!\d.)(?=\s)|。|$)|.{1,160}(?=\s)|.{1,60})\s*|\s+", re.M
)
_GAP = "… "
# Besides the best sentence, this many are tried before those around it.
_ALSO = 3


def excerpt(texts: Sequence[str], query: str, tokens: int, language: str = "") -> list[str]:
    """Cut the texts to `tokens` in all. Each keeps its best sentences, or else its start.

    The first of several is the question. It is cut to a third of the room before others are cut.
    """
    sizes = [*map(estimate_tokens, texts)]
    if sum(sizes) <= tokens:
        return [*texts]
    first = min(sizes[0], max(tokens // 3, tokens - sum(sizes[1:])))
    rooms = [first, *shares(sizes[1:], tokens - first)]
    words = plain_query(query, language=language).words
    match = " OR ".join(chain.from_iterable(spellings(word, language) for word in words))
    return [_best_of(text, match, room, language) for text, room in zip(texts, rooms, strict=True)]


def shares(sizes: Sequence[int], total: int) -> list[int]:
    """Divide `total` evenly. What a small one does not need goes to the others."""
    given = [0] * len(sizes)
    for done, at in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        given[at] = min(sizes[at], total // (len(sizes) - done))
        total -= given[at]
    return given


def _best_of(text: str, match: str, room: int, language: str) -> str:
    if estimate_tokens(text) <= room:
        return text
    sentences = _SENTENCE.findall(text)
    with matcher_of(sentences, language) as matching:
        best, *others = (match and matching(match)) or [0]
    if estimate_tokens(sentences[best]) + 2 > room:
        return fit_tokens(sentences[best], room)
    # What follows a match, such as the items under a heading, is worth more than what precedes it.
    near = sorted(range(len(sentences)), key=lambda at: max(at - best, 3 * (best - at)))
    chosen: set[int] = set()
    for at in dict.fromkeys((*near[:2], *others[:_ALSO], *near)):
        cost = estimate_tokens(sentences[at]) + 2 * chosen.isdisjoint((at - 1, at + 1))
        if cost + 1 <= room or at == best:
            chosen.add(at)
            room -= cost
        elif at not in others and at != best + 1:
            break
    shown = (each if at in chosen else "\0" for at, each in enumerate(sentences))
    return re.sub("\0+", _GAP, "".join(shown)).strip()
