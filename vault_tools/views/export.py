"""The link graph as text, in any of its formats."""

import os
from pathlib import Path

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import is_canvas, is_note
from vault_tools.core.wording import choose_from
from vault_tools.storage.output import write_output
from vault_tools.vault.vault import Vault, as_vault
from vault_tools.views.formats import as_dot, as_graphml, as_json
from vault_tools.views.selection import select

_PLAIN_FORMATS = {"json": as_json, "graphml": as_graphml, "dot": as_dot}
FORMATS = (*_PLAIN_FORMATS, "html")
_SUFFIXES = {**{f".{name}": name for name in FORMATS}, ".gv": "dot", ".htm": "html"}


def export_graph(
    vault: str | os.PathLike[str] | None = None,
    format: str = "json",
    *,
    around: str | os.PathLike[str] | None = None,
    depth: int = 1,
) -> str:
    """The whole graph, or the files within `depth` links of `around` in either direction."""
    if format not in FORMATS:
        raise VaultError(f'there is no format "{format}"; {choose_from(format, FORMATS)}')
    opened = as_vault(vault)
    selection = select(opened, around, depth)
    if format in _PLAIN_FORMATS:
        return _PLAIN_FORMATS[format](selection)
    from vault_tools.views.page import as_page

    return as_page(opened, selection)


def write_graph(
    vault: Vault, file: Path, format: str | None, *, around: str | None, depth: int
) -> None:
    """Without a format, the file's extension says which. A note is never overwritten."""
    if any(is_note(name) or is_canvas(name) for name in (file.name, os.path.realpath(file))):
        raise VaultError(f"{file} is the name of a note or canvas; choose another for --output")
    format = format or _SUFFIXES.get(file.suffix.lower(), "json")
    write_output(file, export_graph(vault, format, around=around, depth=depth))
