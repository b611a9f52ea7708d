"""The one analyser: puts notes and queries into the form in which both are compared."""

import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from threading import Lock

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

_STEMS: dict[str, str] = {}
_MOST_STEMS = 50_000
_STEMMING = Lock()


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


def _database_of(texts: Iterable[str]) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.execute(
        f"CREATE VIRTUAL TABLE texts USING fts5(text, content='', tokenize='{TOKENIZER}')"
    )
    database.executemany(
        "INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(map(searchable, texts))
    )
    return database


@contextmanager
def matcher_of(texts: Iterable[str]) -> Iterator[Callable[[str], list[int]]]:
    """Yields a function from a MATCH expression to the positions of its texts, best first."""
    with closing(_database_of(texts)) as database:
        query = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank, rowid"
        yield lambda expression: [row for (row,) in database.execute(query, (expression,))]


def stems(words: Iterable[str]) -> list[str]:
    """Each word as the index holds it, so that "Running" and "runs" both give "run"."""
    words = list(words)
    with _STEMMING:
        if len(_STEMS) > _MOST_STEMS:
            _STEMS.clear()
        if new := [word for word in dict.fromkeys(words) if word not in _STEMS]:
            tokens: list[list[str]] = [[] for _ in new]
            with closing(_database_of(new)) as database:
                database.execute("CREATE VIRTUAL TABLE tokens USING fts5vocab(texts, instance)")
                for at, token in database.execute("SELECT doc, term FROM tokens ORDER BY offset"):
                    tokens[at].append(token)
            _STEMS.update(zip(new, map(" ".join, tokens), strict=True))
        return [_STEMS[word] for word in words]
