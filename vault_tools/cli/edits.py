"""Commands that change notes without breaking links."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from vault_tools.cli.bases import list_properties_command, rename_property_command
from vault_tools.core.errors import warn
from vault_tools.core.wording import count, one_line
from vault_tools.edits.records import DeleteResult, EditResult, MoveResult, UndoResult, WriteResult
from vault_tools.terminal import (
    emit,
    format_finding,
    format_option,
    found_from_here,
    open_vault,
    print_table,
    read_standard_input,
    typed_address,
    vault_option,
)

F = TypeVar("F", bound=Callable[..., Any])

_digest_option = click.option(
    "--digest", metavar="SHA256", help="Refuse if the note has changed since `outline` gave this."
)


def _edit_options(command: F) -> F:
    dry_run = click.option("--dry-run", is_flag=True, help="Print a diff, and change nothing.")
    return vault_option(format_option()(dry_run(command)))


@click.command()
@click.argument("old")
@click.argument("new")
@_edit_options
def move_command(old: str, new: str, root: Path | None, output_format: str, dry_run: bool) -> None:
    """Move a note, attachment or folder, and rewrite the links to and from it.

    End NEW with a slash to move into that folder.
    """
    vault = open_vault(root)
    source = typed_address(vault, old) + _slash(old)
    # If OLD was found from the working folder, NEW is meant from there too.
    if all(found_from_here(path, vault.root) for path in (old, ".")) and new.strip("/ "):
        new = os.path.abspath(new) + ("/" if os.path.basename(new) in ("", ".", "..") else "")
    result = vault.move(source, new, dry_run=dry_run)
    _print(result, f"Moved {result.source} to {result.destination}", output_format)


def _slash(typed: str) -> str:
    return "/" if typed.endswith(("/", os.sep)) else ""


@click.command()
@click.argument("note")
@click.argument("old")
@click.argument("new")
@_edit_options
def rename_heading_command(
    note: str, old: str, new: str, root: Path | None, output_format: str, dry_run: bool
) -> None:
    """Rename a heading, and rewrite the links to it. OLD may be Parent#Heading or line:12."""
    vault = open_vault(root)
    result = vault.rename_heading(typed_address(vault, note), old, new, dry_run=dry_run)
    _print(result, f"Renamed the heading in {result.path}", output_format)


@click.command()
@click.argument("note")
@click.argument("old")
@click.argument("new")
@_edit_options
def rename_block_command(
    note: str, old: str, new: str, root: Path | None, output_format: str, dry_run: bool
) -> None:
    """Rename a block id, and rewrite the links to it."""
    vault = open_vault(root)
    result = vault.rename_block(typed_address(vault, note), old, new, dry_run=dry_run)
    _print(result, f"Renamed the block in {result.path}", output_format)


@click.command()
@click.argument("note")
@vault_option
@format_option()
def outline_command(note: str, root: Path | None, output_format: str) -> None:
    """List a note's headings and block ids with their lines. JSON also gives its digest."""
    vault = open_vault(root)
    outline = vault.outline(typed_address(vault, note))
    rows = [(h.line, f"{'#' * h.level} {' '.join(h.text.split())}") for h in outline.headings]
    rows += [(block.line, f"^{block.id}") for block in outline.blocks]
    emit(output_format, outline, (f"{line}: {text}" for line, text in sorted(rows)))


@click.group()
def section_command() -> None:
    """Append to or replace a section, with Markdown from standard input."""


@section_command.command("append")
@click.argument("note")
@click.argument("heading")
@click.option("--above-subsections", is_flag=True, help="Add to the section's own text.")
@_digest_option
@_edit_options
def _append(note: str, heading: str, root: Path | None, output_format: str, **options: Any) -> None:
    """Add standard input at the end of a section. HEADING may be Parent#Heading or line:12."""
    vault = open_vault(root)
    text = read_standard_input()
    result = vault.append_section(typed_address(vault, note), heading, text, **options)
    _print(result, f"Appended to {result.path}", output_format)


@section_command.command("replace")
@click.argument("note")
@click.argument("heading")
@_digest_option
@_edit_options
def _replace(
    note: str, heading: str, root: Path | None, output_format: str, **options: Any
) -> None:
    """Replace a section, subsections included, with standard input."""
    vault = open_vault(root)
    text = read_standard_input()
    result = vault.replace_section(typed_address(vault, note), heading, text, **options)
    _print(result, f"Replaced the section in {result.path}", output_format)


@click.group()
def property_command() -> None:
    """Set, remove, list or rename properties, and leave every other line as it is."""


property_command.add_command(list_properties_command)
property_command.add_command(rename_property_command)


# A negative number is a value, not an option.
@property_command.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("note")
@click.argument("key")
@click.argument("value")
@click.option("--text", "as_text", is_flag=True, help="Take VALUE as text, whatever it looks like.")
@_digest_option
@_edit_options
def _set(
    note: str,
    key: str,
    value: str,
    as_text: bool,
    root: Path | None,
    output_format: str,
    **options: Any,
) -> None:
    """Set a property. VALUE is text, a number, true, false, null, or a list such as "[a, b]".

    A property that has a type keeps it.
    """
    from vault_tools.edits.properties import CommandLineValue

    # Otherwise a forgotten value would turn a mistyped `--dry-run` into a real write.
    for word in (note, key) if as_text else (note, key, value):
        if word.startswith("--") and word[2:3].isalpha():
            raise click.UsageError(f"no option {word}; add --text if it is the value")
    vault = open_vault(root)
    result = vault.set_property(
        typed_address(vault, note), key, CommandLineValue(value), as_text=as_text, **options
    )
    _print(result, f"Set {key} in {result.path}", output_format)


