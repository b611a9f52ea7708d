"""The text to forget, found as whole words however it is spelt, escaped or encoded."""

import hashlib
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, Self
from urllib.parse import unquote

from rapidfuzz.distance import Prefix

from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.documents.own_words import BARRIER
from vault_tools.index.terms import (
    STOP_WORDS,
    UNSPACED,
    lower_letters,
    plain_letters,
    spellings,
    stems,
)
from vault_tools.markdown.escaping import unescape_inline

_ACCENT = r"[\u0300-\u036f]"
_BASE = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # Indic vowel signs are no \w.
_LETTER = rf"(?:{_BASE}|{_ACCENT})"
_CHARACTER = re.compile(rf"([{UNSPACED}]|{_BASE})({_ACCENT}*)")
_WORD = re.compile(rf"[{UNSPACED}]|{_BASE}{_LETTER}*")
_EDGE = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"
_GAP = rf"(?:(?!{_LETTER})[^{UNSPACED}{BARRIER}]|(?!))*+"
# In a sealed phrase, each of these stands for any character of its kind.
_WILDCARDS = {"0": r"\d", "字": f"[{UNSPACED}]", "a": _BASE}
# A number this long is a phone's or a card's, and may be grouped in any way.
_LONG_NUMBER = 7
_IN_LONG_NUMBER, _IN_THOUSANDS = r"[\s.,'’/_()\u2010-\u2015-]{0,3}+", r"[ .,'’_]?+"
_MAY_HAVE_ACCENT = re.compile("[\u00c0-\u04ff\u1e00-\u1fff]")
_STROKE = "\u0338"
# Around the words, these belong to the sentence. Other signs count, as in `#tag` and `C++`.
_PUNCTUATION = " \t\r\n\"'“”‘’«»()[]{}<>.,;:!?¿¡…。、_*`"
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
_ESCAPE = re.compile(r"\\{1,8}(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|[bfnrt])")
_DEEPEST_ENCODING = 3


class Phrase:
    """Some text to forget. Whatever stands between two words is the same, so `Ann Lee` is in
    `ann-lee.html`. An accent that was typed must be there, and stop words alone match as typed.
    """

    def __init__(self, shape: str, is_exact: bool, salt: str = "", digest: str = "") -> None:
        """`shape` is the words, one space apart. With a `digest`, they are only wildcards."""
        self._shape, self._is_exact, self._salt, self._digest = shape, is_exact, salt, digest

    @classmethod
    def of(cls, text: object) -> Self:
        if not isinstance(text, str) or len(text) > MAX_QUERY_CHARS:
            raise VaultError(f"give the text to forget, in at most {MAX_QUERY_CHARS:,} characters")
        is_exact = STOP_WORDS.issuperset(_WORD.findall(_spelt(text)))
        spelt = _spelt(text, is_exact).strip(_PUNCTUATION)
        found = list(_WORD.finditer(spelt))
        if not found:
            raise VaultError(
                "the text to forget is empty or has no word; give some, or ask for everything"
            )
        before = re.split(r"\s", spelt[: found[0].start()])[-1]
        after = re.split(r"\s", spelt[found[-1].end() :])[0]
        return cls(before + " ".join(word[0] for word in found) + after, is_exact)

    def sealed(self) -> dict[str, Any]:
        """Enough to know the phrase again, and not to read it."""
        salt = self._salt or os.urandom(16).hex()
        shape = _CHARACTER.sub(lambda found: _kind(found[1]) + found[2], self._shape)
        digest = self._digest or _digest(salt, self._shape)
        return {"shape": shape, "is_exact": self._is_exact, "salt": salt, "digest": digest}

    @property
    def letters(self) -> int:
        return len(_CHARACTER.findall(self._shape))

    def is_in(self, text: str) -> bool:
        return any(self._is_in(_spelt(each, self._is_exact)) for each in _readings(text))

    def _is_in(self, text: str) -> bool:
        if self._digest:
            found = self._pattern.finditer(text)
            return any(_digest(self._salt, each[1]) == self._digest for each in found)
        bare = text if text.isascii() else re.sub(_ACCENT, "", text)
        return all(word in bare for word in self._needles) and bool(self._pattern.search(text))

    @cached_property
    def _needles(self) -> list[str]:
        """Looking for these first is many times quicker than the pattern."""
        return re.findall(r"[^\W\d_]+|\d", re.sub(_ACCENT, "", self._shape))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        shape, parts = self._shape, []
        found = list(_CHARACTER.finditer(shape))
        between = [shape[a.end() : b.start()] for a, b in itertools.pairwise(found)]
        separators = _separators("".join(_kind(each[1]) for each in found), between)
        for each, separator in zip(found, [*separators, ""], strict=True):
            accents = "".join(f"(?={_ACCENT}*{accent})" for accent in each[2])
            parts.append(_WILDCARDS[each[1]] if self._digest else re.escape(each[1]))
            parts += accents, "" if self._is_exact else f"{_ACCENT}*+", separator
        before, after = re.escape(shape[: found[0].start()]), re.escape(shape[found[-1].end() :])
        return re.compile(f"(?={before}{_EDGE}({''.join(parts)}){_EDGE}{after})")

    def has_form_in(self, text: str, language: str) -> bool:
        """Whether the text has the same words in any form: `migraines`, `Москве`, `Jose`."""
        if self._is_exact or self._digest:
            return False
        plain, words = plain_letters(unescape_inline(text)), self._words
        starts, pattern = _starts_of(words, language)
        if not all(any(start in plain for start in each) for each in starts):
            return False
        return any(
            not STOP_WORDS.issuperset(found.groups())
            and all(_is_form(*pair, language) for pair in zip(words, found.groups(), strict=True))
            for found in pattern.finditer(plain)
        )

    @cached_property
    def _words(self) -> tuple[str, ...]:
        return tuple(_WORD.findall(plain_letters(self._shape)))


