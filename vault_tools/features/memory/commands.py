"""The `memory` commands."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from vault_tools.core.clock import format_time
from vault_tools.core.errors import VaultError, os_reason
from vault_tools.core.wording import count, one_line
from vault_tools.features.memory.importing.command import import_command
from vault_tools.features.memory.memory import Memory
from vault_tools.storage.files import decode, read_bytes
from vault_tools.terminal import (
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

F = TypeVar("F", bound=Callable[..., Any])


@click.group(commands=[import_command])
def memory_command() -> None:
    """Record, recall and forget a user's conversations and facts."""


def _for_user(command: F) -> F:
    user = click.option("--user", required=True, metavar="ID", help="Whose memory.")
    return user(vault_option(format_option()(command)))


def _recalling(command: F) -> F:
    shared = click.option("--shared/--no-shared", default=True, help="Also notes outside users/.")
    language = click.option("--language", metavar="NAME", help="In place of the vault's.")
    return click.argument("query", nargs=-1)(shared(language(_for_user(command))))


_as_of = click.option("--as-of", metavar="TIME", help="The facts that held then.")


def _plain(record: Any) -> dict[str, Any]:
    times = {
        key: getattr(record, key, None) for key in ("at", "expires_at", "started_at", "last_at")
    }
    return {**record._asdict(), **{key: format_time(at) for key, at in times.items() if at}}


@memory_command.command()
@click.argument("file", default="-")
@click.option("--at", metavar="TIME", help="When it was said, as an ISO date or time.")
@click.option("--thread", help="A name for the conversation.")
@click.option("--title", help="Default: the start of the first question.")
@click.option("--no-redact", is_flag=True, help="Keep keys, tokens and passwords as they are.")
@_for_user
def record(
    file: str, no_redact: bool, user: str, root: Path | None, output_format: str, **about: Any
) -> None:
    """Keep the chat messages in FILE or on standard input: a JSON list, or one on each line."""
    memory = Memory(user, open_memory_vault(root), redact=not no_redact)
    addresses = memory.record(_messages_in(file), **about)
    emit(output_format, {"turns": addresses}, addresses)


@memory_command.command()
@_for_user
def threads(user: str, root: Path | None, output_format: str) -> None:
    """List the conversations, the newest first."""
    found = Memory(user, open_memory_vault(root)).threads()
    if output_format == "json":
        return print_json([*map(_plain, found)])
    rows = ((t.thread, t.last_at.date(), t.exchanges, t.title, t.path) for t in found)
    return print_table(("Thread", "Last", "Exchanges", "Title", "Path"), rows)


@memory_command.command()
@click.argument("thread")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N exchanges.")
@_for_user
def messages(
    thread: str, last: int | None, user: str, root: Path | None, output_format: str
) -> None:
    """Print a conversation. As JSON, it is ready to send to a model again."""
    found = Memory(user, open_memory_vault(root)).messages(thread, last)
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


@memory_command.command()
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Most hits.")
@click.option("--budget", type=click.IntRange(1), help="Most tokens.")
@click.option("--since", metavar="TIME", help="Nothing before this ISO date or time.")
@click.option("--until", metavar="TIME", help="Nothing after it.")
@click.option("--thread", help="Only this conversation.")
@_as_of
@_recalling
def recall(query: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Find the exchanges, facts and notes that fit plain words; without any, the newest."""
    hits = _memory(options).recall(" ".join(query), **options)
    if output_format == "json":
        return print_json([*map(_plain, hits)])
    texts = (one_line("(outdated) " * hit.outdated + hit.text, 200) for hit in hits)
    rows = ((h.address, h.kind, h.at.date() if h.at else "-", next(texts)) for h in hits)
    return print_table(("Address", "Kind", "Date", "Text"), rows)


@memory_command.command()
@click.option("--budget", type=click.IntRange(1), default=2000, help="Most tokens [2000].")
@_recalling
def context(query: tuple[str, ...], budget: int, output_format: str, **options: Any) -> None:
    """Print the facts and what fits plain words, as text for a prompt."""
    text = _memory(options).context(" ".join(query), budget)
    emit(output_format, {"context": text}, text.splitlines())


def _memory(options: dict[str, Any]) -> Memory:
    """Takes its own options out."""
    user, root, shared, language = map(options.pop, ("user", "root", "shared", "language"))
    return Memory(user, open_memory_vault(root), shared=shared, language=language)


@memory_command.command()
@click.argument("text")
@click.option("--at", metavar="TIME", help="Since when it holds, if not from now.")
@click.option("--replaces", metavar="ADDRESS", help="A fact that it ends, or its key or text.")
@click.option("--key", help="The earlier fact with this key is superseded.")
@click.option("--source", help="A note's path, a URL or a remark.")
@click.option("--ttl", metavar="DURATION", help="How long it holds, such as 12h, 30d or 6mo.")
@_for_user
def remember(text: str, user: str, root: Path | None, output_format: str, **details: Any) -> None:
    """Keep a fact, and print its address."""
    fact = Memory(user, open_memory_vault(root)).remember(text, **details)
    related = {"ended": fact.ended, "similar": fact.similar}
    lists = {name: [*map(_plain, facts)] for name, facts in related.items()}
    emit(output_format, _plain(fact) | lists, [fact.address])
    for name, facts in related.items() if output_format != "json" else ():
        for each in facts:
            click.echo(printable(f"{name.title()}: {each.text} ({each.address})"), err=True)


@memory_command.command()
@_as_of
@_for_user
def facts(as_of: str | None, user: str, root: Path | None, output_format: str) -> None:
    """List the facts that hold now."""
    found = Memory(user, open_memory_vault(root)).facts(as_of)
    if output_format == "json":
        return print_json([*map(_plain, found)])
    return print_table(
        ("Address", "Key", "Fact"), ((f.address, f.key or "-", f.text) for f in found)
    )


@memory_command.command()
@click.argument("name", metavar="ADDRESS_OR_KEY")
@_for_user
def retract(name: str, user: str, root: Path | None, output_format: str) -> None:
    """End a fact. It stays in the note, struck through."""
    ended = Memory(user, open_memory_vault(root)).retract(name)
    emit(output_format, [*map(_plain, ended)], [f"Retracted: {fact.text}" for fact in ended])


@memory_command.command()
@click.argument("text", required=False)
@click.option("--turn", metavar="ADDRESS|N", help="An exchange, or a pipeline's turn.")
@click.option("--thread", help="A whole conversation.")
@click.option("--address", help="One passage, as `recall` or an earlier `forget` names it.")
@click.option("--everything", is_flag=True, help="The user's whole folder.")
@click.option("--dry-run", is_flag=True, help="List what would go, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@_for_user
def forget(
    dry_run: bool, yes: bool, user: str, root: Path | None, output_format: str, **what: Any
) -> None:
    """Remove for good all of a user's memory that holds TEXT. It cannot be undone."""
    memory = Memory(user, open_memory_vault(root))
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
    removed, changed = (
        ("Would remove", "Would change") if result.dry_run else ("Removed", "Changed")
    )
    for verb, paths in (
        (removed, (*result.removed, *result.facts, *result.passages)),
        (changed, result.changed),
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
