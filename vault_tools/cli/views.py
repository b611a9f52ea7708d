"""The `graph` and `stats` commands."""

from pathlib import Path

import click

from vault_tools.cli.options import format_option, open_vault, typed_address, vault_option
from vault_tools.cli.output import print_json, print_lines, print_text
from vault_tools.views.export import FORMATS, export_graph, write_graph
from vault_tools.views.stats import vault_stats


@click.command()
@vault_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(FORMATS, case_sensitive=False),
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
    stats = vault_stats(open_vault(root), top=top)
    if output_format == "json":
        print_json(stats.to_dict())
        return
    counts = [(key.replace("_", " "), n) for key, n in stats._asdict().items() if type(n) is int]
    print_lines(f"{number:>8,}  {name}" for name, number in counts)
    for heading, rows in (("Types", stats.doc_types.items()), ("Most linked", stats.most_linked)):
        if rows:
            print_lines(["", heading, *(f"{number:>8,}  {name}" for name, number in rows)])
