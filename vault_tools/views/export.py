"""The link graph as text, in any of its formats."""

import os

from vault_tools.core.errors import VaultError
from vault_tools.core.wording import choose_from
from vault_tools.vault.vault import as_vault
from vault_tools.views.formats import as_dot, as_graphml, as_json
from vault_tools.views.selection import select

_PLAIN_FORMATS = {"json": as_json, "graphml": as_graphml, "dot": as_dot}
FORMATS = (*_PLAIN_FORMATS, "html")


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
