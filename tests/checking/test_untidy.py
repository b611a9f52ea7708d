"""Files as people really save them, odd file systems, and input past the limits."""

import os
import subprocess
import sys
import unicodedata

import pytest

from tests.support import COMMAND, run_json, write_files
from vault_tools import Vault
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.index import scans as entries

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs named pipes")

NOTE = '---\nup: "[[Café]]"\n---\n# Thé\n\ntext ^b\n\n[[Café#Thé]] [[#^b]] [[Gone]]\n'
SAVES = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "lone cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "trailing spaces": lambda text: text.replace("\n", " \n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
}


def found(vault):
    return [(f.rule, f.path, f.line) for f in Vault(vault).check().findings]


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_ways_of_saving(make_vault, save):
    settings = save('# é\n[severity]\nmissing-file = "warning"\n')
    vault = make_vault({"🍵 x/Café.MD": save(NOTE), "vault-tools.toml": settings})
    assert found(vault) == [("missing-file", "🍵 x/Café.MD", 8)]
    assert Vault(vault).check().passed()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("B.md", "# é\n".encode() + b"\xe9", "line 2 is not valid UTF-8"),
        ("B.md", "# Title".encode("utf-16-le"), "UTF-16 without a byte order mark"),
        ("B.canvas", b'{"nodes": [', "not valid JSON"),
        ("B.canvas", b"[]", "not a JSON Canvas"),
        pytest.param("B.canvas", b"[" * 100_000, "not", id="deep"),
    ],
)
def test_unreadable_content(make_vault, name, data, cause):
    (finding,) = Vault(make_vault({"A.md": f"[[{name}#Any]]", name: data})).check().findings
    assert (finding.rule, finding.path) == ("unreadable-file", name)
    assert cause in finding.message


@pytest.mark.parametrize(
    ("error", "rule", "path"),
    [
        (OSError(5, "Input/output error"), "unreadable-file", "Kiln.md"),
        (FileNotFoundError(), "missing-file", "A.md"),
    ],
)
def test_a_read_that_fails_in_mid_scan(make_vault, monkeypatch, error, rule, path):
    vault = make_vault({"A.md": "[[Kiln#Care]]", "Kiln.md": "# Care"})
    read_bytes = entries.read_bytes

    def failing(file):
        if file.endswith("Kiln.md"):
            raise error
        return read_bytes(file)

    with monkeypatch.context() as patch:
        patch.setattr(entries, "read_bytes", failing)
        assert found(vault) == [(rule, path, 1)]
    assert found(vault) == []


def test_an_unreadable_folder(make_vault, monkeypatch):
    vault, scandir = make_vault({"shut/A.md": "", "B.md": ""}), os.scandir

    def refusing(folder):
        if str(folder).endswith("shut"):
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refusing)
    assert found(vault) == [("unreadable-file", "shut", 1)]


@posix_only
def test_symlinks_and_pipes(make_vault, tmp_path):
    vault = make_vault({"a/A.md": "[[Shared]]", "a/A (conflicted copy).md": "[[A]]"})
    shared = write_files(tmp_path / "shared", {"Shared.md": ""})
    links = {"a/up": vault, "a/top": tmp_path, "out": shared, "out/back": vault}
    for name, target in {**links, "dangling.md": "nowhere", "loop.md": "loop.md"}.items():
        (vault / name).symlink_to(target)
    os.mkfifo(vault / "pipe.md")
    assert found(vault) == [
        ("conflict-copy", "a/A (conflicted copy).md", 1),
        *(("unreadable-file", n, 1) for n in ("dangling.md", "loop.md", "pipe.md")),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf_8(make_vault):
    vault = make_vault({os.fsdecode(b"caf\xe9.md"): "[[Gone]]"})
    for _ in range(2):
        assert run_json("check", vault, code=1)["findings"][0]["path"] == "caf\udce9.md"


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_oversized_and_awkward_input_under_a_cap_on_memory_and_time(make_vault):
    openers = [
        "[",
        "[[a",
        "[a](",
        "![",
        "$a ",
        "<!--",
        "<a b ",
        "`` ` ",
        "> ",
        "- ",
        "*a ",
        "]",
        "#",
    ]
    vault = make_vault(
        {
            "long.md": ("A line of ordinary text that runs on. " * 25 + "[[long]]\n\n") * 10_500,
            "table.md": "|a|b|\n|-|-|\n" + "|[[long\\|x]]|`c`|\n" * 20_000,
            **{f"{n}.md": "x " + opener * 40_000 for n, opener in enumerate(openers)},
            "nested.md": "[ " * 40_000 + "[[long]]" * 20_000 + "](https://a.org)" * 40_000,
            "huge.md": "",
        }
    )
    os.truncate(vault / "huge.md", MAX_NOTE_BYTES + 1)
    capped = 'ulimit -v 1000000 -t 60; exec "$0" check --no-cache'
    result = subprocess.run(
        ["bash", "-c", capped, COMMAND], cwd=vault, capture_output=True, text=True
    )
    assert "huge.md:1:1: error unreadable-file: cannot be read: it is larger than" in result.stdout
    assert result.stdout.endswith("50,500 links: 1 error, 0 warnings\n")
