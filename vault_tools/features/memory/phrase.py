"""The text to forget, found as whole words however it is spelt, escaped or encoded."""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self
from urllib.parse import unquote

from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.index.terms import UNSPACED, plain_letters
from vault_tools.markdown.escaping import unescape_inline

# No phrase is found across this character, which stands where a label of ours was.
BARRIER = "\0"

_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # Indic vowel signs are no \w.
_WORD = re.compile(rf"[{UNSPACED}]|{_LETTER}+")
_GAP = rf"(?:(?!{_LETTER})[^{UNSPACED}{BARRIER}])*+"
# Around the words, these belong to the sentence. Other signs count, as in `#tag` and `C++`.
_PUNCTUATION = " \t\r\n\"'“”‘’«»()[]{}<>.,;:!?¿¡…。、_*`"
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
_ESCAPE = re.compile(r"\\{1,8}(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|[bfnrt])")
_DEEPEST_ENCODING = 3


class Phrase:
    """Whatever stands between two words is the same, so `Ann Lee` is in `ann-lee.html`."""

    def __init__(self, shape: list[int], salt: str, digest: str, words: list[str] | None) -> None:
        """`shape` is the length of the signs before, of each word, and of the signs after."""
        self._shape, self._salt, self._digest, self._words = shape, salt, digest, words

    @classmethod
    def of(cls, text: object) -> Self:
        if not isinstance(text, str) or len(text) > MAX_QUERY_CHARS:
            raise VaultError(f"give the text to forget, in at most {MAX_QUERY_CHARS:,} characters")
        plain = _plain(text).strip(_PUNCTUATION)
        found = list(_WORD.finditer(plain))
        if not found:
            raise VaultError(
                "the text to forget is empty or has no word; give some, or ask for everything"
            )
        before, after = plain[: found[0].start()], plain[found[-1].end() :]
        parts = [re.split(r"\s", before)[-1], *(m[0] for m in found), re.split(r"\s", after)[0]]
        salt = os.urandom(16).hex()
        return cls([*map(len, parts)], salt, _digest(salt, parts), parts)

    def sealed(self) -> dict[str, Any]:
        """Enough to know the phrase again, and not to read it."""
        return {"shape": self._shape, "salt": self._salt, "digest": self._digest}

    @classmethod
    def from_sealed(cls, sealed: dict[str, Any]) -> Self:
        return cls([*map(int, sealed["shape"])], str(sealed["salt"]), str(sealed["digest"]), None)

    @property
    def letters(self) -> int:
        return sum(self._shape)

    def is_in(self, text: str) -> bool:
        return any(map(self._is_in_plain, map(_plain, _readings(text))))

    def _is_in_plain(self, text: str) -> bool:
        if self._words:
            return all(word in text for word in self._words) and bool(self._pattern.search(text))
        found = self._pattern.finditer(text)
        return any(_digest(self._salt, [*m.groups()]) == self._digest for m in found)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        if self._words:
            before, *words, after = map(re.escape, self._words)
        else:
            before, after = (f".{{{self._shape[end]}}}" for end in (0, -1))
            words = [f"{_LETTER}{{{n}}}" + f"|[{UNSPACED}]" * (n == 1) for n in self._shape[1:-1]]
        edge = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"
        joined = _GAP.join(f"{edge}({word}){edge}" for word in words)
        return re.compile(f"(?=({before}){joined}({after}))")


def _digest(salt: str, parts: list[str]) -> str:
    return hashlib.sha256(" ".join([salt, *parts]).encode(errors="surrogatepass")).hexdigest()


def _plain(text: str) -> str:
    return plain_letters(text if text.isascii() else _INVISIBLE.sub("", text))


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
