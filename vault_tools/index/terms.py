"""The one analyser: puts notes and queries into the form in which both are compared.

SQLite stems English. A `language` names the Snowball stemmer that runs before it.
"""

import atexit
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import filterfalse
from threading import Lock

from vault_tools.core.errors import VaultError
from vault_tools.core.wording import choose_from

TOKENIZER = "porter unicode61"

# Scripts that are written without spaces, and emoji. Each character is a token, so that a word of
# any length is a phrase.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7af\U0001f000-\U0001faff\U00020000-\U000323af"
)
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# Hyphens, dots and slashes hold a name together, such as `SQ-1` or `os.path`; these do not.
_WORD_BREAK = re.compile(rf"([{UNSPACED}]+)|['’]s\b|&(?!#?\w+;)|[,;!?()\[\]{{}}<>|=*—–…、。]")
_HAS_TOKEN = re.compile(rf"[^\W_]|[{UNSPACED}]")
# With the hamza and madda over Arabic letters, which are often not typed.
_ACCENTS = re.compile("[\u0300-\u036f\u0653-\u0655]+")
# Hebrew and Arabic vowel points and chant marks, soft hyphens and variation selectors.
_MARKS = re.compile(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640\u064b-\u0652\u0670"
    "\u06d6-\u06dc\u00ad\ufe00-\ufe0f]+"
)
# The vowel signs of Indic scripts are no letters to `\w`.
_WORD = re.compile(r"(?:[^\W\d_]|[\u0900-\u0963\u0b80-\u0bd7]){3,60}")
# Letters whose accent Unicode does not take apart.
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"}
_STROKED_LETTER = re.compile(f"[{''.join(_STROKED)}]")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_PLUS_PLUS = re.compile(r"\+\+(?<=\b[a-z]\+\+)")
_SHARP = re.compile(r"#(?<=\b[a-g]#)(?![\w^])")
# The path of a relative link says where a note is, not what this one is about.
_NOT_PROSE = re.compile(r"\]\(\.\.?/[^\s()]{0,999}\)|<br>")
_ENTITY = re.compile(r"&#?\w{1,8};")
# Where a name such as `ConnectionResetError` or `HTTPServer` has its next part.
_HUMP = re.compile(r"[A-Z](?<=[A-Za-z].)(?:(?<=[a-z].)|(?=[a-z]{2}))")
# SQLite would stem these to "at", "on" and "us".
_OVERSTEMMED = (
    (re.compile(r"ate\b(?<=\bate)"), "eat"),
    (re.compile(r"one(?<=\bone)s?\b"), "one0"),
    (re.compile(r"us(?<=\bus)(?:e[ds]?|ing|eful)\b"), "use0"),
)

# English words too common to tell one text from another.
_STOP_WORDS_TEXT = """
    a about am an and any are as at be been but by can could did do does for from had has have how
    he her him his i if in into is it its me my of on or our should she so than that the their
    them then there these they this those to us was we were what when where which who why will with
    would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())
# These say how a question's parts relate, and seldom what it is about.
_RELATING = """
    across after again all also among another before being between both during each either ever
    having just many more most much no nor not off once only other out over own same some such
    through throughout under until up upon while whom whose within without
"""
_LANGUAGES: dict[str, str] = dict(
    re.findall(
        r"(\w+):(\w+)",
        "ar:arabic ca:catalan cs:czech da:danish de:german el:greek en:english es:spanish "
        "fi:finnish fr:french hi:hindi hu:hungarian id:indonesian it:italian nb:norwegian "
        "nl:dutch no:norwegian pl:polish pt:portuguese ro:romanian ru:russian sr:serbian "
        "sv:swedish ta:tamil tr:turkish",
    )
)

# A question has "did buy" where its answer has "bought", and no stemmer joins those.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children, choose chose chosen, come came, draw drew drawn, drink drank,
    drive drove driven, eat ate eaten, fall fell, feel felt, fight fought, find found, fly flew
    flown, forget forgot forgotten, get got, give gave given, go went gone, grow grew grown, hear
    heard, hold held, keep kept, know knew known, lead led, leave left, lend lent, lose lost, make
    made, meet met, pay paid, ride rode, run ran, say said, see saw seen, sell sold, send sent, sing
    sang sung, sleep slept, speak spoke spoken, spend spent, steal stole stolen, swim swam, take
    took taken, teach taught, tell told, think thought, throw threw thrown, wear wore worn, win won,
    write wrote written
"""
_FORMS = {form: group.split() for group in _IRREGULAR.split(",") for form in group.split()}

_SCHEMA = f"""
    CREATE VIRTUAL TABLE texts USING fts5(text, content='', tokenize='{TOKENIZER}');
    CREATE VIRTUAL TABLE tokens USING fts5vocab(texts, instance);
"""
_IDLE: list[sqlite3.Connection] = []
_STEMS: dict[str, str] = {}
_MOST_STEMS = 50_000
_STEMMING = Lock()


def language_named(typed: str) -> str:
    """The name of a stemmer, from that name or a code such as `pt-BR`. Empty for English."""
    name = str(typed).strip().lower()
    name = _LANGUAGES.get(re.split("[-_]", name)[0], name)
    if name in ("", "english"):
        return ""
    from snowballstemmer import algorithms

    if name not in algorithms():
        raise VaultError(f'the language "{name}" has no stemmer; {choose_from(name, algorithms())}')
    return name


