"""Commands that change notes without breaking links."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from vault_tools.core.errors import warn
from vault_tools.core.wording import count, one_line
from vault_tools.edits.records import EditResult, MoveResult, RenameResult, WriteResult
from vault_tools.terminal import (
    emit,
    format_finding,
    format_option,
    found_from_here,
    open_vault,
    print_table,
    printable,
    read_standard_input,
    typed_address,
    vault_option,
)
from vault_tools.vault.vault import Vault

# A command's result, and the lines or rows that say it as text.
Answer = tuple[Any, Iterable[Any]]

_DRY_RUN = click.option("--dry-run", is_flag=True, help="Print a diff, and change nothing.")
_DIGEST = click.option(
    "--digest", metavar="SHA256", help="Refuse if the note has changed since `outline` gave this."
)


def command(
    *parameters: Any, header: Sequence[str] = (), last: Sequence[Any] = ()
) -> Callable[[Callable[..., Answer]], click.Command]:
    """Make a command of a function that is given the open vault, and print what it answers.

    A parameter is an argument's name or a click decorator. With a `header`, the text is a table.
    """

    def decorate(answer: Callable[..., Answer]) -> click.Command:
        @wraps(answer)
        def run(root: Path | None, output_format: str, **given: Any) -> None:
            vault = open_vault(root)
            if "note" in given:
                given["note"] = typed_address(vault, given["note"])
            result, lines = answer(vault, **given)
            if header and output_format == "text":
                print_table(header, lines)
            else:
                _print(result, lines, output_format)
            if getattr(result, "unresolved", None):
                click.get_current_context().exit(1)

        for each in reversed((*parameters, vault_option, format_option(), *last)):
            (click.argument(each) if isinstance(each, str) else each)(run)
        return click.command(run)

    return decorate


edit_command = partial(command, last=[_DRY_RUN])


def _print(result: object, lines: Iterable[str], output_format: str) -> None:
    """Print the lines, the findings and what was left undone; or, of a dry run, the diff."""
    left, diff = [], getattr(result, "diff", None)
    for field, heading in (
        ("left_behind", "Not rewritten; change these yourself:"),
        ("changed_views", "Views whose rows change:"),
        ("passed_over", "Left alone, since the program that wrote them depends on this property:"),
        ("unresolved", "Left alone; merge these yourself:"),
        ("next_steps", "Then:"),
    ):
        if places := getattr(result, field, ()):
            places = map(": ".join, places.items()) if isinstance(places, dict) else places
            left += _listed(heading, places)
    if left and diff is not None and output_format != "json":  # The diff stays a patch.
        warn(printable("\n".join(left)))
    findings = map(format_finding, getattr(result, "findings", ()))
    emit(output_format, result, [*lines, *findings, *left] if diff is None else diff)


def _listed(heading: str, items: Iterable[object]) -> list[str]:
    return [heading, *(f"  {item}" for item in items)]


def _edited(result: EditResult, done: str) -> Answer:
    """`done` is what stands before the note's path."""
    return _relinked(result, f"{done if result.changed else 'Nothing to change in'} {result.path}")


def _relinked(result: EditResult | MoveResult, done: str) -> Answer:
    rewrote = _listed(f"{done}, and rewrote {count(result.links, 'link')}:", result.changed)
    return result, rewrote if result.links and result.changed else [done]


def _written(result: WriteResult) -> Answer:
    done = "Wrote" if result.changed else "Nothing to change in"
    return result, [f"{done} {', '.join(result.changed) or result.path}"]


def _renamed(result: RenameResult) -> Answer:
    done = f"Renamed {result.old} to {result.new} in {count(len(result.changed), 'file')}:"
    return result, _listed(done if result.changed else "Nothing to change", result.changed)


def _file_or_folder(vault: Vault, typed: str) -> str:
    return typed_address(vault, typed) + ("/" if typed.endswith(("/", os.sep)) else "")


