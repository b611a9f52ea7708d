"""The command `memory import`."""

import sys
from pathlib import Path

import click

from vault_tools.core.clock import parse_time
from vault_tools.core.errors import VaultError
from vault_tools.core.wording import count
from vault_tools.terminal import (
    ScanProgress,
    emit,
    format_option,
    open_memory_vault,
    printable,
    vault_option,
)


@click.command("import")
@click.argument(
    "paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(True, path_type=Path)
)
@click.option("--since", metavar="TIME", help="Nothing said before this ISO date or time.")
@click.option("--dry-run", is_flag=True, help="Count what would be added, and change nothing.")
@click.option("--no-redact", is_flag=True, help="Keep keys, tokens and passwords as they are.")
@click.option("--user", required=True, metavar="ID", help="Whose memory.")
@vault_option
@format_option()
def import_command(
    paths: tuple[Path, ...],
    since: str | None,
    dry_run: bool,
    no_redact: bool,
    user: str,
    root: Path | None,
    output_format: str,
) -> None:
    """Add ChatGPT and Claude.ai exports, and Claude Code and Codex sessions.

    Each PATH is a zip, a folder or a file. With no vault given or found, ~/MemoryVault is used.
    """
    from vault_tools.features.memory.importing.importer import Importer

    first = parse_time(since)
    if since is not None and first is None:
        raise VaultError(f'"{since}" is not a time; give --since as 2031-03-02 or 2031-03-02T18:30')
    importer = Importer(
        lambda: open_memory_vault(root, start=True, dry_run=dry_run),
        user,
        since=first,
        redact=not no_redact,
        dry_run=dry_run,
    )
    result = importer.run(
        paths, ScanProgress("Importing") if sys.stderr.isatty() else lambda *_: None
    )
    for problem in result.problems:
        click.echo(printable(f"warning: {problem}"), err=True)
    reasons = ", ".join(f"{reason}: {number}" for reason, number in result.reasons.items())
    lines = [
        f"Read {count(result.conversations, 'conversation')} for {importer.vault.root}",
        f"{'Would add' if dry_run else 'Added'} {count(result.added, 'exchange')}; "
        f"{result.known} known, {result.passed_over} passed over{reasons and f' ({reasons})'}, "
        f"{count(result.redacted, 'secret')} redacted",
    ]
    about = {"vault": str(importer.vault.root), "dry_run": dry_run}
    emit(output_format, about | result._asdict(), lines)
    click.get_current_context().exit(1 if result.problems else 0)
