import json
import os
import stat
import subprocess

import pytest

from tests.support import read_files, require_case_renames, require_git, run, run_json, symlink
from vault_tools import AmbiguousError, Scope, Vault, VaultError

TABLE = "| a |\n|---|\n| {} |\n"


# fmt: off
STYLES = [
    ("Kiln.md", "Big Oven.md", "A.md", "[[Kiln]] [k](Kiln.md)", "[[Big Oven]] [k](Big%20Oven.md)"),
    ("Kiln.md", "Oven", "A.md", TABLE.format(r"[[Kiln\|x]]"), TABLE.format(r"[[Oven\|x]]")),
    ("Kiln.md", "Oven", "A.md", TABLE.format("[[Kiln|x]]"), TABLE.format("[[Oven|x]]")),
    ("a/b/Kiln.md", "a/b/Oven.md", "A.md", "[[Kiln]] [[b/Kiln]]", "[[Oven]] [[b/Oven]]"),
    ("a/Kiln.md", "x/a/Kiln.md", "A.md", "[[Kiln]] [[a/Kiln]]", "[[Kiln]] [[x/a/Kiln]]"),
    ("Kiln.md", "x/", "A.md", "[[/Kiln]] [[./Kiln]]", "[[/x/Kiln]] [[./x/Kiln]]"),
    ("Kiln.md", "Oven", "A.md", "![[ kiln.md #Gone | k ]]", "![[ Oven.md #Gone | k ]]"),
    ("Kiln.md", "x/", "A.md", "[k](Kiln.md) [k](Kiln)", "[k](x/Kiln.md) [k](x/Kiln)"),
    ("Kiln.md", "A (b)", "N.md", '[k](<Kiln.md> "t")', '[k](<A (b).md> "t")'),
    ("Kiln.md", "A (b)", "N.md", "[k](Kiln.md#x%20y)", "[k](A%20(b).md#x%20y)"),
    ("Kiln.md", "5% )", "N.md", "[k](Kiln.md)", "[k](5%25%20%29.md)"),
    ("é/Kiln.md", "é/Fö", "N.md", "[k](%C3%A9/Kiln.md)", "[k](%C3%A9/F%C3%B6.md)"),
    ("Kiln.md", "x/O", "n/A.md", "[K](../Kiln.md) | [[Kiln|K]]", "[K](../x/O.md) | [[x/O|K]]"),
    ("Kiln.md", "Oven", "A.md", "%% [[Kiln]] %%", "%% [[Oven]] %%"),
    ("Kiln.md", "Oven", "A.md", "`[[Kiln]]` [[Kiln]]\n```\n[[Kiln]]\n```",
     "`[[Kiln]]` [[Oven]]\n```\n[[Kiln]]\n```"),
    ("j.png", "pics/jug", "A.md", "[![j](j.png)](j.png) ![[j.png|20]]",
     "[![j](pics/jug.png)](pics/jug.png) ![[jug.png|20]]"),
    ("Kiln.md", "Al's", "A.md", "---\na: '[[Kiln|it''s]]' # c\nb:\n- \"[[Kiln|\\u00e9]]\"\n---",
     "---\na: '[[Al''s|it''s]]' # c\nb:\n- \"[[Al's|\\u00e9]]\"\n---"),
    ("K n.md", "O", "A.md", '---\na: "[[K\n  n]]"\nb: >-\n  [[K n]]\n---',
     '---\na: "[[O]]"\nb: >-\n  [[O]]\n---'),
    ("Kiln.MD", "Cone 6.5", "A.md", "[[Kiln]] [[Kiln.md]]", "[[Cone 6.5]] [[Cone 6.5.MD]]"),
    ("Cafe\u0301.md", "🔥 x", "A.md", "[[Café]]", "[[🔥 x]]"),
    ("kiln.md", "Kiln.md", "A.md", "[[kiln]] [k](kiln.md)", "[[kiln]] [k](Kiln.md)"),
]
# fmt: on


@pytest.mark.parametrize(("old", "new", "source", "before", "after"), STYLES)
def test_links_follow_in_their_own_style(make_vault, old, new, source, before, after):
    root = make_vault({old: "bytes", source: before})
    if old.lower() == new.lower():
        require_case_renames(root)
    result = Vault(root).move(old, new)
    assert read_files(root) == {result.destination: b"bytes", source: after.encode()}


