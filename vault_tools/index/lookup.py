"""From an address that someone typed to one file and a place in it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import AmbiguousError, NotFoundError, VaultError
from vault_tools.core.paths import fold, is_hidden, title_of, to_vault_path
from vault_tools.core.wording import nearest
from vault_tools.index.snapshot import Snapshot
from vault_tools.links.fragments import Anchors, block_id_of
from vault_tools.markdown.link_syntax import split_wikilink


class Address(NamedTuple):
    path: str
    fragment: str = ""

    def __str__(self) -> str:
        return f"{self.path}#{self.fragment}" if self.fragment else self.path


def split_address(text: str) -> Address:
    """`Note`, `Note#Heading` or `Note#^id`, with or without a wikilink's brackets."""
    bare = text.strip().removeprefix("!")
    if bare.startswith("[[") and bare.endswith("]]"):
        return Address(*split_wikilink(bare[2:-2])[:2])
    path, _, fragment = text.strip().partition("#")
    return Address(path.strip(), fragment)


def inside_path(root: Path, name: str | os.PathLike[str]) -> str:
    """A typed path as a vault path, whether or not it exists."""
    if not os.fspath(name).strip():
        raise VaultError("the name is empty; give a note's name or path")
    try:
        return to_vault_path(root, name)
    except (VaultError, ValueError):
        raise VaultError(
            f"{os.fspath(name)} is outside the vault or in a dot-folder; give a path inside it"
        ) from None


def locate(
    snapshot: Snapshot, address: str | os.PathLike[str], visible: Callable[[str], bool]
) -> Address:
    """A path, or a name that only one file has. Nothing is guessed."""
    text = os.fspath(address)
    whole = Path(text)
    if whole.is_relative_to(snapshot.root):
        text = whole.relative_to(snapshot.root).as_posix()
    if text in snapshot.file_set and visible(text) and not is_hidden(text):
        return Address(text)
    name, fragment = split_address(text)
    name = inside_path(snapshot.root, name)
    folded = "/" + fold(name)
    # Links match by characters, but a typed name means whole folders.
    found = [
        path
        for path in snapshot.resolver.candidates(name)
        if visible(path) and ("/" + fold(path)).endswith((folded, folded + ".md"))
    ]
    found = [path for path in found if path in (name, name + ".md")] or found
    if len(found) > 1:
        raise AmbiguousError(f'"{name}" fits several files; give one of these paths:', found)
    if not found:
        titles = {fold(title_of(path)): path for path in snapshot.files if visible(path)}
        near = nearest(fold(title_of(name)), list(titles))
        way_out = f"did you mean {titles[near]}?" if near else "check the name and the vault"
        raise NotFoundError(f'no file "{name}" in the vault; {way_out}')
    return Address(found[0], fragment)


def span_of(anchors: Anchors, address: Address) -> tuple[int, int]:
    span = anchors.span(address.fragment)
    if span is None:
        kind = "heading" if block_id_of(address.fragment) is None else "block"
        raise NotFoundError(
            f'{address.path} has no {kind} "{address.fragment}"; '
            "`vault-tools outline` lists what it has"
        )
    return span
