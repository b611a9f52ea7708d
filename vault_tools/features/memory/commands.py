"""The `memory` commands."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vault_tools.core.clock import format_time, parse_time
from vault_tools.core.errors import VaultError, os_reason
from vault_tools.core.wording import count, one_line
from vault_tools.features.memory.memory import Memory
from vault_tools.storage.files import decode, read_bytes
from vault_tools.terminal import (
    ScanProgress,
    emit,
    format_option,
    open_memory_vault,
    print_json,
    print_table,
    printable,
    read_standard_input,
    vault_option,
)

if TYPE_CHECKING:
    from vault_tools.features.memory.forgetting import Forgotten

_no_redact = click.option(
    "--no-redact", is_flag=True, help="Keep keys, tokens and passwords as they are."
)
_as_of = click.option("--as-of", metavar="TIME", help="The facts that held then.")


@click.group()
def memory_command() -> None:
    """Record, recall and forget a user's conversations and facts."""


def _for_user(function: Callable[..., None]) -> click.Command:
    """Make a `memory` command whose last options are `--user`, `--vault` and `--format`."""
    user = click.option("--user", required=True, metavar="ID", help="Whose memory.")
    return format_option()(vault_option(user(memory_command.command()(function))))


def _with_memory(function: Callable[..., None]) -> click.Command:
    """As `_for_user`, for a function that takes the `Memory` in place of the options for it."""

    @wraps(function)
    def run(user: str, root: Path | None, no_redact: bool = False, **options: Any) -> None:
        given = {key: options.pop(key) for key in ("shared", "language") if key in options}
        function(Memory(user, open_memory_vault(root), redact=not no_redact, **given), **options)

    return _for_user(run)


def _recalling(function: Callable[..., None]) -> Callable[..., None]:
    shared = click.option("--shared/--no-shared", default=True, help="Also notes outside users/.")
    language = click.option("--language", metavar="NAME", help="In place of the vault's.")
    return click.argument("query", nargs=-1)(shared(language(function)))


def _plain(record: Any) -> dict[str, Any]:
    fields = record._asdict().items()
    return {key: format_time(each) if isinstance(each, datetime) else each for key, each in fields}


def _list(output_format: str, found: list[Any], head: Sequence[str], rows: Iterable[Any]) -> None:
    if output_format == "json":
        return print_json([*map(_plain, found)])
    return print_table(head, rows)


@_for_user
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(exists=True))
@click.option("--since", metavar="TIME", help="Nothing said before this ISO date or time.")
@click.option("--dry-run", is_flag=True, help="Count what would be added, and change nothing.")
@_no_redact
def import_command(paths: tuple[str, ...], since: str | None, dry_run: bool, **given: Any) -> None:
    """Add ChatGPT and Claude.ai exports, and Claude Code and Codex sessions.

    Each PATH is a zip, a folder or a file. With no vault given or found, ~/MemoryVault is used.
    """
    from vault_tools.features.memory.importing.importer import Importer

    first = parse_time(since)
    if since is not None and first is None:
        raise VaultError(f'"{since}" is not a time; give --since as 2031-03-02 or 2031-03-02T18:30')
    vault = partial(open_memory_vault, given["root"], start=True, dry_run=dry_run)
    importer = Importer(vault, given["user"], first, redact=not given["no_redact"], dry_run=dry_run)
    progress = ScanProgress("Importing") if sys.stderr.isatty() else lambda *_: None
    result = importer.run([*map(Path, paths)], progress)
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
    emit(given["output_format"], about | result._asdict(), lines)
    click.get_current_context().exit(1 if result.problems else 0)


@_with_memory
@click.argument("file", default="-")
@click.option("--at", metavar="TIME", help="When it was said, as an ISO date or time.")
@click.option("--thread", help="A name for the conversation.")
@click.option("--title", help="Default: the start of the first question.")
@_no_redact
def record(memory: Memory, file: str, output_format: str, **about: Any) -> None:
    """Keep the chat messages in FILE or on standard input: a JSON list, or one on each line."""
    addresses = memory.record(_messages_in(file), **about)
    emit(output_format, {"turns": addresses}, addresses)


@_with_memory
def threads(memory: Memory, output_format: str) -> None:
    """List the conversations, the newest first."""
    found = memory.threads()
    rows = ((t.thread, t.last_at.date(), t.exchanges, t.title, t.path) for t in found)
    _list(output_format, found, ("Thread", "Last", "Exchanges", "Title", "Path"), rows)


@_with_memory
@click.argument("thread")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N exchanges.")
def messages(memory: Memory, thread: str, last: int | None, output_format: str) -> None:
    """Print a conversation. As JSON, it is ready to send to a model again."""
    found = memory.messages(thread, last)
    lines = (f"{each['role']}: {each['content'] or each.get('tool_calls')}" for each in found)
    emit(output_format, found, "\n\n".join(lines))


def _messages_in(file: str) -> list[Any]:
    try:
        text = read_standard_input() if file == "-" else decode(read_bytes(file))[0]
    except OSError as error:
        raise VaultError(f"cannot read {file}: {os_reason(error)}") from None
    messages: list[Any] = []
    decoder, end = json.JSONDecoder(), 0
    try:
        while start := re.compile(r"\S").search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            value = value.get("messages", value) if isinstance(value, dict) else value
            messages += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise VaultError(f"the messages are not valid JSON ({error}); correct them") from None
    if not messages:
        raise VaultError('there is no message; give JSON such as {"role": "user", "content": "Hi"}')
    return messages


