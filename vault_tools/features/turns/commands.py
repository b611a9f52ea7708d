"""The `turns` command."""

from pathlib import Path

import click

from vault_tools.features.turns.manager import TurnManager, turn_details, turn_rows
from vault_tools.terminal import open_vault, print_json, print_table, print_text, vault_command

_COLUMNS = {
    "session_id": "User",
    "turn_number": "Turn",
    "timestamp": "Time",
    "topic": "Topic",
    "quality": "Quality",
    "query_preview": "Query",
}


@vault_command
@click.argument("user", required=False)
@click.argument("number", metavar="[N]", type=int, required=False)
@click.option("--limit", type=click.IntRange(0), help="At most this many turns of each user.")
def turns_command(
    user: str | None, number: int | None, limit: int | None, root: Path | None, output_format: str
) -> None:
    """List everyone's turns or USER's, newest first, or show turn N."""
    vault = open_vault(root)
    if user is not None and number is not None:
        if output_format == "json":
            print_json(turn_details(vault, user, number))
        else:
            print_text(TurnManager(user, vault).require_turn(number).content)
    elif output_format == "json":
        print_json(turn_rows(vault, user, limit))
    else:
        rows = turn_rows(vault, user, limit)
        cells = ([row[key] if row[key] is not None else "-" for key in _COLUMNS] for row in rows)
        print_table(list(_COLUMNS.values()), cells)
