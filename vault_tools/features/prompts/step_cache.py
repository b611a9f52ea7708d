"""Steps' outputs, shared by every process that uses one vault."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from vault_tools.core.clock import describe_duration
from vault_tools.core.errors import DocumentIOError, warn
from vault_tools.index.cache import sign_cache
from vault_tools.storage.files import digest_of
from vault_tools.storage.state import cache_folder, hold, open_existing, use_database

# All that an output came from, by name: "template", "variable X", "input X", "model", "backend"
# and "prompt", in that order. The values are digests, but for the model and the backend. A stored
# one also has "via X" for each file that reached it through earlier steps, which `forget` needs.
Basis = dict[str, str]

_DATABASE_SECONDS = 30.0
# How long to wait for another process's model call before making our own.
_CALL_SECONDS = 900.0
# Of one step and user. Each set of values for its variables has an entry.
_MOST_ENTRIES = 1000
_SCHEMA = """CREATE TABLE IF NOT EXISTS steps (
    template BLOB, step BLOB, content TEXT, created TEXT, ttl INTEGER, template_sha256 TEXT,
    basis TEXT, row_sha256 TEXT, owner TEXT, variant TEXT,
    PRIMARY KEY (template, step, owner, variant))"""
_SELECT = "SELECT template, step, content, created, ttl, template_sha256, basis, row_sha256"
_OF_STEP = "template = ? AND step = ? AND owner = ?"
_ALL = f"""{_SELECT} FROM steps WHERE ? IN ('', owner)
    ORDER BY template, CAST(step AS INTEGER), rowid"""
_NEAREST = f"""{_SELECT} FROM steps WHERE rowid = (
    SELECT rowid FROM steps WHERE {_OF_STEP} ORDER BY variant = ? DESC, rowid DESC LIMIT 1)"""
_INSERT = "INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_DROP_OUTDATED = f"""DELETE FROM steps WHERE {_OF_STEP} AND (template_sha256 != ?
    OR (julianday(?) - julianday(created)) * 86400 NOT BETWEEN 0 AND ttl)"""
_DROP_OLDEST = f"""DELETE FROM steps WHERE rowid IN (
    SELECT rowid FROM steps WHERE {_OF_STEP} ORDER BY rowid DESC LIMIT -1 OFFSET ?)"""


class Entry(NamedTuple):
    template: str
    step: str
    content: str
    created: datetime
    ttl: timedelta
    basis: Basis

    def miss(self, basis: Basis, ttl: timedelta, now: datetime) -> str | None:
        """Why this cannot be used, if it cannot. It names only what the asker has given."""
        for name, value in basis.items():
            if self.basis.get(name) != value:
                has_fewer = any(key.startswith("input ") for key in self.basis.keys() - basis)
                return (
                    "an input is gone" if name == "prompt" and has_fewer else f"the {name} changed"
                )
        if now < self.created:
            return "the clock went back"
        if now - self.created >= ttl:
            return f"expired: made {describe_duration(now - self.created)} ago"
        return None


class StepCache:
    """Keeps steps' outputs, each scoped user's apart. With no user, all are listed and removed."""

    def __init__(self, root: Path, user: str | None = None) -> None:
        self._root, self.file = root, cache_folder(root) / "steps.sqlite"
        self.owner = "" if user is None else text_digest(user)

    def get(self, template: str, step: str, basis: Basis) -> Entry | None:
        """The entry for these variables, or else the last one made, which explains the miss."""
        rows = self._execute((_NEAREST, self._keys(template, step, basis)), only_warn=True)
        return _entry(*rows[0]) if rows else None

    def put(self, entry: Entry) -> None:
        """Store an output. It is already paid for, so a cache that fails only warns."""
        *of_step, variant = self._keys(entry.template, entry.step, entry.basis)
        now, ttl = entry.created.isoformat(), int(entry.ttl.total_seconds())
        digest = entry.basis["template"]
        row = *of_step[:2], entry.content, now, ttl, digest, json.dumps(entry.basis)
        self._execute(
            (_DROP_OUTDATED, (*of_step, digest, now)),
            (_INSERT, (*row, text_digest(repr(row)), self.owner, variant)),
            (_DROP_OLDEST, (*of_step, _MOST_ENTRIES)),
            only_warn=True,
        )
        sign_cache(self._root)

    def entries(self) -> list[Entry]:
        rows = self._execute((_ALL, [self.owner])) if self.file.exists() else []
        return [entry for row in rows if (entry := _entry(*row))]

    def remove(self, template: str) -> None:
        query = "DELETE FROM steps WHERE template = ? AND ? IN ('', owner)"
        self._execute((query, (_key(template), self.owner)))

    def making(self, template: str, step: str, basis: Basis) -> ExitStack:
        """Held across a model call, so that a second process waits for that call's output."""
        # Lock files are never removed, so entries share 4,096 of them.
        name, held = text_digest(repr(self._keys(template, step, basis)))[:3], ExitStack()
        # Without the lock, the worst that happens is a second call.
        with suppress(DocumentIOError, OSError):
            held.enter_context(self._lock(f"step-{name}", _CALL_SECONDS))
        return held

    def _keys(self, template: str, step: str, basis: Basis) -> tuple[bytes, bytes, str, str]:
        variables = sorted(item for item in basis.items() if item[0].startswith("variable "))
        return _key(template), _key(step), self.owner, text_digest(json.dumps(variables))

    def _lock(self, name: str, seconds: float) -> AbstractContextManager[bool]:
        self.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        return hold(self.file.with_name(f"{name}.lock"), seconds)

    def _execute(self, *statements: tuple[str, Sequence[object]], only_warn: bool = False) -> Any:
        """Run statements as one transaction, and give the rows of the last."""

        def run(database: sqlite3.Connection) -> list[Any]:
            database.execute(_SCHEMA)
            return [database.execute(*statement).fetchall() for statement in statements][-1]

        try:
            # Two processes that both found it corrupt would each delete the other's new one.
            with self._lock("steps", _DATABASE_SECONDS):
                return use_database(self.file, run, _DATABASE_SECONDS)
        except (OSError, sqlite3.Error, DocumentIOError) as error:
            problem = (
                f"the step cache in {self.file.parent} cannot be used ({error}); "
                "set VAULT_TOOLS_CACHE to a folder that can be written"
            )
            if not only_warn:
                raise DocumentIOError(problem) from error
            warn(problem)
            return []