@edit_command("old", "new")
def move_command(vault: Vault, old: str, new: str, dry_run: bool) -> Answer:
    """Move a note, attachment or folder, and rewrite the links to and from it.

    End NEW with a slash to move into that folder.
    """
    # If OLD was found from the working folder, NEW is meant from there too.
    if all(found_from_here(path, vault.root) for path in (old, ".")) and new.strip("/ "):
        new = os.path.abspath(new) + ("/" if os.path.basename(new) in ("", ".", "..") else "")
    result = vault.move(_file_or_folder(vault, old), new, dry_run=dry_run)
    return _relinked(result, f"Moved {result.source} to {result.destination}")


@edit_command("note", "old", "new")
def rename_heading_command(vault: Vault, **given: Any) -> Answer:
    """Rename a heading, and rewrite the links to it. OLD may be Parent#Heading or line:12."""
    return _edited(vault.rename_heading(**given), "Renamed the heading in")


@edit_command("note", "old", "new")
def rename_block_command(vault: Vault, **given: Any) -> Answer:
    """Rename a block id, and rewrite the links to it."""
    return _edited(vault.rename_block(**given), "Renamed the block in")


@command("note")
def outline_command(vault: Vault, note: str) -> Answer:
    """List a note's headings and block ids with their lines. JSON also gives its digest."""
    outline = vault.outline(note)
    rows = [(h.line, f"{'#' * h.level} {' '.join(h.text.split())}") for h in outline.headings]
    rows += [(block.line, f"^{block.id}") for block in outline.blocks]
    return outline, (f"{line}: {text}" for line, text in sorted(rows))


_ABOVE = click.option("--above-subsections", is_flag=True, help="Add to the section's own text.")


@edit_command("note", "heading", _ABOVE, _DIGEST)
def append_command(vault: Vault, **given: Any) -> Answer:
    """Add standard input at the end of a section. HEADING may be Parent#Heading or line:12."""
    return _edited(vault.append_section(text=read_standard_input(), **given), "Appended to")


@edit_command("note", "heading", _DIGEST)
def replace_command(vault: Vault, **given: Any) -> Answer:
    """Replace a section, subsections included, with standard input."""
    result = vault.replace_section(text=read_standard_input(), **given)
    return _edited(result, "Replaced the section in")


@click.group(commands=[append_command, replace_command])
def section_command() -> None:
    """Append to or replace a section, with Markdown from standard input."""


_AS_TEXT = click.option(
    "--text", "as_text", is_flag=True, help="Take VALUE as text, whatever it looks like."
)


@edit_command("note", "key", "value", _AS_TEXT, _DIGEST)
def set_command(vault: Vault, note: str, key: str, value: str, **options: Any) -> Answer:
    """Set a property. VALUE is text, a number, true, false, null, or a list such as "[a, b]".

    A property that has a type keeps it.
    """
    from vault_tools.edits.properties import CommandLineValue

    # Otherwise a forgotten value would turn a mistyped `--dry-run` into a real write.
    for word in (note, key) if options["as_text"] else (note, key, value):
        if word.startswith("--") and word[2:3].isalpha():
            raise click.UsageError(f"no option {word}; add --text if it is the value")
    result = vault.set_property(note, key, CommandLineValue(value), **options)
    return _edited(result, f"Set {key} in")


set_command.ignore_unknown_options = True  # A negative number is a value, not an option.


@edit_command("note", "key", _DIGEST)
def remove_command(vault: Vault, key: str, **given: Any) -> Answer:
    """Remove a property."""
    return _edited(vault.remove_property(key=key, **given), f"Removed {key} from")


@command(header=("Property", "Notes", "Type"))
def list_command(vault: Vault) -> Answer:
    """List the properties, each with its number of notes and the types of its values."""
    properties, rows = vault.property_counts(), []
    for key, notes, types, mixed, _ in properties:
        counted = ", ".join(f"{kind} {number}" for kind, number in types.items())
        rows.append((key, notes, f"mixed: {counted}" if mixed else "".join(types)))
    return properties, rows


