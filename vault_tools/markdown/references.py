"""Finds what leads to a file, though Obsidian's index has no link for it.

Few notes hold any of this, so each search makes sure of a candidate before it asks where code
and comments stand.
"""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from urllib.parse import unquote

from vault_tools.markdown.blocks import Run
from vault_tools.markdown.link_syntax import TITLE, WIKILINK, split_destination
from vault_tools.markdown.note import Link, Locator, Mention, Note
from vault_tools.markdown.spans import Code, comment_spans, span_around

# For `(?!)`, see `link_syntax.repeated`.
_QUOTE = re.compile(r"[ \t]*>")
_DEFINITION = re.compile(
    r"(?m)^(?:[ \t>]|[-*+][ \t]|\d{1,9}[.)][ \t]|(?!))*+"
    r"(?P<whole>\[(?!\^)(?:[^\[\]\\\n]|\\.|(?!)){1,999}+\]:[ \t]*+(?:\r?\n[ \t>]*+)?"
    r"(?:<(?P<angled>[^<>\n]*+)>|(?P<bare>[^\s<]\S*+)))"
    rf"(?:[ \t]++(?:{TITLE}))?[ \t]*+\r?$"
)
_ATTRIBUTE = re.compile(r"""([\w:.-]++)(?:\s*+=\s*+(?:"([^"<]*+)"|'([^'<]*+)'|([^\s"'<>`]++)))?""")
_TAG = re.compile(
    r"<(?:(?P<raw>script|style|textarea)\b.*?(?:</(?P=raw)|\Z)"
    r"|(?:a|img|audio|video|source|iframe|embed)"
    r"""(?P<inside>\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+'|(?!))*+)>)""",
    re.IGNORECASE | re.DOTALL,
)
_WHOLE_VALUE = re.compile(r"(.+)", re.DOTALL)
# Each finds the addresses in a value. In a `srcset`, each may have a size, and a comma ends it.
_ADDRESSES = dict.fromkeys(("href", "src", "poster"), _WHOLE_VALUE) | {
    "srcset": re.compile(r"([^\s,](?:\S*[^\s,])?)(?:\s[^,]*)?")
}
# Another host's address, or a place that some template fills in.
_NO_PATH = re.compile(r"\A//|\{[{%]|\$\{|<%|\[\[")

_FENCE = re.compile(r"(```+|~~~+)[ \t]*(ad-|dataview(?:js)?(?!\S))[^\n]*\n")
_INLINE_QUERY = re.compile(r"`\$?=")
_FROM = re.compile(
    r"""(?i)"[^"\n]*"|\bFROM\b((?:"[^"\n]*"|(?!\b(?:WHERE|SORT|GROUP|FLATTEN|LIMIT)\b)[^"])*)"""
)
_NAMED = re.compile(
    r"(?P<asks>\b(?:link|page|pages|pagePaths|fileLink|view|load|csv)\(\s*['`]?"
    r"|\bfile\.(?:folder|path)\s*(?:,|!?=+)\s*)?"
    rf"""(?:(?P<link>{WIKILINK})|"(?P<double>[^"\n]+)"|'(?P<single>[^'"\n]+)')"""
)

_Span = tuple[int, int]


