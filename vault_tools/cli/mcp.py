"""The command that serves a vault to agents."""

from pathlib import Path

import click

from vault_tools.cli.options import vault_option
from vault_tools.core.errors import VaultError
from vault_tools.vault.scope import typed_scope

_INSTALL = (
    "the MCP server needs the mcp extra, with version 2 of the SDK; "
    'run `pip install ".[mcp]"` in a clone of this project'
)


@click.command()
@vault_option
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
@click.option(
    "--allow-write",
    multiple=True,
    metavar="GLOB",
    help="Write only in paths that fit, such as 'Inbox/**'. May be repeated.",
)
@click.option("--user", metavar="ID", help="Hide every folder in users/ but this one.")
def mcp_command(
    root: Path | None, read_only: bool, allow_write: tuple[str, ...], user: str | None
) -> None:
    """Serve the vault to an agent over MCP, on standard input and output."""
    scope = typed_scope(user, read_only, allow_write)
    try:
        from vault_tools.mcp.server import build_server
    except ImportError as error:
        if (error.name or "").partition(".")[0] != "mcp":
            raise
        raise VaultError(_INSTALL) from None
    build_server(root, scope).run("stdio")
