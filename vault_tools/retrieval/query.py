"""Reads a search query. Whatever is not a filter or a phrase is words, so any text is a query."""

import re
from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.index.conditions import holds
from vault_tools.index.terms import (
    STOP_WORDS,
    common_words,
    identifier_parts,
    lower_letters,
    plain_letters,
    split_words,
)
from vault_tools.index.view import View

_PART = re.compile(
    r"""(?<!\S)(?P<minus>-)?(?P<operator>tag|path):(?:"(?P<quoted>[^"]+)"|(?P<bare>[^\s"]+))
    | (?<![^\s\]])(?P<without>-)?\[(?P<name>[^\[\]:\n]+):(?!//)
      (?P<value>(?:[^\[\]\n]|\[\[[^\[\]\n]*\]\])*)\](?!\()
    | "(?P<phrase>[^"]*)"
    | (?P<word>[^\s"]+)""",
    re.VERBOSE,
)
_CURLY_QUOTES = str.maketrans("“”„", '"""')
_OPERATORS = str.maketrans(dict.fromkeys('"[]:', " "))
_QUOTED = re.compile(r'"([^"]+)"')
_HYPHENATED = re.compile(r"[^\W\d_]{3,}(?:-[^\W\d_]{2,})+")
# Within a sentence, "Will" and "US" are names.
_CAPITALISED = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z]+|\bWill(?=['’]s\b|\W*$)")
# Lists of stop words in other languages also hold words such as "wife", but few as short as this.
_SMALL_WORD = 3


class Query(NamedTuple):
    """A section needs every phrase and filter, or with no phrase, any one of the words."""

    words: tuple[str, ...]
    phrases: tuple[str, ...]
    tags: tuple[str, ...]
    paths: tuple[str, ...]
    properties: tuple[tuple[str, str], ...]
    text: str = ""  # as typed, without the filters: for its dates and its meaning
    is_question: bool = False  # what fits it need not hold its very words
    negated: tuple["Query", ...] = ()  # filters that a note must fail
    is_vague: bool = False  # it has no words but stop words

    @property
    def is_empty(self) -> bool:
        return not any(self._replace(text="", is_question=False, is_vague=False))

    def admits(self, view: View, path: str) -> bool:
        if any(unwanted.admits(view, path) for unwanted in self.negated):
            return False
        if not all(part in plain_letters(path) for part in self.paths):
            return False
        if not (self.tags or self.properties):
            return True
        note = view.note(path)
        if note is None:
            return False
        tags = [plain_letters(tag.name) + "/" for tag in note.tags]
        values = {plain_letters(str(name)): value for name, value in note.properties.items()}
        return all(
            any(tag.startswith(f"{wanted}/") for tag in tags) for wanted in self.tags
        ) and all(
            name in values and holds(values[name], wanted) for name, wanted in self.properties
        )


def plain_query(text: str, *, rephrased: bool = True, language: str = "") -> Query:
    """A question, in which nothing is an operator. A long one is cut.

    `rephrased` adds each quotation and each identifier's parts as one word, and the parts of each
    hyphenated word.
    """
    text = text[:MAX_QUERY_CHARS]
    straight = text.translate(_CURLY_QUOTES)
    query = parse_query(straight.translate(_OPERATORS), language)
    words = query.words
    quoted = [phrase for phrase in _QUOTED.findall(straight) if len(phrase.split()) > 1]
    quoted += map(lower_letters, identifier_parts(straight))
    parts = [part for word in words if _HYPHENATED.fullmatch(word) for part in word.split("-")]
    more = [*(part for part in parts if part not in STOP_WORDS), *quoted] if rephrased else []
    return query._replace(words=tuple(dict.fromkeys((*words, *more))), text=text, is_question=True)


def require_short(text: str) -> None:
    if len(text) > MAX_QUERY_CHARS:
        raise VaultError(
            f"the query has {len(text):,} characters, over the limit of {MAX_QUERY_CHARS:,}; "
            "shorten it"
        )


def parse_query(text: str, language: str = "") -> Query:
    require_short(text)
    words: list[str] = []
    negated = []
    phrases: list[str] = []
    filters: dict[str, list[str]] = {"tag": [], "path": []}
    properties = []
    typed = lower_letters(text.translate(_CURLY_QUOTES))
    for part in _PART.finditer(typed):
        if part["minus"] or part["without"]:
            negated.append(parse_query(part[0][1:]))
        elif part["operator"]:
            filters[part["operator"]].append(plain_letters(part["quoted"] or part["bare"]))
        elif part["name"]:
            name, value = (plain_letters(part[key]).strip(' "') for key in ("name", "value"))
            properties.append((name, value))
        elif part["word"]:
            words += split_words(part["word"])
        elif split_words(part["phrase"]):
            phrases.append(part["phrase"])
    names = {name.lower() for name in _CAPITALISED.findall(text) if not text.istitle()}
    small = STOP_WORDS.union(
        w for w in common_words(language) if language and len(w) <= _SMALL_WORD
    )
    telling = [word for word in words if word.strip(".:'`") not in small or word in names]
    return Query(
        tuple(dict.fromkeys(telling if telling or phrases else words)),
        tuple(dict.fromkeys(phrases)),
        tuple(tag.lstrip("#").rstrip("/,") for tag in filters["tag"]),
        tuple(path.replace("\\", "/").removeprefix("./") for path in filters["path"]),
        tuple(properties),
        _PART.sub(lambda part: part["word"] or part["phrase"] or "", typed),
        negated=tuple(negated),
        is_vague=not (telling or phrases),
    )