def test_the_moved_notes_own_links(make_vault):
    own = "# Care\n[[Kiln#Care]] [c](./Clay.md) [[#Care]] [d](./docs/) [r](../README.md)"
    root = make_vault({"Kiln.md": own, "Clay.md": ""})
    result = Vault(root).move("Kiln", "gear/Oven.md")
    assert (root / "gear/Oven.md").read_text("utf-8") == (
        "# Care\n[[Oven#Care]] [c](../Clay.md) [[#Care]] [d](../docs/) [r](../../README.md)"
    )
    assert result.changed == ["gear/Oven.md"]
    assert result.digest == Vault(root).outline("Oven").digest


def test_captured_links_are_made_explicit(make_vault):
    root = make_vault({"gear/Kiln.md": "", "gear/A.md": "[[Kiln]] [k](Kiln.md)", "B.md": ""})
    Vault(root).move("B.md", "Kiln.md")
    assert (root / "gear/A.md").read_text("utf-8") == "[[gear/Kiln]] [k](./Kiln.md)"


def test_a_link_never_becomes_ambiguous_or_changes_with_its_notes_folder(make_vault):
    files = {"a/Kiln.md": "", "a/N.md": "[[Kiln]]", "A.md": "[[Kiln]]", "B.md": ""}
    vault = Vault(root := make_vault(files))
    vault.move("B", "b/Kiln")
    vault.move("N", "b/")
    assert (
        (root / "A.md").read_text("utf-8") == (root / "b/N.md").read_text("utf-8") == "[[a/Kiln]]"
    )


def test_a_folder_moves_whole(make_vault):
    inner = "[b](./B.md) [h](../Home.md) [[wet/B]]"
    files = {"wet/A.md": inner, "wet/B.md": "", "wet/.keep": "", "Home.md": "[[A]] [w](./wet/)"}
    result = Vault(root := make_vault(files)).move("wet", "shelf/dry")
    assert result.moved == {"wet/A.md": "shelf/dry/A.md", "wet/B.md": "shelf/dry/B.md"}
    assert read_files(root) == {
        "Home.md": b"[[A]] [w](./shelf/dry/)",
        "shelf/dry/.keep": b"",
        "shelf/dry/A.md": b"[b](./B.md) [h](../../Home.md) [[shelf/dry/B]]",
        "shelf/dry/B.md": b"",
    }


def test_canvas_cards(make_vault):
    def canvas(picture, name):
        nodes = [
            {"type": "file", "file": picture},
            {"type": "group", "background": picture},
            {"type": "text", "text": f'"é" 🔥\n![[{name}|"x"]]'},
        ]
        return json.dumps({"nodes": nodes}, indent="\t")

    root = make_vault({"jug.png": "", "B.canvas": canvas("jug.png", "jug.png")})
    Vault(root).move("jug.png", "pics/vase.png")
    assert (root / "B.canvas").read_text("utf-8") == canvas("pics/vase.png", "vase.png")


