"""A note as HTML. Its own HTML is sanitised, its comments are gone, and nothing is ever loaded.

Elements carry the note's line numbers as `data-line`, and the ids that name them as `data-block`.
"""

import re
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any, NamedTuple, Protocol

import pyromark

from vault_tools.core.paths import fold
from vault_tools.markdown import sanitising
from vault_tools.markdown.escaping import unescape_inline, unfence
from vault_tools.markdown.html_source import CLOSE, DOLLAR, OPEN, Source, label_of
from vault_tools.markdown.note import Link, Note
from vault_tools.markdown.spans import HIDDEN

_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_MATH
)

_IN_URL = rf'[^\s<>()"{OPEN}]'
_URL = rf"https?://{_IN_URL}+(?:\({_IN_URL}*\){_IN_URL}*)*(?<![.,:;!?'*\]])"
_BARE_URL = re.compile(f"({_URL})")
_MARK = f"{OPEN}[0-9]+{CLOSE}"
_IN_TEXT = re.compile(f"({_MARK}|{_URL}|(?<!=)==(?!=))")
_WEB_ADDRESS = re.compile(r"(?i)https?://|mailto:")
_INLINE_IMAGE = re.compile(r"(?i)data:image/[\w+.-]+;base64,")
_CALLOUT = re.compile(r"\[!([^\]|]+)(?:\|[^\]]*)?\]([-+]?)[ \t]*")
_BOX = '<input type="checkbox" disabled'
_TYPED_BRACKET = re.compile(rb"(?<!\\)\[")
_TASK = re.compile(r"\[([^\[\]])\] ")
# The parser starts an item that is indented by a tab in the line above.
_BEFORE_MARKER = re.compile(rb"[\s>]*")
_HTML_TAG = re.compile(r"""<(/?)([a-zA-Z][\w-]*+)((?:[^<>"']|"[^"<]*+"|'[^'<]*+'|(?!))*+)>|<""")
_NOT_DRAWN_TAGS = ("iframe", "video", "audio", "svg", "script", "style", "object", "embed", "form")
_NOT_DRAWN_CODE = {"mermaid": "Mermaid diagram"} | dict.fromkeys(
    ("query", "dataview", "dataviewjs", "tasks"), "query"
)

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

    def base(self, source: str, /) -> str: ...

    def place_url(self, fragment: str, /) -> str: ...

    def tag(self, label: str) -> str: ...


class Rendered(NamedTuple):
    html: str
    headings: list[tuple[int, int, str]]  # line, level and source
    blocks: dict[str, int]  # the line of each id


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
    text: str,
    note: Note,
    links: Iterable[tuple[int, Link]],
    renderer: LinkRenderer,
    parts: Mapping[str, tuple[int, int]],
) -> Rendered:
    """The body. Each link comes with where it starts, which for a dual link is its first half.

    `parts` gives more spans an id, or an id a wider span than its block.
    """
    source = Source(text, note, links)
    visible = source.visible
    headings = [
        (h.line, h.level, visible[h.text_start : h.text_start + len(h.text)].replace(HIDDEN, ""))
        for h in note.headings
        if visible[h.start] != HIDDEN
    ]
    blocks = {b.id.lower(): b for b in reversed(note.blocks) if visible[b.id_start] != HIDDEN}
    spans = {**{name: (block.start, block.end) for name, block in blocks.items()}, **parts}
    html = _Writer(source, renderer, spans).write()
    return Rendered(html, headings, {name: block.line for name, block in blocks.items()})


