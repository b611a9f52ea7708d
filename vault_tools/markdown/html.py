"""A note as HTML. Its own HTML is escaped, its comments are gone, and nothing is ever loaded.

Blocks carry the note's own line numbers as `data-line`, by which a page finds any place.
"""

import io
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from html import escape
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import pyromark

from vault_tools.core.paths import fold
from vault_tools.core.wording import one_line
from vault_tools.markdown.escaping import unescape_inline, unfence
from vault_tools.markdown.note import Link, Note
from vault_tools.markdown.spans import HIDDEN, blanked, comment_spans, sub_outside_code

_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_MATH
)

# The scanner has found the internal links and the tags, so the parser sees a number for each.
_OPEN, _CLOSE, _DOLLAR = "\ufdd0", "\ufdd1", "\ufdd2"
_RESERVED_ENTITY = re.compile(r"&#(?:0*6497[6-8]|[xX]0*(?i:fdd)[0-2]);")
_MARKED = re.compile(f"{_OPEN}([0-9]+){_CLOSE}")
# The parser would read `$5-$10` as a formula, and Obsidian does not.
_PRICE = re.compile(r"\$(?<![\\$]\$)(?=\d)(?![^$\n]{0,500}[^\s$]\$(?!\d))")
_INLINE_FOOTNOTE = re.compile(r"\^(?<!\\\^)\[((?:[^\[\]\n]|\[[^\[\]\n]*\])+)\]")
_IN_URL = rf'[^\s<>()"{_OPEN}]'
_URL = rf"https?://{_IN_URL}+(?:\({_IN_URL}*\){_IN_URL}*)*(?<![.,:;!?'*\]])"
_BARE_URL = re.compile(f"({_URL})")
_IN_TEXT = re.compile(f"({_OPEN}[0-9]+{_CLOSE}|{_URL}|(?<!=)==(?!=))")
_WEB_ADDRESS = re.compile(r"(?i)https?://|mailto:")
_INLINE_IMAGE = re.compile(r"(?i)data:image/[\w+.-]+;base64,")
_CALLOUT = re.compile(r"\[!([^\]|]+)(?:\|[^\]]*)?\]([-+]?)[ \t]*")
_LINE_BREAK = re.compile(r"(?i)<br ?/?>")
_STYLING_SPAN = re.compile(r'<span(?: (?:class|style)="[^"]*")*>')
_MARKUP = re.compile(
    r"^[\s>]*(?:\[![^\]]*\][-+]?|#+ |[-*+] (?:\[.\] )?)?"
    r"|\*\*|==|\]\([^()\s]*\)|!?\[(?=[^\[\]]*\]\()"
)
_CONTEXT = 160  # characters on each side of a link

_INLINE_TAGS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
_BLOCK_TAGS = {"Paragraph": "p", "Item": "li", "BlockQuote": "blockquote"}
_TITLE_ENDS = ("</summary>", "</header>")
_LINK_END = {"End": "Link"}
_BREAKS = ("SoftBreak", "HardBreak")


class LinkRenderer(Protocol):
    """Says where things lead. What it gives is HTML, and must be safe."""

    def link(self, link: Link) -> tuple[str, str]:
        """The tags that go around its label."""

    def embed(self, link: Link) -> str: ...

    def base(self, source: str) -> str: ...

    def place_url(self, fragment: str) -> str: ...

    def tag_url(self, name: str) -> str: ...


class Rendered(NamedTuple):
    html: str
    tags: list[str]
    headings: list[tuple[int, int, str]]  # line, level and source
    # The line that each starts on, and whether it is the outermost block that starts there.
    blocks: dict[str, tuple[int, bool]]
    mentions: list[tuple[Link, str]]  # with the text around each


def label_of(link: Link) -> str:
    # An embed's label is often its size.
    if link.label and not link.embed:
        return unescape_inline(link.label)
    return " > ".join(filter(None, (link.path, *link.fragment.split("#"))))


def web_link(url: str) -> tuple[str, str]:
    """The tags around a label. Only a web or mail address becomes a link."""
    if _WEB_ADDRESS.match(url):
        return f'<a href="{escape(url)}" target="_blank" rel="noopener noreferrer">', "</a>"
    return f'<span title="{escape(url)}">', "</span>"