def test_links_to_a_heading_that_holds_a_rewritten_link(make_vault):
    files = {"Kiln.md": "", "A.md": "# See [[Kiln]]", "B.md": "# [[A#See Kiln]]"}
    root = make_vault({**files, "C.md": "[[B#A See Kiln]]"})
    Vault(root).move("Kiln", "Oven")
    assert (root / "C.md").read_text("utf-8") == "[[B#A See Oven]]"
    assert Vault(root).check().findings == []


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_other_byte_stays(make_vault, codec):
    text = "---\r\nb:   'é' # c\r\n---\r\na\t[[{}]]  \nx\r\n"
    root = make_vault({"Kiln.md": "", "A.md": text.format("Kiln").encode(codec)})
    Vault(root).move("Kiln", "Oven")
    assert (root / "A.md").read_bytes() == text.format("Oven").encode(codec)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_modes_stay(make_vault):
    root = make_vault({"Kiln.md": "[[Kiln]]", "A.md": "[[Kiln]]"})
    (root / "A.md").chmod(0o640)
    (root / "Kiln.md").chmod(0o755)
    Vault(root).move("Kiln", "Oven")
    assert [stat.S_IMODE((root / n).stat().st_mode) for n in ("A.md", "Oven.md")] == [0o640, 0o755]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Kiln", "Cone 6.5", "Cone 6.5.md already exists"),
        ("Kiln", "CONE 6.5.md", "already exists"),
        ("Kiln", "Kiln.md", "there already"),
        ("Kiln", "a", "write a/ to move into it"),
        ("a", "b", "already exists"),
        ("a", "a/deeper", "into itself"),
        ("Kiln", "../Out.md", "outside the vault"),
        ("Kiln", ".trash/Kiln.md", "dot-folder"),
        ("Kiln", "C# notes", "cannot be used as a name"),
        ("Kiln", "x|y/Kiln", "cannot be used as a name"),
        ("Kiln", "x" * 300, "255 bytes"),
        ("Kiln", "Old.md/Kiln", "not a folder"),
        ("Kiln", "", "empty"),
        ("Kiln#Care", "X", "rename the heading"),
        ("Kilm", "X", "did you mean Kiln.md"),
        ("Twin", "X", "a/Twin.md\n  b/Twin.md"),
        ("Kiln", "窑", "cannot hold"),
        ("Kiln", "c#/Kiln", r"1 link would no longer reach the same place.*\n  Old.md:1:3: \[k\]"),
    ],
)
def test_refusals_change_nothing(make_vault, old, new, message):
    names = ("Kiln.md", "Cone 6.5.md", "a/Twin.md", "b/Twin.md", "c#/x.png")
    root = make_vault({**dict.fromkeys(names, ""), "Old.md": b"\xe9 [k](Kiln.md)"})
    before = read_files(root)
    for dry_run in (True, False):
        with pytest.raises(VaultError, match=message):
            Vault(root).move(old, new, dry_run=dry_run)
    assert read_files(root) == before


def test_a_folder_and_its_note_are_told_apart(make_vault):
    vault = Vault(make_vault({"gear.md": "", "gear/A.md": ""}))
    with pytest.raises(AmbiguousError):
        vault.move("gear", "kit")
    assert vault.move("gear/", "kit").moved == {"gear/A.md": "kit/A.md"}
    assert vault.move("gear.md", "KIT/").destination == "kit/gear.md"
    assert vault.move("gear", ".").destination == "gear.md"


def test_symlinks(make_vault, tmp_path):
    root = make_vault({"Kiln.md": "k", "Clay.md": "c"})
    (tmp_path / "elsewhere").mkdir()
    symlink(root / "out", tmp_path / "elsewhere")
    symlink(root / "Same.md", "Kiln.md")
    for old, new, message in [
        ("Clay", "out/Clay", "symlink that leaves"),
        ("Kiln", "Oven", "symlink Same.md would lead nowhere"),
        ("Same", "x/Same", "symlink Same.md would lead nowhere"),
    ]:
        with pytest.raises(VaultError, match=message):
            Vault(root).move(old, new)
    Vault(root).move("Same", "Twin")
    assert os.readlink(root / "Twin.md") == "Kiln.md"


def test_unreadable_files_are_named(make_vault, caplog):
    Vault(make_vault({"Kiln.md": "", "B.canvas": "{"})).move("Kiln", "Oven")
    assert "cannot be read stay as they are: B.canvas" in caplog.text


@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.parametrize(
    ("scope", "old", "new"),
    [
        (Scope(user="al"), "Kiln", "Oven"),
        (Scope(user="al"), "Clay", "users/bo/Clay"),
        (Scope(user="al"), "Clay", "Plan"),
        (Scope(user="al"), "users", "people"),
        (Scope(writable=("Kiln.md", "Oven.md", "users/**")), "Kiln", "Oven"),
        (Scope(writable=("wet", "dry", "dry/*")), "wet", "dry"),
    ],
)
def test_a_scope_refuses_the_whole_move(make_vault, scope, old, new, dry_run):
    files = {"Kiln.md": "", "Clay.md": "", "wet/A.md": "[[Kiln]] [[Plan]]"}
    root = make_vault({**files, "users/bo/secret/Plan.md": "[[Kiln]]"})
    before = read_files(root)
    with pytest.raises(VaultError) as refusal:
        Vault(root, scope=scope).move(old, new, dry_run=dry_run)
    assert "secret" not in str(refusal.value)
    assert read_files(root) == before


