"""Keeps a vault's findings current, and announces those that appear and clear."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread, current_thread
from typing import Any, Literal, NamedTuple, Self

from vault_tools.core.errors import SettingsError, VaultError, warn
from vault_tools.core.findings import Finding
from vault_tools.core.paths import folder_of, is_hidden, is_scanned
from vault_tools.storage.journal import CONFLICTS, JOURNAL
from vault_tools.vault.settings import CONFIGURATION_FILES
from vault_tools.vault.vault import Vault, as_vault
from vault_tools.watch.health import HealthReport


class WatchEvent(NamedTuple):
    """One thing that a `Watcher` reports.

    `finding` and `resolved` carry a finding, `notice` a message, and `ready` nothing.
    """

    event: Literal["finding", "resolved", "ready", "notice"]
    finding: Finding | None = None
    message: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The event as flat JSON values, with its finding's fields or its message."""
        if self.finding:
            return {"event": self.event, **self.finding._asdict()}
        return {"event": self.event} | ({"message": self.message} if self.message else {})


def differences(old: list[Finding], new: list[Finding]) -> list[WatchEvent]:
    """The events that lead from `old` to `new`. A finding that only moved gives none."""
    if old == new:
        return []
    return [
        *(WatchEvent("resolved", finding) for finding in _surplus(old, new)),
        *(WatchEvent("finding", finding) for finding in _surplus(new, old)),
    ]


def _surplus(findings: list[Finding], others: list[Finding]) -> Iterator[Finding]:
    left = Counter((other.identity, other.severity) for other in others)
    stayed = {(other.identity, other.position) for other in others}
    # Of several that read alike, those that kept their place are not the ones meant.
    for finding in sorted(findings, key=lambda each: (each.identity, each.position) not in stayed):
        left[finding.identity, finding.severity] -= 1
        if left[finding.identity, finding.severity] < 0:
            yield finding


# Without a hint there is a pass all the same, since events can be lost in silence. Each pair is
# the shortest pause in seconds, and the pause as a multiple of what an idle pass costs.
_BACKSTOP_PAUSE = (10.0, 300)
_POLLING_PAUSE = (0.5, 10)

# A batch is settled after this much quiet, or this long after it began if writes never pause.
_SETTLE_SECONDS = 0.08
_LONGEST_BATCH_SECONDS = 1.0
# On Windows a wait does not end on Ctrl-C.
_LONGEST_WAIT_SECONDS = 0.5

_OTHER_INPUTS = {*CONFIGURATION_FILES, *map(folder_of, CONFIGURATION_FILES), JOURNAL}


def _batch(hints: SimpleQueue[str], timeout: float) -> set[str]:
    """The next settled batch of paths. Empty if nothing happened within `timeout`."""
    paths: set[str] = set()
    deadline = time.monotonic() + timeout
    while not paths and (left := deadline - time.monotonic()) > 0:
        with suppress(Empty):
            paths.add(hints.get(timeout=min(left, _LONGEST_WAIT_SECONDS)))
    deadline = time.monotonic() + _LONGEST_BATCH_SECONDS
    with suppress(Empty):
        while paths and time.monotonic() < deadline:
            paths.add(hints.get(timeout=_SETTLE_SECONDS))
    return paths


