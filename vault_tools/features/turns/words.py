"""The words of a question or a key, reduced so that different forms of one word meet."""

import re
import unicodedata

_FILLER = """a about all also am an and any anything are as at be been being by can could current
currently did do does exactly find for from get give got had has have here how i if in into is it
its just know list listed many me much my now of on or our please really right s show shown so
some tell that the their them then there these they this those to today total us was we were what
whats when where which who whom whose why will with would you your still far yet"""
FILLER = frozenset(_FILLER.split())

_SAME_MEANING = {
    **dict.fromkeys(("cost", "costs", "priced", "pricing"), "price"),
    **dict.fromkeys(("available", "availability", "inventory"), "stock"),
    **dict.fromkeys(("wrote", "written", "writer"), "author"),
    **dict.fromkeys(("weigh", "weighs", "heavy"), "weight"),
}
# Chinese and Japanese have no spaces, so their characters are taken two at a time.
_UNSPACED = r"[\u3040-\u30ff\u3400-\u9fff]"
_WORD = re.compile(rf"(?=({_UNSPACED}{{2}}))|((?:(?!{_UNSPACED})[^\W_])+)")


def stem(word: str) -> str:
    word = _SAME_MEANING.get(word, word)
    if len(word) > 3 and word.isalpha():
        word = re.sub(r"ies$", "y", word)
        word = re.sub(r"(?<![su])s$", "", word)
        word = re.sub(r"(?<=...)(?:ing|ed|e)$", "", word)
    return word


def words(text: str) -> set[str]:
    """Without filler, case or accents. `camelCase` and `snake_case` are split."""
    spaced = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text))
    bare = re.sub(r"[\u0300-\u036f]", "", spaced).casefold()
    found = {pair or word for pair, word in _WORD.findall(unicodedata.normalize("NFC", bare))}
    return {stem(word) for word in found - FILLER}