def _kind(character: str) -> str:
    return next(kind for kind, pattern in _WILDCARDS.items() if re.match(pattern, character))


def _separators(kinds: str, typed: list[str]) -> Iterator[str]:
    """What may stand between each two characters. Within a number, grouping does not matter."""
    numbers = {at: run for run in re.finditer("00+", kinds) for at in range(*run.span())}
    for at, gap in enumerate(typed, 1):
        number = numbers.get(at) if at - 1 in numbers else None
        is_long = number and len(number[0]) >= _LONG_NUMBER
        if number and (is_long or (number.end() - at) % 3 == 0):
            yield _GAP if gap else _IN_LONG_NUMBER if is_long else _IN_THOUSANDS
        else:
            yield _EDGE + _GAP if gap else ""


def _irregular(word: str) -> list[str]:
    return [form.strip('"') for form in spellings(word)]


@cache
def _starts_of(words: tuple[str, ...], language: str) -> tuple[list[list[str]], re.Pattern[str]]:
    """How the forms of each word may start, and a pattern for words that start so."""
    starts = []
    for word, stem in zip(words, stems(words, language), strict=True):
        shared = min(Prefix.similarity(word, stem), len(word) - 2 * (not word.isascii()))
        starts.append([word[: max(shared, 3)], *_irregular(word)])
    each_word = (f"((?:{'|'.join(map(re.escape, each))}){_LETTER}*+)" for each in starts)
    return starts, re.compile(f"{_EDGE}(?={_GAP.join(each_word)})")


def _is_form(word: str, other: str, language: str) -> bool:
    if other in _irregular(word) or len({*stems([word, other], language)}) == 1:
        return True
    # Without a stemmer for its language, a word is taken to change only in its last letters.
    shared = Prefix.similarity(word, other)
    changed = 0 if word.isascii() else 2
    is_word = word.isalpha() and shared >= (4 if word.isascii() else 3)
    return is_word and len(word) - shared <= changed and len(other) - shared <= 2 + bool(changed)


def _digest(salt: str, text: str) -> str:
    letters = "".join(base for base, _ in _CHARACTER.findall(text))
    return hashlib.sha256(f"{salt} {letters}".encode(errors="surrogatepass")).hexdigest()


def _spelt(text: str, is_exact: bool = False) -> str:
    """In lower case and with each accent apart from its letter, unless it is to be exact."""
    if text.isascii():
        return text if is_exact else text.lower()
    text = _INVISIBLE.sub("", text)
    if is_exact:
        return unicodedata.normalize("NFKC", text)
    return _MAY_HAVE_ACCENT.sub(lambda letter: _apart(letter[0]), lower_letters(text))


@cache
def _apart(letter: str) -> str:
    parts = unicodedata.normalize("NFD", letter)
    plain = plain_letters(parts[0])
    return plain + _STROKE * (plain != parts[0]) + parts[1:]


def _readings(text: str) -> Iterator[str]:
    """Before and after each decoding, since `C:\\new` and `100%face` may mean what they show."""
    yield (text := unescape_inline(text))
    for _ in range(_DEEPEST_ENCODING):
        start = text
        for decode in (_without_escapes, unquote, unescape_inline):
            if (decoded := decode(text)) != text:
                yield (text := decoded)
        if text == start:
            return


def _without_escapes(text: str) -> str:
    """Those of JSON, YAML and Python."""
    text, found = _ESCAPE.subn(lambda m: chr(int(m[m.lastindex], 16)) if m.lastindex else " ", text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if found else text