@edit_command("old", "new")
def rename_command(vault: Vault, **given: Any) -> Answer:
    """Rename a property in every note and base, and in Obsidian's types.json."""
    return _renamed(vault.rename_property(**given))


@click.group(commands=[set_command, remove_command, list_command, rename_command])
def property_command() -> None:
    """Set, remove, list or rename properties, and leave every other line as it is."""


@command(header=("Tag", "Notes"))
def list_tags_command(vault: Vault) -> Answer:
    """List the tags, each with the number of notes that have it."""
    tags = vault.tag_counts()
    return tags, ((each.tag, each.notes) for each in tags)


@edit_command("old", "new")
def rename_tag_command(vault: Vault, **given: Any) -> Answer:
    """Rename a tag and those under it, and list what still has the old name."""
    return _renamed(vault.rename_tag(**given))


@click.group(commands={"list": list_tags_command, "rename": rename_tag_command})
def tag_command() -> None:
    """List or rename tags."""


@command("note")
def properties_command(vault: Vault, note: str) -> Answer:
    """Print a note's properties, each value as JSON."""
    values = vault.properties(note)
    return values, (f"{key}: {json.dumps(v, ensure_ascii=False)}" for key, v in values.items())


@edit_command("note", _DIGEST)
def write_note_command(vault: Vault, note: str, **options: Any) -> Answer:
    """Replace a whole note with standard input, or create it."""
    # A failed command ahead in the pipe must not empty the note.
    if not (text := read_standard_input()):
        raise click.UsageError("standard input is empty; for an empty note, give a line break")
    return _written(vault.write_note(note, text, **options))


@edit_command("note", "old", "new", _DIGEST)
def replace_text_command(vault: Vault, **given: Any) -> Answer:
    """Replace the one exact match of OLD. Put -- before text that starts with a hyphen."""
    return _written(vault.replace_text(**given))


@edit_command("note", "line", _DIGEST)
def insert_text_command(vault: Vault, **given: Any) -> Answer:
    """Insert standard input. LINE is the number that it gets, start (of the body) or end."""
    return _written(vault.insert_text(text=read_standard_input(), **given))


@edit_command(
    "path", click.option("--force", is_flag=True, help="Even if that breaks links."), _DIGEST
)
def delete_command(vault: Vault, path: str, **options: Any) -> Answer:
    """Move a note, attachment or folder under .trash/, unless something links to it."""
    result = vault.delete(_file_or_folder(vault, path), **options)
    return result, [f"Moved {result.path} to the trash"]


@command(
    click.option("--limit", type=click.IntRange(min=1), help="Only this many of the newest."),
    header=("Id", "Time", "User", "Change", "Files"),
)
def history_command(vault: Vault, limit: int | None) -> Answer:
    """List the changes that can be undone, newest first."""
    entries = vault.history(limit)
    return entries, (
        (e.id, e.time, e.user or "-", e.label, one_line(", ".join(e.files), 200)) for e in entries
    )


@edit_command(click.argument("change", required=False))
def undo_command(vault: Vault, **given: Any) -> Answer:
    """Take back the latest edit that still stands, or the CHANGE with that id in the history."""
    result = vault.undo(**given)
    files = one_line(", ".join(result.undone.files), 200)
    return result, [f'Undid "{result.undone.label}": {files}']


@edit_command()
def resolve_command(vault: Vault, dry_run: bool) -> Answer:
    """Merge git's conflicts and sync services' conflict copies, in notes that programs write.

    Exits with 1 if a conflict is left.
    """
    result = vault.resolve(dry_run=dry_run)
    lines = _listed("Merged:", result.changed) if result.changed else ["Nothing to merge"]
    lines += (f"{old} is now {new}" for old, new in result.moved.items())
    return result, lines


@command()
def recover_command(vault: Vault) -> Answer:
    """Finish a change to several files that a crash interrupted. Any other write does so too."""
    recovered = vault.recover()
    said = "Finished the interrupted change" if recovered else "Nothing to recover"
    return {"recovered": recovered}, [said]
