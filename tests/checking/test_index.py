"""The index may save time, and may never change an answer."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from vault_tools import Vault
from vault_tools.checks import engine
from vault_tools.index import index, scans, workers
from vault_tools.markdown import scanner
from vault_tools.storage.state import cache_folder

FILES = {"A.md": "[[B#One]]", "B.md": "# One"}


@pytest.fixture
def parsed(monkeypatch):
    """The paths that get parsed, with files counted as settled at once."""
    paths, scan = [], scans._scan
    monkeypatch.setattr(index, "_UNSETTLED_NS", -(10**9))
    monkeypatch.setattr(scans, "_scan", lambda *a: paths.extend(f[0] for f in a[0]) or scan(*a))
    return paths


def rules(vault):
    return [finding.rule for finding in Vault(vault).check().findings]


def test_only_what_changed_is_parsed(make_vault, parsed):
    vault = make_vault(FILES)
    assert rules(vault) == rules(vault) == []
    make_vault({"B.md": "# Other"})
    assert rules(vault) == ["missing-heading"]
    assert sorted(parsed) == ["A.md", "B.md", "B.md"]


def test_an_edit_that_keeps_size_and_times(make_vault, monkeypatch):
    vault = make_vault(FILES)
    frozen = index.walk(str(vault))
    monkeypatch.setattr(index, "walk", lambda *_: frozen)
    assert rules(vault) == []
    make_vault({"B.md": "# Two"})
    assert rules(vault) == ["missing-heading"]


@pytest.mark.parametrize("changed", ["nothing", "our source", "the parser"])
def test_an_upgrade_parses_again(make_vault, parsed, monkeypatch, tmp_path, changed):
    vault = make_vault(FILES)
    rules(vault)
    source = Path(scans.__file__)
    package = shutil.copytree(source.parents[1], tmp_path / "package")
    monkeypatch.setattr(scans, "__file__", str(package / "index" / source.name))
    if changed == "our source":
        with open(package / "markdown" / "scanner.py", "ab") as file:
            file.write(b"# Upgraded.")
    elif changed == "the parser":
        monkeypatch.setattr(scans, "parser_version", lambda: "99.0")
    monkeypatch.setattr("vault_tools.index.cache.code_version", scans.code_version.__wrapped__)
    rules(vault)
    assert len(parsed) == (2 if changed == "nothing" else 4)


def test_a_restored_cache_serves_a_clone_in_another_folder(make_vault, parsed, tmp_path):
    rules(vault := make_vault(FILES))
    assert rules(shutil.copytree(vault, tmp_path / "clone", copy_function=shutil.copy)) == []
    assert len(parsed) == 2


@pytest.mark.parametrize("damage", ["garbage", "cut", "flipped", "outdated", "busy", "unwritable"])
def test_a_bad_cache(make_vault, parsed, damage):
    vault = make_vault({**FILES, "C.md": "[[Gone]]"})
    rules(vault)
    file = cache_folder(vault.resolve()) / "index.sqlite"
    data = file.read_bytes()
    damaged = {"garbage": b"x" * 9000, "cut": data[:5000], "flipped": data.replace(b"One", b"Six")}
    if damage in damaged:
        file.write_bytes(damaged[damage])
    elif damage == "unwritable":
        shutil.rmtree(file.parent)
        file.parent.write_bytes(b"")
    with closing(sqlite3.connect(file if damage in ("outdated", "busy") else ":memory:")) as other:
        if damage == "outdated":
            other.executescript("DROP TABLE scans; CREATE TABLE scans (old)")
        other.execute("BEGIN EXCLUSIVE")
        assert rules(vault) == rules(vault) == ["missing-file"]


def test_no_cache_writes_nothing(make_vault):
    Vault(make_vault(FILES), use_cache=False).check()
    assert os.listdir(os.environ["VAULT_TOOLS_CACHE"]) == []


def test_incremental_equals_fresh(root, make_vault):
    chance = random.Random(8)
    names = [f"{folder}{name}.md" for folder in ("", "a/", "b/") for name in "XYZ"]
    lines = ["# H", "t ^b", "[[X#H]]", "[[Y#^b]]", "[[a/Z]]", "[[Alias]]", "[[Z#H]]"]
    lasting = Vault(root)
    for _ in range(150):
        name = chance.choice(names)
        if chance.random() < 0.15:
            (root / name).unlink(missing_ok=True)
        else:
            head = chance.choice(["", "---\naliases: [Alias]\n---\n"])
            make_vault({name: head + "\n\n".join(chance.sample(lines, 3))})
        assert Vault(root).check() == lasting.check() == Vault(root, use_cache=False).check()


@pytest.mark.parametrize("worker", [workers._WORKER, "import sys; sys.exit(1)"])
def test_workers_give_the_same_scan(make_vault, monkeypatch, parsed, worker):
    monkeypatch.setattr(workers, "_may_fork", lambda: False)
    vault = make_vault({f"n{n}.md": f"[[n{n + 1}#é]]\n" * 30 + "# é" for n in range(600)})
    alone = Vault(vault, use_cache=False).links()
    monkeypatch.setattr(workers, "_cores", lambda: 3)
    monkeypatch.setattr(workers, "_JOBS_PER_WORKER", 10)
    monkeypatch.setattr(workers, "_WORKER", worker)
    seen, do_here = [], workers._Work.do_here

    # This process waits for the workers, so that they get their share on a busy machine too.
    def after_the_workers(work, progress):
        for thread in threading.enumerate():
            if "_feed" in thread.name:
                thread.join()
        do_here(work, progress)

    monkeypatch.setattr(workers._Work, "do_here", after_the_workers)
    parsed.clear()
    assert Vault(vault, progress=lambda *counts: seen.append(counts)).links() == alone
    assert Vault(vault, use_cache=False).links() == alone
    assert seen[-1] == (600, 600)
    assert len(parsed) == (1200 if "sys.exit" in worker else 0)


FORKING = """
import os, sys, threading
from vault_tools import Vault
from vault_tools.index import workers

