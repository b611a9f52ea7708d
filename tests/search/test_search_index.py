import os
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest

from tests.support import run_json, write_files
from vault_tools import Vault


def databases():
    return list(Path(os.environ["VAULT_TOOLS_CACHE"]).glob("*/search.sqlite"))


def found(root, query, **options):
    return [hit.path for hit in Vault(root, **options).search(query)]


@pytest.fixture
def root(root):
    return write_files(root, {"A.md": "apple", "B.md": "banana"})


def test_it_is_built_on_first_use_and_left_alone_after(root):
    Vault(root).check()
    assert found(root, "apple", use_cache=False) == ["A.md"]
    assert databases() == []
    assert found(root, "apple") == ["A.md"]
    [file] = databases()
    built = file.read_bytes()
    assert found(root, "banana") == ["B.md"]
    assert file.read_bytes() == built


def test_after_any_edits_it_answers_as_a_fresh_one_does(root):
    chance = random.Random(1)
    words = ["apple ", "pear ", "窑炉", "\n## apple\n", "\n# Pear\n", "\n"]
    vault = Vault(root)
    for _ in range(40):
        file, other = (root / f"{name}.md" for name in chance.sample("ABCDE", 2))
        if file.exists() and chance.random() < 0.4:
            file.replace(other) if chance.random() < 0.5 else file.unlink()
        else:
            file.write_bytes("".join(chance.choices(words, k=8)).encode())
        query = "apple pear 窑炉"
        assert vault.search(query) == Vault(root, use_cache=False).search(query)
    assert vault.search(query)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 99,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data.replace(b"apple", b"\xff\xfe\xff\xfe\xff"),
        lambda data: data.replace(b"apple", b"maple"),
    ],
)
def test_a_corrupt_database_is_replaced(root, damage):
    expected = Vault(root).search("apple")
    [file] = databases()
    file.write_bytes(damaged := damage(file.read_bytes()))
    assert Vault(root).search("apple") == expected
    assert file.read_bytes() != damaged


def test_a_busy_database_is_not_waited_for_or_trusted(root):
    assert found(root, "cherry") == []
    write_files(root, {"A.md": "cherry"})
    with closing(sqlite3.connect(databases()[0])) as other:
        other.execute("BEGIN IMMEDIATE")
        with mock.patch("sqlite3.connect", wraps=sqlite3.connect) as connect:
            assert found(root, "cherry") == ["A.md"]
    on_disk = [call for call in connect.call_args_list if call.args[0] != ":memory:"]
    assert 0 < sum(call.kwargs["timeout"] for call in on_disk) <= 2


def test_a_cache_folder_that_cannot_be_made(root, monkeypatch):
    monkeypatch.setenv("VAULT_TOOLS_CACHE", str(root / "A.md" / "cache"))
    assert found(root, "apple") == ["A.md"]


def test_processes_that_build_it_at_once_agree(root):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run_json("search", "apple", cwd=root), range(3)))
    assert [[hit["path"] for hit in hits] for hits in results] == [["A.md"]] * 3