@cache
def common_words(language: str) -> frozenset[str]:
    """Words that count for little. For other languages than English, the stop words."""
    if not language:
        return frozenset(_RELATING.split())
    from stopwordsiso import stopwords

    codes = [code for code, name in _LANGUAGES.items() if name == language]
    return frozenset(map(lower_letters, stopwords(codes)))


def identifier_parts(text: str) -> list[str]:
    """Each word with capitals inside, as its parts: `retryCount` gives `retry Count`."""
    humped = filterfalse(str.islower, text.split()) if _HUMP.search(text) else ()
    words = dict.fromkeys(re.findall(r"[^\W_]{4,60}", " ".join(humped)))
    return [_HUMP.sub(r" \g<0>", word) for word in words if _HUMP.search(word)]


def lower_letters(text: str) -> str:
    """Without case, but with the accents that a stemmer needs."""
    if text.isascii():
        return text.lower()
    bare = _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)


def plain_letters(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    return unicodedata.normalize("NFC", _STROKED_LETTER.sub(lambda m: _STROKED[m[0]], bare))


def split_words(text: str) -> list[str]:
    """The words of `text`. In a script without spaces, each pair of characters counts as one."""
    words: list[str] = []
    for position, piece in enumerate(_WORD_BREAK.split(text)):
        if piece and position % 2:
            words += (piece[start : start + 2] for start in range(max(len(piece) - 1, 1)))
        elif piece:
            words += filter(_HAS_TOKEN.search, piece.split())
    return words


@cache
def _stemmer(language: str) -> Callable[[str], str]:
    import snowballstemmer

    stemmer, lock = snowballstemmer.stemmer(language), Lock()

    @lru_cache(_MOST_STEMS)
    def stem(word: str) -> str:
        with lock:  # It keeps the word that it is working on.
            return str(stemmer.stemWord(word))

    return stem


def _stemmed(text: str, language: str) -> str:
    stem = _stemmer(language)
    return _WORD.sub(lambda word: stem(word[0]), lower_letters(text))


def indexed(text: str, language: str = "") -> str:
    """`searchable`, with identifiers' parts, and the stems that words have without accents."""
    text = "\n".join([text, *identifier_parts(text)])
    if not language or text.isascii():
        return searchable(text, language)
    stem, words = _stemmer(language), _WORD.findall(lower_letters(text))
    bare = ((stem(plain_letters(word)), plain_letters(stem(word))) for word in words)
    return " ".join([searchable(text, language), *(a for a, b in bare if a != b)])


def searchable(text: str, language: str = "") -> str:
    """`c++` and `c#` become words of their own, which the tokenizer would cut down to `c`."""
    for mark in "’‘“”—–":  # Without these most English is ASCII, which is far quicker.
        text = text.replace(mark, " ")
    if "&" in text:
        from html import unescape

        text = _ENTITY.sub(lambda match: unescape(match[0]), text)
    text = _NOT_PROSE.sub(" ", plain_letters(_stemmed(text, language) if language else text))
    text = _SHARP.sub("0sharp ", _PLUS_PLUS.sub("0plusplus ", text))
    for pattern, spelling in _OVERSTEMMED:
        text = pattern.sub(spelling, text)
    if text.isascii():
        return text.replace("\0", " ")
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", _UNSTORABLE.sub(" ", text))


def fts_string(text: str, language: str = "") -> str:
    """A phrase for MATCH, in which nothing is an operator."""
    return '"' + searchable(text, language).replace('"', " ") + '"'


def spellings(word: str, language: str = "", *, irregular: bool = True) -> tuple[str, ...]:
    """The phrases for MATCH that all stand for this word."""
    others = _FORMS.get(word, ()) if irregular and not language else ()
    forms = (word, plain_letters(word), *others)
    return tuple(dict.fromkeys(fts_string(form, language) for form in forms))


@contextmanager
def _database_of(texts: Iterable[str], language: str = "") -> Iterator[sqlite3.Connection]:
    """A full-text table of the texts. It is emptied and used again, as making one is slow."""
    try:
        database = _IDLE.pop()
    except IndexError:
        database = sqlite3.connect(":memory:", check_same_thread=False)
        database.executescript(_SCHEMA)
        atexit.register(database.close)
    try:
        rows = enumerate(indexed(text, language) for text in texts)
        database.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
        yield database
    finally:
        database.rollback()
        _IDLE.append(database)


@contextmanager
def matcher_of(texts: Iterable[str], language: str = "") -> Iterator[Callable[[str], list[int]]]:
    """Yields a function from a MATCH expression to the positions of its texts, best first."""
    with _database_of(texts, language) as database:
        query = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank, rowid"
        yield lambda expression: [row for (row,) in database.execute(query, (expression,))]


def stems(words: Iterable[str], language: str = "") -> list[str]:
    """Each word as the index holds it, so that "Running" and "runs" both give "run"."""
    words = [_stemmed(word, language) if language else word for word in words]
    with _STEMMING:
        if len(_STEMS) > _MOST_STEMS:
            _STEMS.clear()
        if new := [word for word in dict.fromkeys(words) if word not in _STEMS]:
            tokens: list[list[str]] = [[] for _ in new]
            with _database_of(new) as database:
                for at, token in database.execute("SELECT doc, term FROM tokens ORDER BY offset"):
                    tokens[at].append(token)
            _STEMS.update(zip(new, map(" ".join, tokens), strict=True))
        return [_STEMS[word] for word in words]
