"""How much of a question a text holds, by the words and stems that search uses."""

import re
from collections.abc import Sequence

from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.index.terms import fts_string, matcher_of
from vault_tools.retrieval.query import parse_query

_MOST_WORDS = 40
# No passage holds every word of a long question.
_ENOUGH_WORDS = 8


def telling_words(text: str) -> list[str]:
    """Quotes, brackets and colons in a question are text, and not search operators."""
    plain = re.sub(r'["“”„\[\]:]', " ", text[: MAX_QUERY_CHARS // 2])
    return [word for word in parse_query(plain).words if len(word) < 100][:_MOST_WORDS]


def relevances(words: Sequence[str], texts: Sequence[str]) -> list[float]:
    """For each text, from 0 to 1."""
    held = [0] * len(texts)
    with matcher_of(texts) as matching:
        for word in words:
            for at in matching(fts_string(word)):
                held[at] += 1
    enough = min(len(words), _ENOUGH_WORDS) or 1
    return [min(count / enough, 1) for count in held]