def scrub_steps(root: Path, user: str, folder: str, holds: Callable[[str], bool]) -> list[Path]:
    """Delete the user's cached steps, and unscoped ones that read their notes or have the text.

    An output may say the same in other words. Gives the cache's file, unless that is damaged.
    """
    cache = StepCache(root, user)

    def goes(owner: str, basis: str, content: str) -> bool:
        is_spoilt = json.dumps(f"{folder}/")[1:-1] in basis or holds(content)
        return owner == cache.owner or (not owner and is_spoilt)

    with suppress(sqlite3.Error, OSError), closing(open_existing(cache.file)) as database:
        database.create_function("goes", 3, goes)
        database.executescript("DELETE FROM steps WHERE goes(owner, basis, content); VACUUM")
        return [cache.file]
    return []


def _key(name: str) -> bytes:
    """A name as bytes, since a file's need not be valid Unicode."""
    return name.encode(errors="surrogatepass")


def text_digest(text: str) -> str:
    return digest_of(_key(text))


def _entry(*row: Any) -> Entry | None:
    """The entry in a row, or None if SQLite reads it without complaint but it is damaged."""
    template, step, content, created, ttl, _, basis, checksum = row
    if text_digest(repr(row[:-1])) != checksum:
        return None
    template, step = (key.decode(errors="surrogatepass") for key in (template, step))
    made = datetime.fromisoformat(created).astimezone()
    return Entry(template, step, content, made, timedelta(seconds=ttl), json.loads(basis))
