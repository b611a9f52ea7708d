"""Records a coding agent's finished replies. Each waits in the cache until the vault is free."""

import pickle
from contextlib import suppress

from vault_tools.core.clock import parse_time
from vault_tools.core.paths import user_folder
from vault_tools.core.redaction import redact
from vault_tools.features.memory.connecting.waiting import Waiting
from vault_tools.features.memory.conversation_note import Item
from vault_tools.features.memory.importing.files import latest_exchanges
from vault_tools.features.memory.importing.transcripts import typed_parts
from vault_tools.features.memory.keys import short_key, thread_key
from vault_tools.features.memory.recording import About, fitting, record
from vault_tools.features.memory.threads import threads_of
from vault_tools.storage.state import hold


def add_reply(waiting: Waiting, client: str, event: dict[str, str], prompt: str) -> None:
    """Queue the exchange that a client's event ends. Not every client repeats the `prompt`."""
    reply = event.get("last_assistant_message") or event.get("prompt_response", "")
    session, about, items = event["session_id"], About(), list[Item]()
    if client != "gemini":
        with suppress(OSError):
            about, items = latest_exchanges(event.get("transcript_path", ""))
    key = short_key(repr(([prompt, reply], [item.id for item in items if item.role == "user"])), 12)
    turn = waiting.run("SELECT at, prompt, reply_key FROM turns WHERE session = ?", session)
    at, expected, last_key = turn[0] if turn else (waiting.vault.clock(), "", "")
    if key != last_key:  # Else the hook has fired twice.
        # Each text is cleaned as an import cleans it, which then knows it.
        prompt = "".join(typed_parts(prompt or expected))
        reply = "".join(typed_parts(reply)) if client == "codex" else reply
        items = [item._replace(text=redact(item.text)[0]) for item in items]
        items = fitting(_completed(items, redact(prompt)[0], redact(reply)[0]))
        title = redact(about.title or "")[0] or None
        about = About(session, title, parse_time(at), client, about.project or event["cwd"])
        waiting.run("INSERT INTO waiting VALUES (NULL, ?)", pickle.dumps((items, about)))
        waiting.expect(session, "", key)


def record_replies(waiting: Waiting, patience: float) -> None:
    """Record those that wait. Raises if the vault stays locked for `patience` seconds."""
    vault, threads = waiting.vault, threads_of(waiting.vault.root, user_folder(waiting.user))
    for number, data in waiting.run("SELECT * FROM waiting ORDER BY id"):
        with hold(vault.store.state_file("lock"), patience):
            pass  # Only the outermost holder finishes an interrupted commit, so let go.
        items, about = pickle.loads(data)
        threads.refresh([key := thread_key(about.thread)])
        # Without ids, `record` would not know an exchange that was imported with them.
        stored = (" ".join(known.marks) for known in threads.exchanges_of(key))
        if not any("." in marks and all(item.mark in marks for item in items) for marks in stored):
            record(vault, waiting.user, items, about, undoable=False)
        waiting.run("DELETE FROM waiting WHERE id = ?", number)


def _completed(items: list[Item], prompt: str, reply: str) -> list[Item]:
    """The end of a transcript, with what the client has not written there yet."""
    asked = "".join("".join(item.text.split()) for item in items if item.role == "user")
    answered = "".join("".join(item.text.split()) for item in items if item.mark[0] == "a")
    has_reply = answered.endswith("".join(reply.split()))
    # A slash command is written in other words than it was typed.
    has_prompt = "".join(prompt.split()) in asked or (asked and prompt.startswith("/"))
    if prompt and (not has_prompt or (items[-1].role == "assistant" and not has_reply)):
        return [Item("user", prompt), Item("assistant", reply)] if reply else []
    return items if has_reply else [*items, Item("assistant", reply)]