def with_web_links(text: str) -> str:
    return "".join(
        escape(part).join(web_link(part)) if position % 2 else escape(part)
        for position, part in enumerate(_BARE_URL.split(text))
    )


def render(
    text: str, note: Note, links: Iterable[tuple[int, Link]], renderer: LinkRenderer
) -> Rendered:
    """The body. Each link comes with where it starts, which for a dual link is its first half."""
    for reserved in (_OPEN, _CLOSE, _DOLLAR, HIDDEN):
        text = text.replace(reserved, "\ufffd")
    source = _Source(text, note, links)
    visible = source.visible
    headings = [
        (h.line, h.level, visible[h.text_start : h.text_start + len(h.text)].replace(HIDDEN, ""))
        for h in note.headings
        if visible[h.start] != HIDDEN
    ]
    blocks = {}
    for block in reversed(note.blocks):
        if visible[block.id_start] != HIDDEN:
            line = block.line - text.count("\n", block.start, block.id_start)
            blocks[block.id.lower()] = line, block.end < block.id_start or text[block.start] in ">|"
    html = _Writer(source, renderer).write()
    tags = [mark for mark in source.marks if isinstance(mark, str)]
    return Rendered(html, tags, headings, blocks, list(source.mentions()))


class _Source:
    """What the parser is given: no properties, comments or block ids, and numbered marks."""

    def __init__(self, text: str, note: Note, links: Iterable[tuple[int, Link]]) -> None:
        comments = list(comment_spans(text, note.body_start, html=True))
        self.visible = visible = blanked(text, comments)
        self.marks: list[Link | str] = []
        self._enclosing: set[int] = set()  # the marks that stand for a destination alone
        splices = [(start, end, "") for start, end in ((0, note.body_start), *comments)]
        splices += ((b.id_start - 1, b.id_start + len(b.id), "") for b in note.blocks)
        for start, link in links:
            if start < note.body_start or visible[start] == HIDDEN:
                continue
            end = link.end
            if link.kind == "markdown" and not link.embed:  # Its label may hold markup.
                start, end = start + link.dest_start, start + link.dest_end
                self._enclosing.add(len(self.marks))
            splices.append(self._mark(start, end, link))
        lengths = [0, *accumulate(map(len, text.split("\n")))] if note.tags else []
        for name, line, column in note.tags:
            start = lengths[line - 1] + line - 1 + column - 1
            if start >= note.body_start and visible[start : start + 1] == "#":
                splices.append(self._mark(start, start + 1 + len(name), name))

        pieces: list[str] = []
        # From each of these lines of the body on, the note's are so many further.
        self._lines, self._shifts = [0], [1]
        at = line = 0
        for start, end, new in sorted(splices):
            if start >= at:
                pieces += text[at:start], new
                line += text.count("\n", at, start)
                if lost := text.count("\n", start, end):
                    opens_line = start == 0 or text[start - 1] == "\n"
                    self._lines.append(line + (not opens_line))
                    self._shifts.append(self._shifts[-1] + lost)
                at = end
        self._body = "".join(pieces) + text[at:]
        prepared = _RESERVED_ENTITY.sub("&#xfffd;", _with_footnotes_defined(self._body))
        self.data = _PRICE.sub(_DOLLAR, prepared).encode(errors="replace")
        self._line_ends = [*accumulate(map(len, io.BytesIO(self.data)))]

    def _mark(self, start: int, end: int, mark: Link | str) -> tuple[int, int, str]:
        self.marks.append(mark)
        return start, end, f"{_OPEN}{len(self.marks) - 1}{_CLOSE}"

    def line_at(self, offset: int) -> int:
        line = bisect_right(self._line_ends, offset)
        return line + self._shifts[bisect_right(self._lines, line) - 1]

    def plain(self, text: str, *, as_typed: bool = True) -> str:
        """With each mark as text again."""

        def spelled(match: re.Match[str]) -> str:
            mark = self.marks[int(match[1])]
            if isinstance(mark, str):
                return f"#{mark}"
            if int(match[1]) in self._enclosing:
                return mark.raw[mark.dest_start : mark.dest_end]
            return mark.raw if as_typed else label_of(mark)

        return _MARKED.sub(spelled, text) if _OPEN in text else text

    def mentions(self) -> Iterator[tuple[Link, str]]:
        body = self._body
        for match in _MARKED.finditer(body):
            if isinstance(link := self.marks[int(match[1])], Link):
                before = body[max(0, match.start() - _CONTEXT) : match.start()].rpartition("\n")[2]
                after = body[match.end() : match.end() + _CONTEXT].partition("\n")[0]
                if len(before) == _CONTEXT:
                    before = "…" + re.sub(f"^[0-9]*{_CLOSE}", "", before)
                if len(after) == _CONTEXT:
                    after = re.sub(f"{_OPEN}[0-9]*$", "", after) + "…"
                if not after and before in ("", "- "):  # Most links of a large vault are listed.
                    yield link, label_of(link)
                    continue
                line = self.plain(_MARKUP.sub("", before + match[0] + after), as_typed=False)
                yield link, one_line(unescape_inline(line), 4 * _CONTEXT)


