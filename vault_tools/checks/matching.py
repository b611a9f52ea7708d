"""Recognises known findings after an edit has moved their notes or changed what they quote."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple
from urllib.parse import unquote

from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, folder_of, name_of, title_of, without_md

Identity = tuple[str, str, str]  # rule, path and message

_MOST_SPELLINGS = 256
_DESTINATION = r"(?<=\[\[)[^]|]+|(?<=\]\()[^)]+"
_QUOTE_ONLY_A_DESTINATION = ("space-in-link", "dual-link-not-relative")


def composed(text: str) -> str:
    """macOS may decompose the names that other systems keep whole."""
    return unicodedata.normalize("NFC", text)


class Moves:
    """Pairs of an old and a new path. Over time, several files may have left one path."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self.paths: dict[str, list[str]] = {}
        self._names: dict[str, dict[str, None]] = {}
        self._titles: dict[str, dict[str, None]] = {}
        for pair in dict.fromkeys(pairs):
            old, new = map(composed, pair)
            self.paths.setdefault(old, []).append(new)
            for form in (str, without_md, name_of, title_of):
                if form(old) != form(new):
                    self._names.setdefault(form(old), {})[form(new)] = None
            self._titles.setdefault(_title(old), {})[_title(new)] = None
            # Git knows only files, but a finding may be about the name of a folder around one.
            old, new = folder_of(old), folder_of(new)
            while old != new and name_of(old) == name_of(new):
                if new not in self.paths.setdefault(old, []):
                    self.paths[old].append(new)
                old, new = folder_of(old), folder_of(new)

    def messages(self, message: str) -> Iterator[str]:
        """As the message may read now. A name stands in quotes, and a whole path may stand bare."""
        parts = [
            self._quoted(part) if position % 2 else self._bare(part)
            for position, part in enumerate(message.split('"'))
        ]
        return map('"'.join, islice(product(*parts), _MOST_SPELLINGS))

    def gists(self, rule: str, message: str) -> Iterator[str]:
        """Like `messages`, with a quoted link's destination cut to a title: edits respell it."""
        if rule == "unquoted-link":  # Its property may be renamed too.
            message = message.partition(' in "')[0]
        pattern = '(?<=").+(?=")' if rule in _QUOTE_ONLY_A_DESTINATION else _DESTINATION
        parts = [
            [_title(part), *self._titles.get(_title(part), ())] if position % 2 else [part]
            for position, part in enumerate(re.split(f"({pattern})", message))
        ]
        return map("".join, islice(product(*parts), _MOST_SPELLINGS))

    def may_reword(self, message: str) -> bool:
        return any(each != message for each in self.messages(message))

    def _quoted(self, part: str) -> list[str]:
        name, mark, fragment = part.partition("#")
        return [part, *(new + mark + fragment for new in self._names.get(name, ()))]

    def _bare(self, part: str) -> list[str]:
        named = [old for old in self.paths if old in part] if "." in part else []
        if not named:
            return [part]
        longest_first = "|".join(map(re.escape, sorted(named, key=len, reverse=True)))
        split = re.split(f"({longest_first})", part)
        pieces = ([each, *self.paths.get(each, ())] for each in split)
        return [*map("".join, islice(product(*pieces), _MOST_SPELLINGS))]


def _title(destination: str) -> str:
    return fold(title_of(unquote(destination.partition("#")[0]).strip()))


def _unanchored(message: str) -> str:
    """Without the folders of relative paths, which a move rewrites even in a broken link."""
    return '"'.join(
        "./" + name_of(part.rstrip("/")) if part.startswith(("./", "../")) else part
        for part in message.split('"')
    )


class Match(NamedTuple):
    new: list[Finding]
    kept: Counter[Identity]  # the known findings, as they read now
    unneeded: Counter[Identity]


def match(known: Counter[Identity], findings: list[Finding], moves: Moves) -> Match:
    """Each known finding answers for one. Of several alike, the last are the new ones."""
    left = known.copy()
    taken: set[int] = set()

    def take(entries: Iterable[Identity], readings: Callable[[str, str], Iterator[str]]) -> None:
        """`readings` gives a rule's message as it stands, and then as it may read later."""
        waiting: defaultdict[Identity, list[int]] = defaultdict(list)
        for at in reversed(range(len(findings))):
            if at not in taken:
                rule, path, message = map(composed, findings[at].identity)
                waiting[rule, path, next(readings(rule, message))].append(at)
        for entry in filter(left.get, entries) if waiting else ():
            rule, path, message = map(composed, entry)
            for place, text in product([*moves.paths.get(path, ()), path], readings(rule, message)):
                alike = waiting.get((rule, place, text))
                while alike and left[entry]:
                    taken.add(alike.pop())
                    left[entry] -= 1

    # A note that moved goes first to its new place, as another may have taken its old one.
    unmoved = (entry for entry in known if composed(entry[1]) not in moves.paths)
    take(unmoved, lambda _, message: iter([message]))
    if moves.paths:
        take(known, lambda _, message: moves.messages(message))
        take(known, lambda _, message: map(_unanchored, moves.messages(message)))
    take(known, moves.gists)
    new = [finding for at, finding in enumerate(findings) if at not in taken]
    return Match(new, Counter(findings[at].identity for at in taken), +left)