class Watcher:
    """Calls `callback` with a `WatchEvent` as each finding appears or clears.

    `run` blocks. `start`, or a `with` block, watches in a thread, from which the callback is
    then called. `report` names a note to keep current. `poll` does without the system's events.
    """

    def __init__(
        self,
        vault: str | os.PathLike[str] | None = None,
        callback: Callable[[WatchEvent], object] | None = None,
        *,
        report: str | os.PathLike[str] | None = None,
        poll: bool = False,
    ) -> None:
        given = as_vault(vault)
        self._vault = Vault(
            given.root,
            clock=given.clock,
            scope=given.scope,
            use_cache=given.use_cache,
            on_bad_settings=self._on_bad_settings,
            live=not poll,
        )
        self._callback = callback or (lambda event: None)
        self._report = None if report is None else HealthReport(self._vault, report)
        self._polling = poll
        self._hints: SimpleQueue[str] = SimpleQueue()  # paths that may have changed; "" is any path
        self._feed = self._vault.index.feed
        if self._feed:
            self._feed.listener = self._on_event
        self._findings: list[Finding] = []
        self._problems: dict[str, None] = {}  # as a set that keeps their order
        self._announced_problems: dict[str, None] = {}
        self._idle_cost = 0.0
        self._started = False
        self._ready, self._stopping = Event(), Event()
        self._thread: Thread | None = None
        self._crash: BaseException | None = None

    @property
    def findings(self) -> list[Finding]:
        """The vault's findings as of the last pass, with their present lines."""
        return list(self._findings)

    def run(self) -> None:
        """Watch until `stop` is called. Only a first pass that fails raises `VaultError`."""
        if self._started:
            raise VaultError("a Watcher runs only once; make a new one")
        self._started = True
        self._vault.require_folder()
        # A watch that cannot start must not leave a report behind.
        self._vault.plugins.require_complete()
        _ = self._vault.settings
        try:
            self._publish(self._check())
            self._callback(WatchEvent("ready"))
            self._ready.set()
            while not self._stopping.is_set():
                self._await_change()
        finally:
            self._vault.close()

    def start(self) -> Self:
        """Watch in a thread, and return this watcher once its first pass is done."""
        if self._started:
            raise VaultError("a Watcher runs only once; make a new one")
        self._thread = Thread(target=self._run_in_thread, name="vault-watcher", daemon=True)
        self._thread.start()
        self._ready.wait()
        if self._crash:
            self.stop()
        return self

    def stop(self) -> None:
        """End the watch. If the callback raised in the thread, that is raised here."""
        self._stopping.set()
        self._hints.put("")
        if self._thread and self._thread is not current_thread():
            self._thread.join()
            crash, self._crash = self._crash, None
            if crash:
                raise crash

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _run_in_thread(self) -> None:
        try:
            self.run()
        except BaseException as error:
            self._crash = error
            if self._ready.is_set():
                warn(f"the watcher of {self._vault.root} has stopped: {error!r}")
        finally:
            self._ready.set()

    def _on_event(self, path: str, only_content: bool) -> None:
        matters = not only_content or is_scanned(path)
        if path in _OTHER_INPUTS or path.startswith(CONFLICTS) or (matters and not is_hidden(path)):
            self._hints.put(path)

    def _await_change(self) -> None:
        shortest, multiple = _POLLING_PAUSE if self._polling else _BACKSTOP_PAUSE
        paths = _batch(self._hints, max(shortest, multiple * self._idle_cost))
        if self._stopping.is_set():
            return
        if self._report and paths == {self._report.path} and self._report.is_current():
            return
        began = time.perf_counter()
        if not paths:
            self._vault.index.walk_next_time()
        findings = self._check()
        if not paths and differences(self._findings, findings):
            # Nothing says that this change has settled, so it is seen twice before it is told.
            self._hints.put("")
            return
        self._publish(findings)
        if not paths:
            # One pass that had much to read must not stretch the pause.
            self._idle_cost = min(time.perf_counter() - began, 2 * self._idle_cost or 0.1)

    def _check(self) -> list[Finding]:
        findings, self._problems = self._findings, {}
        if self._report:
            with self._surviving():
                self._report.ensure_exists()
        with self._surviving():
            findings = self._vault.check().findings
        if not self._polling and self._feed and (reason := self._feed.failure):
            self._polling = True
            self._callback(WatchEvent("notice", message=f"{reason}; polling from now on"))
        return findings

    def _publish(self, findings: list[Finding]) -> None:
        if self._report:
            with self._surviving():
                self._vault.require_folder()
                shown = None
                while shown != list(self._problems):  # The write may itself meet bad settings.
                    self._report.update(findings, shown := list(self._problems))
        messages = [text for text in self._problems if text not in self._announced_problems]
        if self._announced_problems and not self._problems:
            messages.append("all is in order again")
        events = [WatchEvent("notice", message=message) for message in messages]
        events += differences(self._findings, findings)
        self._findings, self._announced_problems = findings, self._problems
        for event in events:
            self._callback(event)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Once the watch is under way, a failure is a notice, and the next pass tries again."""
        try:
            yield
        except VaultError as error:
            if not self._ready.is_set():
                raise
            self._problems.setdefault(str(error))

    def _on_bad_settings(self, error: SettingsError) -> None:
        self._problems.setdefault(f"{error} (the last good settings stay in force)")
