import ctypes
import errno
import shutil
import sys
import threading
import time

import pytest

from tests.support import write_files
from tests.watch.process import eventually
from vault_tools import Scope, Vault, VaultError, Watcher

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")


def paths(watcher):
    return [finding.path for finding in watcher.findings]


def notices(events):
    return [event.message for event in events if event.event == "notice"]


def test_one_edit_is_one_pass_and_then_it_is_idle(make_vault, monkeypatch):
    root = make_vault({"A.md": "", "log.txt": "", ".obsidian/workspace.json": "{}"})
    write_files(root, {"Health.md": ""})
    passes = []
    check = Vault.check
    monkeypatch.setattr(Vault, "check", lambda self: passes.append(1) or check(self))
    with Watcher(root, report="Health") as watcher:
        write_files(root, {"A.md": "[[Gone]]"})
        eventually(lambda: watcher.findings)
        Vault(root).links()
        write_files(root, {"log.txt": "more", ".obsidian/workspace.json": "[]", ".git/HEAD": ""})
        time.sleep(0.7)
        assert len(passes) == 2


def test_findings_keep_their_present_lines_and_the_vaults_scope(make_vault):
    root = make_vault({"users/alice/A.md": "[[Gone]]", "users/bob/B.md": "[[Gone]]"})
    events = []
    threads = threading.active_count()
    with Watcher(Vault(root, scope=Scope(user="alice")), events.append) as watcher:
        write_files(root, {"users/alice/A.md": "\n[[Gone]]"})
        eventually(lambda: [finding.line for finding in watcher.findings] == [2])
    assert [event.event for event in events] == ["finding", "ready"]
    assert threading.active_count() <= threads
    with pytest.raises(VaultError, match="only once"):
        watcher.start()


def test_failures_reach_the_caller(root):
    with pytest.raises(VaultError, match="there is no vault"):
        Watcher(root / "nowhere").start()
    called = threading.Event()

    def callback(event):
        if event.finding:
            called.set()
            raise RuntimeError("mine")

    with pytest.raises(RuntimeError, match="mine"), Watcher(root, callback):
        write_files(root, {"A.md": "[[Gone]]"})
        assert called.wait(30)


def test_the_callback_can_stop_a_run(make_vault):
    watcher = Watcher(make_vault({"A.md": "[[Gone]]"}), lambda event: watcher.stop())
    watcher.run()
    assert paths(watcher) == ["A.md"]


@linux_only
@pytest.mark.parametrize("at_start", [True, False])
def test_polling_takes_over_at_the_inotify_limit(root, monkeypatch, at_start):
    def no_watches_left(*arguments):
        ctypes.set_errno(errno.ENOSPC)
        return -1

    def reach_limit():
        monkeypatch.setattr("watchdog.observers.inotify_c.inotify_add_watch", no_watches_left)

    events = []
    if at_start:
        reach_limit()
    with Watcher(root, events.append) as watcher:
        reach_limit()
        (root / "new").mkdir()
        eventually(lambda: notices(events))
        write_files(root, {"new/A.md": "[[Gone]]"})
        eventually(lambda: paths(watcher) == ["new/A.md"])
    assert notices(events) == [
        "inotify watch limit reached (the sysctl fs.inotify.max_user_watches raises it); "
        "polling from now on"
    ]


def test_events_that_never_come_are_made_up_for(root, monkeypatch):
    monkeypatch.setattr("vault_tools.index.feed.Feed.on_any_event", lambda self, event: None)
    monkeypatch.setattr("vault_tools.index.feed._COOKIE_SECONDS", 0.05)
    monkeypatch.setattr("vault_tools.watch.watcher._BACKSTOP_PAUSE", (0.1, 1))
    with Watcher(root) as watcher:
        write_files(root, {"A.md": "[[Gone]]"})
        eventually(lambda: paths(watcher) == ["A.md"])


@linux_only
def test_a_vault_that_goes_and_comes_back(make_vault):
    root = make_vault({"A.md": ""})
    events = []
    with Watcher(root, events.append) as watcher:
        shutil.rmtree(root)
        eventually(lambda: any("there is no vault" in text for text in notices(events)))
        write_files(root, {"B.md": "[[Gone]]"})
        eventually(lambda: paths(watcher) == ["B.md"])
    assert notices(events)[-1] == "all is in order again"
