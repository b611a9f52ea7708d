"""Makes text from notes and models fit to stand in another note."""

import re

from vault_tools.core.paths import title_of
from vault_tools.markdown.escaping import fence, quote
from vault_tools.markdown.note import SECOND_HALF, Link
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.spans import sub_outside_code
from vault_tools.markdown.splices import Splice, apply_splices

# What the scanner takes for a link may be `rows[[1]]`, `calls[0](x)` or `f([[1, 2], [3, 4]])`.
_CODE_BEFORE = re.compile(r"[A-Za-z0-9]\(?\Z")
_CODE_IN_WIKILINK = re.compile(
    r"""\[\[(?:\[|[^|#]*\] ?,|["'].*["']\]\]|[-\d. ]+,[-\d., ]+\]| .* \]\])"""
)


def without_links(text: str) -> str:
    """Links into the vault become their labels, and pictures become links.

    Away from its own note a link may lead elsewhere or nowhere, an embed could show a private
    note, and a picture is fetched as soon as the note is opened.
    """
    # The blank line keeps an opening `---` from being read as properties.
    text = "\n" + text
    note = parse(text)
    splices: list[Splice] = []
    for link in sorted((*note.links, *note.split_links), key=lambda link: link.start):
        end = splices[-1].end if splices else 0
        if link.dual == SECOND_HALF and splices:
            splices.append(Splice(end, max(end, link.end), ""))
        elif link.start >= end:
            splices.append(Splice(link.start, link.end, _escaped(text, link) or _label(link)))
    flat = apply_splices(text, splices)[1:]
    return sub_outside_code(re.compile(r"(?<!!)!+(?=\[(?!\d+\](?![(:])))"), lambda match: "", flat)


def _escaped(text: str, link: Link) -> str | None:
    """Code or data that only looks like a link is kept, so that it reads the same."""
    is_joined = _CODE_BEFORE.search(text, max(0, link.start - 2), link.start)
    is_code = not (link.embed or link.dual) and (is_joined or _CODE_IN_WIKILINK.match(link.raw))
    return link.raw.replace("[", "\\[") if is_code else None


def _label(link: Link) -> str:
    is_size = link.embed and re.fullmatch(r"[\dx ]*", link.label or "")
    if link.label and not is_size:
        return link.label
    return title_of(link.path) or link.fragment


def inert(text: str) -> str:
    """Prose that adds no link to the vault when it is quoted."""
    flat = without_links(text).strip("\n").rstrip()
    quoted = parse(quote(flat))
    return fence(text.strip()) if quoted.links or quoted.split_links else flat