alone = Vault(sys.argv[1], use_cache=False).check()
workers._cores, workers._JOBS_PER_WORKER = lambda: 3, 10
forks, done = [], threading.Event()
os.register_at_fork(after_in_parent=lambda: forks.append(1))
if sys.argv[2] == "failing":
    workers._answer = lambda *_: 1 / 0
if sys.argv[2] == "threaded":
    threading.Thread(target=done.wait).start()
print("unflushed", end=" ")
same = Vault(sys.argv[1], use_cache=False).check() == alone
done.set()
for thread in set(threading.enumerate()) - {threading.main_thread()}:
    thread.join()
try:
    os.wait()
except ChildProcessError:
    print(same, len(forks))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forks on Linux only")
@pytest.mark.parametrize(("case", "forks"), [("plain", 2), ("failing", 2), ("threaded", 0)])
def test_forks_leave_no_trace_in_the_callers_program(make_vault, case, forks):
    vault = make_vault({f"n{n}.md": f"[[n{n + 1}#é]]\n\n# é" for n in range(400)})
    result = subprocess.run([sys.executable, "-c", FORKING, vault, case], capture_output=True)
    assert (result.stdout, result.stderr) == (f"unflushed True {forks}\n".encode(), b"")


def test_rules_that_run_beside_the_scan_give_the_same_findings(make_vault, monkeypatch):
    own = "# Gone by\n[[#Gone]]"  # Its hint needs no other note.
    texts = ["[[n1]]", "a ^x\n\nb ^x", "[[n0#Gone]]", "[[Nowhere]]", own, "---\n[\n---\n"]
    vault = make_vault({f"n{n}.md": texts[n % 6] for n in range(300)})
    alone = Vault(vault, use_cache=False).check()
    monkeypatch.setattr(workers, "_cores", lambda: 2)
    monkeypatch.setattr(workers, "_JOBS_PER_WORKER", 10)
    afterwards, settle = [], engine._KeptFindings.settle
    monkeypatch.setattr(
        engine._KeptFindings,
        "settle",
        lambda self, *a: afterwards.extend(self.stale) or settle(self, *a),
    )
    lasting = Vault(vault)
    assert lasting.check() == alone and len(alone.findings) == 250
    assert {int(path[1:-3]) % 6 for path in afterwards} == {2, 3}
    (vault / "n1.md").unlink()
    assert lasting.check() == Vault(vault).check() == Vault(vault, use_cache=False).check()


def test_a_file_that_goes_between_the_walk_and_the_first_scan(make_vault, monkeypatch):
    vault = make_vault({f"n{n}.md": "[[Gone]]" for n in range(40)} | {"Gone.md": ""})
    monkeypatch.setattr(workers, "_cores", lambda: 2)
    monkeypatch.setattr(workers, "_JOBS_PER_WORKER", 10)
    listing = index.walk(str(vault))
    monkeypatch.setattr(index, "walk", lambda *_: listing)
    (vault / "Gone.md").unlink()
    assert rules(vault) == ["missing-file"] * 40


def test_a_note_that_the_parser_fails_on_spares_the_others(make_vault, monkeypatch):
    scan = scanner.scan_properties
    monkeypatch.setattr(scanner, "scan_properties", lambda text: scan(text if text else None))
    vault = make_vault({**FILES, "Empty.md": "", "C.md": "[[B#Two]]"})
    assert rules(vault) == ["missing-heading", "unreadable-file"]
