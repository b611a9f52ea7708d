"""Finds links, tags and comments in inline text, left to right as Obsidian does."""

import re

from vault_tools.markdown.link_syntax import (
    DESTINATION,
    INLINE_SIGNS,
    PLAIN_LINE,
    WIKILINK,
    none_of,
    repeated,
    split_destination,
    split_wikilink,
)
from vault_tools.markdown.note import FIRST_HALF, SECOND_HALF, Link, Locator, Tag, record
from vault_tools.markdown.spans import opens_line

TAG_NAME = r"[^\s!-,.:-@\[-^`{-~\u2000-\u200c\u200e-\u206f\u2e00-\u2e7f]+"

_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_TEXT = none_of(INLINE_SIGNS)
# Web links and short code. The scan would find nothing in them, and `re` passes them sooner.
_UNEVENTFUL = rf"""\[{PLAIN_LINE}\]\(https?:[!-'*-\[\]-~]*+(?:\)| "[^"\\\n]*+"\))|`[^`]++`(?!`)"""
# Autolinks and HTML tags, in which nothing counts.
_OPAQUE = (
    r"<[A-Za-z][A-Za-z0-9+.-]{1,31}+:[^\s<>]*+>|"
    r"<[A-Za-z][A-Za-z0-9-]*(?:\s+[A-Za-z_:][\w.:-]*"
    r"""(?:\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'=<>`]+))?)*\s*/?>"""
)
_TAG = rf"#(?:(?<![^\s*_~=>|`$\]]#)|(?<=\\{_PUNCTUATION}#)){TAG_NAME}"
_TOKEN = re.compile(
    _TEXT
    + repeated(f"(?:{_UNEVENTFUL}|{_OPAQUE}){_TEXT}")
    + rf"({WIKILINK}|%%|`+|\$\$|\\{_PUNCTUATION}|<!--|{_TAG}|.)"
)
_WIKILINK = re.compile(WIKILINK)
# Only notes that hold such a thing pay for compiling these two.
_SPACED = r"""\( *+((?:[^()<>"\r\n]|\([^()<>"\r\n]*+\)|(?!))++)(?:"[^"\r\n]*+" *+)?\)"""
_FOOTNOTE_NAME = r"[\w-]{1,100}"
_BACKTICKS = re.compile("`+")
_MATH_CLOSE = re.compile(r"\$(?<![\s\\]\$)(?!\d)|\n")
_AFTER_TAG_MARKUP = re.compile(r"(?:^|\s)(?![^\s]*://)[^\s]*(?:[*_>|`$]|~~|==|\]\])$")
# Each level of nesting costs a pass over what it encloses.
_DEEPEST_BRACKETS = 16


