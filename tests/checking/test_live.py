"""A live vault answers as a fresh one does, at once, and without walking."""

import ctypes
import logging
import os
import random
import shlex
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from watchdog.observers.api import BaseObserver

from tests.support import symlink, write_files
from vault_tools import Plugin, Rule, Scope, TurnManager, Vault
from vault_tools.checks import engine
from vault_tools.index import feed, index
from vault_tools.vault.plugins import Registry, installed_plugins

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")

FOLDERS = ["a", "b", "a/b", "xb", "users/ann", "users/ann/a", "users/bob"]
NAMES = ["Kiln.md", "Kilns.md", "Clay.md", "Glaze.md", "p.png", "p.png.md", "Map.canvas"]
NAMES += ["kiln.md", "Clay (conflicted copy).md", "p.sync-conflict-20310509-101500-ABCDEFG.png"]
LINES = [
    "# Firing",
    "## Cone",
    "stoneware shrinks ^size",
    "porcelain is fired twice",
    "[[Kiln]] [[b/Kiln#Firing]] [[users/bob/Clay]]",
    "[[Clay#^size]] ![[p.png]] [[a/p.png]]",
    "[up](../Glaze.md#Cone) [here](./Kiln.md) [[/Clay]]",
    "[[Oven]] [[Glazes]] [[Map.canvas]]",
    "[k](./Kiln.md) | [[Kiln|k]]",
    "[k](b/Kiln.md) | [[b/Kiln|k]] [x](Kiln#Firing ) cone[^6]",
    '<img src="p.png"> <a href="b">b</a> <a href="b/Glaze.md#cone">g</a>',
    "[g]: ../Clay.md#^size\n\n```ad-note\n[[Glaze#Cone]] [[Oven]]\n```",
]
PROPERTIES = ["aliases: [Oven]", "doc_type: vault-health", "[", "up: [[Glaze]]", 'a: "![[p.png]]"']
HEADS = ["", "", *(f"---\n{line}\n---\n" for line in PROPERTIES)]


class Outsider:
    """Changes a vault as editors, sync clients and git do."""

    def __init__(self, root, seed):
        self.root, self.elsewhere = root, root.parent / "elsewhere"
        self.elsewhere.mkdir()
        self.chance = random.Random(seed)
        self.commits = []
        self.by_git = [self.commit, self.check_out] if shutil.which("git") else []
        if self.by_git:
            self.git("init", "-q")

    def git(self, *words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *identity, *words], cwd=self.root, text=True).strip()

    def folder(self):
        return self.root / self.chance.choice(FOLDERS)

    def file(self):
        file = self.chance.choice([self.root, self.folder(), self.folder()])
        file.mkdir(parents=True, exist_ok=True)
        return file / self.chance.choice(NAMES)

    def content(self, file):
        if file.suffix == ".canvas":
            return b'{"nodes": [{"id": "1", "type": "file", "file": "a/Kiln.md"}]}'
        if self.chance.random() < 0.03:
            return b"\xff\xfe\x00"
        return (self.chance.choice(HEADS) + "\n\n".join(self.chance.sample(LINES, 4))).encode()

    def write(self):
        (file := self.file()).write_bytes(self.content(file))

    def save_atomically(self):
        draft = (file := self.file()).with_name(".draft")
        draft.write_bytes(self.content(file))
        os.replace(draft, file)

    def delete(self):
        self.file().unlink()

    def rename(self):
        os.replace(self.file(), self.file())

    def remove_folder(self):
        shutil.rmtree(self.folder())

    def rename_folder(self):
        os.rename(self.folder(), self.folder())

    def move_out(self):
        os.rename(self.folder(), self.elsewhere / str(self.chance.random()))

    def move_in(self):
        os.rename(self.chance.choice(sorted(self.elsewhere.iterdir())), self.folder())

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Save")
        self.commits.append(self.git("rev-parse", "HEAD"))

    def check_out(self):
        self.git("checkout", "-q", "-f", "--detach", self.chance.choice(self.commits))

    def act(self):
        files = [self.write] * 5 + [self.save_atomically, self.delete, self.rename] * 2
        folders = [self.remove_folder, self.rename_folder, self.move_out, self.move_in]
        rare = self.chance.random() < 0.04
        with suppress(OSError, IndexError):
            self.chance.choice([*folders, *self.by_git] if rare else files)()


