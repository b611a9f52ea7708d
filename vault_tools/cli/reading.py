"""Commands that list links, find text and show the graph."""

from pathlib import Path

import click

from vault_tools.terminal import (
    format_option,
    open_vault,
    print_json,
    print_lines,
    print_text,
    typed_address,
    vault_option,
)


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
    output: Path | None,
) -> None:
    """Export the link graph. As html it is one page that works offline."""
    from vault_tools.views.export import export_graph, write_graph  # They load networkx.

    if depth is not None and around is None:
        raise click.UsageError("--depth counts from a note; name it with --around")
    vault = open_vault(root)
    centre = None if around is None else typed_address(vault, around)
    depth = 1 if depth is None else depth
    if output and output != Path("-"):
        write_graph(vault, output, output_format, around=centre, depth=depth)
    else:
        print_text(export_graph(vault, output_format or "json", around=centre, depth=depth))


@click.command()
@vault_option
@format_option()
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
    if output_format == "json":
        print_json(stats.to_dict())
        return
    counts = [(key.replace("_", " "), n) for key, n in stats._asdict().items() if type(n) is int]
    print_lines(f"{number:>8,}  {name}" for name, number in counts)
    for heading, rows in (("Types", stats.doc_types.items()), ("Most linked", stats.most_linked)):
        if rows:
            print_lines(["", heading, *(f"{number:>8,}  {name}" for name, number in rows)])
