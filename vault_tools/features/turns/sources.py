"""Sources, citations and paths as a turn shows them."""

import os
import posixpath
import re
from contextlib import suppress
from itertools import count, product
from pathlib import Path

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import folder_of, is_note, name_of
from vault_tools.documents.body import Body, Shape
from vault_tools.documents.form import Codec, Custom, bullets
from vault_tools.documents.statements import Statement
from vault_tools.features.turns.doc_types import CONTEXT_FILE, PAGE_FILE
from vault_tools.features.turns.folders import link_target, turn_name
from vault_tools.links.formatter import LinkFormatter, is_source_reference, live_links
from vault_tools.markdown.escaping import escape_inline, unescape_inline
from vault_tools.vault.settings import default_root
from vault_tools.vault.vault import Vault

# A dual link, and the path as the caller spelt it.
_LINKED_PATH = re.compile(r"(\[.+\]\])(?: \((.*)\))?")
_NUMBER = r"(?:\*\*)?\[(\d+)\](?:\*\*)?(?: |\Z)"
# Obsidian drew `[1]` in older notes as a checkbox, and a click cleared or crossed it.
_NUMBER_OR_BOX = re.compile(rf"{_NUMBER}|\[[ xX]\] ")


class _DefaultFormatter(LinkFormatter):
    """Each call finds the vault as the commands do."""

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> Path:
        if name != "vault_root":
            raise AttributeError(name)
        return default_root()


link_formatter: LinkFormatter = _DefaultFormatter()


class Sources:
    """Sources as a turn shows them: live if they are links or files in the vault, else as text."""

    def __init__(self, note: str, vault: Vault | None = None) -> None:
        """`note` is the turn's. Only writing needs the vault."""
        self._note, self._vault = note, vault
        self._links = LinkFormatter(vault or "")
        self.passed_over: list[Statement] = []  # bullets among claims that have no details
        self.path = Codec(self.format_path, lambda s: self.read_path(s.partition("\n")[0]))

    @property
    def vault(self) -> Vault:
        assert self._vault is not None
        return self._vault

    def note_of(self, turn: int) -> str:
        """The note of another of this user's turns."""
        return posixpath.join(folder_of(folder_of(self._note)), turn_name(turn), CONTEXT_FILE)

    def format(self, source: str) -> str:
        """A reference, citation or claim's source."""
        is_live = live_links(source) or is_source_reference(source)
        return source if is_live else self.format_path(source, always_spelt=True)

    def read(self, source: str) -> str:
        is_live = live_links(source) or is_source_reference(source)
        return source if is_live else self.read_path(source)

    def format_path(self, path: str, turn: int | None = None, *, always_spelt: bool = False) -> str:
        """A dual link to the file that `path` or else `turn` names, if it exists."""
        path = self._relative(path)
        note, mark, block_id = path.rpartition("#^")
        if mark and block_id.isalnum() and self._existing(note) == note:
            return self._links.dual_link(self._note, note, "exchange", fragment=f"^{block_id}")
        target = self._existing(path) or (turn and self._existing(folder_of(self.note_of(turn))))
        if not target:
            return escape_inline(path)
        labels = {CONTEXT_FILE: name_of(folder_of(target)), PAGE_FILE: "cached page"}
        link = self._links.dual_link(self._note, target, labels.get(name_of(target)))
        is_exact = path == target and not always_spelt
        return link if is_exact else f"{link} ({escape_inline(path)})"

    def read_path(self, source: str) -> str:
        match = _LINKED_PATH.fullmatch(source)
        links = live_links(match[1]) if match else ()
        if not match or not links:
            return unescape_inline(source)
        if match[2] is not None:
            return unescape_inline(match[2])
        block = f"#{links[0].fragment}" if links[0].fragment.startswith("^") else ""
        if len(links) == 2 and is_note(links[0].path) and not is_note(links[1].path):
            return links[1].path + links[0].path[-3:] + block
        return link_target(links[0], self._note) + block

    def references(self, title: str) -> Custom:
        def write(references: list[str]) -> str:
            return bullets(map(numbered, references, count(1)))

        def numbered(source: str, index: int) -> str:
            """In bold, since Obsidian draws a bare `[1]` as a checkbox."""
            if is_source_reference(source):
                return re.sub(r"- (\[\d+\])", r"**\1**", source, count=1)
            return f"**[{index}]** {self.format(source)}"

        def source(text: str, index: int) -> str:
            if number := _NUMBER_OR_BOX.match(text):
                text = text[number.end() :]
                whole = f"- [{number[1] or index}] {text}".partition("\n")[0]
                if is_source_reference(whole):
                    return whole
            return self.read(text)

        def read(body: Body) -> list[str]:
            return [*map(source, map(body.own_text, body.items(title, _NUMBER)), count(1))]

        return Custom(title, write, read, shape=Shape(data_lines=[_NUMBER]))

    def _relative(self, path: str) -> str:
        """No absolute path into the vault is stored, since the vault may move."""
        try:
            return self._links.vault_path(path) if os.path.isabs(path) else path
        except (VaultError, ValueError):
            return path

    def _existing(self, path: str) -> str | None:
        if not path or len(path) > 1024 or ":" in path or os.path.isabs(path):
            return None
        store, folder = self.vault.store, folder_of(self._note)
        bases = ("", folder, folder_of(folder))
        for base, suffix in product(bases, ("", ".md", f"/{CONTEXT_FILE}", f"/{PAGE_FILE}")):
            target = posixpath.normpath(posixpath.join(base, path + suffix))
            if os.path.isfile(f"{store.root}/{target}"):
                with suppress(VaultError):  # It leaves the vault, or no link can reach it.
                    store.real_path(target)
                    self._links.wikilink(target)
                    return target
        return None
