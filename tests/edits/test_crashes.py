"""Failures and real kills at every file operation of a move."""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial

import pytest

from tests.support import read_files, run, write_files
from vault_tools import DocumentIOError, Vault, VaultError
from vault_tools.storage import atomic
from vault_tools.storage.changes import Change, Rename
from vault_tools.storage.files import digest_of
from vault_tools.storage.journal import CONFLICTS, JOURNAL

BEFORE = {"A.md": b"a [[Kiln]]", "Kiln.md": b"[a](./A.md)", "n/B.md": b"b [[Kiln]]"}
AFTER = {"A.md": b"a [[Oven]]", "gear/Oven.md": b"[a](../A.md)", "n/B.md": b"b [[Oven]]"}
OPERATIONS = ("fsync", "replace", "unlink", "mkdir")

# Kills itself, as `kill -9` does, ahead of the given file operation.
KILLED_MOVE = """
import itertools, os, signal, sys
from vault_tools import Vault
calls = itertools.count()
def fatal(real):
    def operation(*args, **options):
        if next(calls) == int(sys.argv[2]):
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return real(*args, **options)
    return operation
for name in ("replace", "unlink"):
    setattr(os, name, fatal(getattr(os, name)))
Vault(sys.argv[1], use_cache=False).move("Kiln", "gear/Oven")
""".strip()


class Crash(BaseException):
    """Nothing catches it, so nothing is tidied."""


def intercepted(action, before_call, operations=OPERATIONS):
    """Runs `action` with `before_call(number)` ahead of each file operation. Gives their count."""
    calls = itertools.count()

    def wrap(real):
        def operation(*args, **options):
            before_call(next(calls))
            return real(*args, **options)

        return operation

    with pytest.MonkeyPatch.context() as patch, suppress(Crash, DocumentIOError):
        for name in operations:
            patch.setattr(os, name, wrap(getattr(os, name)))
        action()
    return next(calls)


def fresh(root):
    shutil.rmtree(root)
    return Vault(write_files(root, BEFORE), use_cache=False)


def move(vault):
    return lambda: vault.move("Kiln", "gear/Oven")


def failing(errors):
    def before_call(number):
        if number in errors:
            raise errors[number]

    return before_call


def full_disk():
    return OSError(errno.ENOSPC, "No space left on device")


def crash_at_replace(vault, number):
    """The journal is replace 0; then come A.md, Kiln.md, n/B.md and the rename."""
    intercepted(move(vault), failing({number: Crash()}), ["replace"])


def outcome(vault):
    vault.recover()
    files = read_files(vault.root)
    assert files in (BEFORE, AFTER)
    assert (vault.root / "gear").exists() == (files == AFTER)
    assert vault.check().findings == []
    return files == AFTER


@pytest.mark.parametrize("error", [full_disk, Crash])
def test_a_failure_at_each_step(root, error):
    steps = intercepted(move(fresh(root)), failing({}))
    outcomes = set()
    for step in range(steps):
        intercepted(move(vault := fresh(root)), failing({step: error()}))
        outcomes.add(outcome(vault))
    assert outcomes == {False, True}


@pytest.mark.parametrize("error", [full_disk, Crash])
def test_a_second_failure_while_undoing(root, error):
    steps = intercepted(move(fresh(root)), failing({4: full_disk()}), ["replace"])
    assert steps > 5
    for step in range(5, steps):
        errors = {4: full_disk(), step: error()}
        intercepted(move(vault := fresh(root)), failing(errors), ["replace"])
        assert outcome(vault)


def test_a_crash_while_recovering(root):
    for step in range(4):
        crash_at_replace(vault := fresh(root), 1)
        intercepted(vault.recover, failing({step: Crash()}), ["replace"])
        assert outcome(vault)


def test_real_kills(root):
    outcomes = []
    for step in range(7):
        vault = fresh(root)
        assert subprocess.run([sys.executable, "-c", KILLED_MOVE, root, str(step)]).returncode
        outcomes.append(outcome(vault))
    assert outcomes == [False] + [True] * 6


def test_check_tells_and_the_next_write_finishes(root):
    crash_at_replace(vault := fresh(root), 2)
    assert "pending-journal" in [finding.rule for finding in vault.check().findings]
    vault.set_property("Oven", "done", True)
    assert read_files(root)["n/B.md"] == AFTER["n/B.md"]
    assert vault.check().findings == []
    crash_at_replace(fresh(root), 2)
    assert run("recover", "--vault", root).stdout == "Finished the interrupted change\n"
    assert read_files(root) == AFTER


