"""The `investigation` commands, one for each call of `Investigation`."""

import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from vault_tools.core.errors import VaultError
from vault_tools.features.investigations.investigation import Investigation, list_investigations
from vault_tools.terminal import (
    emit,
    format_option,
    open_vault,
    print_json,
    print_table,
    read_standard_input,
    typed_address,
    vault_option,
)

Command = Callable[..., None]

_agent_option = click.option("--agent", metavar="NAME", help="Who acts. Default: the lead.")


@click.group()
def investigation_command() -> None:
    """Keep research state that several agents and people share.

    INVESTIGATION is a name under investigations/, or the path of its note or folder.
    """


def _subcommand(name: str) -> Callable[[Command], click.Command]:
    """A command whose function is given the opened investigation first."""

    def register(function: Command) -> click.Command:
        @wraps(function)
        def run(investigation: str, agent: str | None, root: Path | None, **values: Any) -> None:
            if root is None and Path(investigation).exists():
                return function(Investigation(investigation, agent), **values)
            vault = open_vault(root)
            typed = typed_address(vault, investigation)
            return function(Investigation(typed, agent, vault=vault), **values)

        command = click.argument("investigation")(_agent_option(vault_option(run)))
        return investigation_command.command(name)(command)

    return register


def _print(output_format: str, key: str, value: str | None) -> None:
    emit(output_format, {key: value}, (value or "") if key == "text" else filter(None, [value]))


def _plan_options(function: Command) -> Command:
    for option in (
        click.option("--fallback-tool", metavar="TOOL", help="What to try if that fails."),
        click.option("--primary-tool", metavar="TOOL", help="What to search with first."),
        click.option("--perspective", "perspectives", multiple=True, help="Repeat for each."),
        click.option("--owner", metavar="NAME", help="The agent that may write to it."),
    ):
        function = option(function)
    return function


@investigation_command.command("create")
@click.argument("topic")
@_agent_option
@vault_option
@format_option()
def _create(topic: str, agent: str | None, root: Path | None, output_format: str) -> None:
    """Start an investigation, and print the path of its note."""
    made = Investigation.create(open_vault(root), topic, agent)
    _print(output_format, "path", made.path.relative_to(made.vault.root).as_posix())


@investigation_command.command("list")
@vault_option
@format_option()
def _list(root: Path | None, output_format: str) -> None:
    """List the investigations with their phases."""
    rows = list_investigations(open_vault(root))
    if output_format == "json":
        print_json(rows)
    else:
        print_table(("Name", "Phase", "Topic"), rows)


@_subcommand("add-question")
@click.argument("text")
@_plan_options
@format_option()
def _add_question(opened: Investigation, output_format: str, **values: Any) -> None:
    """Add a sub-question, and print its id."""
    _print(output_format, "id", opened.add_question(**values))


@_subcommand("update-question")
@click.argument("question")
@_plan_options
def _update_question(opened: Investigation, perspectives: tuple[str, ...], **values: Any) -> None:
    """Replace a question's owner, perspectives or tools."""
    opened.update_question(perspectives=perspectives or None, **values)


@_subcommand("set-status")
@click.argument("question")
@click.argument("status")
@click.option("--search", "searches", multiple=True, help="A search tried. Repeat for each.")
def _set_status(opened: Investigation, **values: Any) -> None:
    """Set Pending, Investigating, Confirmed or Insufficient."""
    opened.set_status(**values)


@_subcommand("record")
@click.argument("question", nargs=-1, required=True)
@click.option("--url", required=True, help="Where the source is.")
@click.option("--date", help="When it was published.")
@click.option("--tier", required=True, help="1 primary, 2 authoritative, 3 community.")
@click.option(
    "--claim",
    "typed",
    nargs=3,
    multiple=True,
    metavar="CONFIDENCE PERSPECTIVE STATEMENT",
    help="Repeat for each claim.",
)
@click.option("--stdin", is_flag=True, help="Read a JSON list of claims from standard input.")
@click.option("--page", metavar="PATH", help="The captured page. Default: found by its URL.")
@format_option()
def _record(
    opened: Investigation,
    typed: tuple[tuple[str, str, str], ...],
    stdin: bool,
    output_format: str,
    **values: Any,
) -> None:
    """Record a source and its claims, and print their ids."""
    claims = [dict(zip(("confidence", "perspective", "statement"), c, strict=True)) for c in typed]
    receipt = opened.record_source(claims=claims + (_piped_claims() if stdin else []), **values)
    for advice in receipt.advice if output_format == "text" else ():
        click.echo(f"advice: {advice}", err=True)
    emit(output_format, receipt.model_dump(), receipt.claims)


