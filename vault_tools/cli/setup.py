"""Commands that make a vault or a note, and that describe or serve what is installed."""

from pathlib import Path
from typing import Any

import click

from vault_tools.cli.check import print_report
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.wording import choose_from, count
from vault_tools.terminal import (
    emit,
    open_vault,
    print_lines,
    print_table,
    vault_command,
    vault_option,
)
from vault_tools.vault.plugins import installed_plugins
from vault_tools.vault.scope import typed_scope
from vault_tools.vault.vault import Vault

_FOLDER = click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))


@vault_command
@_FOLDER
def init_command(folder: Path | None, root: Path | None, output_format: str) -> None:
    """Lay down a home note, dashboards, templates and Obsidian's settings. Never overwrites."""
    from vault_tools.vault.layout import initialise

    vault = Vault(folder or root)
    result = initialise(vault)
    kept = f", and kept {len(result.kept)} that were there" if result.kept else ""
    lines = [f"created {path}" for path in result.created]
    lines.append(f"Added {count(len(result.created), 'file')} to {vault.root}{kept}.")
    emit(output_format, {"vault": str(vault.root), **result._asdict()}, lines)


@vault_command
@_FOLDER
def demo_command(folder: Path | None, root: Path | None, output_format: str) -> None:
    """Make a vault in DIR, write a sample conversation into it, and check it."""
    from vault_tools.starter.demo import make_demo

    folder = folder or root
    if folder is None:
        raise click.UsageError("name a new folder, as in `vault-tools demo demo-vault`")
    vault = make_demo(folder)
    report = vault.check()
    if output_format == "text":
        click.echo("Wrote a conversation, three turns, an investigation and an answered error.")
    print_report(vault, report, output_format)
    if output_format == "text":
        obsidian = f'In Obsidian, choose "Open folder as vault", pick {vault.root} and open Home.'
        editor = "In any editor, start in users/alice/conversations in that folder."
        print_lines(["", obsidian, editor])
    click.get_current_context().exit(0 if report.passed(strict=True) else 1)


@vault_command
@click.argument("doc_type", metavar="TYPE")
@click.argument("name")
def new_command(doc_type: str, name: str, root: Path | None, output_format: str) -> None:
    """Make a valid note of TYPE, and print its path."""
    path = open_vault(root).new_note(doc_type, name)
    emit(output_format, {"path": path}, [path])


@vault_command
@click.argument("name", metavar="[RULE]", required=False)
def rules_command(name: str | None, root: Path | None, output_format: str) -> None:
    """List the rules with their severity in this vault, or explain RULE."""
    policy = open_vault(root).policy
    if name is not None and name not in policy.rules:
        raise VaultError(f'there is no rule "{name}"; {choose_from(name, policy.rules)}')
    rows = [
        {
            "name": rule.name,
            "severity": policy.severities.get(rule.name, rule.severity),
            "summary": rule.summary,
            "explanation": rule.explanation,
        }
        for rule in policy.rules.values()
        if name in (None, rule.name)
    ]
    if name is None and output_format == "text":
        print_table(("Rule", "Severity", "Meaning"), (list(row.values())[:3] for row in rows))
    else:
        explained = "{name} ({severity}): {summary}.\n{explanation}".format(**rows[0])
        emit(output_format, rows, [explained])


@vault_command
def plugins_command(root: Path | None, output_format: str) -> None:
    """List the installed plugins and what each adds. They are the same for every vault."""
    plugins = installed_plugins()
    rows, lines = plugins.describe(), []
    for row in (row for row in rows if not row["error"]):
        lists = {key: value for key, value in row.items() if isinstance(value, list) and value}
        lines.append("{name} ({origin}): {description}".format(**row))
        lines += [f"  {key}: {', '.join(value)}" for key, value in lists.items()]
    emit(output_format, rows, lines)
    for problem in plugins.left_out:
        warn(problem)
    plugins.require_complete()


_INSTALL = (
    "the MCP server needs the mcp extra, with version 2 of the SDK; "
    'run `pip install ".[mcp]"` in a clone of this project'
)


@click.command()
@vault_option
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
@click.option(
    "--allow-write",
    multiple=True,
    metavar="GLOB",
    help="Write only in paths that fit, such as 'Inbox/**'. May be repeated.",
)
@click.option("--user", metavar="ID", help="Hide every folder in users/ but this one.")
@click.option("--all-users", is_flag=True, help="Serve every user's notes, if there are several.")
@click.option(
    "--tools",
    multiple=True,
    metavar="SETS",
    help="Offer only these sets, such as notes,memory. The others are turns, investigations, "
    "answers, prompts and forget. Without it: default, which is every set but forget.",
)
def mcp_command(root: Path | None, all_users: bool, tools: tuple[str, ...], **bounds: Any) -> None:
    """Serve the vault to an agent over MCP, on standard input and output."""
    scope = typed_scope(**bounds)
    try:
        from vault_tools.mcp.server import build_server
    except ImportError as error:
        if (error.name or "").partition(".")[0] != "mcp":
            raise
        raise VaultError(_INSTALL) from None
    with Vault(root, scope=scope, live=True) as vault:
        build_server(vault, tools or None, all_users=all_users).run("stdio")
