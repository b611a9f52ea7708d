"""What goes wrong on Windows unless it is handled. All of it holds on every system."""

import os
import subprocess
import time
from datetime import datetime

import pytest

from tests.support import COMMAND, read_files, run
from vault_tools import Memory, Vault, VaultError
from vault_tools.index import index


@pytest.mark.parametrize("text", ["costs $$5, see $NAME and %NAME%", "~", "*.md"])
def test_arguments_are_literal(make_vault, text):
    root = make_vault({"A.md": "", "B.md": ""})
    run("property", "set", "A", "note", text, cwd=root, env={"NAME": "private"})
    assert Vault(root).view().note("A.md").properties == {"note": text}


def test_a_closed_pipe_is_no_error(make_vault):
    root = make_vault({"A.md": "[[Gone]]\n" * 3000})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([COMMAND, "check"], cwd=root, **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_replaced_note_of_the_same_size_and_time_is_seen(make_vault, monkeypatch):
    monkeypatch.setattr(index, "_UNSETTLED_NS", -(10**10))
    root, long_ago = make_vault({"A.md": "[[A]]", ".draft": "[[B]]"}), (time.time() - 99,) * 2
    for name in ("A.md", ".draft"):
        os.utime(root / name, long_ago)
    assert Vault(root).check().findings == []
    assert Vault(root).view().index.signatures["A.md"][3] == os.stat(root / "A.md").st_ino
    os.replace(root / ".draft", root / "A.md")
    assert len(Vault(root).check().findings) == 1


@pytest.mark.parametrize("new", ["x|y/Kiln", "x|y/", "x|y", "a/wh?t/b/Kiln"])
def test_a_move_to_an_impossible_name_gets_the_advice(make_vault, new):
    root = make_vault({"Kiln.md": ""})
    with pytest.raises(VaultError, match=r"cannot be used as a name.*Choose one without"):
        Vault(root).move("Kiln", new)
    assert list(read_files(root)) == ["Kiln.md"]


@pytest.mark.parametrize("name", ["gear\\Kiln.md", "gear\\Kiln", ".\\gear\\Kiln#Cone"])
def test_backslashes_separate_folders(make_vault, name):
    vault = Vault(
        make_vault({"gear/Kiln.md": "# Cone", "Kiln.md": "", "A.md": "[[gear/Kiln#Cone]]"})
    )
    assert len(vault.backlinks(name)) == 1
    with pytest.raises(VaultError, match="outside the vault"):
        vault.backlinks("..\\" + name)


def test_local_times_before_1970_and_after_3000(root):
    memory = Memory("ann", root)
    memory.remember("Likes tea")
    assert len(memory.recall("tea", since=datetime(1900, 1, 1), until=datetime(9000, 1, 1))) == 1
    assert len(memory.recall("tea", until=datetime(1969, 1, 1))) == 0


@pytest.mark.skipif(os.name == "nt", reason="no name holds a backslash on Windows")
def test_a_name_that_really_holds_a_backslash(make_vault):
    vault = Vault(make_vault({"a\\b.md": "", "a/b.md": ""}))
    vault.move("a\\b", "c")
    assert vault.files() == ["a/b.md", "c.md"]
