"""A query as Obsidian's search reads it: a condition on a whole file, with substrings for terms."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import is_canvas, is_note, name_of, title_of
from vault_tools.index.conditions import compares
from vault_tools.index.terms import UNSPACED, plain_letters
from vault_tools.index.view import View
from vault_tools.markdown.canvas import text_cards
from vault_tools.markdown.note import Note
from vault_tools.markdown.spans import Code
from vault_tools.retrieval.query import require_short
from vault_tools.retrieval.viewport import LineMatcher

_TOKEN = re.compile(
    r"""(?P<phrase>"(?:[^"\\]|\\.)*"?) | (?P<pattern>/(?:[^/\\]|\\.)+/(?![^\s)\]]))
    | (?P<link>\[\[[^\[\]]*\]\])
    | \[(?P<property>(?:"[^"]*"|[^\[\]:])*)(?P<colon>:)?
    | (?P<operator>file|path|content|match-case|ignore-case|tag|line|block|section
        |task-todo|task-done|task):
    | (?P<mark>[()\]]|-(?=\S)|OR(?![^\s(])) | (?P<word>[^\s()\[\]"]+)""",
    re.VERBOSE | re.DOTALL,
)
_TASK = re.compile(r"(?m)^[ \t>]*(?:[-*+]|\d+[.)])[ \t]+\[(.)\](.*(?:\n[ \t]+(?![-*+\d\s]).*)*)")
_BLOCK_BREAK = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-*+]|\d+[.)]|#{1,6})[ \t])")
_MOST_DEPTH = 40


class _File:
    def __init__(self, view: View, path: str) -> None:
        self.view, self.path = view, path

    @cached_property
    def content(self) -> tuple[str, Note | None]:
        """Only notes and canvases have text that is searched."""
        found = self.view.read(self.path) if self.view.digest(self.path) else None
        if found and is_canvas(self.path):
            return "\n\n".join(card.text for card in text_cards(found[0])), None
        return found[:2] if found else ("", None)


class _Subject(NamedTuple):
    """What terms look at: some text, or the file's name and content if there is none."""

    file: _File
    text: str | None = None
    value: object = ()  # of a property, or else an empty tuple
    match_case: bool = False

    def texts(self) -> Iterator[str]:
        if self.text is not None:
            yield self.text
        elif is_note(self.file.path) or is_canvas(self.file.path):
            yield title_of(self.file.path)
            yield self.file.content[0]


_Test = Callable[[_Subject], bool]


class Condition:
    """A parsed query. As in the app, a bracket or quote that is left open ends with the query."""

    def __init__(self, text: str) -> None:
        require_short(text)
        self.words: list[str] = []  # those that are wanted, to rank by
        self._names_files = self._in_name = False
        self._tokens = list(_TOKEN.finditer(text))[::-1]
        self._depth = self._negations = 0
        self._test = self._either() if self._tokens else None
        if self._tokens:
            raise VaultError(
                f'the query has a "{self._tokens[-1][0]}" at character '
                f"{self._tokens[-1].start() + 1} that closes nothing; remove it, or quote it"
            )

    def admits(self, view: View, path: str) -> bool:
        searched = self._names_files or is_note(path) or is_canvas(path)
        return searched and self._test is not None and self._test(_Subject(_File(view, path)))

    def _next_is(self, *marks: str) -> bool:
        return bool(self._tokens) and self._tokens[-1]["mark"] in marks

    def _either(self, closing: str = "") -> _Test:
        groups: list[list[_Test]] = [[]]
        while self._tokens and not self._next_is(")", "]"):
            if self._next_is("OR"):
                self._tokens.pop()
                groups.append([])
            else:
                groups[-1].append(self._one())
        if self._next_is(closing):
            self._tokens.pop()
        choices = [group for group in groups if group] or [[]]
        return lambda subject: any(all(test(subject) for test in group) for group in choices)

    def _one(self) -> _Test:
        if not self._tokens or self._next_is(")", "]", "OR"):
            return lambda subject: True
        self._depth += 1
        if self._depth > _MOST_DEPTH:
            raise VaultError(f"the query is nested over {_MOST_DEPTH} deep; simplify it")
        test = self._read(self._tokens.pop())
        self._depth -= 1
        return test

    def _read(self, token: re.Match[str]) -> _Test:
        if token["mark"] == "(":
            return self._either(")")
        if token["mark"] == "-":
            self._negations += 1
            unwanted = self._one()
            self._negations -= 1
            return lambda subject: not unwanted(subject)
        if token["operator"] or token["property"] is not None:
            wanted, name = len(self.words), token["operator"]
            test = self._operator(name) if name else self._property(token)
            if name in (None, "file", "path", "tag"):
                del self.words[wanted:]
            return test
        if token["pattern"]:
            by_case = [LineMatcher(f"(?m{case}){token[0][1:-1]}") for case in ("i", "")]
            return lambda subject: any(map(by_case[subject.match_case], subject.texts()))
        exact = bool(token["phrase"])
        term = re.sub(r'\\(.)|"', lambda m: m[1] or "", token[0]) if exact else token[0]
        if not self._negations % 2:
            self.words.append(term)
        return _term(term, exact and not self._in_name)

    def _operator(self, name: str) -> _Test:
        if name == "tag":
            return self._tags()
        # In a name or path, quotes only hold the spaces.
        outer, self._in_name = self._in_name, self._in_name or name in ("file", "path")
        self._names_files |= self._in_name and not self._negations % 2
        inner = self._one()
        self._in_name = outer
        if name.endswith("-case"):
            return lambda subject: inner(subject._replace(match_case=name == "match-case"))
        return lambda subject: any(inner(subject._replace(text=t)) for t in _parts(name, subject))

    def _tags(self) -> _Test:
        if self._tokens and self._tokens[-1]["word"]:
            wanted = plain_letters(self._tokens.pop()[0]).lstrip("#").rstrip("/") + "/"
            return lambda subject: any(f"{tag}/".startswith(wanted) for tag in _tags_of(subject))
        inner = self._one()
        return lambda subject: inner(subject._replace(text=" #".join(["", *_tags_of(subject)])))

    def _property(self, token: re.Match[str]) -> _Test:
        typed = token["property"].strip()
        is_query = re.search(r'["(/]| OR ', typed)
        names = Condition(typed)._test if is_query else None
        inner = self._either("]")

        def test(subject: _Subject) -> bool:
            note = subject.file.view.note(subject.file.path)
            for name, value in note.properties.items() if note else ():
                if names(subject._replace(text=str(name))) if names else _same(str(name), typed):
                    items = value or [""] if isinstance(value, list) else [value]
                    if any(inner(subject._replace(text=_shown(v), value=v)) for v in items):
                        return True
            return False

        return test


def _same(one: str, other: str) -> bool:
    return plain_letters(one) == plain_letters(other)


def _shown(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _tags_of(subject: _Subject) -> list[str]:
    note = subject.file.view.note(subject.file.path)
    return [plain_letters(tag.name) for tag in note.tags] if note else []


def _parts(operator: str, subject: _Subject) -> list[str]:
    if operator in ("file", "path"):
        return [name_of(subject.file.path) if operator == "file" else subject.file.path]
    text, note = subject.file.content if subject.text is None else (subject.text, None)
    if operator == "line":
        return text.split("\n")
    if operator == "block":
        return _BLOCK_BREAK.split(text)
    if operator == "section" and note:
        starts = [0, *(heading.start for heading in note.headings)]
        return [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
    if operator.startswith("task"):
        tasks = [*_TASK.finditer(text)]
        code = Code(text) if tasks else ()
        return [
            task[2]
            for task in tasks
            if operator in ("task", "task-todo" if task[1] == " " else "task-done")
            and task.start(1) not in code
        ]
    return [text]


def _term(term: str, exact: bool) -> _Test:
    """A word is found inside longer ones; a quotation only as whole words."""
    edge = rf"[^\W{UNSPACED}]"

    def finder(wanted: str) -> Callable[[str], object]:
        before, after = (bool(exact and re.match(edge, end)) for end in (wanted[:1], wanted[-1:]))
        return re.compile(
            f"(?<!{edge})" * before + re.escape(wanted) + f"(?!{edge})" * after
        ).search

    as_typed, in_any_case = finder(term), finder(plain_letters(term))

    def test(subject: _Subject) -> bool:
        value = subject.value
        if value != ():
            if term[:1] in ("<", ">"):
                return compares(value, term)
            if exact or value is None or isinstance(value, int | float):
                return _same(term, "null" if value is None and not exact else _shown(value))
        if subject.match_case:
            return any(map(as_typed, subject.texts()))
        return any(in_any_case(plain_letters(text)) for text in subject.texts())

    return test
