"""What a keeper's gate does: hints, chosen repairs, templates, queries and reports for CI."""

import json
import re
import sys

import pytest

from tests.support import PROJECT, commit_all, read_files, run, run_json, write_files
from vault_tools import Vault, VaultError
from vault_tools.index import feed

TEMPLATES = {".obsidian/templates.json": '{"folder": "Templates"}'}


@pytest.mark.parametrize(
    ("link", "file", "hinted"),
    [
        ("2024-03-02-Saturday", "2024-03-09-Saturday", False),
        ("2025-W37", "2025-W38", False),
        ("Notes of March 3, 2024", "Notes of May 3, 2024", False),
        ("The long war, part II", "The long war, part III", False),
        ("Project 2", "Project", False),
        ("A#Step 12", "A", False),
        ("A#^claim-12", "A", False),
        ("2024-03-02-Satruday", "2024-03-02-Saturday", True),
        ("2024-3-02", "2024-03-02", True),
    ],
)
def test_no_hint_changes_a_date_or_number(make_vault, link, file, hinted):
    root = make_vault({"N.md": f"[[{link}]]", f"{file}.md": "# Step 13\n\ntext ^claim-13\n"})
    (finding,) = Vault(root).check().findings
    assert ("did you mean" in (finding.hint or "")) == hinted


def test_a_note_is_not_made_to_link_to_itself_or_to_a_template(make_vault):
    text = "How a meeting goes.\n"
    files = {"Vue docs.md": "---\naliases: [Vue]\n---\n[[Vue]] [[Meeting]]", "Meeting.md": text}
    commit_all(root := make_vault(files | TEMPLATES))
    (root / "Meeting.md").unlink()
    before = read_files(write_files(root, {"Templates/Meeting note.md": text}))
    result = run("check", "--fix", "--vault", root, code=1)
    assert "[[Vue docs|Vue]]?" in result.stdout and "Meeting note.md is a template" in result.stderr
    assert read_files(root) == before


def test_repairs_are_chosen_by_reason(make_vault):
    files = {"N.md": "[[Kiln]] [[Pot]] [[Clay#dry-it]]", "Kiln.md": "It fires.\n"}
    commit_all(root := make_vault(files | {"Clay.md": "---\naliases: [Pot]\n---\n# Dry it\n"}))
    (root / "Kiln.md").rename(root / "Oven.md")
    assert len(Vault(root).fix(only=["alias", "slug"], dry_run=True).fixes) == 2
    run("check", "--fix", "--only", "git", "--vault", root, code=1)
    assert (root / "N.md").read_text("utf-8") == "[[Oven]] [[Pot]] [[Clay#dry-it]]"
    with pytest.raises(VaultError, match='did you mean "git"'):
        Vault(root).fix(only="gitt")
    assert "add --fix" in run("check", "--only", "git", "--vault", root, code=2).stderr


def test_a_template_is_checked_when_it_is_named(make_vault):
    book = "---\nat: {{date}}T{{time}}\n---\n[[Gone]] [[{{date}}]] [[<% tp.file.title %>]]\n"
    root = make_vault({"Templates/Book.md": book, "Templates/Film.md": "[[Lost]]", **TEMPLATES})
    vault = Vault(root)
    assert vault.check().findings == vault.check(".").findings == []
    report = vault.check("Templates/Book.md")
    assert ([f.message for f in report.findings], report.passed_over) == (['no file "Gone"'], {})
    assert len(vault.check("Templates").findings) == 2 and vault.check().findings == []
    commit_all(root)
    write_files(root, {"Templates/Film.md": "[[Lost]] [[Fresh]]"})
    assert [f.message for f in vault.check("Templates", "HEAD").findings] == ['no file "Fresh"']
    run("check", root / "Templates", "--write-baseline", root / "b.json")
    run("check", root / "Templates", "--baseline", root / "b.json")


