"""The one write path."""

import errno
import os

import pytest

from tests.support import read_files, symlink, write_files
from vault_tools import ConflictError, DocumentIOError, Vault, VaultError
from vault_tools.storage.changes import Change
from vault_tools.storage.files import encode


def new_file(path, text):
    return Change(path, None, text.encode())


def rewritten(file, text):
    return Change(file.path, file.digest, encode(text, file.encoding, file.path))


@pytest.fixture
def store(make_vault):
    return Vault(make_vault({"A.md": "a", "B.md": "b"})).store


def edit(store, path, change):
    def plan():
        file = store.read(path)
        return [rewritten(file, change(file.text))], None

    store.transact(plan)


def test_a_commit_is_all_or_nothing(store):
    steps = [new_file("x/C.md", "c"), rewritten(store.read("A.md"), "new"), new_file("B.md", "no")]
    with pytest.raises(ConflictError, match=r"B\.md already exists"):
        store.commit(steps)
    assert sorted(os.listdir(store.root)) == [".vault-tools", "A.md", "B.md"]
    store.commit([*steps[:2], Change("B.md", store.read("B.md").digest, None)])
    assert read_files(store.root) == {"A.md": b"new", "x/C.md": b"c"}
    assert (store.root / ".vault-tools/.gitignore").read_bytes() == b"*\n"


def test_an_edit_starts_again_after_a_persons_save(store):
    def add_line(text):
        if text == "a":
            write_files(store.root, {"A.md": "a, and mine"})
        return text + "!"

    edit(store, "A.md", add_line)
    assert store.read("A.md").text == "a, and mine!"


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_full_disk_leaves_the_old_bytes(store, monkeypatch, call):
    def full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, call, full)
    with pytest.raises(DocumentIOError, match=r"A\.md: No space left"):
        edit(store, "A.md", str.upper)
    assert read_files(store.root) == {"A.md": b"a", "B.md": b"b"}


def test_a_vault_that_cannot_be_written(store):
    write_files(store.root, {".vault-tools": "a file where the state folder would go"})
    with pytest.raises(DocumentIOError, match="cannot write in the vault"):
        edit(store, "A.md", str.upper)
    assert Vault(store.root).check().passed()


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_edit_keeps_the_encoding(store, codec):
    write_files(store.root, {"A.md": "é".encode(codec)})
    edit(store, "A.md", lambda text: text + "ü")
    assert read_files(store.root)["A.md"] == "éü".encode(codec)


def test_text_that_the_encoding_cannot_hold_is_refused(store):
    write_files(store.root, {"A.md": b"\xe9"})
    with pytest.raises(DocumentIOError, match="save the file as UTF-8"):
        edit(store, "A.md", lambda text: text + "和")


def test_modes_and_symlinks_are_kept(store):
    (store.root / "A.md").chmod(0o640)
    mode = (store.root / "A.md").stat().st_mode
    symlink(store.root / "link.md", "A.md")
    edit(store, "link.md", str.upper)
    assert (store.root / "link.md").is_symlink() and store.read("A.md").text == "A"
    assert (store.root / "A.md").stat().st_mode == mode


@pytest.mark.parametrize("path", ["../x.md", "out/x.md"])
def test_nothing_is_written_outside(store, tmp_path, path):
    if path.startswith("out/"):
        symlink(store.root / "out", tmp_path)
    with pytest.raises(VaultError, match="outside the vault"):
        store.commit([new_file(path, "x")])
    assert not (tmp_path / "x.md").exists()
