"""Records a coding agent's finished replies. Each waits in the cache until the vault is free."""

import pickle
import sqlite3
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from vault_tools.core.clock import parse_time
from vault_tools.core.paths import user_folder
from vault_tools.core.redaction import redact
from vault_tools.storage.state import cache_file, hold, use_database
from vault_tools.vault.vault import Vault

if TYPE_CHECKING:  # A prompt's hook records nothing as a rule, so it loads nothing that records.
    from vault_tools.features.memory.conversation_note import Item

_SCHEMA = """PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS turns (session PRIMARY KEY, at, prompt, reply_key);
    CREATE TABLE IF NOT EXISTS waiting (id INTEGER PRIMARY KEY AUTOINCREMENT, exchange)"""


class Replies:
    """One user's open prompts and waiting replies, in a cache file that `forget` deletes."""

    def __init__(self, vault: Vault, user: str) -> None:
        self._vault, self._user, self._folder = vault, user, user_folder(user)

    def _run(self, statement: str, *values: object) -> list[Any]:
        def work(database: sqlite3.Connection) -> list[Any]:
            return database.executescript(_SCHEMA).execute(statement, values).fetchall()

        return use_database(cache_file(self._vault.root, "hooks", self._folder), work, 5)

    def expect(self, session: str, prompt: str, reply_key: str = "") -> None:
        """Keep a prompt until its reply comes, as the transcript may not have it by then."""
        row = session, str(self._vault.clock()), redact(prompt)[0], reply_key
        self._run("REPLACE INTO turns VALUES (?, ?, ?, ?)", *row)

    def add(self, client: str, session: str, folder: str, transcript: str, said: list[str]) -> None:
        """Queue the exchange that has ended. `said` is its prompt and reply, as far as known."""
        from vault_tools.features.memory.conversation_note import Item, short_key
        from vault_tools.features.memory.importing import files, transcripts
        from vault_tools.features.memory.recording import About, fitting

        about, items = About(), list[Item]()
        with suppress(OSError):
            about, items = files.latest_exchanges(transcript)
        key = short_key(repr((said, [item.id for item in items if item.role == "user"])), 12)
        turn = self._run("SELECT at, prompt, reply_key FROM turns WHERE session = ?", session)
        at, prompt, last_key = turn[0] if turn else (self._vault.clock(), "", "")
        if key != last_key:  # Else the hook has fired twice.
            # Each text is cleaned as an import cleans it, which then knows it.
            prompt = "".join(transcripts._typed(said[0] or prompt))
            reply = "".join(transcripts._typed(said[1])) if client == "codex" else said[1]
            items = [item._replace(text=redact(item.text)[0]) for item in items]
            items = fitting(_completed(items, redact(prompt)[0], redact(reply)[0]))
            title = redact(about.title or "")[0] or None
            about = About(session, title, parse_time(at), client, about.project or folder)
            self._run("INSERT INTO waiting VALUES (NULL, ?)", pickle.dumps((items, about)))
            self.expect(session, "", key)

    def record(self, patience: float) -> None:
        """Record those that wait. Raises if the vault stays locked for `patience` seconds."""
        for number, data in self._run("SELECT * FROM waiting ORDER BY id"):
            from vault_tools.features.memory.recording import record
            from vault_tools.features.memory.threads import thread_key, threads_of

            with hold(self._vault.store.state_file("lock"), patience):
                pass  # Only the outermost holder finishes an interrupted commit, so let go.
            (items, about), threads = pickle.loads(data), threads_of(self._vault.root, self._folder)
            threads.refresh([key := thread_key(about.thread)])
            # Without ids, `record` would not know an exchange that was imported with them.
            stored = (" ".join(known.marks) for known in threads.exchanges_of(key))
            if not any("." in marks and all(i.mark in marks for i in items) for marks in stored):
                record(self._vault, self._user, items, about, undoable=False)
            self._run("DELETE FROM waiting WHERE id = ?", number)


def _completed(items: "list[Item]", prompt: str, reply: str) -> "list[Item]":
    """The end of a transcript, with what the client has not written there yet."""
    from vault_tools.features.memory.conversation_note import Item

    asked = "".join("".join(item.text.split()) for item in items if item.role == "user")
    answered = "".join("".join(item.text.split()) for item in items if item.mark[0] == "a")
    has_reply = answered.endswith("".join(reply.split()))
    # A slash command is written in other words than it was typed.
    has_prompt = "".join(prompt.split()) in asked or (asked and prompt.startswith("/"))
    if prompt and (not has_prompt or (items[-1].role == "assistant" and not has_reply)):
        return [Item("user", prompt), Item("assistant", reply)] if reply else []
    return items if has_reply else [*items, Item("assistant", reply)]
