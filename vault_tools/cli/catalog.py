"""Commands about document types, rules and plugins."""

from pathlib import Path

import click

from vault_tools.cli.options import format_option, open_vault, vault_option
from vault_tools.cli.output import print_json, print_lines, print_table
from vault_tools.core.errors import VaultError
from vault_tools.core.wording import choose_from
from vault_tools.vault.registry import installed_plugins


@click.command()
@click.argument("doc_type", metavar="TYPE")
@click.argument("name")
@vault_option
@format_option()
def new_command(doc_type: str, name: str, root: Path | None, output_format: str) -> None:
    """Make a valid note of TYPE, and print its path."""
    path = open_vault(root).new_note(doc_type, name)
    if output_format == "json":
        print_json({"path": path})
    else:
        print_lines([path])


@click.command()
@click.argument("name", metavar="[RULE]", required=False)
@vault_option
@format_option()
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
    if output_format == "json":
        print_json(rows)
    elif name:
        print_lines(["{name} ({severity}): {summary}.\n{explanation}".format(**rows[0])])
    else:
        print_table(("Rule", "Severity", "Meaning"), (list(row.values())[:3] for row in rows))


@click.command()
@vault_option
@format_option()
def plugins_command(root: Path | None, output_format: str) -> None:
    """List the installed plugins and what each adds. They are the same for every vault."""
    plugins = installed_plugins()
    rows = plugins.describe()
    if output_format == "json":
        print_json(rows)
    else:
        for row in (row for row in rows if not row["error"]):
            lists = {key: value for key, value in row.items() if isinstance(value, list) and value}
            print_lines(["{name} ({origin}): {description}".format(**row)])
            print_lines(f"  {key}: {', '.join(value)}" for key, value in lists.items())
    plugins.require_complete()