def answers(vault):
    files = vault.files()
    backlinks = [vault.backlinks(path) for path in files if path.endswith("Kiln.md")][:3]
    return files, vault.check(), backlinks, vault.search("fired stoneware oven", limit=99)


@pytest.fixture
def walks(monkeypatch):
    """One item for each walk of a whole vault."""
    seen, walk = [], index.walk

    def counted(root, only=None):
        seen.extend([root] if only is None else [])
        return walk(root, only)

    monkeypatch.setattr(index, "walk", counted)
    return seen


@pytest.mark.parametrize("scope", [None, Scope(user="ann")], ids=["whole", "one user"])
def test_live_equals_fresh_after_random_changes(root, scope):
    outsider = Outsider(root, seed=int(os.environ.get("LIVE_SEED", 11)))
    with Vault(root, scope=scope, live=True) as live:
        for _ in range(int(os.environ.get("LIVE_ROUNDS", 70))):
            for _ in range(outsider.chance.choice([1, 1, 2, 20])):
                outsider.act()
            assert answers(live) == answers(Vault(root, scope=scope, use_cache=False))


def test_kept_results_equal_fresh_ones_in_the_next_process(root):
    outsider = Outsider(root, seed=5)
    for _ in range(120):
        outsider.act()
        assert Vault(root).check() == Vault(root, use_cache=False).check()


def test_no_call_walks_and_nothing_is_left(make_vault, walks):
    root = make_vault({"A.md": "[[B#One]]"})
    threads = threading.active_count()
    with Vault(root, live=True) as vault:
        assert len(vault.check().findings) == 1
        write_files(root, {"new/deep/B.md": "# One\nkiln"})
        assert vault.check().findings == [] and len(vault.backlinks("B")) == 1
        assert [hit.path for hit in vault.search("kiln")] == ["new/deep/B.md"]
        assert len(walks) == 1 and sorted(os.listdir(root)) == ["A.md", "new"]
    assert threading.active_count() <= threads and not vault.live
    write_files(root, {"C.md": ""})
    assert "C.md" in vault.files()


def test_a_new_turn_checks_only_itself_and_what_links_to_it(root, clock, monkeypatch):
    write_files(root, {"Next.md": "[[turn_000021/context]]", "Typo.md": "[[Nxet]]"})
    with Vault(root, live=True) as vault:
        turns = TurnManager("ann", vault, clock=clock)
        for number in range(20):
            turns.create_turn(f"Question {number}")
        assert [finding.path for finding in vault.check().findings] == ["Next.md", "Typo.md"]
        checked, run = [], engine._run
        monkeypatch.setattr(engine, "_run", lambda *a: checked.append(a[3]) or run(*a))
        turns.create_turn("One more")
        assert [finding.path for finding in vault.check().findings] == ["Typo.md"]
        notes = [path for path in checked if path.endswith(".md")]
        assert notes == ["Next.md", "users/ann/turns/turn_000021/context.md"]


@pytest.mark.parametrize("uses_file_list", [True, False])
def test_a_plugins_rule_runs_again_for_a_new_file(make_vault, monkeypatch, uses_file_list):
    checked, registry = [], Registry()
    rule = Rule("seen", "warning", "", lambda c: checked.append(c.path) or (), cacheable=True)
    rule = rule if uses_file_list else rule._replace(uses_file_list=False)
    registry.add("core", "", lambda: installed_plugins().plugins[0][0])
    registry.add("mine", "", lambda: Plugin("mine", rules=(rule,)))
    monkeypatch.setattr("vault_tools.vault.settings.installed_plugins", lambda: registry)
    with Vault(make_vault({"A.md": ""}), live=True) as vault:
        vault.check()
        make_vault({"B.md": ""})
        vault.check()
    assert checked == (["A.md", "A.md", "B.md"] if uses_file_list else ["A.md", "B.md"])