class InlineScanner:
    """Takes the runs of one note in order. Comments and block math reach across runs."""

    def __init__(self, text: str, locate: Locator) -> None:
        self.text = text
        self.locate = locate
        self.links: list[Link] = []
        self.split_links: list[Link] = []
        self.slips: list[Link] = []
        self.footnote_marks: list[Link] = []
        self.tags: list[Tag] = []
        self._comment_start = self.comment_end = 0
        self.math_end = 0
        self.unclosed: tuple[int, str] | None = None
        # For each closing marker, the offset up to which it is known to be absent. Without
        # this, many unmatched openers would take quadratic time.
        self._absent: dict[str, int] = {}
        self._quote_end = 0
        self._in_table = False

    def scan(self, start: int, end: int, quote_end: int, in_table: bool) -> None:
        text, next_token = self.text, _TOKEN.match
        self._quote_end, self._in_table = quote_end, in_table
        position = start if start > self.math_end else self.math_end
        brackets: list[tuple[int, bool]] = []
        escape_end = -1
        while match := next_token(text, position, end):
            at, position = match.span(1)
            first, is_single = text[at], position - at == 1
            if first == "[":
                embed = at > start and text[at - 1] == "!" and escape_end != at
                if not is_single:
                    self._add_wikilink(self.links, at, position, embed)
                elif in_table and (split := _WIKILINK.match(text, at)):
                    self._add_wikilink(self.split_links, at, split.end(), embed)
                else:
                    brackets.append((at, embed))
                    del brackets[:-_DEEPEST_BRACKETS]
            elif first == "%":
                if at >= self.comment_end and not is_single:
                    self._open_comment(at)
            elif first == "]" and brackets:
                opening, embed = brackets.pop()
                if destination := DESTINATION.match(text, position, end):
                    position = destination.end()
                    self._add_markdown_link(opening, embed, destination)
                elif text[opening + 1] == "^":
                    self._add_footnote_mark(opening, position)
                elif text.startswith("(", position):
                    self._add_spaced_link(opening, embed, position, end)
            elif first == "`":
                position = self._skip_code(at, position, end)
            elif first == "$":
                position = self._skip_math(at, position, start, end)
            elif is_single:
                continue
            elif first == "#":
                self._add_tag(at, position, max(start, escape_end))
            elif first == "\\":
                escape_end = position
            else:
                position = self._find_end("-->", position, end) or position

    def _find_end(self, marker: str, start: int, limit: int) -> int:
        """The offset after the next `marker`, or 0."""
        if limit <= self._absent.get(marker, -1):
            return 0
        found = self.text.find(marker, start, limit)
        if found < 0:
            self._absent[marker] = limit
            return 0
        return found + len(marker)

    def _open_comment(self, at: int) -> None:
        limit = self._quote_end or len(self.text)
        if end := self._find_end("%%", at + 2, limit):
            self._comment_start, self.comment_end = at, end
        elif opens_line(self.text, at):
            self._comment_start, self.comment_end = at, limit
            if not self._quote_end:
                self.unclosed = at, "a %% comment"

    def _skip_code(self, at: int, after: int, end: int) -> int:
        marker = self.text[at:after]
        if end > self._absent.get(marker, -1):
            for closing in _BACKTICKS.finditer(self.text, after, end):
                if closing[0] == marker:
                    return closing.end()
            self._absent[marker] = end
        return after

    def _skip_math(self, at: int, after: int, start: int, end: int) -> int:
        text = self.text
        if after - at == 2:
            is_block = not self._in_table and (at == start or opens_line(self.text, at))
            limit = (self._quote_end or len(text)) if is_block else end
            self.math_end = self._find_end("$$", after, limit)
            if is_block and not self.math_end and not self._quote_end and at >= self.comment_end:
                self.unclosed = at, "a $$ formula"
            return self.math_end or after
        if after >= end or text[after].isspace() or at < self._absent.get("$", 0):
            return after
        closing = _MATH_CLOSE.search(text, after, end)
        if closing and closing[0] == "$":
            return closing.end()
        self._absent["$"] = closing.start() if closing else end
        return after

    def _add_tag(self, at: int, end: int, run_start: int) -> None:
        text = self.text
        name = text[at + 1 : end]
        if at > run_start and not text[at - 1].isspace():
            if not _AFTER_TAG_MARKUP.search(text[max(run_start, at - 200) : at]):
                return
            if text[at - 1] == "_":
                name = name.rstrip("_")
        if name and not name.isdecimal():
            self.tags.append(record(Tag, (name, *self.locate.at(at))))

    def _add_wikilink(self, found: list[Link], at: int, end: int, embed: bool) -> None:
        text = self.text
        path, fragment, label, dest_start, dest_end = split_wikilink(text[at + 2 : end - 2])
        if dest_start == dest_end:
            return
        start = at - embed
        dual = 0
        if label is not None and found and self._completes_dual_link(found[-1], start, label):
            found[-1] = found[-1]._replace(dual=FIRST_HALF)
            dual = SECOND_HALF
        line, column = self.locate.at(start)
        inner = 2 + embed
        fields = (
            "wikilink", embed, path, fragment, label, text[start:end], line, column,
            start, end, inner + dest_start, inner + dest_end,
            at < self.comment_end, self._quote_end > 0, self._in_table, dual, None, "none",
        )  # fmt: skip
        found.append(record(Link, fields))

    def _completes_dual_link(self, previous: Link, start: int, label: str) -> bool:
        """The shared label tells a dual link from a menu such as `[Home](Home.md) | [[About]]`."""
        return (
            previous.kind == "markdown"
            and start - previous.end < 12
            and self.text[previous.end : start].strip(" \t") == ("\\|" if self._in_table else "|")
            and (previous.label or "").strip() == label
        )

    def _add_markdown_link(self, opening: int, embed: bool, destination: re.Match[str]) -> None:
        links, start = self.links, opening - embed
        # Alt text holds no links, and a link's label holds only images and wikilinks.
        while embed and links and links[-1].start > start:
            links.pop()
        group = 1 if destination[1] is not None else 2
        target = split_destination(destination[group])
        if target is None:
            return
        index = len(links)
        while index and links[index - 1].start > start:
            index -= 1
            if links[index].kind == "markdown" and not links[index].embed:
                return
        label = self.text[opening + 1 : destination.start() - 1]
        link = self._link(start, destination.end(), target, label, *destination.span(group))
        links.insert(index, link)

    def _add_spaced_link(self, opening: int, embed: bool, label_end: int, limit: int) -> None:
        spaced = re.compile(_SPACED).match(self.text, label_end, limit)
        written = spaced[1].rstrip() if spaced else ""
        if spaced and " " in written and (target := split_destination(written)):
            label = self.text[opening + 1 : label_end - 1]
            place = spaced.start(1), spaced.start(1) + len(written)
            self.slips.append(self._link(opening - embed, spaced.end(), target, label, *place))

    def _add_footnote_mark(self, start: int, end: int) -> None:
        if name := re.compile(_FOOTNOTE_NAME).fullmatch(self.text, start + 2, end - 1):
            target = "", self.text[start:end]
            self.footnote_marks.append(self._link(start, end, target, name[0], start, end))

    def _link(
        self, start: int, end: int, target: tuple[str, str], label: str, first: int, last: int
    ) -> Link:
        """A Markdown link whose destination stands from `first` to `last`."""
        raw = self.text[start:end]
        return Link(
            "markdown", raw[0] == "!", *target, label, raw, *self.locate.at(start), start, end,
            first - start, last - start,
            self._comment_start <= start < self.comment_end, self._quote_end > 0, self._in_table,
        )  # fmt: skip


def whole_link(value: str, *, embed: bool = False) -> Link | None:
    """The link that `value` consists of, as a property value must to count as one."""
    if not (value.startswith("![" if embed else "[") and value.endswith(("]]", ")"))):
        return None
    scanner = InlineScanner(value, Locator(value))
    scanner.scan(0, len(value), 0, False)
    return next((link for link in scanner.links[:1] if link.raw == value), None)