@property_command.command("remove")
@click.argument("note")
@click.argument("key")
@_digest_option
@_edit_options
def _remove(note: str, key: str, root: Path | None, output_format: str, **options: Any) -> None:
    """Remove a property."""
    vault = open_vault(root)
    result = vault.remove_property(typed_address(vault, note), key, **options)
    _print(result, f"Removed {key} from {result.path}", output_format)


@click.command()
@click.argument("note")
@vault_option
@format_option()
def properties_command(note: str, root: Path | None, output_format: str) -> None:
    """Print a note's properties, each value as JSON."""
    vault = open_vault(root)
    values = vault.properties(typed_address(vault, note))
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
    emit(output_format, values, lines)


@click.command()
@click.argument("note")
@_digest_option
@_edit_options
def write_note_command(note: str, root: Path | None, output_format: str, **options: Any) -> None:
    """Replace a whole note with standard input, or create it."""
    vault = open_vault(root)
    # A failed command ahead in the pipe must not empty the note.
    if not (text := read_standard_input()):
        raise click.UsageError("standard input is empty; for an empty note, give a line break")
    _print_write(vault.write_note(typed_address(vault, note), text, **options), output_format)


@click.command()
@click.argument("note")
@click.argument("old")
@click.argument("new")
@_digest_option
@_edit_options
def replace_text_command(
    note: str, old: str, new: str, root: Path | None, output_format: str, **options: Any
) -> None:
    """Replace the one exact match of OLD. Put -- before text that starts with a hyphen."""
    vault = open_vault(root)
    _print_write(vault.replace_text(typed_address(vault, note), old, new, **options), output_format)


@click.command()
@click.argument("note")
@click.argument("line")
@_digest_option
@_edit_options
def insert_text_command(
    note: str, line: str, root: Path | None, output_format: str, **options: Any
) -> None:
    """Insert standard input. LINE is the number that it gets, start (of the body) or end."""
    vault = open_vault(root)
    result = vault.insert_text(typed_address(vault, note), line, read_standard_input(), **options)
    _print_write(result, output_format)


@click.command()
@click.argument("path")
@click.option("--force", is_flag=True, help="Even if that breaks links.")
@_digest_option
@_edit_options
def delete_command(path: str, root: Path | None, output_format: str, **options: Any) -> None:
    """Move a note, attachment or folder under .trash/, unless something links to it."""
    vault = open_vault(root)
    result = vault.delete(typed_address(vault, path) + _slash(path), **options)
    _print_checked(result, f"Moved {result.path} to the trash", output_format)


@click.command()
@click.option("--limit", type=click.IntRange(min=1), help="Only this many of the newest.")
@vault_option
@format_option()
def history_command(limit: int | None, root: Path | None, output_format: str) -> None:
    """List the changes that can be undone, newest first."""
    entries = open_vault(root).history(limit)
    if output_format == "json":
        return emit(output_format, entries, ())
    rows = (
        (e.id, e.time, e.user or "-", e.label, one_line(", ".join(e.files), 200)) for e in entries
    )
    return print_table(("Id", "Time", "User", "Change", "Files"), rows)


@click.command()
@click.argument("change", required=False)
@_edit_options
def undo_command(change: str | None, root: Path | None, output_format: str, dry_run: bool) -> None:
    """Take back the latest edit that still stands, or the CHANGE with that id in the history."""
    result = open_vault(root).undo(change, dry_run=dry_run)
    files = one_line(", ".join(result.undone.files), 200)
    _print_checked(result, f'Undid "{result.undone.label}": {files}', output_format)


@click.command()
@vault_option
@format_option()
def recover_command(root: Path | None, output_format: str) -> None:
    """Finish a change to several files that a crash interrupted. Any other write does so too."""
    recovered = open_vault(root).recover()
    said = "Finished the interrupted change" if recovered else "Nothing to recover"
    emit(output_format, {"recovered": recovered}, [said])


def _print_write(result: WriteResult, output_format: str) -> None:
    done = "Wrote" if result.changed else "Nothing to change in"
    _print_checked(result, f"{done} {', '.join(result.changed) or result.path}", output_format)


def _print_checked(
    result: DeleteResult | UndoResult | WriteResult, done: str, output_format: str
) -> None:
    lines = [done, *map(format_finding, result.findings)]
    emit(output_format, result, lines if result.diff is None else result.diff)


def _print(result: EditResult | MoveResult, done: str, output_format: str) -> None:
    lines = [done]
    if isinstance(result, EditResult) and not result.changed:
        lines = [f"Nothing to change in {result.path}"]
    elif result.links:
        files = (f"  {path}" for path in result.changed)
        lines = [f"{done}, and rewrote {count(result.links, 'link')}:", *files]
    if isinstance(result, MoveResult) and result.left_behind:
        left = ["Not rewritten; change these yourself:", *(f"  {x}" for x in result.left_behind)]
        lines += left
        if result.diff is not None and output_format != "json":  # The diff stays a patch.
            warn("\n".join(left))
    emit(output_format, result, lines if result.diff is None else result.diff)
