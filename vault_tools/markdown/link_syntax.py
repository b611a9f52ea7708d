"""The two link forms, how their text becomes a path and a fragment, and block ids."""

import re

# What may follow the `^` that names a block.
BLOCK_ID = r"[A-Za-z0-9-]+"
# One that a writer gave, such as `claim-001`.
NUMBERED_ID = r"[A-Za-z]+-[0-9]{3,9}"
_CLOSING_ID = re.compile(rf"(?:\A|\s)\^({BLOCK_ID})\Z")


def repeated(pattern: str, times: str = "*") -> str:
    """The pattern `(?:pattern)*+`. Without `(?!)`, Python before 3.11.5 keeps a failed round."""
    return f"(?:{pattern}|(?!)){times}+"


def none_of(signs: str) -> str:
    """The pattern `[^signs]*+`, sped up: `re` tests a class twice as fast if it is not negated."""
    printable = "".join(char for char in map(chr, range(32, 127)) if char not in signs)
    return f"[{re.escape(printable)}]*+[^{re.escape(signs)}]*+"


# What starts or ends an inline element.
INLINE_SIGNS = "[]%`$\\<#"
PLAIN_LINE = none_of(INLINE_SIGNS + "^\n")  # as far as a line has nothing to find
_IN_WIKILINK = none_of("[]\r\n")
# Single brackets may stand inside; a second `[[` starts the link anew.
_AFTER_BRACKET = repeated(rf"(?:\[(?!\[)|\](?!\])){_IN_WIKILINK}")
WIKILINK = rf"\[\[(?!\]\]){_IN_WIKILINK}{_AFTER_BRACKET}\]\]"

_PLAIN = r"[^\x00-\x20()\\]++|\\[^\x00-\x20]|\\(?=[\x00-\x20])"
_BALANCED = rf"(?:{_PLAIN}|\((?:{_PLAIN}|\((?:{_PLAIN}|\((?:{_PLAIN})*\))*\))*\))*"
TITLE = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\((?:[^()\\]|\\.)*\)"""
# What follows the label: group 1 is a destination in angle brackets, group 2 a bare one.
DESTINATION = re.compile(
    rf"\([ \t\r\n]*+(?:<((?:[^<>\\\n]|\\.)*)>|(?!<)({_BALANCED}))"
    rf"(?:[ \t\r\n]++(?:{TITLE}))?[ \t\r\n]*+\)"
)

_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|&#?\w{1,32};")
_PERCENT_RUN = re.compile(r"(?:%(?!2[346BCFbcf]|3[ABDFabdf]|40)[0-9A-Fa-f]{2})+")


def split_block_id(text: str) -> tuple[str, str | None]:
    """The text of a block or line without the id that ends it, and that id."""
    marker = _CLOSING_ID.search(text) if "^" in text else None
    return (text[: marker.start()].rstrip(), marker[1]) if marker else (text, None)


def split_wikilink(inner: str) -> tuple[str, str, str | None, int, int]:
    """Path, fragment, label, and the span of path and fragment within `inner`."""
    dest, pipe, rest = inner.partition("|")
    label = rest.strip() if pipe and dest else None
    dest = dest or inner
    trimmed = dest.lstrip()
    start = len(dest) - len(trimmed)
    trimmed = trimmed.rstrip()
    if trimmed.endswith("\\"):
        trimmed = trimmed[:-1].rstrip()
    path, _, fragment = trimmed.partition("#")
    return path.rstrip(), fragment, label, start, start + len(trimmed)


def split_destination(source: str) -> tuple[str, str] | None:
    """Path and fragment of a Markdown destination, or None if it is empty or external."""
    if "\\" in source or "&" in source:
        source = _ESCAPE.sub(_unescape, source)
    source = source.strip()
    if not source or (":" in source and not source.startswith(("./", "../"))):
        return None
    if "%" in source:
        source = _PERCENT_RUN.sub(_decode_percent, source)
    path, _, fragment = source.partition("#")
    return path.strip(), fragment


def _unescape(match: re.Match[str]) -> str:
    import html

    return match[1] or html.unescape(match[0])


def _decode_percent(match: re.Match[str]) -> str:
    try:
        return bytes.fromhex(match[0].replace("%", "")).decode()
    except UnicodeDecodeError:
        return match[0]
