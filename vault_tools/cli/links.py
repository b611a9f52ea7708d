"""Commands that list links, and the files that lack them."""

from pathlib import Path

import click

from vault_tools.cli.options import format_option, open_vault, typed_address, vault_option
from vault_tools.cli.output import print_json, print_lines


@click.command()
@click.argument("note", required=False)
@vault_option
@format_option("json", "text")
def links_command(note: str | None, root: Path | None, output_format: str) -> None:
    """List the internal links of NOTE, or of every note, and where they lead."""
    vault = open_vault(root)
    rows = vault.links(None if note is None else typed_address(vault, note))
    if output_format == "json":
        print_json([row._asdict() for row in rows])
    else:
        print_lines(
            f"{r.source}:{r.line}:{r.column}: {r.raw} -> {r.target or 'nothing'} ({r.status})"
            for r in rows
        )


@click.command()
@click.argument("address", metavar="NOTE[#HEADING|#^ID]")
@vault_option
@format_option()
def backlinks_command(address: str, root: Path | None, output_format: str) -> None:
    """List the links to a note, heading or block, each with its line."""
    vault = open_vault(root)
    rows = vault.backlinks(typed_address(vault, address))
    if output_format == "json":
        print_json([row._asdict() for row in rows])
    else:
        print_lines(f"{row.source}:{row.line}:{row.column}: {row.context}" for row in rows)


@click.command()
@vault_option
@format_option()
def orphans_command(root: Path | None, output_format: str) -> None:
    """List the notes and attachments that no other file links to."""
    _print_paths(open_vault(root).orphans(), output_format)


@click.command()
@vault_option
@format_option()
def deadends_command(root: Path | None, output_format: str) -> None:
    """List the notes with no link that reaches another file."""
    _print_paths(open_vault(root).deadends(), output_format)


def _print_paths(paths: list[str], output_format: str) -> None:
    (print_json if output_format == "json" else print_lines)(paths)