def _piped_claims() -> list[Any]:
    try:
        claims = json.loads(read_standard_input())
    except (ValueError, RecursionError) as error:
        raise VaultError(f"standard input is not JSON: {error}; give a list of claims") from None
    return claims if isinstance(claims, list) else [claims]


@_subcommand("claims")
@click.argument("question")
@format_option()
def _claims(opened: Investigation, question: str, output_format: str) -> None:
    """List a question's claims."""
    claims = opened.claims(question)
    if output_format == "json":
        return print_json([claim.model_dump() for claim in claims])
    rows = ((c.id, c.confidence, c.perspective, c.statement, c.url) for c in claims)
    header = ("Id", "Confidence", "Perspective", "Statement", "Source")
    return print_table(header, ([cell or "" for cell in row] for row in rows))


@_subcommand("read")
@click.argument("question")
@format_option()
def _read(opened: Investigation, output_format: str, question: str) -> None:
    """Print one question with its claims, sources and conflicts."""
    _print(output_format, "text", opened.read_question(question))


@_subcommand("set-confidence")
@click.argument("claim")
@click.argument("confidence")
def _set_confidence(opened: Investigation, **values: Any) -> None:
    """Set a claim's confidence to H, M, L, U or I."""
    opened.set_confidence(**values)


@_subcommand("conflict")
@click.argument("claim_a")
@click.argument("claim_b")
@click.argument("description", required=False)
@format_option()
def _conflict(opened: Investigation, output_format: str, **values: Any) -> None:
    """Record that two claims disagree, and print the conflict's id."""
    _print(output_format, "id", opened.record_conflict(**values))


@_subcommand("resolve")
@click.argument("conflict")
@click.argument("resolution")
@click.option("--prefer", metavar="CLAIM", help="The claim that stands; the other is overruled.")
def _resolve(opened: Investigation, **values: Any) -> None:
    """Resolve a conflict."""
    opened.resolve_conflict(**values)


@_subcommand("gap")
@click.argument("text")
@click.option("--question", metavar="ID", help="The question that it concerns.")
def _gap(opened: Investigation, **values: Any) -> None:
    """Record something that is not known."""
    opened.add_gap(**values)


@_subcommand("checkpoint")
@click.argument("summary")
def _checkpoint(opened: Investigation, summary: str) -> None:
    """Record where the work stands."""
    opened.checkpoint(summary)


@_subcommand("checkpoint-due")
@click.option("--tokens", type=int, help="How many tokens the agent's context holds.")
@click.option("--limit", type=int, help="How many it can hold.")
@click.option("--question", metavar="ID", help="The question that the agent turns to next.")
@format_option()
def _checkpoint_due(opened: Investigation, output_format: str, **values: Any) -> None:
    """Print why a checkpoint is due, or nothing."""
    _print(output_format, "trigger", opened.checkpoint_due(**values))


@_subcommand("resume")
@format_option()
def _resume(opened: Investigation, output_format: str) -> None:
    """Print a short brief for a fresh agent, or the whole state as JSON."""
    emit(output_format, opened.state().model_dump(), opened.resume())


@_subcommand("brief")
@click.argument("name", metavar="AGENT")
@format_option()
def _brief(opened: Investigation, output_format: str, name: str) -> None:
    """Print a sub-agent's instructions."""
    _print(output_format, "text", opened.brief(name))


@_subcommand("gate")
@format_option()
def _gate(opened: Investigation, output_format: str) -> None:
    """List what the phase still needs; exit with 1 if there is anything."""
    unmet = opened.gate()
    emit(output_format, unmet, unmet)
    click.get_current_context().exit(1 if unmet else 0)


@_subcommand("advance")
@click.option("--override", metavar="REASON", help="Pass an unmet gate, and log why.")
@format_option()
def _advance(opened: Investigation, output_format: str, override: str | None) -> None:
    """Go to the next phase, and print it."""
    _print(output_format, "phase", opened.advance(override))


@_subcommand("report")
@format_option()
def _report(opened: Investigation, output_format: str) -> None:
    """Write the synthesis note, and print its path."""
    _print(output_format, "path", opened.report().relative_to(opened.vault.root).as_posix())