@linux_only
def test_events_that_overflow_the_queue(make_vault, walks):
    root = make_vault({"A.md": "[[B]]", "x.txt": "", "y.txt": ""})
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text("utf-8"))
    if room > 200_000:
        pytest.skip("the system's event queue is too long to fill")
    burst = (
        f"import os; os.chdir({str(root)!r}); "
        f"[os.utime(name) for name in ['x.txt', 'y.txt'] * {room}]; "
        "os.mkdir('lost'); open('lost/B.md', 'w').close()"
    )
    with Vault(root, live=True) as vault:
        assert vault.check().findings
        # This call keeps the interpreter's lock, so no thread of ours reads events meanwhile.
        assert ctypes.PyDLL(None).system(shlex.join([sys.executable, "-c", burst]).encode()) == 0
        assert vault.check().findings == []
        assert len(walks) == 2
        write_files(root, {"lost/B.md": "[[Gone]]"})
        assert [finding.path for finding in vault.check().findings] == ["lost/B.md"]


def test_second_names_of_a_file(make_vault, tmp_path):
    root = make_vault({"A.md": "", "B.md": ""})
    outside = write_files(tmp_path / "outside", {"C.md": "", "D.md": ""})
    with Vault(root, live=True) as vault:
        vault.check()
        symlink(root / "soft.md", "A.md")
        symlink(root / "far.md", outside / "C.md")
        symlink(root / "later.md", outside / "E.md")
        os.link(root / "B.md", root / "hard.md")
        os.link(outside / "D.md", root / "D.md")
        vault.check()
        for file in (root / "A.md", root / "hard.md", *(outside / f"{name}.md" for name in "CDE")):
            file.write_bytes(b"[[Gone]]")
        assert [finding.path for finding in vault.check().errors] == vault.files()
        assert len(vault.files()) == 7


@pytest.mark.parametrize("cause", ["symlink", "read-only", "silence", "network"])
def test_it_walks_and_says_so_once(make_vault, tmp_path, monkeypatch, caplog, cause):
    folder = root = make_vault({"A.md": ""})
    if cause == "symlink":
        folder = write_files(tmp_path / "outside", {"B.md": ""})
        symlink(root / "linked", folder)
    elif cause == "silence":
        monkeypatch.setattr(feed.Feed, "on_any_event", lambda self, event: None)
        monkeypatch.setattr(feed, "_COOKIE_SECONDS", 0.02)
    elif cause == "network":
        monkeypatch.setattr(feed, "_shared_mount", str)
    scope = Scope(writable=()) if cause == "read-only" else None
    with caplog.at_level(logging.WARNING), Vault(root, scope=scope, live=True) as vault:
        for number in range(5):
            write_files(folder, {f"{number}.md": "[[Gone]]"})
            assert len(vault.check().findings) == number + 1
    assert caplog.text.count("each call walks the vault") == 1


def test_new_settings_apply_at_once(make_vault):
    with Vault(make_vault({"A.md": "[[Gone]]"}), live=True) as vault:
        assert vault.check().errors
        make_vault({"vault-tools.toml": '[severity]\nmissing-file = "warning"'})
        assert vault.check().warnings and not vault.check().errors


def test_threads_share_a_vault_and_each_hears_of_its_own_findings(make_vault):
    root = make_vault({"Hub.md": "# Log\n"})

    def work(name):
        tools = {tool.__name__: tool for tool in vault.tools()}
        for number in range(12):
            note = f"{name}{number}"
            receipt = tools["create_note"](note, f"[[Hub#Log]] [[Gone {note}]] word{note}")
            assert [finding.path for finding in receipt.findings] == [f"{note}.md"]
            assert [hit.path for hit in vault.search(f"word{note}")] == [f"{note}.md"]
            vault.append_section("Hub", "Log", f"- [[{note}]]")
            vault.move(note, f"moved/{note} too")

    with Vault(root, live=True) as vault, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
        assert len(vault.backlinks("Hub")) == 48
        assert vault.check() == Vault(root, use_cache=False).check()


def test_closing_does_not_wait_for_a_stop_that_hangs(make_vault, monkeypatch):
    next_event, stop, stopped = threading.Event(), BaseObserver.stop, []
    monkeypatch.setattr("vault_tools.index.feed._STOP_SECONDS", 0.01)
    monkeypatch.setattr(
        BaseObserver, "stop", lambda self: (next_event.wait(20), stop(self), stopped.append(self))
    )
    with Vault(make_vault({"A.md": ""}), live=True) as vault:
        vault.files()
    assert not stopped
    next_event.set()
    make_vault({"B.md": ""})
    assert vault.files() == ["A.md", "B.md"]