def test_a_query_is_a_gate(make_vault):
    base = "filters: file.ext == 'md' && !owner\nviews: [name: No owner]"
    root = make_vault({"G.base": base, "a, b.md": "", "Ok.md": "---\nowner: Jo\n---\n"})
    gate = ("query", "G.base#No owner", "--vault", root)
    assert run(*gate, "--fail-on-rows", "--format", "github", code=1).stdout.splitlines() == [
        "::error file=a%2C b.md,line=1,col=1,title=query::"
        "a, b.md:1: a row of G.base#No owner (file.name: a, b)",
        "1 row",
    ]
    assert run(*gate, "--format", "github").stdout.startswith("::warning ")
    run(*gate, "--fail-on-rows", "--limit", "0", code=1)
    run(*gate, "--fail-on-rows", "--where", "owner")
    make_vault({"G.base": base.replace("!owner", "file.hasTga('x')")})
    assert "cannot pass" in run(*gate, "--fail-on-rows", code=2).stderr


@pytest.mark.parametrize("value", ["boat, dock", "boat dock", '"#boat #dock"', '[a, "boat, dock"]'])
def test_several_tags_in_one_value(make_vault, value):
    root = make_vault({"A.md": f"---\ntags: {value}\n---\n", "B.md": "---\ntags: boat\n---\n"})
    (finding,) = Vault(root).check().findings
    assert finding[:4] == ("invalid-tag", "warning", "A.md", 2) and "[boat, dock]" in finding.hint


def test_conflicts_in_a_programs_notes_name_resolve(demo_vault):
    turn = next(demo_vault.glob("users/*/turns/*/context.md"))
    conflict = "\n<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n"
    for note in (turn, demo_vault / "Home.md"):
        note.with_stem(note.stem + " (conflicted copy 2031-01-01)").write_text("", "utf-8")
        note.write_text(note.read_text("utf-8") + conflict, "utf-8")
    found = [f for f in Vault(demo_vault).check().findings if "conflict" in f.rule]
    assert len(found) == 4
    assert all(("vault-tools resolve" in f.hint) == f.path.startswith("users") for f in found)


def test_sarif_has_no_placeholder_and_no_fingerprint_of_githubs(make_vault):
    output = run("check", "--format", "sarif", "--vault", make_vault({"A.md": "[[a{0}]]"}), code=1)
    (result,) = json.loads(output.stdout)["runs"][0]["results"]
    assert result["message"]["text"] == 'no file "a{{0}}"'
    assert [*result["partialFingerprints"]] == ["vaultToolsFinding/v1"]


def test_no_action_needs_node_20():
    files = [PROJECT / "docs/ci.md", *PROJECT.glob(".github/workflows/*")]
    used = {name for f in files for name in re.findall(r"actions/(\S+@v\d+)", f.read_text("utf-8"))}
    assert used == {"checkout@v5", "setup-python@v6", "upload-artifact@v6"}


def test_obsidians_search_sees_only_the_text_of_cards(make_vault):
    card = {"id": "1", "type": "text", "text": 'A "tall"\nkiln, caf\u00e9', "width": 200}
    root = make_vault({"C.canvas": json.dumps({"nodes": [card]})})
    search = ("search", "--syntax", "obsidian", "--vault", root)
    assert run_json(*search, "width", code=None) == []
    assert [hit["path"] for hit in run_json(*search, "line:(kiln café)")] == ["C.canvas"]


def test_on_macos_a_live_vault_also_walks(make_vault, monkeypatch):
    with Vault(make_vault({"A.md": ""}), live=True) as vault:
        assert vault.files() == vault.files() == ["A.md"]
        hear = feed.Feed.on_any_event
        with monkeypatch.context() as patch:
            patch.setattr(
                feed.Feed, "on_any_event", lambda me, e: "B.md" in e.src_path or hear(me, e)
            )
            patch.setattr(sys, "platform", "darwin")
            write_files(vault.root, {"B.md": ""})
            assert vault.files() == ["A.md"]
            later = feed.monotonic() + 11
            patch.setattr(feed, "monotonic", lambda: later)
            assert vault.files() == ["A.md", "B.md"]