class _Writer:
    """From the parser's events to HTML, without recursion, as quotes may nest without end."""

    def __init__(
        self, source: Source, renderer: LinkRenderer, spans: dict[str, tuple[int, int]]
    ) -> None:
        self._source, self._renderer = source, renderer
        self._waiting = sorted(((*span, name) for name, span in spans.items()), reverse=True)
        self._begun: list[tuple[int, int, str]] = []  # each span's end, outermost depth and id
        events = _PARSER.events_with_range(source.data.decode(), merge_text=True)
        self._events: list[tuple[Any, Any]] = list(events)
        self._next = 0
        self._out: list[str] = []
        self._closers: list[str] = []
        self._highlight: tuple[int, int] | None = None  # an open `==`: its place, and its depth
        self._link_depth, self._item_at = 0, -2
        self._has_html, self._anchor_end = False, ""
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
        html = ("".join(out) + self._footnote_list()).replace(DOLLAR, "$")
        return sanitising.sanitised(html) if self._has_html else html

    def _open(self, opening: str, closing: str) -> None:
        self._out.append(opening)
        self._closers.append(closing)

    def _start(self, name: str, detail: Any, span: Any) -> None:
        if name == "Strikethrough" and not self._source.data.startswith(b"~~", span["start"]):
            self._open("~", "~")
        elif tag := _INLINE_TAGS.get(name):
            self._open(f"<{tag}>", f"</{tag}>")
        elif name == "Link":
            self._open(*self._link(detail))
            self._link_depth = self._link_depth or len(self._closers)
        elif name == "Image":
            self._out.append(self._image(detail["dest_url"], self._content()))
        else:
            self._highlight = None
            self._start_block(name, detail, span["start"])

    def _ids_at(self, offset: int, *, is_list: bool) -> str:
        """An id names the outermost elements that start in its span.

        A list starts where its first item does, so a span that starts there names items.
        """
        depth = len(self._closers)
        while not is_list and self._waiting and self._waiting[-1][0] <= offset:
            _, end, name = self._waiting.pop()
            self._begun.append((end, depth, name))
        self._begun = [each for each in self._begun if offset < each[0]]
        names = " ".join(name for _, outermost, name in self._begun if depth <= outermost)
        return names and f' data-block="{escape(names)}"'

    def _start_block(self, name: str, detail: Any, start: int) -> None:
        if name in ("List", "Item") and (lead := _BEFORE_MARKER.match(self._source.data, start)):
            start, self._item_at = lead.end(), len(self._out) + 1
        offset = self._source.in_note(start)
        line = self._source.locate.at(offset)[0]
        at = f' data-line="{line}"' * (offset < len(self._source.visible))
        if (self._waiting or self._begun) and name != "FootnoteDefinition":
            at += self._ids_at(offset, is_list=name == "List")
        if name == "BlockQuote" and self._start_callout(at):
            return
        if tag := _BLOCK_TAGS.get(name) or (name == "Heading" and detail["level"].lower()):
            self._open(f"<{tag}{at}>", f"</{tag}>")
        elif name == "List":
            tag = "ul" if detail is None else "ol"
            self._open(f"<{tag}{at}" + (">" if tag == "ul" else f' start="{detail}">'), f"</{tag}>")
        elif name == "CodeBlock":
            info = detail["Fenced"] if type(detail) is dict else ""
            code = unfence(info, self._source.plain(self._content()))
            if (language := "".join(info.split()[:1])) == "base":
                self._out.append(f"<div{at}>{self._renderer.base(code)}</div>")
            else:
                what = _NOT_DRAWN_CODE.get(language.lower())
                remark = sanitising.not_drawn(what) if what else ""
                self._out.append(f'<pre{at} tabindex="0">{remark}<code>{escape(code)}</code></pre>')
        elif name == "HtmlBlock":
            html = self._html(self._content())
            if not _HTML_TAG.match(html.lstrip()) or html.lstrip().startswith("<span"):
                html = f"<div>{html}</div>"
            self._out.append(re.sub(r"<\w+", lambda tag: tag[0] + at, html, count=1))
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
        return "".join(pieces)

    def _text(self, text: str, span: Any) -> None:
        out = self._out
        task = 0 <= len(out) - self._item_at < 2 and _TASK.match(text)
        if task and _TYPED_BRACKET.match(self._source.data, span["start"]):
            state = escape(task[1])
            out.append(f'{_BOX} aria-label="Marked {state}"> <span class="badge">{state}</span> ')
            text = text[task.end() :]
        if OPEN not in text and "://" not in text and "==" not in text:
            out.append(escape(text, quote=False))
            return
        parts = _IN_TEXT.split(text)
        for position, part in enumerate(parts):
            if position % 2 == 0:
                out.append(escape(part, quote=False))
            elif part == "==":
                self._equals(parts[position - 1], parts[position + 1], span)
            elif part[0] == OPEN:
                out.append(self._marked(part))
            else:
                is_label = self._link_depth or self._anchor_end
                out.append(escape(part) if is_label else escape(part).join(web_link(part)))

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
            return self._renderer.tag(f"#{mark}")
        return escape(label_of(mark)).join(self._renderer.link(mark))

    def _link(self, detail: Any) -> tuple[str, str]:
        url = detail["dest_url"]
        if link := self._source.link_in(url):
            tags = self._renderer.link(link)
        else:
            tags = web_link("mailto:" * (detail["link_type"] == "Email") + self._source.plain(url))
        if self._events[self._next][0] == _LINK_END:  # A link needs something to show.
            return tags[0] + escape(self._source.plain(url)), tags[1]
        return tags

    def _image(self, url: str, alt: str) -> str:
        url, alt = self._source.plain(url), self._source.plain(alt)
        if _INLINE_IMAGE.match(url):
            return f'<img src="{escape(url)}" alt="{escape(alt)}">'
        label = f"[image, not fetched: {escape(alt or url)}]"
        return label if self._link_depth or self._anchor_end else label.join(web_link(url))

    def _leaf(self, kind: str, value: Any, span: Any) -> str:
        if kind == "TaskListMarker":
            state = 'checked aria-label="Done"' if value else 'aria-label="To do"'
            return f"{_BOX} {state}> "
        text = self._source.plain(value)
        if kind == "FootnoteReference":
            first = len(self._references) + 1, self._source.line_at(span["start"])
            number = self._references.setdefault(fold(text), first)[0]
            return f'<sup><a href="{self._renderer.place_url(f"[^{text}]")}">[{number}]</a></sup>'
        if kind == "Code":
            return f"<code>{escape(text)}</code>"
        if kind in ("InlineMath", "DisplayMath"):
            return sanitising.formula(text.strip(), is_block=kind == "DisplayMath")
        return self._html(value)

    def _html(self, source: str) -> str:
        html = _HTML_TAG.sub(self._tag, source)
        return re.sub(_MARK, lambda mark: escape(self._source.plain(mark[0])), html)

    def _tag(self, tag: re.Match[str]) -> str:
        """A tag of the note's own. One that is not drawn stands as it was typed."""
        name, values = (tag[2] or "").lower(), sanitising.attributes_in(tag[3] or "")
        if name in sanitising.DROPPED:
            return ""
        if name not in sanitising.DRAWN:
            remark = sanitising.not_drawn("HTML") * (name in _NOT_DRAWN_TAGS and not tag[1])
            typed = with_web_links(self._source.plain(tag[0]))
            return f'{remark}<span class="markup">{typed}</span>'
        self._has_html = True
        if name == "a":
            url, closing = values.get("href", ""), self._anchor_end
            link = self._source.link_in(url)
            tags = self._renderer.link(link) if link else web_link(self._source.plain(url))
            opening, self._anchor_end = ("", "") if tag[1] else tags
            return closing + opening
        if name == "img":
            url, alt, width = (values.get(key, "") for key in ("src", "alt", "width"))
            if link := self._source.link_in(url):
                label = f"{alt}|{width}" if width.isdecimal() else alt
                return self._renderer.embed(link._replace(embed=True, label=label))
            return self._image(url, alt)
        return f"</{name}>" if tag[1] else sanitising.tag_of(name, values)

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
