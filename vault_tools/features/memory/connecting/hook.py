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
from vault_tools.features.memory.connecting.replies import Replies
from vault_tools.features.memory.context import framed
from vault_tools.features.memory.plugin import CONVERSATION, MARKER
from vault_tools.features.memory.recall import Hit, Options, recall, shortened
from vault_tools.index.terms import fts_string, matcher_of
from vault_tools.index.text import QUICK_BYTES
from vault_tools.markdown.front_matter import load_properties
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
            Replies(vault, user).record(_BACKGROUND_SECONDS / 2)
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
    (start, asked, ended), replies, text = EVENTS[client], Replies(vault, user), ""
    if event == asked:
        replies.expect(session, prompt)
    elif event == ended:
        reply = given.get("last_assistant_message") or given.get("prompt_response", "")
        transcript = "" if client == "gemini" else given.get("transcript_path", "")
        replies.add(client, session, folder, transcript, [prompt, reply])
    elif event != start:
        raise VaultError(f"{event} is not an event that `connect` sets up")
    vault.require_folder()
    try:
        replies.record(0.5)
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
    files = walk(str(vault.root)).files if event == start or (event == asked and not text) else {}
    if sum(files[path][0] for path in files if is_note(path)) > QUICK_BYTES:
        _go_on_in_background()  # There may be no index yet.
    _log(client, "success", f"{event}, with {len(text):,} characters added")


def _last_done(vault: Vault, user: str, folder: str) -> Iterator[Hit]:
    """The last exchange of each of the project's three latest conversations."""
    times = _in_project(vault, user, folder, "last_at")
    for path in sorted(times, key=times.__getitem__, reverse=True)[:3]:
        note = vault.document(path, CONVERSATION)
        for last in [each for each in (note.passages() if note else ()) if each.thread][-1:]:
            hit = Hit(f"{path}#{last.fragment}", path, "last done", last.text, last.at, 0)
            yield shortened(hit, 250, "")


def _fitting(vault: Vault, user: str, folder: str, prompt: str, session: str) -> list[Hit]:
    """What fits a prompt well, among the facts and the project's other conversations."""
    threads, language = _in_project(vault, user, folder, "thread"), vault.indexing.language
    others = {*threads.values()} - {session}
    options = Options(5, 1200, threads=others, kinds=("fact", "turn"), may_build=False)
    hits = recall(vault, user, prompt, options, lambda *_: False)
    hits = [hit for hit in hits if hit.path in threads or hit.kind == "fact"]
    # `support` is low for any hit in a small memory, where most of a prompt's words are new.
    words = plain_query(prompt, rephrased=False, language=language).words
    with matcher_of((hit.text for hit in hits), language) as matching:
        held = [at for word in words for at in matching(fts_string(word, language))]
    enough = max(len(words) / 3, min(len(words) / 2, 2), 1)
    return [hit for at, hit in enumerate(hits) if hit.support >= 0.5 or held.count(at) >= enough]


def _in_project(vault: Vault, user: str, folder: str, key: str) -> dict[str, str]:
    """A property of each note about a project. `Memory.threads` is too slow for every prompt."""
    found = {}
    for path in filter(is_note, walk(str(vault.root), [user_folder(user)]).files):
        with suppress(OSError, ValueError), open(f"{vault.root}/{path}", "rb", 0) as file:
            lines = dict(re.findall(rb"\n(\w+):(.*)", file.read(4096).partition(b"\n---")[0]))
            project = _value(lines.get(b"project", b""))
            if os.path.isabs(project) and _project_of(project) == _project_of(folder):
                found[path] = _value(lines.get(key.encode(), b""))
    return found


@cache
def _value(yaml: bytes) -> str:
    return str(load_properties(f"---\nvalue:{yaml.decode()}\n---\n").get("value"))


@cache
def _project_of(folder: str) -> Path:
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
