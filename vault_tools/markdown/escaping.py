"""Three reversible encodings that keep outside text from acting on the document around it.

`escape_inline` is for fields, labels and cells, `fence` for text in which nothing may be
active, and `quote` for prose that should render. CR, NUL, other control characters and lone
surrogates become numeric entities in all three, so they read back exactly and never reach a file.
"""

import re

from vault_tools.markdown.inline import TAG_NAME
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.spans import Code, comment_spans

_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]"
_TAG_MARK = rf"(?:(?<![^\s*_~=>|`$\]])|(?<=\\\W))#(?={TAG_NAME})(?!\d+(?!{TAG_NAME}))"

_INLINE = re.compile(
    "|".join(
        (
            _UNPRINTABLE,
            r"[`\t]|\A\s|\s\Z",
            r"&(?=#?\w+;)|\\(?![A-Za-z0-9])|<(?![ \d=])",
            r"\[(?=[\[^!])|(?<=\[)\[|\](?=[(\[:])|\A\[(?=.?\])(?!\d)",
            r"(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])",
            r"%(?=%)|(?<=%)%|=(?==)|~(?=~)",
            # Only a `$` that could close a formula, so prices stay as they are.
            r"(?:(?<! )|(?<=\A ))\$(?!\d)|\$(?=\$)|(?<=\$)\$",
            r"(?<![^\W_])\^|\^(?=\[)",
            _TAG_MARK,
            # What would start a block of its own at the head of a line.
            r"\A(?:[>=|]|#(?!\d)|[-+](?![\w.]))|\A\d(?=\d{0,8}[.)](?:\s|\Z))",
        )
    )
)
_INLINE_CODED = re.compile(r"\\([!-/:-@\[-`{-~])|(?i:<br ?/?>)|&#(\d{1,7});|&#?\w{1,32};")

_ESCAPED = "escaped"
_RUNS_IN_FENCE = rf"{_UNPRINTABLE}|<(?=%)|\A\s*\$?="
_ENTITY = re.compile(r"&#(\d{1,7});")

# Quoted prose keeps its own entities, so ours are told apart by a leading zero.
_PROSE_ENTITY = re.compile(r"&#0(\d{1,7});")
_DEFUSER = 0x200B
_ANYWHERE_IN_PROSE = re.compile(rf"{_UNPRINTABLE}|&(?=#0\d{{1,7}};)|<(?=%)")
_OUTSIDE_CODE = (
    rf"%(?=%)|(?<=%)%|<(?=[A-Za-z/!?])(?!br ?/?>|https?://[^\s<>`]*>)|{_TAG_MARK}"
    rf"|(?<![^\W_])\^(?={BLOCK_ID}[^\S\n]*$)"
    r"|\A\s*\[(?=!)|\[(?=\^[^\]\n]{1,99}\]:)"
)
# Wikilinks, pictures, footnotes, definitions, and links that do not lead to the web.
_LINKING = r"|\[(?=[\[^])|[!^](?=\[)|\](?=:|\((?!https?://[^\s()]*[)(\s]))"
_PLUGIN_CODE = re.compile(
    r"(?:```|~~~)[ \t]*(?=(?:dataview|datacore|js-engine|meta-bind|templater|run-|ad-|&"
    r"|(?:query|tasks|base|button)\b))"
    r"|(?:`|(?:```|~~~)[^\n`~]*\n)\s{0,40}(?=\$=|=[^=>`])",
    re.IGNORECASE,
)


def _entity(match: re.Match[str]) -> str:
    return f"{match[0][:-1]}&#{ord(match[0][-1])};"


def _character(code: str) -> str:
    return chr(int(code)) if int(code) <= 0x10FFFF else "\ufffd"


def escape_inline(text: str) -> str:
    """One line of inert text. Ordinary text comes back unchanged."""
    return _INLINE.sub(_entity, text).replace("\n", "<br>")


def escape_label(text: str) -> str:
    """Inline text that is also safe between the brackets of either kind of link."""
    return re.sub(r"[\[\]|]", _entity, escape_inline(text))


def not_a_task(source: str) -> str:
    """For the head of a list item, where Obsidian draws `[1] ` as a checkbox."""
    return re.sub(r"\A\[(?=\d\](?:\s|\Z))", _entity, source)


