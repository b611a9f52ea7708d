"""Commands that find and gather text."""

from pathlib import Path

import click

from vault_tools.cli.options import format_option, open_vault, typed_address, vault_option
from vault_tools.cli.output import print_json, print_lines, print_text


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", default=10, show_default=True, help="The most sections to list.")
@click.option("--user", metavar="ID", help="Leave out other users' folders.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the index on disk.")
@vault_option
@format_option()
def search_command(
    query: tuple[str, ...],
    limit: int,
    user: str | None,
    no_cache: bool,
    root: Path | None,
    output_format: str,
) -> None:
    """Find the sections that best fit QUERY.

    QUERY is words or a plain question, with any of "a phrase", tag:NAME, path:TEXT and
    [property:value]. Put -- before a query that starts with a dash.
    """
    hits = open_vault(root, use_cache=not no_cache).search(" ".join(query), limit=limit, user=user)
    if output_format == "json":
        return print_json([hit._asdict() for hit in hits])
    if not hits:
        click.echo("Nothing found.", err=True)
    for hit in hits:
        heading = " ".join((hit.heading or "").split())
        print_lines([f"{hit.path}:{hit.line}: {heading}".rstrip(), f"  {hit.snippet}".rstrip()])
    return None


@click.command()
@click.argument("address", metavar="NOTE[#HEADING|#^ID]")
@click.option("--depth", default=2, show_default=True, help="How many links away to go.")
@click.option("--budget", default=8000, show_default=True, help="Estimated tokens in all.")
@click.option("--per-note", default=2000, show_default=True, help="Estimated tokens from one note.")
@vault_option
@format_option()
def follow_command(
    address: str, depth: int, budget: int, per_note: int, root: Path | None, output_format: str
) -> None:
    """Gather a note, heading or block and what it links to, nearest first."""
    vault = open_vault(root)
    gathered = vault.follow(typed_address(vault, address), depth, budget, per_note)
    if output_format == "json":
        pieces = [piece._asdict() for piece in gathered.pieces]
        omitted = [omission._asdict() for omission in gathered.omitted]
        print_json({"pieces": pieces, "omitted": omitted, "tokens": gathered.tokens})
    else:
        print_text(gathered.text)
