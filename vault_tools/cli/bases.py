"""The commands that ask for notes by their properties and tags."""

from pathlib import Path
from typing import Any

import click

from vault_tools.core.errors import warn
from vault_tools.core.wording import count
from vault_tools.edits.records import RenameResult
from vault_tools.terminal import (
    emit,
    format_option,
    open_vault,
    print_json,
    print_lines,
    print_table,
    print_text,
    printable,
    typed_address,
    vault_option,
)


@click.command()
@click.argument("base", metavar="[BASE[#VIEW]]", required=False)
@click.option("--where", multiple=True, metavar="EXPR", help="Only rows for which it is true.")
@click.option("--select", multiple=True, metavar="EXPR", help="A column, in place of the view's.")
@click.option("--sort", multiple=True, metavar="EXPR[:desc]", help="In place of the view's sort.")
@click.option("--group-by", metavar="EXPR[:desc]", help="In place of the view's groups.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="In place of the view's limit.")
@click.option("--this", metavar="NOTE", help="The note that the base is seen from.")
@vault_option
@format_option("text", "json", "csv", "markdown")
def query_command(
    base: str | None, this: str | None, root: Path | None, output_format: str, **options: Any
) -> None:
    """Run a view of a base, or ask for notes in the language of Obsidian's Bases.

    BASE is a .base file, or a note with a base block. Without one, all notes are asked.

    \b
    vault-tools query --where 'rating > 6' --select file.name --select rating --sort rating:desc
    """
    vault = open_vault(root)
    seen_from = this and typed_address(vault, this)
    result = vault.query(base and typed_address(vault, base), this=seen_from, **options)
    for warning in result.warnings:
        warn(printable(warning))
    if output_format == "json":
        print_json(result.to_dict())
    elif output_format == "text":
        print_lines(result.to_text().split("\n")[:-1])
    else:
        print_text(result.to_csv() if output_format == "csv" else result.to_markdown())


_dry_run_option = click.option("--dry-run", is_flag=True, help="Print a diff, and change nothing.")


@click.group()
def tag_command() -> None:
    """List or rename tags."""


@tag_command.command("list")
@vault_option
@format_option()
def _list_tags(root: Path | None, output_format: str) -> None:
    """List the tags, each with the number of notes that have it."""
    tags = open_vault(root).tag_counts()
    if output_format == "json":
        return print_json(tags)
    return print_table(("Tag", "Notes"), ((each.tag, each.notes) for each in tags))


@tag_command.command("rename")
@click.argument("old")
@click.argument("new")
@vault_option
@format_option()
@_dry_run_option
def _rename_tag(old: str, new: str, root: Path | None, output_format: str, dry_run: bool) -> None:
    """Rename a tag and those under it, in text, properties and bases."""
    _print_rename(open_vault(root).rename_tag(old, new, dry_run=dry_run), output_format)


@click.command("list")
@vault_option
@format_option()
def list_properties_command(root: Path | None, output_format: str) -> None:
    """List the properties, each with its number of notes and the types of its values."""
    properties = open_vault(root).property_counts()
    if output_format == "json":
        return print_json(properties)
    rows = []
    for each in properties:
        counted = ", ".join(f"{kind} {number}" for kind, number in each.types.items())
        rows.append(
            (each.key, each.notes, f"mixed: {counted}" if each.mixed else "".join(each.types))
        )
    return print_table(("Property", "Notes", "Type"), rows)


@click.command("rename")
@click.argument("old")
@click.argument("new")
@vault_option
@format_option()
@_dry_run_option
def rename_property_command(
    old: str, new: str, root: Path | None, output_format: str, dry_run: bool
) -> None:
    """Rename a property in every note and base, and in Obsidian's types.json."""
    _print_rename(open_vault(root).rename_property(old, new, dry_run=dry_run), output_format)


def _print_rename(result: RenameResult, output_format: str) -> None:
    done = f"Renamed {result.old} to {result.new} in {count(len(result.changed), 'file')}:"
    lines = [done, *(f"  {path}" for path in result.changed)]
    shown = lines if result.changed else ["Nothing to change"]
    if result.passed_over:
        left = ["Left alone, since the program that wrote them depends on this property:"]
        left += (f"  {path}" for path in result.passed_over)
        shown += left
        if result.diff is not None and output_format != "json":  # The diff stays a patch.
            warn(printable("\n".join(left)))
    emit(output_format, result, shown if result.diff is None else result.diff)
