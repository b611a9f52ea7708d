"""How values stand in the state note: lists, addresses and links, written and read."""

import re
from collections.abc import Iterable

from vault_tools.markdown.escaping import escape_inline, escape_label, unescape_inline
from vault_tools.markdown.spans import blanked, comment_spans

_FENCE = re.compile(r"(?ms)^[ \t]*(?P<marks>```+|~~~+)[^`\n]*\n.*?(?:^[ \t]*(?P=marks)[`~]*|\Z)")
_TYPED_ID = r"(?:SQ[-– ]*)?[0-9]{1,9}"
_ENTITIES = re.compile(r"(?m)(^[ \t]*(?:[-*+] +)?)?((?:&#[0-9]{1,7};)+)(?=(.{0,2}))")
# Labels, block ids, links, comments, line breaks, entities and the commas of a list.
_STRUCTURE = re.compile(r"\*\*|%%|<!|(?i:<br)|&#|\A[,;]|\^|\[")
_PLAIN_URL = r"[a-z][a-z0-9+.-]*://[^\s<>\[\]`$^\\\x00-\x1f\x7f-\x9f\ufeff\ud800-\udfff]+"


def masked(text: str, body_start: int) -> str:
    """Without comments and fenced code, in which nothing is a field or a claim."""
    text = blanked(text, comment_spans(text, body_start, html=True))
    return blanked(text, [fence.span() for fence in _FENCE.finditer(text, body_start)])


def legible(source: str) -> str:
    """With entities as their characters, except where outside text could pose as structure."""

    def decode(match: re.Match[str]) -> str:
        lead, text, after = match[1], unescape_inline(match[2]), match[3]
        opens_block = lead is not None and text not in ("`", "_", "<")
        mark = _STRUCTURE.search(text + after)
        is_structure = opens_block or (mark and mark.start() < len(text))
        return match[0] if is_structure or not text.isprintable() else (lead or "") + text

    return _ENTITIES.sub(decode, source)


def read_text(source: str | None) -> str | None:
    return unescape_inline(source) if source else None


def format_list(values: Iterable[str]) -> str:
    def escape(match: re.Match[str]) -> str:
        return f"&#{ord(match[0])};" if match[0] in ",;" else match[0]

    return ", ".join(re.sub(r"&#\d+;|[,;]", escape, escape_inline(value)) for value in values)


def read_list(source: str | None) -> list[str]:
    parts = (part.strip() for part in re.findall(r"(?:&#?\w{1,9};|[^,;\n])+", source or ""))
    return [unescape_inline(part) for part in parts if part]


def format_heading(text: str) -> str:
    """Marks at the end of a heading would be taken for its closing ones."""
    return re.sub(r"(?<= )#(?=#*\Z)|\A#(?=#*\Z)", "&#35;", escape_inline(text))


def format_url(url: str) -> str:
    is_plain = re.fullmatch(_PLAIN_URL, url) and "%%" not in url
    return f"<{url}>" if is_plain else escape_inline(url)


def read_url(source: str) -> str:
    if written := re.match(r"<(\S+://\S+)>|\[[^\]]*\]\((\S+://\S+)\)", source):
        return written[1] or written[2]
    bare = re.search(r"(?<!\S)\w+://\S+", source)
    return unescape_inline(bare[0] if bare else source)


def own_link(block_id: str, label: str | None = None) -> str:
    """To a block of the same note, which holds wherever the note is moved."""
    return f"[[#^{block_id}|{escape_label(label or block_id)}]]"


def linked_id(source: str | None) -> str | None:
    """The block id that a value links to or names."""
    found = re.search(r"#\^([a-z0-9-]+)|\A\^?([a-z0-9-]+)\Z", (source or "").strip().lower())
    return found and (found[1] or found[2])


def question_ids(text: str) -> list[str]:
    return [f"SQ-{int(number)}" for number in re.findall(r"(?i)\bSQ[-– ]*([0-9]{1,9})\b", text)]


def typed_question_ids(typed: object) -> list[str]:
    """What a caller means by `SQ-1`, `1`, `SQ-1: Its text` or `SQ-1, SQ-2`; none if in doubt."""
    text = str(typed).strip()
    if titled := re.match(rf"(?i)({_TYPED_ID}):(?!.*SQ[-– ]*[0-9]+:)", text):
        text = titled[1]
    numbers = re.findall("[0-9]+", text)
    is_list = re.fullmatch(rf"(?i){_TYPED_ID}(?:(?:[\s,;&]|and)+{_TYPED_ID})*", text)
    if is_list:
        return [*dict.fromkeys(f"SQ-{int(number)}" for number in numbers)]
    return question_ids(text) if len(numbers) == 1 else []
