"""A note as HTML, for previews. Its own HTML is escaped, and nothing is ever loaded."""

import html
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import mistune

from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.spans import comment_spans
from vault_tools.markdown.splices import Splice, apply_splices

# The scanner has found the internal links, so mistune is only shown a number for each.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MARKED = re.compile(f"{_OPEN}([0-9]+){_CLOSE}")
_CALLOUT = re.compile(r"<p>\[!([\w-]+)\]([-+]?)[ \t]*(.*?)(?:(</p>)|<br />)\n")
_BLOCK_ID = re.compile(rf"(?:^|\s)\^{BLOCK_ID}$")
_WEB_ADDRESS = re.compile(r"(?i)https?://|mailto:")


class PreviewLink(NamedTuple):
    start: int
    end: int
    label: str
    target: int | None  # becomes the attribute `data-node`
    broken: bool


class _Renderer(mistune.HTMLRenderer):
    def __init__(self) -> None:
        super().__init__(escape=True)
        self.links: list[PreviewLink] = []

    def text(self, text: str) -> str:
        parts = _MARKED.split(_BLOCK_ID.sub("", text) if "^" in text else text)
        return "".join(
            self._internal(int(part)) if position % 2 else _shown(part)
            for position, part in enumerate(parts)
        )

    def _internal(self, number: int) -> str:
        link = self.links[number]
        node = "" if link.target is None else f' href="#" data-node="{link.target}"'
        return (
            f'<a class="{"broken" if link.broken else "internal"}"{node}>{_shown(link.label)}</a>'
        )

    def link(self, text: str, url: str, title: str | None = None) -> str:
        if not _WEB_ADDRESS.match(url):
            return text
        return f'<a href="{_shown(url)}" target="_blank" rel="noopener noreferrer">{text}</a>'

    def image(self, text: str, url: str, title: str | None = None) -> str:
        return self.link(f"[image: {text}]" if text else "[image]", url)

    def block_code(self, code: str, info: str | None = None) -> str:
        return super().block_code(code)

    def block_quote(self, text: str) -> str:
        callout = _CALLOUT.match(text)
        if callout is None:
            return super().block_quote(text)
        kind, fold, title, closed = callout.groups()
        body = ("" if closed else "<p>") + text[callout.end() :]
        summary = f"<summary>{title or kind.title()}</summary>"
        return f"<details{'' if fold == '-' else ' open'}>{summary}{body}</details>\n"


def _shown(text: str) -> str:
    return html.escape(html.unescape(text))


class Previewer:
    """Renders many notes with one parser. Not for several threads at once."""

    def __init__(self) -> None:
        self._renderer = _Renderer()
        plugins: Any = ["table", "strikethrough", "mark", "task_lists", "url"]
        self._markdown = mistune.create_markdown(
            renderer=self._renderer, hard_wrap=True, plugins=plugins
        )

    def render(self, text: str, body_start: int, links: Iterable[PreviewLink], limit: int) -> str:
        """The body without its comments, cut after about `limit` characters."""
        text = text.replace(_OPEN, "\ufffd")
        self._renderer.links = list(links)
        wanted = [
            Splice(link.start, link.end, f"{_OPEN}{number}{_CLOSE}")
            for number, link in enumerate(self._renderer.links)
        ]
        splices = [Splice(0, body_start, "")]
        comments = [Splice(*span, "") for span in comment_spans(text, body_start, html=False)]
        for splice in sorted([*wanted, *comments]):
            if splice.start >= splices[-1].end:
                splices.append(splice)
        body = apply_splices(text, splices).strip()
        shown = body
        if len(body) > limit:
            line_end = body.rfind("\n", limit // 2, limit)
            shown = re.sub(rf"{_OPEN}[0-9]*\Z", "", body[: line_end if line_end > 0 else limit])
        try:
            rendered = str(self._markdown(shown))
        except RecursionError:
            rendered = f"<pre>{self._renderer.text(shown)}</pre>"
        # Where mistune saw code and the scanner did not.
        rendered = _MARKED.sub(lambda m: _shown(self._label(int(m[1]))), rendered)
        return rendered + ('<p class="cut">The note goes on.</p>' if shown != body else "")

    def _label(self, number: int) -> str:
        links = self._renderer.links
        return links[number].label if number < len(links) else ""
