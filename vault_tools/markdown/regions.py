"""The parts of a note in which a plugin reads names: queries, scripts and a template's text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vault_tools.markdown.note import Note
from vault_tools.markdown.spans import Code, span_around

TAGS_ENTRY = re.compile(r"(?im)^tags:.*(?:\n[\r\n]*[ \t-].*)*")
_QUERY = re.compile(
    r"(?ms)(```+|~~~+)[ \t]*(base|query|tasks|dataview|datacore)([jt]sx?)?\b[^`\n]*\n"
    r".*?(?:^[ \t>]*\1|\Z)|`\$?=[^`\n]*`"
)
_CONTAINER = re.compile(r"[`~]+[ \t]*(?:ad-|(?:col|col-md|tabs)\s)")  # plugins that render Markdown
_COMMAND = r"<%(?>.*?(?=<%|%>))%>"
# Properties that a template has below its first commands, or between commands that print dashes.
_HEAD = re.compile(rf"(?s)\ufeff?\s*(?:{_COMMAND}\s*)*?(?:<%\W*?)?---[^\n]*\n(.*?\n)(?:<%\W*?)?---")
_INLINE_FIELD = re.compile(r"(?m)(?:^|[\[(])[^\n\[(:]*+::")


class Region(NamedTuple):
    """A stretch of `text`. It `is_exact` if its syntax is known well enough to rewrite it."""

    kind: str  # base, dataview, query, tasks, script, template or property
    text: str
    start: int
    end: int
    is_exact: bool = False


def regions(text: str, note: Note) -> Iterator[Region]:
    """They may overlap, and the first that covers a place says most about it."""
    code = Code(text, note.body_start)
    for query in _QUERY.finditer(text, note.body_start):
        outer = (span_around(code.spans, query.start()) or (None,))[0]
        if outer is not None and (outer == query.start() or _CONTAINER.match(text, outer)):
            kind = query[2] if query[2] in ("base", "query", "tasks") else "dataview"
            is_script = query[3] or query[2] == "datacore" or query[0].startswith("`$")
            yield Region(kind, text, *query.span(), outer == query.start() and not is_script)
    if "<%" in text:
        yield from (Region("script", text, *m.span()) for m in re.finditer(f"(?s){_COMMAND}", text))
    head = _HEAD.match(text)
    if head and not note.properties and re.search("<%|{{", head[0]):
        yield Region("template", text, *head.span(1), is_exact=True)
    elif note.invalid_properties:
        yield Region("property", text, 0, note.body_start)
    elif tags := TAGS_ENTRY.search(text, 0, note.body_start):
        yield Region("property", text, *tags.span())
    if "<%" in text:
        yield Region("template", text, note.body_start, len(text))
    unfilled = (link for link in note.links if "{{" in link.path or "<%" in link.path)
    yield from (Region("template", text, link.start, link.end) for link in unfilled)
    for field in _INLINE_FIELD.finditer(text, note.body_start) if "::" in text else ():
        if field.end() - 1 not in code:
            yield Region("dataview", text, *field.span())