def unescape_inline(source: str) -> str:
    """Reads `escape_inline`, and the backslash escapes and entities that people type."""

    def decode(match: re.Match[str]) -> str:
        if match[2]:
            return _character(match[2])
        if match[0].startswith("&"):
            import html

            return html.unescape(match[0])
        return match[1] or "\n"

    return _INLINE_CODED.sub(decode, source)


def fence(text: str, language: str = "text", reserved: str = "(?!)") -> str:
    """A code block that holds exactly `text`. It ends without a line break.

    `reserved` is a pattern for the kinds of callout that no line of it may seem to open.
    """
    risky = re.compile(rf"{_RUNS_IN_FENCE}|(?m:^)[ ]?\[(?=!(?i:{reserved}))")
    if risky.search(text):
        text = risky.sub(_entity, re.sub(r"&(?=#\d{1,7};)", "&#38;", text))
        language = f"{language} {_ESCAPED}"
    marker = fence_marker(text)
    return f"{marker}{language}\n{text}\n{marker}"


def fence_marker(text: str) -> str:
    """Backticks that outnumber any run of them in `text`."""
    return "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)


def unfence(info: str, code: str) -> str:
    """The text that `fence` was given, from the block's info string and content."""
    text = code.removesuffix("\n")
    return _ENTITY.sub(lambda m: _character(m[1]), text) if _ESCAPED in info.split()[1:] else text


def prefix_lines(markdown: str) -> str:
    """Markdown that is already safe, as the lines of a quote or callout."""
    return "\n".join(f"> {line}" if line else ">" for line in markdown.split("\n"))


def quote(text: str) -> str:
    """A quote in which `text` renders as Markdown and its links stay live.

    Comments, HTML, tags, block ids and code that a plugin would run are defused.
    """
    text = _without_programs(text)
    # Entities show as typed in code, so code is spared as long as nothing leaks out of it.
    quoted = prefix_lines(_defuse(text, Code(text.replace("<", ","))))
    note = parse(quoted)
    return prefix_lines(_defuse(text, Code(""))) if note.blocks or note.tags else quoted


def inert_callout(head: str, text: str, reserved: str) -> str:
    """A callout in which `text` renders as Markdown, and only links to the web are live.

    `reserved` is a pattern for the kinds of callout that the text must not seem to open.
    """
    text = re.sub(rf"\[(?=!(?i:{reserved}))", _prose_entity, _without_programs(text))
    strict = _defuse(text, Code(""), _LINKING)
    spared = _defuse(text, Code(text.replace("<", ",")), _LINKING) if strict != text else text
    if spared != strict:
        note = parse(f"> {head}\n{prefix_lines(spared)}\n\n^end\n")
        leaks = note.links, note.unindexed, note.footnote_marks, note.tags, note.footnotes
        is_whole = [(block.id, block.commented) for block in note.blocks] == [("end", False)]
        if any(leaks) or note.silenced or not is_whole or any(comment_spans(spared, 0, html=False)):
            spared = strict
    return f"> {head}\n{prefix_lines(spared)}" if text else f"> {head}"


def _without_programs(text: str) -> str:
    text = _ANYWHERE_IN_PROSE.sub(_prose_entity, text)
    return _PLUGIN_CODE.sub(lambda match: f"{match[0]}&#0{_DEFUSER};", text)


def _prose_entity(match: re.Match[str]) -> str:
    return f"{match[0][:-1]}&#0{ord(match[0][-1])};"


def _defuse(text: str, code: Code, also: str = "") -> str:
    unpaired_math = sum(match.end() - 1 not in code for match in re.finditer(r"\$\$", text)) % 2
    pattern = _OUTSIDE_CODE + also + (r"|\$(?=\$)|(?<=\$)\$" if unpaired_math else "")
    return re.sub(
        rf"(?m)(?=[%<#^\[!\]$]|\A)(?:{pattern})",
        lambda m: m[0] if m.end() - 1 in code else _prose_entity(m),
        text,
    )


def strip_prefixes(quoted: str) -> str:
    """The inverse of `prefix_lines`."""
    return re.sub(r"\n {0,3}> ?", "\n", f"\n{quoted}")[1:]


def restore_prose(markdown: str) -> str:
    """The text that `quote` was given, from its lines without their prefixes."""
    return _PROSE_ENTITY.sub(lambda m: "" if int(m[1]) == _DEFUSER else _character(m[1]), markdown)
