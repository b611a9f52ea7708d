"""Commands that make a vault."""

from pathlib import Path

import click

from vault_tools.cli.check import print_report
from vault_tools.cli.options import format_option, vault_option
from vault_tools.cli.output import print_json, print_lines
from vault_tools.core.wording import count
from vault_tools.starter.layout import initialise
from vault_tools.vault.vault import Vault

_FOLDER = click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))


@click.command()
@_FOLDER
@vault_option
@format_option()
def init_command(folder: Path | None, root: Path | None, output_format: str) -> None:
    """Lay down a home note, dashboards, templates and Obsidian's settings. Never overwrites."""
    vault = Vault(folder or root)
    result = initialise(vault)
    if output_format == "json":
        print_json({"vault": str(vault.root), **result._asdict()})
    else:
        print_lines(f"created {path}" for path in result.created)
        kept = f", and kept {len(result.kept)} that were there" if result.kept else ""
        print_lines([f"Added {count(len(result.created), 'file')} to {vault.root}{kept}."])


@click.command()
@_FOLDER
@vault_option
@format_option()
def demo_command(folder: Path | None, root: Path | None, output_format: str) -> None:
    """Make a vault in DIR, write a sample conversation into it, and check it."""
    from vault_tools.starter.demo import make_demo

    folder = folder or root
    if folder is None:
        raise click.UsageError("name a new folder, as in `vault-tools demo demo-vault`")
    vault = make_demo(folder)
    report = vault.check()
    if output_format == "text":
        print_lines(["Wrote three turns, their research, an investigation and an answered error."])
    print_report(vault, report, output_format)
    if output_format == "text":
        print_lines(
            [
                f'\nIn Obsidian, choose "Open folder as vault", pick {vault.root} and open Home.',
                "In any editor, start at users/alice/turns/turn_000001/context.md in that folder.",
            ]
        )
    click.get_current_context().exit(0 if report.passed(strict=True) else 1)
