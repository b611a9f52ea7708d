"""Commands that ask a question, and trace research to commits."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from vault_tools.core.errors import DocumentIOError, VaultError, os_reason
from vault_tools.core.wording import one_line
from vault_tools.features.answers.agent_error import AgentError
from vault_tools.features.answers.asker import Asker
from vault_tools.features.answers.models import Trace
from vault_tools.features.answers.plugin import SOURCES
from vault_tools.storage.files import decode, read_bytes
from vault_tools.terminal import (
    emit,
    found_from_here,
    open_vault,
    read_standard_input,
    typed_address,
    vault_command,
)

_user_option = click.option(
    "--user", metavar="ID", help="Use this user's folder too, and their answers."
)


@vault_command
@click.argument("question", required=False)
@click.option("--error", metavar="FILE", help="Ask about a traceback; - is standard input.")
@click.option("--goal", metavar="TEXT", help="What you are trying to do.")
@click.option("--tried", metavar="TEXT", multiple=True, help="A fix that failed. Repeatable.")
@click.option("--technology", metavar="TEXT", help="The language or framework of the error.")
@click.option(
    "--answerer",
    default="vault",
    show_default=True,
    metavar="NAME",
    help="vault, llm, notebooklm, or a plugin's.",
)
@click.option("--notebook", metavar="ID", help="The NotebookLM notebook.")
@click.option("--session", metavar="ID", help="The research session. Default: today's date.")
@click.option("--follow-up", metavar="NOTE", help="Continue the chain of this answer.")
@click.option(
    "--source",
    type=click.Choice(SOURCES, case_sensitive=False),
    help="Sets the budget share and priority. Default: manual, or error-bridge with --error.",
)
@_user_option
@click.option("--fresh", is_flag=True, help="Ask even if there is a stored answer.")
@click.option("--no-redact", is_flag=True, help="Keep keys, tokens and passwords as they are.")
@click.option("--commit", is_flag=True, help="Commit the session's notes, and only those, to git.")
def ask_command(
    question: str | None,
    error: str | None,
    tried: tuple[str, ...],
    technology: str | None,
    follow_up: str | None,
    root: Path | None,
    output_format: str,
    **options: Any,
) -> None:
    """Ask QUESTION, or about an error, and keep the cited answer under answers/."""
    if (question is None) == (error is None):
        raise click.UsageError("give either a question or --error; --goal adds words to an error")
    if error is None and (tried or technology):
        raise click.UsageError("--tried and --technology go with --error")
    vault = open_vault(root)
    whom = {name: options.pop(name) for name in ("answerer", "session", "user", "notebook")}
    asker = Asker(vault, redact=not options.pop("no_redact"), **whom)
    asked: str | AgentError = question or ""
    if error is not None:
        named = {"technology": technology} if technology else {}
        asked = AgentError.from_traceback(_read(error), attempted_fixes=list(tried), **named)
    parent = None if follow_up is None else typed_address(vault, follow_up)
    answer = asker.ask(asked, follow_up=parent, **options)
    emit(output_format, answer.model_dump(), answer.markdown)
    if output_format == "text" and answer.duplicate_of:
        click.echo("This was asked before; --fresh asks again.", err=True)
    if output_format == "text" and answer.commit:
        click.echo(f"Committed as {answer.commit[:10]}.", err=True)


def _read(name: str) -> str:
    if name == "-":
        return read_standard_input()
    try:
        return decode(read_bytes(name))[0]
    except (OSError, DocumentIOError) as error:
        reason = os_reason(error) if isinstance(error, OSError) else error
        raise VaultError(
            f"cannot read {one_line(name, 80)}: {reason}; "
            "--error takes a file, or - for standard input"
        ) from None


@vault_command
@click.argument("target", required=False, metavar="[SESSION|COMMIT|FILE]")
@click.option("--session", metavar="ID", help="Take ID as a session. Default: the latest one.")
@click.option("--trailer", is_flag=True, help="Print the line for `git commit --trailer`.")
@click.option(
    "--repo",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The repository to read. Default: the vault's.",
)
@_user_option
def trace_command(
    target: str | None,
    session: str | None,
    trailer: bool,
    repo: Path | None,
    user: str | None,
    root: Path | None,
    output_format: str,
) -> None:
    """List a session's commits, or the research behind a commit or file."""
    if target is not None and session is not None:
        raise click.UsageError("give either a name or --session")
    vault = open_vault(root)
    asker = Asker(vault, session=target if trailer and target else session, user=user)
    if trailer:
        line = asker.trailer()
        return emit(output_format, {"trailer": line}, [line])
    if target and os.path.isfile(target):
        target = str(found_from_here(target, Path(os.path.realpath(repo or vault.root))) or target)
    trace = asker.trace(target, repo=repo)
    return emit(output_format, trace.model_dump(mode="json"), _trace_lines(trace))


def _trace_lines(trace: Trace) -> Iterator[str]:
    for session in trace.sessions:
        goal = f": {one_line(session.goal, 100)}" if session.goal else ""
        yield f"Session {session.session} ({session.report or 'no report in this vault'}){goal}"
        for answer in session.answers:
            yield f"  {answer.note} ({answer.confidence})"
    for commit in trace.commits:
        yield f"Commit {commit.hash[:10]} {commit.time:%Y-%m-%d} {commit.subject}"
    if not trace.sessions:
        yield "No research session is behind this."
    elif not trace.commits:
        yield "No commit carries the session's trailer."