class ReferenceFinder:
    """Of the body of one note."""

    def __init__(self, text: str, body_start: int) -> None:
        self._text = text
        self._start = body_start
        self._locate = Locator(text)

    @cached_property
    def _code(self) -> Code:
        return Code(self._text, self._start)

    @cached_property
    def _comments(self) -> list[_Span]:
        return list(comment_spans(self._text, self._start, html=True))

    def _comment_at(self, offset: int) -> str:
        """The first character of the comment around an offset, if it is in one."""
        span = span_around(self._comments, offset)
        return self._text[span[0]] if span else ""

    def _is_quoted(self, offset: int) -> bool:
        return _QUOTE.match(self._text, self._text.rfind("\n", 0, offset) + 1) is not None

    def definitions(self, runs: Sequence[Run]) -> Iterator[Link]:
        """`[label]: path`. It is none within a run, as it cannot interrupt a paragraph."""
        skipped = int(self._text.startswith("\ufeff"))
        for match in _DEFINITION.finditer("\n" * skipped + self._text[skipped:], self._start):
            start, end = match.span("bare" if match["bare"] else "angled")
            written = self._text[start:end].partition("?")[0]
            target = None if _NO_PATH.search(written) else split_destination(written)
            if target and any(target) and not span_around(runs, match.start("whole")):
                yield from self._link(match.span("whole"), (start, start + len(written)), *target)

    def attributes(self) -> Iterator[Link]:
        """`<a href>`, `<img src>` and their like, decoded as a browser does it."""
        text, position = self._text, self._start
        while tag := _TAG.search(text, position):
            position = tag.end()
            if text.endswith("\\", 0, tag.start()) or (
                tag["raw"] and (tag.start() in self._code or self._comment_at(tag.start()))
            ):
                position = tag.start() + 1
            elif not tag["raw"]:
                for attribute in _ATTRIBUTE.finditer(text, *tag.span("inside")):
                    yield from self._attribute(attribute)

    def _attribute(self, attribute: re.Match[str]) -> Iterator[Link]:
        value = attribute.lastindex or 1
        addresses = _ADDRESSES.get(attribute[1].lower())
        if value == 1 or not addresses or _NO_PATH.search(attribute[value].partition("?")[0]):
            return
        for address in addresses.finditer(self._text, *attribute.span(value)):
            written = address[1].partition("?")[0]
            path, _, fragment = html.unescape(written).strip().partition("#")
            is_external = ":" in path and not path.startswith(("./", "../"))
            if path and not is_external and not _NO_PATH.search(written):
                place = address.start(), address.start() + len(written)
                whole = attribute.span() if addresses is _WHOLE_VALUE else address.span()
                yield from self._link(whole, place, unquote(path), unquote(fragment))

    def _link(self, whole: _Span, destination: _Span, path: str, fragment: str) -> Iterator[Link]:
        start, end = whole
        if start not in self._code and (comment := self._comment_at(start)) != "<":
            yield Link(
                "markdown", False, path, fragment, None, self._text[start:end],
                *self._locate(start), start, end, destination[0] - start, destination[1] - start,
                commented=bool(comment), quoted=self._is_quoted(start),
            )  # fmt: skip

    def in_code(self, parse: Callable[[str], Note]) -> tuple[list[Link], list[Mention]]:
        """The links in admonition fences, whose content is Markdown, and what queries name."""
        links: list[Link] = []
        mentions: list[Mention] = []
        for start, end in self._code.spans:
            fence = _FENCE.match(self._text, start, end)
            is_query = fence[2] != "ad-" if fence else _INLINE_QUERY.match(self._text, start, end)
            if not (fence or is_query) or (comment := self._comment_at(start)) == "<":
                continue
            if is_query:
                mentions += self._named_by_query(start, end)
            elif fence:
                content = _Content(self._text, fence, end)
                inner, line = parse(content.text), self._locate(start)[0] - 1
                for link in (*inner.links, *inner.references):
                    link = content.placed(link, self._locate)
                    commented, quoted = link.commented or bool(comment), self._is_quoted(link.start)
                    links.append(link._replace(commented=commented, quoted=quoted))
                mentions += (each._replace(line=each.line + line) for each in inner.mentions)
        return links, mentions

    def _named_by_query(self, start: int, end: int) -> Iterator[Mention]:
        sources = [m.span(1) for m in _FROM.finditer(self._text, start, end) if m[1]]
        for match in _NAMED.finditer(self._text, start, end):
            is_path = bool(match["asks"] or span_around(sources, match.start()))
            written = match["link"] or match["double"] or match["single"]
            if is_path or match["link"] or "/" in written or "." in written:
                yield Mention(self._locate(match.end())[0], written, is_path)


class _Content:
    """A fence's text without the marks of the quote or list around it, after one empty line."""

    def __init__(self, whole: str, fence: re.Match[str], end: int) -> None:
        self._whole = whole
        width = fence.start() - whole.rfind("\n", 0, fence.start()) - 1
        line = re.compile(rf"[ \t>]{{0,{width}}}([^\n]*\n?)")
        rows = [row for row in line.finditer(whole, fence.end(), end) if row[1]]
        if rows and rows[-1][1].strip().startswith(fence[1]):
            rows.pop()
        self.text = "\n" + "".join(row[1] for row in rows)
        self._starts = [*accumulate((len(row[1]) for row in rows[:-1]), initial=1)]
        self._origins = [row.start(1) for row in rows]

    def _origin(self, offset: int) -> int:
        row = bisect_right(self._starts, offset) - 1
        return self._origins[row] + offset - self._starts[row]

    def placed(self, link: Link, locate: Locator) -> Link:
        """As it stands in the whole note."""
        start, end = self._origin(link.start), self._origin(link.end - 1) + 1
        line, column = locate(start)
        return link._replace(
            raw=self._whole[start:end], line=line, column=column, start=start, end=end,
            dest_start=self._origin(link.start + link.dest_start) - start,
            dest_end=self._origin(link.start + link.dest_end - 1) + 1 - start,
        )  # fmt: skip
