"""`check --since`, in real repositories."""

import os
import shutil

import pytest

from tests.support import commit_all, git, read_files, require_git, run, run_json, write_files
from vault_tools import Scope, Vault, VaultError
from vault_tools.index import overlay

FILES = {
    "Kiln.md": "# Kiln\n\n## Care\n\nVacuum the floor after each firing.\n",
    "notes/Glazes.md": "Old faults: [[Gone]] and [[Kiln#Nope]].\n\nSee [[Kiln#Care]].\n",
    "notes/Short.md": "[x](../Lost.md)\n",
    "pic.png": b"\x89PNG",
    "Clay.md": "![[pic.png]]\n",
}


@pytest.fixture(params=["", "my vault"])
def vault(request, root):
    write_files(root / request.param, FILES)
    commit_all(root)
    return Vault(root / request.param)


def new(vault, since="HEAD"):
    return [(each.path, each.line, each.rule) for each in vault.check(since=since).findings]


def test_breakage_elsewhere_is_new_and_nothing_is_touched(vault, root):
    assert new(vault) == []
    write_files(vault.root, {"Kiln.md": "# Kiln\n\n## Upkeep\n", "New.md": "[[Gone]]"})
    (vault.root / "pic.png").unlink()
    before, whole = read_files(root), vault.check()
    expected = [
        ("Clay.md", 1, "missing-file"),
        ("New.md", 1, "missing-file"),
        ("notes/Glazes.md", 3, "missing-heading"),
    ]
    assert new(vault) == expected
    assert read_files(root) == before
    assert vault.check() == Vault(vault.root).check() == whole
    assert len(vault.check("notes", "HEAD").findings) == 1
    commit_all(root)
    assert (new(vault), new(vault, "HEAD~1")) == ([], expected)


def test_moves_of_each_kind_are_followed(vault, root):
    start = git(root, "rev-parse", "HEAD")
    (vault.root / "notes/Glazes.md").rename(vault.root / "-Recipes é.md")
    assert new(vault) == []
    vault.move("Kiln", "gear/Oven")
    vault.move("notes", "deep/er/notes")
    assert new(vault) == []
    commit_all(root)
    git(vault.root, "mv", "--", "-Recipes é.md", "Last.md")
    commit_all(root)
    write_files(vault.root, {"Last.md": "All\nrewritten [[Gone]]", "notes/Glazes.md": "[[Gone]]"})
    assert new(vault, start) == [("notes/Glazes.md", 1, "missing-file")]


@pytest.mark.parametrize("link", ['<a href="../B.md">b</a>', "<img src='../B.md'>", "[b]: ../B.md"])
def test_a_moved_note_is_known_though_its_other_links_were_rewritten(make_vault, link):
    commit_all(root := make_vault({"n/N.md": f"[[Gone]]\n\n{link}\n", "B.md": ""}))
    Vault(root).move("n/N", "deep/er/M")
    assert new(Vault(root)) == []


def test_the_new_one_of_two_alike_is_reported(make_vault):
    commit_all(root := make_vault({"A.md": "old [[Gone]]\n"}))
    make_vault({"A.md": "new [[Gone]]\nold [[Gone]]\n"})
    assert new(Vault(root)) == [("A.md", 1, "missing-file")]


def test_rules_read_the_old_text(make_vault):
    settings = '[types.t]\npaths = "*.md"\nsections = [{heading = "S", word_budget = 3}]'
    long = "## S\n\none two three four five\n"
    root = make_vault({"vault-tools.toml": settings, "A.md": long, "B.md": "## S\n", "C.md": b"\0"})
    commit_all(root)
    make_vault({"A.md": long + "six\n", "B.md": long, "D.md": b"\0"})
    assert new(Vault(root)) == [("B.md", 1, "word-budget"), ("D.md", 1, "unreadable-file")]


def test_only_what_changed_is_parsed(make_vault, tmp_path, monkeypatch):
    commit_all(make_vault(FILES))
    copy = shutil.copytree(tmp_path / "vault", tmp_path / "copy", copy_function=shutil.copy)
    write_files(copy, {"Clay.md": "[[Gone]]"})
    parsed, scan = [], overlay.scan_bytes
    monkeypatch.setattr(overlay, "scan_bytes", lambda *given: parsed.append(given) or scan(*given))
    assert new(Vault(copy)) == [("Clay.md", 1, "missing-file")]
    assert parsed == [("Clay.md", FILES["Clay.md"].encode())]


def test_files_that_git_does_not_keep(make_vault):
    root = make_vault({**FILES, ".gitignore": "private/", "private/P.md": "[[Gone]] [[Clay]]"})
    if os.name != "nt":
        (root / "notes/Twin.md").symlink_to("Glazes.md")
    commit_all(root)
    assert new(Vault(root)) == []
    (root / "Clay.md").unlink()
    assert new(Vault(root)) == [("private/P.md", 1, "missing-file")]
    with pytest.raises(VaultError, match="git ignores the vault"):
        new(Vault(root / "private"))


