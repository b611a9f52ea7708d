"""A user's open prompts and unrecorded replies, in a cache file that `forget` deletes."""

import sqlite3
from typing import Any, NamedTuple

from vault_tools.core.paths import user_folder
from vault_tools.core.redaction import redact
from vault_tools.index.cache import sign_cache
from vault_tools.storage.state import cache_file, use_database
from vault_tools.vault.vault import Vault

_SCHEMA = """PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS turns (session PRIMARY KEY, at, prompt, reply_key);
    CREATE TABLE IF NOT EXISTS waiting (id INTEGER PRIMARY KEY AUTOINCREMENT, exchange)"""


class Waiting(NamedTuple):
    vault: Vault
    user: str

    def run(self, statement: str, *values: object) -> list[Any]:
        def work(database: sqlite3.Connection) -> list[Any]:
            return database.executescript(_SCHEMA).execute(statement, values).fetchall()

        return use_database(cache_file(self.vault.root, "hooks", user_folder(self.user)), work, 5)

    def expect(self, session: str, prompt: str, reply_key: str = "") -> None:
        """Keep a prompt until its reply comes, as the transcript may not have it by then."""
        row = session, str(self.vault.clock()), redact(prompt)[0], reply_key
        self.run("REPLACE INTO turns VALUES (?, ?, ?, ?)", *row)
        sign_cache(self.vault.root)
