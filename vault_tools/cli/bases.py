"""The command that asks for notes by their properties and tags."""

from pathlib import Path
from typing import Any

import click

from vault_tools.core.errors import VaultError, warn
from vault_tools.core.wording import count
from vault_tools.terminal import (
    format_option,
    open_vault,
    print_json,
    print_lines,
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
@click.option("--fail-on-rows", is_flag=True, help="Exit with 1 if there is a row.")
@vault_option
@format_option("text", "json", "csv", "markdown", "github")
def query_command(
    base: str | None,
    this: str | None,
    root: Path | None,
    output_format: str,
    fail_on_rows: bool,
    **options: Any,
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
    elif output_format == "github":
        from vault_tools.checks.reports import github_annotation, repository_prefix

        asked, prefix = base or " && ".join(options["where"]), repository_prefix(vault.root)
        rows = result.to_findings(asked, "error" if fail_on_rows else "warning")
        print_lines([*(github_annotation(row, prefix) for row in rows), count(result.total, "row")])
    else:
        print_text(result.to_csv() if output_format == "csv" else result.to_markdown())
    if fail_on_rows and result.warnings and not result.total:
        raise VaultError("the gate cannot pass, as its query did not run cleanly; see the warning")
    click.get_current_context().exit(int(fail_on_rows and result.total > 0))
