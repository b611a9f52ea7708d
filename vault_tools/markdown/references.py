"""Finds what leads to a file, though Obsidian's index has no link for it.

Few notes hold any of this, so each search makes sure of a candidate before it asks where code
and comments stand.
"""

import html
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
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
                content, origins = self._content(fence, end)
                inner, line = parse(content), self._locate(start)[0] - 1
                found = (*inner.links, *inner.references)
                links += (self._placed(link, origins, bool(comment)) for link in found)
                mentions += (each._replace(line=each.line + line) for each in inner.mentions)
        return links, mentions

    def _named_by_query(self, start: int, end: int) -> Iterator[Mention]:
        sources = [m.span(1) for m in _FROM.finditer(self._text, start, end) if m[1]]
        for match in _NAMED.finditer(self._text, start, end):
            is_path = bool(match["asks"] or span_around(sources, match.start()))
            written = match["link"] or match["double"] or match["single"]
            if is_path or match["link"] or "/" in written or "." in written:
                yield Mention(self._locate(match.end())[0], written, is_path)

    def _content(self, fence: re.Match[str], end: int) -> tuple[str, Sequence[int]]:
        """A fence's text, after one empty line, and where each character of that is in the note.

        The marks of the quote or list around it are left out.
        """
        width = fence.start() - self._text.rfind("\n", 0, fence.start()) - 1
        line = re.compile(rf"[ \t>]{{0,{width}}}([^\n]*\n?)")
        rows = [row for row in line.finditer(self._text, fence.end(), end) if row[1]]
        if rows and rows[-1][1].strip().startswith(fence[1]):
            rows.pop()
        origins = array("L", chain([0], *(range(*row.span(1)) for row in rows)))
        return "\n" + "".join(row[1] for row in rows), origins

    def _placed(self, link: Link, origins: Sequence[int], commented: bool) -> Link:
        """A link in a fence's content, as it stands in the whole note."""
        start, end = origins[link.start], origins[link.end - 1] + 1
        line, column = self._locate(start)
        return link._replace(
            raw=self._text[start:end], line=line, column=column, start=start, end=end,
            dest_start=origins[link.start + link.dest_start] - start,
            dest_end=origins[link.start + link.dest_end - 1] + 1 - start,
            commented=link.commented or commented, quoted=self._is_quoted(start),
        )  # fmt: skip
