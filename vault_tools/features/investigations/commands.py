"""The `investigation` commands, one for each call of `Investigation`."""

import json
from collections.abc import Callable
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any

import click

from vault_tools.core.errors import VaultError, warn
from vault_tools.features.investigations.investigation import Investigation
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

Command = Callable[..., Any]

_agent_option = click.option("--agent", "who", metavar="NAME", help="Who acts. Default: the lead.")
# A command that `_forward` makes has those that are named like its method's optional parameters.
_OPTIONAL = (
    click.Option(["--owner"], metavar="NAME", help="The agent that may write to it."),
    click.Option(["--perspective", "perspectives"], multiple=True, help="Repeat for each."),
    click.Option(["--primary-tool"], metavar="TOOL", help="What to search with first."),
    click.Option(["--fallback-tool"], metavar="TOOL", help="What to try if that fails."),
    click.Option(["--search", "searches"], multiple=True, help="A search tried. Repeat for each."),
    click.Argument(["description"], required=False),
    click.Option(
        ["--prefer"], metavar="CLAIM", help="The claim that stands; the other is overruled."
    ),
    click.Option(["--question"], metavar="ID", help="The question that it concerns."),
    click.Option(["--override"], metavar="REASON", help="Pass an unmet gate, and log why."),
)


@click.group()
def investigation_command() -> None:
    """Keep research state that several agents and people share.

    INVESTIGATION is a name under investigations/, or the path of its note or folder.
    """


def _subcommand(name: str, *arguments: str, prints: str = "") -> Callable[[Command], click.Command]:
    """A command whose function is given the opened investigation first.

    With `prints`, it takes `--format` and prints what the function returns, in JSON under that key.
    """

    def register(function: Command) -> click.Command:
        @wraps(function)
        def run(investigation: str, who: str | None, root: Path | None, **values: Any) -> None:
            output_format = prints and values.pop("output_format")
            vault = None if root is None and Path(investigation).exists() else open_vault(root)
            typed = typed_address(vault, investigation) if vault else investigation
            result = function(Investigation(typed, who, vault=vault), **values)
            if prints:
                text = result if prints == "text" else filter(None, [result])
                emit(output_format, {prints: result}, text)

        for argument in reversed(arguments):
            click.argument(argument)(run)
        command = click.argument("investigation")(_agent_option(vault_option(run)))
        made = investigation_command.command(name)(command)
        return format_option()(made) if prints else made

    return register


def _forward(name: str, method: str, summary: str, prints: str = "") -> None:
    """Make a command that only calls a method, whose required parameters are its arguments."""
    function = getattr(Investigation, method)

    def call(opened: Investigation, **values: Any) -> Any:
        return function(opened, **{key: value for key, value in values.items() if value != ()})

    _, *parameters = signature(function).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty]
    optional = {each.name for each in parameters} - {*required}
    command = _subcommand(name, *required, prints=prints)(call)
    command.params += [each for each in _OPTIONAL if each.name in optional]
    command.help = summary


@investigation_command.command("create")
@click.argument("topic")
@_agent_option
@vault_option
@format_option()
def _create(topic: str, who: str | None, root: Path | None, output_format: str) -> None:
    """Start an investigation, and print the path of its note."""
    made = Investigation.create(open_vault(root), topic, who)
    path = made.path.relative_to(made.vault.root).as_posix()
    emit(output_format, {"path": path}, [path])


@investigation_command.command("list")
@vault_option
@format_option()
def _list(root: Path | None, output_format: str) -> None:
    """List the investigations with their phases."""
    rows = []
    for each in Investigation.all(open_vault(root)):
        try:
            state = each.state()
            rows.append({"name": each.path.parent.name, "phase": state.phase, "topic": state.topic})
        except VaultError as error:
            warn(str(error))  # One that cannot be read does not hide the others.
    if output_format == "json":
        return print_json(rows)
    return print_table(("Name", "Phase", "Topic"), ([*row.values()] for row in rows))


_forward("add-question", "add_question", "Add a sub-question, and print its id.", prints="id")
_forward("update-question", "update_question", "Replace a question's owner, perspectives or tools.")
_forward("set-status", "set_status", "Set Pending, Investigating, Confirmed or Insufficient.")
_forward(
    "read", "read_question", "Print one question with its claims, sources and conflicts.", "text"
)
_forward("set-confidence", "set_confidence", "Set a claim's confidence to H, M, L, U or I.")
_forward(
    "conflict", "record_conflict", "Record that two claims disagree; print the conflict's id.", "id"
)
_forward("resolve", "resolve_conflict", "Resolve a conflict.")
_forward("gap", "add_gap", "Record something that is not known.")
_forward("checkpoint", "checkpoint", "Record where the work stands.")
_forward("advance", "advance", "Go to the next phase, and print it.", prints="phase")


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


@_subcommand("claims", "question")
@format_option()
def _claims(opened: Investigation, question: str, output_format: str) -> None:
    """List a question's claims."""
    claims = opened.claims(question)
    if output_format == "json":
        return print_json([claim.model_dump() for claim in claims])
    rows = ((c.id, c.confidence, c.perspective, c.statement, c.url) for c in claims)
    header = ("Id", "Confidence", "Perspective", "Statement", "Source")
    return print_table(header, ([cell or "" for cell in row] for row in rows))


@_subcommand("checkpoint-due", prints="trigger")
@click.option("--tokens", type=int, help="How many tokens the agent's context holds.")
@click.option("--limit", type=int, help="How many it can hold.")
@click.option("--question", metavar="ID", help="The question that the agent turns to next.")
def _checkpoint_due(opened: Investigation, **values: Any) -> str | None:
    """Print why a checkpoint is due, or nothing."""
    return opened.checkpoint_due(**values)


@_subcommand("resume")
@format_option()
def _resume(opened: Investigation, output_format: str) -> None:
    """Print a short brief for a fresh agent, or the whole state as JSON."""
    emit(output_format, opened.state().model_dump(), opened.resume())


@_subcommand("brief", prints="text")
@click.argument("name", metavar="AGENT")
def _brief(opened: Investigation, name: str) -> str:
    """Print a sub-agent's instructions."""
    return opened.brief(name)


@_subcommand("gate")
@format_option()
def _gate(opened: Investigation, output_format: str) -> None:
    """List what the phase still needs; exit with 1 if there is anything."""
    unmet = opened.gate()
    emit(output_format, unmet, unmet)
    click.get_current_context().exit(1 if unmet else 0)


@_subcommand("report", prints="path")
def _report(opened: Investigation) -> str:
    """Write the synthesis note, and print its path."""
    return opened.report().relative_to(opened.vault.root).as_posix()
