"""The `hook` command. Unasked, it tells a client only the facts and its project's conversations."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Timer

import click

from vault_tools.core.clock import format_time, system_clock
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import STATE_FOLDER, is_note, user_folder
from vault_tools.features.memory.connecting import EVENTS, own_file
from vault_tools.features.memory.connecting.waiting import Waiting
from vault_tools.features.memory.context import framed
from vault_tools.features.memory.plugin import CONVERSATION, MARKER
from vault_tools.features.memory.recall import Hit, Options, recall, shortened
from vault_tools.index.terms import fts_string, matcher_of
from vault_tools.index.text import QUICK_BYTES
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.retrieval.query import plain_query
from vault_tools.storage.atomic import write_output
from vault_tools.storage.walk import walk
from vault_tools.terminal import open_memory_vault, print_json, vault_option
from vault_tools.vault.vault import Vault

_SECONDS, _BACKGROUND_SECONDS = 8, 900
_BUDGET = 1800  # tokens, within Codex's 2,500 and Claude Code's 10,000 characters


@click.command()
@click.argument("client", type=click.Choice(EVENTS))
@click.option("--user", default="", metavar="ID", help="Whose memory.")
@click.option("--background", is_flag=True, hidden=True)
@vault_option
def hook_command(client: str, user: str, background: bool, root: Path | None) -> None:
    """Answer the event that a connected client gives on standard input. Always exits with 0."""

    def give_up() -> None:
        _log(client, "failure", "out of time; what waits is recorded later")
        if not background:
            _go_on_in_background()
        os._exit(0)  # A commit that is cut short is finished by the next.

    (timer := Timer(_BACKGROUND_SECONDS if background else _SECONDS, give_up)).start()
    try:
        vault = Vault(root) if root else open_memory_vault(None)
        if background:  # Do what a hook could not wait for: the vault's lock, and the index.
            _record(Waiting(vault, user), _BACKGROUND_SECONDS / 2)
            recall(vault, user, "index", Options(), lambda *_: False)
        else:
            _answer(client, vault, user)
    except Exception as error:
        _log(client, "failure", f"{type(error).__name__}: {error}")
    finally:
        timer.cancel()


def _answer(client: str, vault: Vault, user: str) -> None:
    given = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
    given = {key: str(given[key] or "").encode(errors="replace").decode() for key in given}
    event, session, folder = given["hook_event_name"], given["session_id"], given["cwd"]
    # Gemini CLI may put what we gave at the start in front of the prompt.
    prompt = re.sub(r"(?s)\A<hook_context>.*?</hook_context>\s*", "", given.get("prompt", ""))
    (start, asked, ended), waiting, text = EVENTS[client], Waiting(vault, user), ""
    if event == asked:
        waiting.expect(session, prompt)
    elif event == ended:
        from vault_tools.features.memory.connecting.replies import add_reply

        add_reply(waiting, client, given, prompt)
    elif event != start:
        raise VaultError(f"{event} is not an event that `connect` sets up")
    vault.require_folder()
    try:
        _record(waiting, 0.5)
    except VaultError as error:
        _log(client, "failure", f"a reply waits to be recorded: {error}")
        _go_on_in_background()
    may_tell = not (vault.root / STATE_FOLDER / MARKER).exists()  # No `forget` is under way.
    if may_tell and event == start:
        from vault_tools.features.memory.facts import current_facts  # Too slow for each prompt.

        text = framed(current_facts(vault, user)[::-1], _last_done(vault, user, folder), _BUDGET)
    elif may_tell and event == asked and len(prompt.encode()) > 9:  # "Go on" asks for nothing.
        text = framed((), _fitting(vault, user, folder, prompt[:2000], session), _BUDGET)
    if text:
        print_json({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
    if (event == start or (event == asked and not text)) and _is_large(vault):
        _go_on_in_background()  # There may be no index yet.
    _log(client, "success", f"{event}, with {len(text):,} characters added")


def _record(waiting: Waiting, patience: float) -> None:
    """A prompt's hook has nothing to record as a rule, and then loads nothing that records."""
    if waiting.run("SELECT id FROM waiting"):
        from vault_tools.features.memory.connecting.replies import record_replies

        record_replies(waiting, patience)


def _is_large(vault: Vault) -> bool:
    files = walk(str(vault.root)).files
    return sum(files[path][0] for path in files if is_note(path)) > QUICK_BYTES


def _last_done(vault: Vault, user: str, folder: str) -> Iterator[Hit]:
    """The last exchange of each of the project's three latest conversations. It needs no index."""
    from vault_tools.features.memory.threads import Threads

    threads = Threads(vault.root, user_folder(user), lambda project: _is_about(project, folder))
    threads.refresh()
    for thread in threads.listing()[:3]:
        path = threads.kept_in(thread.thread)[-1].path
        note = vault.document(path, CONVERSATION)
        for last in [each for each in (note.passages() if note else ()) if each.thread][-1:]:
            hit = Hit(f"{path}#{last.fragment}", path, "last done", last.text, last.at, 0)
            yield shortened(hit, 250, "")


def _fitting(vault: Vault, user: str, folder: str, prompt: str, session: str) -> list[Hit]:
    """What fits a prompt well, among the facts and the project's other conversations."""
    if vault.index.is_cold() and _is_large(vault):
        return []
    view, own, threads = vault.view(), f"{user_folder(user)}/", {}
    for path in (path for path in view.files if path.startswith(own)):
        properties = PropertyReader(view.properties(path))
        if _is_about(properties.text("project"), folder):
            threads[path] = properties.text("thread") or ""
    others, language = {*threads.values()} - {session}, vault.indexing.language
    options = Options(5, 1200, threads=others, kinds=("fact", "turn"), may_build=False)
    hits = recall(vault, user, prompt, options, lambda *_: False)
    hits = [hit for hit in hits if hit.path in threads or hit.kind == "fact"]
    # `support` is low for any hit in a small memory, where most of a prompt's words are new.
    words = plain_query(prompt, rephrased=False, language=language).words
    with matcher_of((hit.text for hit in hits), language) as matching:
        held = [at for word in words for at in matching(fts_string(word, language))]
    enough = max(len(words) / 3, min(len(words) / 2, 2), 1)
    return [hit for at, hit in enumerate(hits) if hit.support >= 0.5 or held.count(at) >= enough]


@cache
def _is_about(project: str | None, folder: str) -> bool:
    with suppress(OSError, ValueError):  # A person may have typed anything there.
        return bool(project and os.path.isabs(project) and _root_of(project) == _root_of(folder))
    return False


@cache
def _root_of(folder: str) -> Path:
    """The git repository that holds a folder, unless that holds the home folder; or else itself."""
    path = Path(folder).resolve()
    above = (each for each in (path, *path.parents) if not Path.home().is_relative_to(each))
    return next((each for each in above if (each / ".git").exists()), path)


def _go_on_in_background() -> None:
    """Run this command again, unwaited. With -P, no module comes from the project's folder."""
    words = [sys.executable, "-P", "-m", "vault_tools", *sys.argv[1:], "--background"]
    null, flags = subprocess.DEVNULL, getattr(subprocess, "CREATE_NO_WINDOW", 0)
    subprocess.Popen(words, -1, None, null, null, null, start_new_session=True, creationflags=flags)


def _log(client: str, kind: str, message: str) -> None:
    with suppress(OSError, VaultError):
        log, lines = own_file(client, f"{kind}.log")
        line = f"{format_time(system_clock())} {' '.join(message.split()):.500}\n"
        write_output(log, "\n".join([*lines[-99:], line]))
