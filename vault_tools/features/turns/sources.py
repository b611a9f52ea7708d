"""Sources as a turn shows them: live if they are links or files in the vault, else as text."""

import os
import posixpath
import re

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import folder_of, is_note, name_of
from vault_tools.features.turns.doc_types import CONTEXT_FILE, PAGE_FILE
from vault_tools.features.turns.folders import TurnFolder
from vault_tools.links.formatter import LinkFormatter
from vault_tools.links.live import is_source_reference, live_links
from vault_tools.markdown.escaping import escape_inline, unescape_inline
from vault_tools.markdown.note import Link

# A dual link, and the path as the caller spelt it.
_LINKED_PATH = re.compile(r"(\[.+\]\])(?: \((.*)\))?")
_LABELS = {CONTEXT_FILE: None, PAGE_FILE: "cached page"}


def link_target(link: Link, source: str) -> str:
    """Where a link of ours leads. They spell out their paths, so no index is needed."""
    path = link.path
    if path.startswith(("./", "../")):
        path = posixpath.normpath(posixpath.join(folder_of(source), path))
    return path if "." in name_of(path) else path + ".md"


class Sources:
    def __init__(self, folder: TurnFolder) -> None:
        self.folder = folder
        self._note = folder.file(CONTEXT_FILE)
        self._links = LinkFormatter(folder.vault.root)

    def format(self, source: str) -> str:
        """A reference, citation or claim's source."""
        if live_links(source) or is_source_reference(source):
            return source
        return self.format_path(source, always_spelt=True)

    def read(self, source: str) -> str:
        if live_links(source) or is_source_reference(source):
            return source
        return self.read_path(source)

    def format_path(self, path: str, turn: int | None = None, *, always_spelt: bool = False) -> str:
        """A dual link to the file that `path` or else `turn` names, if it exists."""
        path = self._relative(path)
        target = self._existing(path) or (turn and self._existing(self.folder.sibling(turn).path))
        if not target:
            return escape_inline(path)
        label = _LABELS.get(name_of(target), "")
        if label is None:
            label = name_of(folder_of(target))
        link = self._links.dual_link(self._note, target, label)
        is_exact = path == target and not always_spelt
        return link if is_exact else f"{link} ({escape_inline(path)})"

    def read_path(self, source: str) -> str:
        match = _LINKED_PATH.fullmatch(source)
        links = live_links(match[1]) if match else ()
        if not match or not links:
            return unescape_inline(source)
        if match[2] is not None:
            return unescape_inline(match[2])
        if len(links) == 2 and is_note(links[0].path) and not is_note(links[1].path):
            return links[1].path + links[0].path[-3:]
        return link_target(links[0], self._note)

    def _relative(self, path: str) -> str:
        """No absolute path into the vault is stored, since the vault may move."""
        try:
            return self._links.vault_path(path) if os.path.isabs(path) else path
        except (VaultError, ValueError):
            return path

    def _existing(self, path: str) -> str | None:
        if not path or len(path) > 1024 or ":" in path or os.path.isabs(path):
            return None
        store = self.folder.vault.store
        for base in ("", self.folder.path, self.folder.parent):
            for suffix in ("", ".md", f"/{CONTEXT_FILE}", f"/{PAGE_FILE}"):
                target = posixpath.normpath(posixpath.join(base, path + suffix))
                if os.path.isfile(f"{store.root}/{target}"):
                    try:
                        store.real_path(target)
                        self._links.wikilink(target)
                    except VaultError:
                        continue
                    return target
        return None
