"""Steps' outputs, shared by every process that uses one vault."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple, TypeVar

from vault_tools.core.clock import describe_duration
from vault_tools.core.errors import DocumentIOError, warn
from vault_tools.storage.files import digest_of
from vault_tools.storage.state import cache_folder, hold, use_database

T = TypeVar("T")

_DATABASE_SECONDS = 30.0
# How long to wait for another process's model call before making our own.
_CALL_SECONDS = 900.0
# Of one step and user. Each set of values for its variables has an entry.
_MOST_ENTRIES = 1000
_SCHEMA = """CREATE TABLE IF NOT EXISTS steps (
    template BLOB, step BLOB, content TEXT, created TEXT, ttl INTEGER, template_sha256 TEXT,
    basis TEXT, checksum TEXT, owner TEXT, variant TEXT,
    PRIMARY KEY (template, step, owner, variant))"""
_COLUMNS = "template, step, content, created, ttl, template_sha256, basis, checksum, owner"
_OF_STEP = "template = ? AND step = ? AND owner = ?"


class Basis(NamedTuple):
    """Everything that an output came from. All but `model` and `backend` are digests."""

    template: str
    model: str
    variables: dict[str, str]
    inputs: dict[str, str]
    prompt: str
    backend: str

    @property
    def variant(self) -> str:
        return digest_of(json.dumps(self.variables, sort_keys=True).encode())


class Entry(NamedTuple):
    template: str
    step: str
    content: str
    created: datetime
    ttl: timedelta
    basis: Basis
    owner: str

    def miss(self, basis: Basis, ttl: timedelta, now: datetime) -> str | None:
        """Why this cannot be used, if it cannot. It names only what the asker has given."""
        old = self.basis
        if old.template != basis.template:
            return "the template changed"
        for kind, before, after in (
            ("variable", old.variables, basis.variables),
            ("input", old.inputs, basis.inputs),
        ):
            if changed := [name for name in after if before.get(name) != after[name]]:
                return f"the {kind} {changed[0]} changed"
        if old.inputs != basis.inputs:
            return "an input is gone"
        if old.model != basis.model:
            return "the model changed"
        if old.backend != basis.backend:
            return "the backend changed"
        if old.prompt != basis.prompt:
            return "the prompt changed"
        if now < self.created:
            return "the clock went back"
        if now - self.created >= ttl:
            return f"expired: made {describe_duration(now - self.created)} ago"
        return None


class StepCache:
    """Each scoped user has entries of their own. With no user, all are listed and removed."""

    def __init__(self, root: Path, user: str | None = None) -> None:
        self._folder = cache_folder(root)
        self._file = self._folder / "steps.sqlite"
        self.owner = "" if user is None else digest_of(user.encode(errors="surrogatepass"))

    def get(self, template: str, step: str, basis: Basis) -> Entry | None:
        """The entry for these variables, or else the last one made, which explains the miss."""
        query = (
            f"SELECT {_COLUMNS} FROM steps WHERE rowid = (SELECT rowid FROM steps "
            f"WHERE {_OF_STEP} ORDER BY variant = ? DESC, rowid DESC LIMIT 1)"
        )
        keys = *_keys(template, step), self.owner, basis.variant
        try:
            row = self._use(lambda db: db.execute(query, keys).fetchone())
        except DocumentIOError as error:
            warn(str(error))
            return None
        return _entry(row) if row else None

    def put(self, entry: Entry) -> None:
        """The output is already paid for, so a cache that fails only warns."""
        keys, now = _keys(entry.template, entry.step), entry.created.isoformat()
        row = (
            *keys,
            entry.content,
            now,
            int(entry.ttl.total_seconds()),
            entry.basis.template,
            json.dumps(entry.basis[1:]),
            digest_of(entry.content.encode()),
            entry.owner,
            entry.basis.variant,
        )

        def replace(database: sqlite3.Connection) -> None:
            database.execute(
                f"DELETE FROM steps WHERE {_OF_STEP} AND (template_sha256 != ? "
                "OR (julianday(?) - julianday(created)) * 86400 NOT BETWEEN 0 AND ttl)",
                (*keys, entry.owner, entry.basis.template, now),
            )
            marks = ", ".join("?" * len(row))
            database.execute(
                f"INSERT OR REPLACE INTO steps ({_COLUMNS}, variant) VALUES ({marks})", row
            )
            database.execute(
                f"DELETE FROM steps WHERE rowid IN (SELECT rowid FROM steps WHERE {_OF_STEP} "
                "ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (*keys, entry.owner, _MOST_ENTRIES),
            )

        try:
            self._use(replace)
        except DocumentIOError as error:
            warn(str(error))

    def entries(self) -> list[Entry]:
        if not self._file.exists():
            return []
        query = (
            f"SELECT {_COLUMNS} FROM steps WHERE ? IN ('', owner) "
            "ORDER BY template, CAST(step AS INTEGER), rowid"
        )
        rows = self._use(lambda db: db.execute(query, [self.owner]).fetchall())
        return [entry for row in rows if (entry := _entry(row))]

    def remove(self, entries: list[Entry]) -> None:
        if keys := [(*_keys(e.template, e.step), e.owner, e.basis.variant) for e in entries]:
            query = f"DELETE FROM steps WHERE {_OF_STEP} AND variant = ?"
            self._use(lambda db: db.executemany(query, keys))

    @contextmanager
    def making(self, template: str, step: str, basis: Basis) -> Iterator[None]:
        """Held across a model call, so that a second process waits for that call's output."""
        entry = b"\0".join((*_keys(template, step), f"{self.owner} {basis.variant}".encode()))
        # Lock files are never removed, so entries share 4,096 of them.
        name = digest_of(entry)[:3]
        with ExitStack() as stack:
            # Without the lock, the worst that happens is a second call.
            with suppress(DocumentIOError, OSError):
                stack.enter_context(hold(self._lock_file(f"step-{name}"), _CALL_SECONDS))
            yield

    def _lock_file(self, name: str) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return self._folder / f"{name}.lock"

    def _use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def prepared(database: sqlite3.Connection) -> T:
            database.execute(_SCHEMA)
            return work(database)

        try:
            # Two processes that both found it corrupt would each delete the other's new one.
            with hold(self._lock_file("steps"), _DATABASE_SECONDS):
                return use_database(self._file, prepared, _DATABASE_SECONDS)
        except (OSError, sqlite3.Error, DocumentIOError) as error:
            raise DocumentIOError(
                f"the step cache in {self._folder} cannot be used ({error}); "
                "set VAULT_TOOLS_CACHE to a folder that can be written"
            ) from error


def _keys(template: str, step: str) -> tuple[bytes, bytes]:
    """As bytes, since a file's name need not be valid Unicode."""
    return template.encode(errors="surrogatepass"), step.encode(errors="surrogatepass")


def _entry(row: tuple[bytes, bytes, str, str, int, str, str, str, str]) -> Entry | None:
    """None for a row that SQLite reads without complaint, but that is damaged."""
    template, step, content, created, ttl, template_digest, basis, checksum, owner = row
    try:
        model, variables, inputs, prompt, backend = json.loads(basis)
        if digest_of(content.encode()) != checksum:
            return None
        return Entry(
            template.decode(errors="surrogatepass"),
            step.decode(errors="surrogatepass"),
            content,
            datetime.fromisoformat(created).astimezone(),
            timedelta(seconds=ttl),
            Basis(template_digest, model, dict(variables), dict(inputs), prompt, backend),
            owner,
        )
    except (ValueError, TypeError, AttributeError, OverflowError):
        return None
