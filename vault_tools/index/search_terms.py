"""Puts notes and queries into the one form in which SQLite's tokenizer sees both."""

import re
import unicodedata

TOKENIZER = "porter unicode61"

# Scripts that are written without spaces, and emoji. Each character is a token, so that a word of
# any length is a phrase.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7af\U0001f000-\U0001faff\U00020000-\U000323af"
)
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# Accents, Hebrew and Arabic vowel points, soft hyphens and variation selectors.
_MARKS = re.compile("[\u0300-\u036f\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652\u00ad\ufe00-\ufe0f]+")
# Letters whose accent Unicode does not take apart.
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"}
_STROKED_LETTER = re.compile(f"[{''.join(_STROKED)}]")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_PLUS_PLUS = re.compile(r"\+\+(?<=\b[a-z]\+\+)")
_SHARP = re.compile(r"#(?<=\b[a-g]#)(?![\w^])")
# The path of a relative link says where a note is, not what this one is about.
_NOT_PROSE = re.compile(r"\]\(\.\.?/[^\s()]{0,999}\)|<br>")
_ENTITY = re.compile(r"&#?\w{1,8};")


def plain_letters(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    bare = _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _STROKED_LETTER.sub(lambda m: _STROKED[m[0]], bare))


def searchable(text: str) -> str:
    """`c++` and `c#` become words of their own, which the tokenizer would cut down to `c`."""
    if "&" in text:
        from html import unescape

        text = _ENTITY.sub(lambda match: unescape(match[0]), text)
    text = _NOT_PROSE.sub(" ", plain_letters(text))
    text = _SHARP.sub("0sharp ", _PLUS_PLUS.sub("0plusplus ", text))
    if text.isascii():
        return text.replace("\0", " ")
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", _UNSTORABLE.sub(" ", text))


def fts_string(text: str) -> str:
    """A phrase for MATCH, in which nothing is an operator."""
    return '"' + searchable(text).replace('"', " ") + '"'
