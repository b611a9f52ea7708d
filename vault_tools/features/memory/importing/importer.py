"""Records the chats in files, some at a time, so that a kill loses no more than the time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import require_own_folder, user_folder
from vault_tools.features.memory.conversation_note import Item
from vault_tools.features.memory.importing.chats import Chat, Omissions, exchanges_of
from vault_tools.features.memory.importing.files import UNREADABLE, chats_in, files_in
from vault_tools.features.memory.keys import copy_id, short_key
from vault_tools.features.memory.plugin import CONVERSATIONS_FOLDER
from vault_tools.features.memory.recording import About, Recorder, fitting
from vault_tools.vault.vault import Vault

_COMMIT_CHARS = 2_000_000
_LIST = ".imported-"  # Each copy of a vault keeps its own, so that they merge.
_KNOWN = "a ChatGPT or Claude.ai export, a Claude Code transcript or a Codex rollout"


class Imported(NamedTuple):
    conversations: int
    added: int  # exchanges that are new, or have grown
    known: int  # exchanges that were there, or were forgotten or deleted
    passed_over: int
    redacted: int
    reasons: dict[str, int]  # for what was passed over
    problems: list[str]


def _key(exchange: list[Item]) -> str:
    """Tells an exchange again, with too little of its text to give away what is forgotten."""
    name, text = exchange[0].id or exchange[0].at, exchange[0].text
    return short_key(f"{name} {len(text)} {short_key(text, 2)}", 12) if name else ""


@dataclass
class Importer:
    """The vault is opened only once there is something for it."""

    open_vault: Callable[[], Vault]
    user: str
    since: datetime | None = None
    redact: bool = True
    dry_run: bool = False

    def __post_init__(self) -> None:
        self._folder = f"{user_folder(self.user)}/{CONVERSATIONS_FOLDER}"
        self._omissions, self._threads = Omissions(), set[str | None]()
        self._batch: list[tuple[About, list[list[Item]]]] = []
        self._pending: set[str] = set()  # the keys of the batch's exchanges
        self._size = self._added = self._known = self._redacted = 0

    @cached_property
    def vault(self) -> Vault:
        vault = self.open_vault()
        require_own_folder(vault.root, self.user, writing=not self.dry_run)
        return vault

    @cached_property
    def _imported(self) -> set[str]:
        store = self.vault.store
        lists = (name for name in store.names_in(self._folder) if name.startswith(_LIST))
        texts = (store.read_bytes(f"{self._folder}/{name}", limit=None) or b"" for name in lists)
        return {key for text in texts for key in text.decode(errors="replace").split()}

    def run(self, paths: Sequence[Path], progress: Callable[[int, int], None]) -> Imported:
        """Raises if no path has anything to import. `progress` is given bytes."""
        omissions = self._omissions
        files = {path: files_in(path, omissions) for path in paths}
        done, total = 0, sum(file.stat().st_size for each in files.values() for file in each)
        is_refused = True
        for path in files:
            before, chats = omissions.reasons.copy(), 0
            for file in files[path]:
                for about, exchanges, read in self._read(file):
                    self._add(about, exchanges)
                    progress(done + read - 1, total)
                    chats += 1
                done += file.stat().st_size if file.exists() else 0
            reasons, omissions.file = omissions.reasons - before, str(path)
            if chats or reasons.keys() - {"unreadable", "no messages", "only a subagent's work"}:
                is_refused = False
            elif "unreadable" not in reasons:
                has = f"it has {', or '.join(reasons)}" if reasons else f"it is not {_KNOWN}"
                omissions.problems.append(f"{path}: nothing to import, as {has}")
                omissions.reasons["unreadable"] += not reasons
        self._commit()
        progress(total, total)
        if is_refused:
            more = len(omissions.problems) - 3
            raise VaultError("; ".join(omissions.problems[:3]) + f"; and {more} more" * (more > 0))
        reasons = +omissions.reasons
        counts = len(self._threads), self._added, self._known, reasons.total(), self._redacted
        return Imported(*counts, dict(reasons), omissions.problems)

    def _read(self, path: Path) -> Iterator[tuple[About, list[list[Item]], int]]:
        """Runs of exchanges, with the bytes read. An error in writing them is not caught here."""
        self._omissions.file = str(path)
        try:
            with open(path, "rb") as file:
                for chat in chats_in(file, self._omissions):
                    yield from ((chat.about, run, file.tell()) for run in self._runs(chat))
        except UNREADABLE as error:
            self._omissions.report(f"cannot be read: {error}")

    def _runs(self, chat: Chat) -> Iterator[list[list[Item]]]:
        run, size = [], 0
        for number, exchange in enumerate(exchanges_of(chat.items), 1):
            at = exchange[0].at or chat.about.at
            if self.since and at and at < self.since:
                self._omissions.reasons["before --since"] += 1
                continue
            with self._omissions.reading(f"exchange {number} of {chat.about.thread}"):
                run.append(fitting(exchange))
            if (size := size + _size(exchange)) > _COMMIT_CHARS:
                yield run
                run, size = [], 0
        yield run

    def _add(self, about: About, exchanges: list[list[Item]]) -> None:
        if not exchanges:
            return
        keys = {*map(_key, exchanges)} - {""}
        # What is in one commit is not compared with itself.
        if keys & self._pending or any(about.thread == other.thread for other, _ in self._batch):
            self._commit()
        self._batch.append((about._replace(redact=self.redact), exchanges))
        self._pending |= keys
        self._threads.add(about.thread)
        self._size += sum(map(_size, exchanges))
        if self._size > _COMMIT_CHARS or len(self._batch) >= 200:
            self._commit()

    def _commit(self) -> None:
        if not self._batch:
            return
        vault, imported = self.vault, self._imported
        recorder = Recorder(vault, self.user, lambda exchange: _key(exchange) in imported)
        result = recorder.write(self._batch, undoable=False, dry_run=self.dry_run)
        self._added, self._known = self._added + result.added, self._known + result.known
        self._redacted += result.redacted
        # After the commit, since the next run lists what a kill in between leaves out.
        if (new := self._pending - imported) and not self.dry_run:
            listing = vault.store.file(f"{self._folder}/{_LIST}{copy_id(vault.root)}")
            listing.parent.mkdir(parents=True, exist_ok=True)
            with open(listing, "ab") as file:
                file.write("".join(f"\n{key}" for key in sorted(new)).encode())
        imported |= new
        self._batch, self._pending, self._size = [], set(), 0


def _size(exchange: Iterable[Item]) -> int:
    return sum(len(item.text) + len(item.data or b"") + 200 for item in exchange)
