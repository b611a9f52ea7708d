"""Writes links that resolve in Obsidian and, as dual links, on GitHub too; and knows them again."""

import os
import re
from pathlib import Path

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import PathLike, folder_of, name_of, title_of, to_vault_path, without_md
from vault_tools.links.fragments import block_id_of, fragment_parts, heading_fragment
from vault_tools.markdown.escaping import escape_inline, escape_label, unescape_inline
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.note import FIRST_HALF, Link
from vault_tools.markdown.scanner import parse

_UNLINKABLE = re.compile(r"[#^\[\]|\\\x00-\x1f\ud800-\udfff]|\A\s|\s\Z")
# Obsidian does not decode escapes of `# $ & + , / : ; = ? @`, so those stay as they are.
_NEEDS_PERCENT = re.compile(r"""[\s%()<>"`\\\[\]|^\x00-\x1f\x7f]""")


def encode_destination(text: str) -> str:
    encoded = _NEEDS_PERCENT.sub(lambda m: "".join(f"%{b:02X}" for b in m[0].encode()), text)
    return re.sub(r"&(?=#?\w+;)", "&amp;", encoded)


def relative_path(source: str, target: str) -> str:
    """`target` as seen from the note `source`, starting with `./` or `../`."""
    here, there = folder_of(source).split("/"), target.split("/")
    here = [name for name in here if name]
    shared = 0
    while shared < min(len(here), len(there) - 1) and here[shared] == there[shared]:
        shared += 1
    return ("../" * (len(here) - shared) or "./") + "/".join(there[shared:])


class LinkFormatter:
    """Writes links to the files of one vault.

    Files are given as absolute paths or as paths from the vault's root. `label` is the file's name
    by default. A `fragment` is a heading, or `^id` for a block. `in_table` gives the form for a
    table cell.
    """

    def __init__(self, vault_root: PathLike) -> None:
        self.vault_root = Path(vault_root)

    def vault_path(self, file: PathLike) -> str:
        """Return the path from the vault's root, with `/`. A file outside the vault is an error."""
        return to_vault_path(self.vault_root, file)

    def markdown_link(
        self,
        from_file: PathLike,
        to_file: PathLike,
        label: str | None = None,
        *,
        fragment: str = "",
    ) -> str:
        """Return `[label](../relative/path.md)`, for use in `from_file`. It works on GitHub too."""
        target = self._linkable(to_file)
        destination = encode_destination(relative_path(self.vault_path(from_file), target))
        suffix = encode_destination(_suffix(fragment)).replace("#%5E", "#^")
        return f"[{_label(label, target)}]({destination}{suffix})"

    def wikilink(
        self,
        to_file: PathLike,
        label: str | None = None,
        *,
        fragment: str = "",
        in_table: bool = False,
    ) -> str:
        """Return `[[path|label]]`, with the path from the vault's root."""
        target = self._linkable(to_file)
        short = without_md(target)
        # `.md` stays where the link would otherwise be trimmed, or find a file of that name.
        taken = "." in name_of(short) and os.path.isfile(self.vault_root / short)
        written = target if taken or short != short.strip() else short
        pipe = "\\|" if in_table else "|"
        return f"[[{written}{_suffix(fragment)}{pipe}{_label(label, target)}]]"

    def dual_link(
        self,
        from_file: PathLike,
        to_file: PathLike,
        label: str | None = None,
        *,
        fragment: str = "",
        in_table: bool = False,
    ) -> str:
        """Return the Markdown link and the wikilink to one file, joined by a pipe."""
        markdown = self.markdown_link(from_file, to_file, label, fragment=fragment)
        wikilink = self.wikilink(to_file, label, fragment=fragment, in_table=in_table)
        return markdown + (" \\| " if in_table else " | ") + wikilink

    def block_link(
        self,
        file_path: PathLike,
        block_id: str,
        label: str | None = None,
        *,
        in_table: bool = False,
    ) -> str:
        """Return `[[path#^block_id|label]]`, which cites one claim, fact or other block."""
        fragment = "^" + block_id.removeprefix("^")
        return self.wikilink(file_path, label, fragment=fragment, in_table=in_table)

    def source_reference(
        self, from_file: PathLike, to_file: PathLike, index: int, description: str
    ) -> str:
        """Return a numbered citation for `from_file`: `- [index] <dual link> - "description"`."""
        target = self._linkable(to_file)
        # Every turn's note is called `context`, so its folder says more.
        folder = name_of(folder_of(target))
        label = folder if folder and name_of(target) == "context.md" else None
        link = self.dual_link(from_file, to_file, label)
        return f'- [{index}] {link} - "{escape_inline(description)}"'

    def _linkable(self, file: PathLike) -> str:
        path = self.vault_path(file)
        if bad := _UNLINKABLE.search(path):
            raise VaultError(f"no link can reach {path!r} because of the {bad[0]!r}; rename it")
        return path


def _label(label: str | None, target: str) -> str:
    return escape_label(label or title_of(target))


def _suffix(fragment: str) -> str:
    block_id = block_id_of(fragment)
    if block_id is None:
        return "".join("#" + heading_fragment(part) for part in fragment_parts(fragment))
    if not re.fullmatch(BLOCK_ID, block_id):
        raise VaultError(f"{block_id!r} is not a block id; use Latin letters, digits and hyphens")
    return f"#^{block_id}"


_NEVER_IN_A_LINK = re.compile(r"[\x00-\x1f\ud800-\udfff]|<%")
_REFERENCE = re.compile(r'- \[\d+\] (.+?\]\]) - "(.*)"')


def live_links(text: str) -> tuple[Link, ...]:
    """The links of `text` if it is wholly one link or dual link in the formatter's shape."""
    if not text.startswith("[") or _NEVER_IN_A_LINK.search(text):
        return ()
    links = parse(text).links
    is_dual = len(links) == 2 and links[0].dual == FIRST_HALF
    if not (len(links) == 1 or is_dual) or text != " | ".join(link.raw for link in links):
        return ()
    return links if all(map(_has_formatter_shape, links)) else ()


def _has_formatter_shape(link: Link) -> bool:
    if link.embed or not link.label or escape_label(unescape_inline(link.label)) != link.label:
        return False
    if link.kind == "wikilink":
        return link.raw[link.dest_end :] == f"|{link.label}]]"
    return link.path.startswith(("./", "../")) and link.dest_end == len(link.raw) - 1


def is_source_reference(text: str) -> bool:
    """Whether `text` is wholly what `LinkFormatter.source_reference` gives."""
    match = _REFERENCE.fullmatch(text)
    if match is None or not live_links(match[1]):
        return False
    return escape_inline(unescape_inline(match[2])) == match[2]
