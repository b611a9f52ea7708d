"""Edits of any text, and deletion."""

import pytest

from tests.support import read_files, run, run_json
from vault_tools import ConflictError, Scope, Vault, VaultError

HEAD = "---\na: 1\n---\n"


@pytest.mark.parametrize(
    ("before", "call", "after"),
    [
        ("teh a\r\nb\nc\r\n", ("replace_text", "a\nb", "x\ny"), "teh x\r\ny\nc\r\n"),
        ("a\r\nb\r\nc", ("replace_text", "\nb\n", "\\1"), "a\\1c"),
        ("\ufeffa\r\nb\nc\r\n", ("write_note", "a\nb\nx\n"), "\ufeffa\r\nb\nx\r\n"),
        ("a\nb\n", ("insert_text", 2, "x"), "a\nx\nb\n"),
        ("a\r\nb", ("insert_text", "3", "x\n"), "a\r\nb\r\nx"),
        (HEAD + "b", ("insert_text", "start", "x"), HEAD + "x\nb"),
        (HEAD[:-1], ("insert_text", "start", "x"), HEAD + "x"),
        ("", ("insert_text", " End", "x"), "x\n"),
        (
            "- a\n\n%% k:settings\n%%",
            ("insert_text", "end", "- x"),
            "- a\n- x\n\n%% k:settings\n%%",
        ),
    ],
)
def test_every_other_byte_stays(make_vault, before, call, after):
    vault = Vault(root := make_vault({"gear/N.md": before}))
    edit = getattr(vault, call[0])
    with pytest.raises(ConflictError):
        edit("N", *call[1:], digest="0" * 64)
    assert edit("N", *call[1:], digest="", dry_run=True).diff.startswith("--- a/gear/N.md")
    result = edit("N", *call[1:], digest=vault.read("N").digest)
    assert read_files(root) == {"gear/N.md": after.encode()}
    assert vault.write_note("N", vault.read("N").text, digest=result.digest).changed == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("replace_text", "cone", "x"), "line 4: Fire to cone 6\n  line 5: aaa cone"),
        (("replace_text", "aa", "x"), "more than once"),
        (("replace_text", "Fire too cone 6", "x"), "on line 4.*\nFire to cone 6$"),
        (("replace_text", "", "x"), "empty"),
        (("replace_text", "6", None), "text is needed"),
        (("insert_text", 0, "x"), "from 1 to 6"),
        (("insert_text", 7, "x"), "from 1 to 6"),
        (("insert_text", 1, "x"), "would lose properties"),
        (("write_note", "\0"), "NUL"),
    ],
)
def test_refusals(make_vault, call, message):
    vault = Vault(make_vault({"N.md": HEAD + "Fire to cone 6\naaa cone\n"}))
    with pytest.raises(VaultError, match=message):
        getattr(vault, call[0])("N", *call[1:])
    assert vault.history() == []


def test_a_write_gives_the_findings_that_it_caused(make_vault):
    vault = Vault(make_vault({"N.md": "# Lists\n# Task lists\n", "L.md": "[[N#Task lists]] [[X]]"}))
    (finding,) = vault.replace_text("N", "# Task lists", "").findings
    assert finding.path == "L.md" and 'this edit removed the heading "Task lists"' in finding.hint
    assert vault.undo().resolved_findings == 1
    assert vault.write_note("X", "new").resolved_findings == 1
    with pytest.raises(ConflictError, match="edit_section"):
        vault.create_note("x", "")


def test_delete_refuses_while_linked_and_never_overwrites(make_vault):
    files = {"gear/Kiln.md": "[[Kiln]] [[Saw]]", "gear/Saw.md": "", "L.md": "\n[[Kiln]]"}
    vault = Vault(root := make_vault(files | {".trash/gear/Kiln.md": "older"}))
    before = read_files(root)
    with pytest.raises(VaultError, match=r"force:\n  L.md:2:1: \[\[Kiln\]\]$"):
        vault.delete("gear")
    with pytest.raises(ConflictError):
        vault.delete("Kiln", force=True, digest="0")
    assert "rename to .trash/gear/Saw.md" in vault.delete("gear", True, dry_run=True).diff
    assert [finding.path for finding in vault.delete("gear", force=True).findings] == ["L.md"]
    assert read_files(root / ".trash/gear") == {
        "Kiln.md": b"older",
        "Kiln (2).md": before["gear/Kiln.md"],
        "Saw.md": b"",
    }
    assert not (root / "gear").exists()
    vault.undo()
    assert read_files(root) == before


def test_delete_under_a_scope(make_vault):
    root = make_vault({"In/A.md": "a", "B.md": "", "users/bo/S.md": "[[A]]"})
    vault = Vault(root, scope=Scope("al", ("In/**",)))
    for path in ("B", "users/bo", "users", "users/bo/S.md", ".", ".obsidian"):
        with pytest.raises(VaultError):
            vault.delete(path, force=True)
    with pytest.raises(VaultError, match="out of bounds") as error:
        vault.delete("A")
    assert "S.md" not in str(error.value)
    assert vault.delete("A", force=True).findings == []
    with pytest.raises(VaultError, match="dot-folder"):
        vault.read(".trash/In/A.md")
    assert vault.undo().undone.files == ["In/A.md"]


def test_the_commands(make_vault):
    root = make_vault({"N.md": "teh\n"})
    run("write-note", "N", cwd=root, code=2)
    run("write-note", "N", stdin=HEAD + "teh\n", cwd=root)
    assert "missing-file" in run("replace-text", "N", "teh", "[[X]]", cwd=root).stdout
    run("insert-text", "N", "end", stdin="é", cwd=root)
    assert run_json("properties", "N", cwd=root) == {"a": 1}
    assert Vault(root).read("N").text == HEAD + "[[X]]\né\n"
    changes = run_json("history", cwd=root)
    assert [c["label"] for c in changes] == ["insert text", "replace text", "write note"]
    assert "N.md has changed since" in run("undo", changes[1]["id"], cwd=root, code=2).stderr