@_with_memory
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Most hits.")
@click.option("--budget", type=click.IntRange(1), help="Most tokens.")
@click.option("--since", metavar="TIME", help="Nothing before this ISO date or time.")
@click.option("--until", metavar="TIME", help="Nothing after it.")
@click.option("--thread", help="Only this conversation.")
@_as_of
@_recalling
def recall(memory: Memory, query: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Find the exchanges, facts and notes that fit plain words; without any, the newest."""
    hits = memory.recall(" ".join(query), **options)
    texts = (one_line("(outdated) " * hit.outdated + hit.text, 200) for hit in hits)
    rows = ((h.address, h.kind, h.at.date() if h.at else "-", next(texts)) for h in hits)
    _list(output_format, hits, ("Address", "Kind", "Date", "Text"), rows)


@_with_memory
@click.option("--budget", type=click.IntRange(1), default=2000, help="Most tokens [2000].")
@_recalling
def context(memory: Memory, query: tuple[str, ...], budget: int, output_format: str) -> None:
    """Print the facts and what fits plain words, as text for a prompt."""
    text = memory.context(" ".join(query), budget)
    emit(output_format, {"context": text}, text.splitlines())


@_with_memory
@click.argument("text")
@click.option("--at", metavar="TIME", help="Since when it holds, if not from now.")
@click.option("--replaces", metavar="ADDRESS", help="A fact that it ends, or its key or text.")
@click.option("--key", help="The earlier fact with this key is superseded.")
@click.option("--source", help="A note's path, a URL or a remark.")
@click.option("--ttl", metavar="DURATION", help="How long it holds, such as 12h, 30d or 6mo.")
def remember(memory: Memory, text: str, output_format: str, **details: Any) -> None:
    """Keep a fact, and print its address."""
    fact = memory.remember(text, **details)
    related = {"ended": fact.ended, "similar": fact.similar}
    lists = {name: [*map(_plain, facts)] for name, facts in related.items()}
    emit(output_format, _plain(fact) | lists, [fact.address])
    for name, facts in related.items() if output_format != "json" else ():
        for each in facts:
            click.echo(printable(f"{name.title()}: {each.text} ({each.address})"), err=True)


@_with_memory
@_as_of
def facts(memory: Memory, as_of: str | None, output_format: str) -> None:
    """List the facts that hold now."""
    found = memory.facts(as_of)
    rows = ((fact.address, fact.key or "-", fact.text) for fact in found)
    _list(output_format, found, ("Address", "Key", "Fact"), rows)


@_with_memory
@click.argument("name", metavar="ADDRESS_OR_KEY")
def retract(memory: Memory, name: str, output_format: str) -> None:
    """End a fact. It stays in the note, struck through."""
    ended = memory.retract(name)
    emit(output_format, [*map(_plain, ended)], [f"Retracted: {fact.text}" for fact in ended])


@_with_memory
@click.argument("text", required=False)
@click.option("--turn", metavar="ADDRESS|N", help="An exchange, or a pipeline's turn.")
@click.option("--thread", help="A whole conversation.")
@click.option("--address", help="One passage, as `recall` or an earlier `forget` names it.")
@click.option("--everything", is_flag=True, help="The user's whole folder.")
@click.option("--dry-run", is_flag=True, help="List what would go, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def forget(memory: Memory, dry_run: bool, yes: bool, output_format: str, **what: Any) -> None:
    """Remove for good all of a user's memory that holds TEXT. It cannot be undone."""
    what["turn"] = int(what["turn"]) if (what["turn"] or "").isdecimal() else what["turn"]
    if not (dry_run or yes):
        for line in _report(memory.forget(**what, dry_run=True)):
            click.echo(printable(line), err=True)
        click.echo("Forget this for good? [y/N] ", nl=False, err=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise VaultError("nothing was forgotten; answer y, or give --yes")
    result = memory.forget(**what, dry_run=dry_run)
    emit(output_format, result, _report(result))


def _report(result: "Forgotten") -> Iterator[str]:
    removed = "Would remove" if result.dry_run else "Removed"
    for verb, paths in (
        (removed, (*result.removed, *result.facts, *result.passages)),
        ("Would change" if result.dry_run else "Changed", result.changed),
        ("Still holds the text:", result.kept),
        ("Another user's, and holds the text:", result.other_users),
        ("Links to what goes, and cannot be mended from here:", result.unmended),
    ):
        yield from (f"{verb} {path}" for path in paths)
    for address, text in zip(result.near, result.near_texts, strict=True):
        yield f"Holds another form of the words, and --address erases it: {address}: {text}"
    if result.git_history:
        yield f"Git's history in {result.git_history} is not changed, and may still hold it"
    files, facts = count(len(result.removed), "file"), count(len(result.facts), "fact")
    others = f", {count(len(result.passages), 'passage')}" if result.passages else ""
    yield f"{removed} {files}{others} and {facts}"
