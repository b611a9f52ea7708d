"""Commands that list links, find text and show the graph."""

from pathlib import Path
from typing import Any

import click

from vault_tools.core.paths import user_folder
from vault_tools.terminal import (
    emit,
    format_option,
    open_vault,
    print_text,
    typed_address,
    vault_command,
    vault_option,
)
from vault_tools.vault.scope import typed_scope


@click.command()
@click.argument("note", required=False)
@vault_option
@format_option("json", "text")
def links_command(note: str | None, root: Path | None, output_format: str) -> None:
    """List the internal links of NOTE, or of every note, and where they lead."""
    vault = open_vault(root)
    rows = vault.links(None if note is None else typed_address(vault, note))
    lines = (
        f"{r.source}:{r.line}:{r.column}: {r.raw} -> {r.target or 'nothing'} ({r.status})"
        for r in rows
    )
    emit(output_format, rows, lines)


@vault_command
@click.argument("address", metavar="NOTE[#HEADING|#^ID]")
def backlinks_command(address: str, root: Path | None, output_format: str) -> None:
    """List the links to a note, heading or block, each with its line."""
    vault = open_vault(root)
    rows = vault.backlinks(typed_address(vault, address))
    emit(output_format, rows, (f"{r.source}:{r.line}:{r.column}: {r.context}" for r in rows))
    if output_format == "text" and (hidden := sum(row.commented for row in rows)):
        said = "is in a comment" if hidden == 1 else "are in comments"
        click.echo(f"{hidden:,} of {len(rows):,} {said}.", err=True)


@vault_command
def orphans_command(root: Path | None, output_format: str) -> None:
    """List the notes and attachments that no other file links to."""
    paths = open_vault(root).orphans()
    emit(output_format, paths, paths)


@vault_command
def deadends_command(root: Path | None, output_format: str) -> None:
    """List the notes with no link that reaches another file."""
    paths = open_vault(root).deadends()
    emit(output_format, paths, paths)


@vault_command
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", default=10, show_default=True, help="The most sections to list.")
@click.option("--user", metavar="ID", help="Leave out other users' folders.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the index on disk.")
@click.option(
    "--syntax",
    type=click.Choice(("plain", "obsidian"), case_sensitive=False),
    default="plain",
    help="obsidian reads QUERY as the app's search does.",
)
@click.option("--include-excluded", is_flag=True, help="Search Obsidian's excluded files too.")
def search_command(
    query: tuple[str, ...], no_cache: bool, root: Path | None, output_format: str, **options: Any
) -> None:
    """Find the sections that best fit QUERY.

    QUERY is words or a plain question, with any of "a phrase", tag:NAME, path:TEXT and
    [property:value]. Put -- before a query that starts with a dash.
    """
    hits = open_vault(root, use_cache=not no_cache).search(" ".join(query), **options)
    if not hits and output_format == "text":
        click.echo("Nothing found.", err=True)
    lines = []
    for hit in hits:
        heading = " ".join((hit.heading or "").split())
        lines += [f"{hit.path}:{hit.line}: {heading}", f"  {hit.snippet}"]
    emit(output_format, hits, map(str.rstrip, lines))


@vault_command
@click.argument("address", metavar="NOTE[#HEADING|#^ID]")
@click.option("--depth", default=2, show_default=True, help="How many links away to go.")
@click.option("--budget", default=8000, show_default=True, help="Estimated tokens in all.")
@click.option("--per-note", default=2000, show_default=True, help="Estimated tokens from one note.")
def follow_command(address: str, root: Path | None, output_format: str, **limits: int) -> None:
    """Gather a note, heading or block and what it links to, nearest first."""
    vault = open_vault(root)
    gathered = vault.follow(typed_address(vault, address), **limits)
    emit(output_format, {**gathered._asdict(), "tokens": gathered.tokens}, gathered.text)


@click.command()
@vault_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(("json", "graphml", "dot", "html"), case_sensitive=False),
    help="Default: what the extension of --output says, else json.",
)
@click.option("--around", metavar="NOTE", help="Only this note and the files near it.")
@click.option("--depth", type=click.IntRange(min=0), help="How many links away.  [default: 1]")
@click.option("--user", metavar="ID", help="Only what this user may see.")
@click.option("--all-users", is_flag=True, help="Every user's notes, if there are several users.")
@click.option(
    "--include-excluded", is_flag=True, help="Also files that Obsidian excludes or git ignores."
)
@click.option("--include-system-prompts", is_flag=True, help="Also recorded system prompts.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write to this file, not to standard output.",
)
def graph_command(
    root: Path | None,
    output_format: str | None,
    around: str | None,
    depth: int | None,
    user: str | None,
    output: Path | None,
    **options: Any,
) -> None:
    """Export the link graph. As html it is a reader for the vault, in one offline file."""
    from vault_tools.views.export import export_graph, write_graph  # They load networkx.

    if depth is not None and around is None:
        raise click.UsageError("--depth counts from a note; name it with --around")
    scope = None if user is None else typed_scope(user, read_only=True, allow_write=())
    vault = open_vault(root, scope=scope)
    if user is not None and not vault.store.exists(user_folder(user)):
        click.echo(f"there is no {user_folder(user)}, so only shared files are shown", err=True)
    centre = None if around is None else typed_address(vault, around)
    options.update(around=centre, depth=1 if depth is None else depth)
    if output and output != Path("-"):
        write_graph(vault, output, output_format, **options)
    else:
        print_text(export_graph(vault, output_format or "json", **options))


@vault_command
@click.option(
    "--top",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    help="How many of the most linked notes to list.",
)
def stats_command(root: Path | None, output_format: str, top: int) -> None:
    """Count files, links and components, and list the most linked notes."""
    from vault_tools.views.stats import vault_stats

    stats = vault_stats(open_vault(root), top=top)
    counts = [(key.replace("_", " "), n) for key, n in stats._asdict().items() if type(n) is int]
    lines = [f"{number:>8,}  {name}" for name, number in counts]
    for heading, rows in (("Types", stats.doc_types.items()), ("Most linked", stats.most_linked)):
        if rows:
            lines += ["", heading, *(f"{number:>8,}  {name}" for name, number in rows)]
    emit(output_format, stats.to_dict(), lines)