def _with_footnotes_defined(body: str) -> str:
    """The parser does not know `^[a footnote in place]`."""
    if "^[" not in body:
        return body
    definitions: list[str] = []

    def reference(match: re.Match[str]) -> str:
        label = f"[^inline-{len(definitions) + 1}]"
        definitions.append(f"\n\n{label}: {match[1]}")
        return label

    return sub_outside_code(_INLINE_FOOTNOTE, reference, body) + "".join(definitions)


class _Writer:
    """From the parser's events to HTML, without recursion, as quotes may nest without end."""

    def __init__(self, source: _Source, renderer: LinkRenderer) -> None:
        self._source, self._renderer = source, renderer
        events = _PARSER.events_with_range(source.data.decode(), merge_text=True)
        self._events: list[tuple[Any, Any]] = list(events)
        self._next = 0
        self._out: list[str] = []
        self._closers: list[str] = []
        self._highlight: tuple[int, int] | None = None  # an open `==`: its place, and its depth
        self._link_depth = self._spans = 0
        self._alignments: tuple[str, ...] = ()
        self._column = self._cell_end = 0
        self._in_head = False
        self._references: dict[str, tuple[int, int]] = {}  # each footnote's number and line
        self._footnotes: list[tuple[str, int, str]] = []
        self._defining: list[tuple[str, int, int]] = []

    def write(self) -> str:
        events, out = self._events, self._out
        while self._next < len(events):
            event, span = events[self._next]
            self._next += 1
            if type(event) is str:
                self._break(event, span["end"])
            elif "Text" in event:
                self._text(event["Text"], span)
            elif "End" in event:
                self._end(event["End"], span)
            elif value := event.get("Start"):
                ((name, detail),) = value.items() if type(value) is dict else ((value, None),)
                self._start(name, detail, span)
            else:
                ((kind, value),) = event.items()
                out.append(self._leaf(kind, value, span))
        return ("".join(out) + self._footnote_list()).replace(_DOLLAR, "$")

    def _open(self, opening: str, closing: str) -> None:
        self._out.append(opening)
        self._closers.append(closing)

    def _start(self, name: str, detail: Any, span: Any) -> None:
        if tag := _INLINE_TAGS.get(name):
            self._open(f"<{tag}>", f"</{tag}>")
        elif name == "Link":
            self._open(*self._link(detail))
            self._link_depth = self._link_depth or len(self._closers)
        elif name == "Image":
            self._out.append(self._image(self._source.plain(detail["dest_url"]), self._content()))
        else:
            self._highlight = None
            self._start_block(name, detail, self._source.line_at(span["start"]))

    def _start_block(self, name: str, detail: Any, line: int) -> None:
        at = f' data-line="{line}"'
        if name == "BlockQuote" and self._start_callout(at):
            return
        if tag := _BLOCK_TAGS.get(name) or (name == "Heading" and detail["level"].lower()):
            self._open(f"<{tag}{at}>", f"</{tag}>")
        elif name == "List":
            tag = "ul" if detail is None else "ol"
            self._open(f"<{tag}{at}" + (">" if tag == "ul" else f' start="{detail}">'), f"</{tag}>")
        elif name == "CodeBlock":
            info = detail["Fenced"] if type(detail) is dict else ""
            code = unfence(info, self._content().replace(_DOLLAR, "$"))
            if info.split()[:1] == ["base"]:
                self._out.append(f"<div{at}>{self._renderer.base(code)}</div>")
            else:
                self._out.append(f'<pre{at} tabindex="0"><code>{escape(code)}</code></pre>')
        elif name == "HtmlBlock":
            self._out.append(f'<p{at} class="markup">{with_web_links(self._content().strip())}</p>')
        elif name == "Table":
            self._alignments = detail
            self._open(f'<div{at} class="wide" tabindex="0"><table>', "</table></div>")
        elif name in ("TableHead", "TableRow"):
            self._column, self._in_head = 0, name == "TableHead"
            self._open(f"<tr{at}>", "</tr>")
        elif name == "TableCell":
            tag, side = "th" if self._in_head else "td", self._alignments[self._column].lower()
            self._column += 1
            self._open(f"<{tag}>" if side == "none" else f'<{tag} class="{side}">', f"</{tag}>")
        else:
            self._defining.append((detail, line, len(self._out)))
            self._open("", "")

    def _start_callout(self, at: str) -> bool:
        ahead = self._events[self._next : self._next + 3]
        if len(ahead) < 3 or type(ahead[1][0]) is not dict:
            return False
        (block, _), (first, span), (following, _) = ahead
        text = first.get("Text", "")
        callout = _CALLOUT.match(text)
        is_text = block == {"Start": "Paragraph"} or "Heading" in str(block)
        if not (callout and is_text and self._source.data.startswith(b"[!", span["start"])):
            return False
        kind, folding, title = callout[1].strip(), callout[2], text[callout.end() :]
        box, head = ("details", "summary") if folding else ("div", "header")
        state = " open" if folding == "+" else ""
        named = f'class="callout" data-callout="{escape(self._source.plain(kind).lower())}"'
        self._open(f"<{box}{at} {named}{state}>", f"</{box}>")
        self._open(f"<{head}>", f"</{head}>")
        if not title and (following in _BREAKS or "End" in following):
            title = kind.capitalize()
        self._text(title, span)
        self._next += 2
        return True

    def _end(self, name: Any, span: Any) -> None:
        depth = len(self._closers)
        if self._highlight and self._highlight[1] == depth:
            self._highlight = None
        if self._link_depth == depth:
            self._link_depth = 0
        if name == "TableCell":
            self._cell_end = span["end"]
        elif name == "TableRow":  # The parser drops cells beyond the header's.
            rest = self._source.data[self._cell_end : span["end"]].decode().strip("| \t\r\n")
            for cell in re.split(r"(?<!\\)\|", rest) if rest else ():
                self._out.append("<td>")
                self._text(unescape_inline(cell), span)
                self._out.append("</td>")
                self._highlight = None
        elif name == "FootnoteDefinition":
            label, line, start = self._defining.pop()
            self._footnotes.append((label, line, "".join(self._out[start:])))
            del self._out[start:]
        self._out.append(self._closers.pop())

    def _break(self, kind: str, end: int) -> None:
        if kind == "Rule":
            self._out.append("<hr>")
        elif self._closers and self._closers[-1] in _TITLE_ENDS:
            self._highlight = None
            self._out.append(self._closers.pop())
            self._open(f'<p data-line="{self._source.line_at(end)}">', "</p>")
        else:
            self._out.append(f'<br data-line="{self._source.line_at(end)}">\n')

    def _content(self) -> str:
        """The text up to the end of what has just started, which is used up."""
        pieces, depth = [], 1
        while depth:
            event = self._events[self._next][0]
            self._next += 1
            ((kind, value),) = event.items() if type(event) is dict else (("Text", " "),)
            depth += (kind == "Start") - (kind == "End")
            if kind not in ("Start", "End"):
                pieces.append(value)
        return self._source.plain("".join(pieces))

    def _text(self, text: str, span: Any) -> None:
        out = self._out
        if _OPEN not in text and "://" not in text and "==" not in text:
            out.append(escape(text, quote=False))
            return
        parts = _IN_TEXT.split(text)
        for position, part in enumerate(parts):
            if position % 2 == 0:
                out.append(escape(part, quote=False))
            elif part == "==":
                self._equals(parts[position - 1], parts[position + 1], span)
            elif part[0] == _OPEN:
                out.append(self._marked(part))
            else:
                out.append(escape(part) if self._link_depth else escape(part).join(web_link(part)))

    def _equals(self, before: str, after: str, span: Any) -> None:
        is_typed = re.search(rb"(?<!\\)==", self._source.data[span["start"] : span["end"]])
        depth, out = len(self._closers), self._out
        if is_typed and self._highlight and self._highlight[1] == depth:
            if not before[-1:].isspace():
                out[self._highlight[0]], self._highlight = "<mark>", None
                out.append("</mark>")
                return
        elif is_typed and not self._highlight and not after[:1].isspace():
            self._highlight = len(out), depth
        out.append("==")

    def _marked(self, part: str) -> str:
        mark = self._source.marks[int(part[1:-1])]
        if isinstance(mark, Link) and mark.embed:
            html = self._renderer.embed(mark)
            return re.sub(r"</?a\b[^>]*>", "", html) if self._link_depth else html
        if self._link_depth:
            return escape(self._source.plain(part, as_typed=False))
        if isinstance(mark, str):
            return f'<a class="tag" href="{self._renderer.tag_url(mark)}">#{escape(mark)}</a>'
        return escape(label_of(mark)).join(self._renderer.link(mark))

    def _link(self, detail: Any) -> tuple[str, str]:
        url = detail["dest_url"]
        marked = _OPEN in url and _MARKED.fullmatch(url)
        if marked and isinstance(link := self._source.marks[int(marked[1])], Link):
            tags = self._renderer.link(link)
        else:
            tags = web_link("mailto:" * (detail["link_type"] == "Email") + self._source.plain(url))
        if self._events[self._next][0] == _LINK_END:  # A link needs something to show.
            return tags[0] + escape(self._source.plain(url)), tags[1]
        return tags

    def _image(self, url: str, alt: str) -> str:
        if _INLINE_IMAGE.match(url):
            return f'<img src="{escape(url)}" alt="{escape(alt)}">'
        label = f"[image, not fetched: {escape(alt or url)}]"
        return label if self._link_depth else label.join(web_link(url))

    def _leaf(self, kind: str, value: Any, span: Any) -> str:
        if kind == "TaskListMarker":
            state = 'checked aria-label="Done"' if value else 'aria-label="To do"'
            return f'<input type="checkbox" disabled {state}> '
        text = self._source.plain(value)
        if kind == "FootnoteReference":
            first = len(self._references) + 1, self._source.line_at(span["start"])
            number = self._references.setdefault(fold(text), first)[0]
            return f'<sup><a href="{self._renderer.place_url(f"[^{text}]")}">[{number}]</a></sup>'
        if kind == "Code":
            return f"<code>{escape(text)}</code>"
        if kind in ("InlineMath", "DisplayMath"):
            block = " block" * (kind == "DisplayMath")
            return f'<code class="math{block}">{escape(text.strip())}</code>'
        if _LINE_BREAK.fullmatch(text):
            return "<br>"
        # A span that only styles its text has nothing to show.
        if (opens := _STYLING_SPAN.fullmatch(text)) or (text == "</span>" and self._spans):
            self._spans += 1 if opens else -1
            return ""
        return f'<span class="markup">{escape(text)}</span>'

    def _footnote_list(self) -> str:
        items = []
        for label, line, content in self._footnotes:
            name = fold(self._source.plain(label))
            number, cited = self._references.setdefault(name, (len(self._references) + 1, 0))
            if cited:
                url = self._renderer.place_url(f"line={cited}")
                content += f'<a href="{url}" aria-label="Back to the text">↩</a>'
            opening = f'<li value="{number}" data-line="{line}" data-footnote="{escape(name)}">'
            items.append((number, f"{opening}{content}</li>"))
        listed = "".join(item for _, item in sorted(items))
        return listed and f'<ol class="footnotes" aria-label="Footnotes">{listed}</ol>'