def test_a_scope_hides_the_past_too(make_vault):
    commit_all(root := make_vault({"A.md": "[[S]]", "users/bo/S.md": "s"}))
    make_vault({"A.md": "[[S]]\n[[Gone]]", "users/bo/S.md": "[[Gone]]"})
    assert new(Vault(root, scope=Scope("al"))) == [("A.md", 2, "missing-file")]


def test_the_way_out(make_vault, tmp_path):
    require_git()

    def refusal(folder, revision):
        return run("check", folder, f"--since={revision}", code=2).stderr

    root = make_vault(FILES)
    assert "git init" in refusal(root, "HEAD")
    first = commit_all(root)
    commit_all(root)
    assert "fetch it" in refusal(root, "nope")
    assert "names no commit" in refusal(root, "")
    git(tmp_path, "clone", "--depth=1", root.as_uri(), "shallow")
    assert "fetch-depth: 0" in refusal(tmp_path / "shallow", first)
    assert run_json("check", tmp_path / "shallow", "--since", "HEAD")["findings"] == []
    for text in (f"--output={tmp_path / 'out'}", "--all", "HEAD~1..HEAD", "^HEAD", "HEAD:Kiln.md"):
        with pytest.raises(VaultError, match="knows no commit"):
            Vault(root).check(since=text)
    assert not (tmp_path / "out").exists()


def test_a_sparse_checkout_has_the_files_that_it_left_out(root):
    files = {"in/A.md": "[[B#Care]] ![[p.png]] [[Gone]]\n", "out/B.md": "## Care", "out/p.png": "x"}
    commit_all(write_files(root, files))
    git(root, "sparse-checkout", "set", "in")
    assert not (root / "out").exists() and new(Vault(root)) == []
    write_files(root, {"in/New.md": "[[B]] [[B#Care]]\n[[B#Nope]]\n[[Lost]]\n"})
    assert new(Vault(root)) == [
        ("in/New.md", 2, "missing-heading"),
        ("in/New.md", 3, "missing-file"),
    ]


def test_notes_are_compared_as_their_filter_decodes_them(vault, root):
    for step in ("clean", "smudge"):
        git(root, "config", f"filter.rot.{step}", "tr a-zA-Z n-za-mN-ZA-M")
    write_files(root, {".gitattributes": "**/notes/*.md filter=rot\n"})
    git(root, "add", "--renormalize", ".")
    commit_all(root)
    assert "[[Tbar]]" in git(vault.root, "show", "HEAD:./notes/Glazes.md")
    os.utime(vault.root / "notes/Glazes.md", (1, 1))
    assert new(vault) == []
    write_files(vault.root, {"notes/Glazes.md": FILES["notes/Glazes.md"] + "[[Fresh]]\n"})
    assert new(vault) == [("notes/Glazes.md", 4, "missing-file")]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_note_that_git_is_told_not_to_look_at(vault, flag):
    git(vault.root, "update-index", flag, "Kiln.md")
    write_files(vault.root, {"Kiln.md": "# Kiln\n\n## Upkeep\n"})
    assert new(vault) == [("notes/Glazes.md", 3, "missing-heading")]


def test_a_bare_repository_that_the_environment_names(vault, root):
    (root / ".git").rename(root.with_name("bare.git"))
    git(root.with_name("bare.git"), "config", "core.bare", "true")
    write_files(vault.root, {"New.md": "[[Gone]]"})
    options = {"cwd": root.parent, "env": {"GIT_DIR": "bare.git", "GIT_WORK_TREE": root.name}}
    report = run_json("check", "--since", "HEAD", "--vault", vault.root, code=1, **options)
    assert [finding["path"] for finding in report["findings"]] == ["New.md"]


def test_a_partial_clone_fetches_once(root, tmp_path):
    def texts(version):
        return {f"N{n}.md": f"[[Gone {n}]]\n" + f"line {n}\n" * 20 + version for n in range(5)}

    first = commit_all(write_files(root, texts("a")))
    for number in range(2):
        commit_all(write_files(root, {f"N{number}.md": texts("b")[f"N{number}.md"]}))
        (root / f"N{number}.md").unlink()
        commit_all(write_files(root, {f"M{number}.md": texts("c")[f"N{number}.md"]}))
    commit_all(write_files(root, {**dict([*texts("d").items()][2:]), "New.md": "[[Lost]]"}))
    git(root, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", root.as_uri(), "clone")
    trace = tmp_path / "trace"
    options = {"code": 1, "env": {"GIT_TRACE": str(trace)}}
    report = run_json("check", "--since", first, "--vault", tmp_path / "clone", **options)
    assert [finding["path"] for finding in report["findings"]] == ["New.md"]
    assert trace.read_text("utf-8").count("built-in: git fetch") == 1