def test_a_file_changed_meanwhile_is_reported_and_kept(root):
    crash_at_replace(vault := fresh(root), 2)
    write_files(root, {"n/B.md": "mine", f"{CONFLICTS}/n/B.md": "from an earlier crash"})
    vault.recover()
    assert read_files(root) == {**AFTER, "n/B.md": b"mine"}
    kept = read_files(root / CONFLICTS)
    assert kept == {"n/B.md": b"from an earlier crash", "n/B (2).md": AFTER["n/B.md"]}
    assert {finding.rule for finding in vault.check().findings} == {"recovery-conflict"}


def test_a_destination_made_meanwhile_is_kept(root):
    crash_at_replace(vault := fresh(root), 4)
    write_files(root, {"gear/Oven.md": "mine"})
    vault.recover()
    assert read_files(root) == {**AFTER, "gear/Oven.md": b"mine", "Kiln.md": AFTER["gear/Oven.md"]}
    assert "recovery-conflict" in [finding.rule for finding in vault.check().findings]


def test_a_removed_temporary_file_is_made_again(root):
    crash_at_replace(vault := fresh(root), 2)
    next(root.glob("n/.vault-tools-*")).unlink()
    (root / "gear").rmdir()
    assert outcome(vault)


def test_a_write_of_which_no_copy_is_left_is_reported(root):
    crash_at_replace(vault := fresh(root), 2)
    next(root.glob("n/.vault-tools-*")).unlink()
    (root / JOURNAL).with_suffix(".data").unlink()
    vault.recover()
    assert read_files(root) == {**AFTER, "n/B.md": BEFORE["n/B.md"]}
    assert [f.path for f in vault.check().warnings] == ["n/B.md"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("resets", [["checkout ."], ["clean -fd"], ["checkout .", "clean -fd"]])
def test_git_resets_the_files_before_recovery(root, tmp_path, resets):
    def git(command):
        options = f"--git-dir={tmp_path / 'git'}", "--work-tree=."
        subprocess.run(["git", *options, *command.split()], cwd=root, check=True)

    before = {"A.md": b"[[n/B]]", "C.md": b"[[n/B|b]]", "n/B.md": b"[[n/B]]"}
    after = {name.replace("n/", "m/"): text.replace(b"n/", b"m/") for name, text in before.items()}
    write_files(root, before)
    git("init -q")
    git("add .")
    for step in range(1, 5):
        shutil.rmtree(root)
        vault = Vault(write_files(root, before), use_cache=False)
        intercepted(partial(vault.move, "n", "m"), failing({step: Crash()}), ["replace"])
        for command in resets:
            git(command)
        recovered = vault.recover()
        assert read_files(root) == (after if recovered else before)
        assert vault.check().findings == []
        assert len(vault.store.history.entries()) == recovered
        assert not (recovered and len(resets) == 2)


def test_edits_during_a_move_survive(root):
    def person(number):
        if number == 2:  # A.md is written, and n/B.md is not.
            for name in ("A.md", "n/B.md"):
                (root / name).write_bytes((root / name).read_bytes() + b" typed")

    intercepted(move(fresh(root)), person, ["replace"])
    typed = {name: AFTER[name] + b" typed" for name in ("A.md", "n/B.md")}
    assert read_files(root) == AFTER | typed


def test_a_failed_commit_brings_back_what_it_deleted_and_drops_what_it_made(root):
    store = fresh(root).store
    steps = [Change("A.md", digest_of(BEFORE["A.md"]), None), Change("x/N.md", None, b"n")]
    commit = lambda: store.commit([*steps, Rename("n", "m")])  # noqa: E731
    assert intercepted(commit, failing({2: full_disk()}), ["replace"]) > 3
    assert read_files(root) == BEFORE
    assert not (root / "x").exists()


def test_a_file_that_another_program_holds(root, monkeypatch):
    monkeypatch.setattr(atomic, "_RETRY_DELAYS", (0, 0))
    vault = fresh(root)
    edit = lambda: vault.set_property("A.md", "k", 1)  # noqa: E731

    def held(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", held)
        with pytest.raises(DocumentIOError, match=r"cannot write A\.md.*close programs"):
            edit()
    assert read_files(root) == BEFORE
    assert intercepted(edit, failing({0: PermissionError()}), ["replace"]) == 2
    assert (root / "A.md").read_text("utf-8").startswith("---\nk: 1\n")


@pytest.mark.parametrize("destination", ["../out.md", ".git/config", 7])
def test_a_journal_that_is_not_ours(root, destination):
    vault = fresh(root)
    write_files(root, {JOURNAL: json.dumps([[destination, None, "A.md", True, None]])})
    with pytest.raises(VaultError, match="delete that file"):
        vault.recover()
    assert read_files(root) == BEFORE