def test_a_move_within_a_scope(make_vault):
    root = make_vault({"n/Kiln.md": "", "n/A.md": "[[Kiln]]", "users/bo/B.md": "[[A]]"})
    vault = Vault(root, scope=Scope(user="al", writable=("n/**",)))
    assert vault.move("Kiln", "n/Oven").changed == ["n/A.md"]
    assert vault.move("A", "n/deep/").changed == []


def test_the_command(make_vault):
    root = make_vault({".obsidian/app.json": "{}", "gear/Kiln.md": "", "A.md": "[[Kiln]]\n"})
    done = run("move", "Kiln.md", "Oven.md", cwd=root / "gear")
    assert done.stdout == "Moved gear/Kiln.md to gear/Oven.md, and rewrote 1 link:\n  A.md\n"
    assert run_json("move", "gear/Oven.md", ".", cwd=root)["destination"] == "Oven.md"
    assert "already exists" in run("move", "Oven", "A", "--vault", root, code=2).stderr


def test_a_dry_run_prints_the_diff_of_the_real_run(make_vault):
    files = {"Kiln.md": "[[Kiln]]\n", "A b.md": "\ufeff[[Kiln]]\r\n" + "x\r\n" * 9 + "[[Kiln]]"}
    root = make_vault(files)
    before = read_files(root)
    diff = run("move", "Kiln", "x/Big Oven", "--dry-run", "--vault", root).stdout
    assert read_files(root) == before
    assert not (root / ".vault-tools").exists()
    require_git()
    apply = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]
    subprocess.run(apply, input=diff.encode(), cwd=root, check=True)
    assert read_files(root) == {
        "A b.md": before["A b.md"].replace(b"Kiln", b"Big Oven"),
        "x/Big Oven.md": b"[[Big Oven]]\n",
    }


def test_a_long_table(make_vault):
    rows = "| a |\n|---|\n" + "| [[Kiln\\|k]] |\n| x |\n" * 10_000
    result = Vault(make_vault({"Kiln.md": "", "A.md": rows})).move("Kiln", "Oven", dry_run=True)
    assert result.links == result.diff.count("\n+| [[Oven\\|k]] |") == 10_000


@pytest.mark.parametrize("new", ["Kiln", "a/kiln.md", "notes/Kiln"])
def test_a_new_note_captures_no_link(make_vault, new):
    links = "[[Kiln#Care|k]] [k](Kiln.md) [[Shed]]"
    root = make_vault({"gear/old/Kiln.md": "# Care", "notes/Home.md": links})
    vault = Vault(root)
    vault.create_note(new, "")
    vault.create_note("Shed", "")
    spelt = "[[gear/old/Kiln#Care|k]] [k](gear/old/Kiln.md) [[Shed]]"
    assert (root / "notes/Home.md").read_text("utf-8") == spelt
    assert vault.check().findings == []


def test_a_capture_that_is_out_of_bounds(make_vault, caplog):
    root = make_vault({"gear/Kiln.md": "", "Home.md": "[[Kiln]]"})
    vault = Vault(root, scope=Scope(writable=("Kiln.md",)))
    with pytest.raises(VaultError, match="cannot be written"):
        vault.create_note("Kiln", "")
    assert not (root / "Kiln.md").exists()
    vault.edit(lambda edit: edit.create_note("Kiln.md", ""), "a pipeline's", keep_links=True)
    assert "takes over links" in caplog.text


def test_leaving_a_users_folder(make_vault, caplog):
    root = make_vault({"users/bob/turns/a.md": "x"})
    for scope in (Scope("bob"), Scope()):
        for old in ("users/bob", "users/bob/turns"):
            with pytest.raises(VaultError, match="other users cannot read"):
                Vault(root, scope=scope).move(old, "Archive/bob")
    Vault(root).move("users/bob", "Archive/bob")
    assert "out of the folder of the user bob" in caplog.text


def test_a_bad_folder_name_is_refused_before_any_listing(make_vault, monkeypatch):
    vault = Vault(make_vault({"Kiln.md": ""}))
    monkeypatch.setattr(vault.store, "names_in", None)  # Windows fails there.
    with pytest.raises(VaultError, match="cannot be used as a name"):
        vault.move("Kiln", "x|y/Kiln")
