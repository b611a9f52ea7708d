"""What a file says, apart from the labels, ids and times that a program puts around it.

Forgetting "Synthesis" must not erase every turn. What is known to be the program's is taken away,
rather than picking out what is the user's, so a remark typed between two fields is still found.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from vault_tools.core.paths import is_note, name_of
from vault_tools.documents.doctype import Catalog, DocType, OwnWords
from vault_tools.markdown.scanner import parse

# Stands where a label was. No phrase is found across it.
BARRIER = "\0"
FORGOTTEN = "(forgotten)"  # stands where a link or a title was

_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?"
_IN_ANY_LINE = r"\^[a-z]+-\d+\b", r"\*\*\[\d+\]\*\*", re.escape(FORGOTTEN)
_IN_ANY_PATH = r"\Ausers/[^/\n]+/", r"\.md\b", r"#\^[\w-]+", r"(?<=[\[|])[a-z]+-\d{3,}(?=\])"
_ANY_SETTLED_KEY = "doc_type|last_ids|(?:created|updated|expires|visited|started|ended)_at"
_FENCE = re.compile(r"(?:> ?)*(`{3,}|~{3,})(?:(?:text|json)(?: escaped)?$)?")
_NEVER = "(?!)"


class Content:
    """Takes the words of the catalog's writers out of names and texts."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._all = [*dict.fromkeys(t.own_words for t in catalog.by_name.values() if t.own_words)]
        self._paths = _any_of([*(words.paths for words in self._all), *_IN_ANY_PATH])
        self._quoted = _any_of(f"{_labels(words)}|{words.quoted or _NEVER}" for words in self._all)

    def of_name(self, path: str) -> str:
        return self._paths.sub(BARRIER, path)

    def of_file(self, path: str, text: str) -> str:
        """The whole text, for a file that no program writes."""
        if not is_note(path):
            words = next((each for each in self._all if name_of(path) in each.exports), None)
            with suppress(ValueError, RecursionError):
                text = json.dumps(json.loads(text), indent=2, ensure_ascii=False) if words else text
            return self._of_properties(text, words) if words else text
        note = parse(text)
        doc_type = self._catalog.type_of(path, note)
        if doc_type is None or not doc_type.is_forgettable:
            return text
        head = self._of_properties(text[: note.body_start], doc_type.own_words or OwnWords())
        return head + BARRIER + self.of_body(text[note.body_start :], doc_type)

    def of_body(self, markdown: str, doc_type: DocType) -> str:
        if doc_type.own_words is None:
            return markdown
        if doc_type.ranks_as == "copy":
            markdown = self._quoted.sub(BARRIER, markdown)
        lines = markdown.replace("\r\n", "\n").split("\n")
        return "\n".join(self._of_lines(lines, doc_type.own_words))

    def _of_properties(self, text: str, words: OwnWords) -> str:
        return self.of_name(_in_properties(words).sub(BARRIER, text))

    def _of_lines(self, lines: list[str], words: OwnWords) -> Iterator[str]:
        """Outside text stands in fences and quotes, where nothing is a label."""
        opening = ""
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            fence = _FENCE.match(line)
            if fence and not opening:
                opening = fence[1]
                yield line[fence.end() :]
            elif opening:
                opening = "" if fence and fence[1].startswith(opening) else opening
                yield line
            elif line.lstrip().startswith(">") and not line.startswith("> [!"):
                yield re.sub(f"^> (?:{words.in_quotes or _NEVER})", BARRIER, line)
            else:
                if words.columns and re.match(r"\| ?:?--", following):
                    line = re.sub(rf"(?<=\|) (?:{words.columns}) (?=\|)", BARRIER, line)
                is_path = "[[" in line or "](" in line or "users/" in line or "../" in line
                yield _in_line(words).sub(BARRIER, self.of_name(line) if is_path else line)


def _any_of(patterns: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(filter(None, patterns)) or _NEVER, flags)


def _labels(words: OwnWords) -> str:
    value = rf"{_TIME}|[\d.]+h?|true|false|{words.values or _NEVER}"
    settled = rf"\*\*(?:{words.settled_labels or _NEVER}):\*\*(?: (?:{value})\b)?"
    return rf"{settled}|\*\*(?:{words.labels or _NEVER}):\*\*"


@cache
def _in_line(words: OwnWords) -> re.Pattern[str]:
    heading = rf"^#+ (?:{words.headings or _NEVER})(?!\w)"
    return _any_of([*words.other, heading, _labels(words), *_IN_ANY_LINE])


@cache
def _in_properties(words: OwnWords) -> re.Pattern[str]:
    """For YAML, and for JSON with an indent of 2."""
    value = rf"null|\d{{4}}-\d\d-\d\d|{words.values or _NEVER}"
    settled = f"{_ANY_SETTLED_KEY}|{words.settled_keys or _NEVER}"
    patterns = (
        # At the top level only: deeper down, the same key holds a caller's data.
        rf'^(?:(  )")?(?:{settled})"?:.*(?:\n(?(1)  )[ -].*)*',
        rf'^ *"?(?:{words.keys or _NEVER})"?:(?: "?(?:{value})"?,?\r?$)?',
        rf'^ +"expires_at": (?:null|"{_TIME}")|^ *- "?[0-9a-f]{{12}} ',
    )
    return _any_of(patterns, re.MULTILINE)
