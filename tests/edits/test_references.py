"""References that are not in Obsidian's index, and paths that a move can only name."""

import json

import pytest

from tests.support import read_files, run, run_json, write_files
from vault_tools import Scope, Vault, VaultError
from vault_tools.vault import operations

# How a note in the root refers to `pics/a.png`, and then to `art/Bob's b.png`.
FORMS = {
    "definition": ("![x][g]\n\n[g]: pics/a.png\n", "art/Bob's%20b.png"),
    "definition with a title": ('> [G]:\n>   <pics/a.png> "Title"\n', "art/Bob's b.png"),
    "definition in a list": ("\ufeff- [g]: pics/a.png?raw=true\r\n", "art/Bob's%20b.png"),
    "image": ('An <img alt="a > b" src="pics/a.png"> here\n', "art/Bob's%20b.png"),
    "block": ("<p>\n  <IMG\n    SRC = 'pics/a.png?v=2'/>\n</p>\n", "art/Bob%27s%20b.png"),
    "upper case": ('<A HREF="pics/a.png">x</A>', "art/Bob's%20b.png"),
    "anchor": ("| a |\n|---|\n| <a href=pics/a.png>x</a> |\n", "art/Bob%27s%20b.png"),
    "poster": ('<video poster="./pics/a.png" src="https://a.org/v">', "art/Bob's%20b.png"),
    "srcset": ('<source srcset="https://a.org/x,y 1x,pics/a.png 2x">', "art/Bob%27s%20b.png"),
    "srcset without sizes": ('<img srcset=" pics/a.png, data:a,b 2x">', "art/Bob%27s%20b.png"),
    "property": ('---\nbanner: "![[pics/a.png|200]]"\n---\n', "art/Bob's b.png"),
    "property in a list": ("---\nb:\n  - '![](pics/a.png)'\n---\n", "art/Bob''s%20b.png"),
    "admonition": ("```ad-note\ntitle: T\n![[pics/a.png]]\n```\n", "art/Bob's b.png"),
    "quoted admonition": (
        "> 1. é\r\n>    ````ad-tip\r\n>    ```ad-bug\r\n>    ![é](pics/a.png)\r\n>    ```\r\n",
        "art/Bob's%20b.png",
    ),
    "image in an admonition": ('~~~ad-note\n<img src="pics/a.png">\n~~~', "art/Bob's%20b.png"),
}


def found(root):
    return [(f.rule, f.severity, f.path) for f in Vault(root).check().findings]


@pytest.mark.parametrize(("text", "new"), FORMS.values(), ids=FORMS)
def test_a_reference_is_kept_counted_and_checked_but_is_no_link(root, text, new):
    vault = Vault(write_files(root, {"N.md": text, "pics/a.png": "x"}))
    assert (vault.links(), vault.check().links, found(root)) == ([], 0, [])
    assert vault.orphans() == ["N.md"]
    with pytest.raises(VaultError, match=r"links lead to pics/a\.png(.|\n)*N\.md:\d"):
        vault.delete("pics/a.png")

    result = vault.move("pics/a.png", "art/Bob's b.png")
    assert (result.links, result.left_behind) == (1, [])
    assert read_files(root)["N.md"].decode() == text.replace("pics/a.png", new)

    deleted = vault.delete("art/Bob's b.png", force=True)
    assert [finding.rule for finding in deleted.findings] == ["broken-reference"]
    assert found(root) == [("broken-reference", "warning", "N.md")]


@pytest.mark.parametrize(
    "text",
    [
        '`<img src="a.png">` \\<img src="a.png"> <img data-src="a.png" alt="src=a.png">',
        '```html\n<img src="a.png">\n\n[g]: a.png\n```\n\n    [h]: a.png',
        '<!--\n<img src="a.png">\n\n[g]: a.png\n\n```ad-note\n![[a.png]]\n```\n-->',
        "<script>\nx = '<img src=\"a.png\">'\n</script>",
        "A paragraph\n[g]: a.png\n\n[^1]: a.png\n\n[h]: a.png and more",
        "````ad-note\n`![[a.png]]`\n```js\n![[a.png]]\n```\n````\n```adlib\n![[a.png]]\n```",
        '<img src="//a.org/a.png"> <a href="#top"> <img src="{{ base }}/a.png"> <a href="">',
        "[//]: # (a remark)\n\n[comment]: <> (another)\n\n[Status]: draft\n",
    ],
)
def test_what_only_looks_like_a_reference_is_left_alone(root, text):
    vault = Vault(write_files(root, {"N.md": text, "a.png": "x"}))
    assert vault.orphans() == ["N.md", "a.png"]
    assert vault.move("a.png", "b.png").changed == found(root) == []


def test_references_follow_their_own_note_a_folder_and_a_heading(root):
    text = '<img src="a.png"> <a href="sub">all</a> [x][g]\n\n[g]: ./sub/G.md#Set%20up\n'
    files = {"d/N.md": text, "d/a.png": "", "a.png": "", "d/sub/G.md": "# Set up\n"}
    vault = Vault(write_files(root, files))
    assert vault.orphans() == ["a.png", "d/N.md"]
    assert vault.move("a.png", "z.png").links == 0
    vault.move("d/N.md", "e/N.md")
    vault.move("d/sub", "lib")
    vault.rename_heading("G", "Set up", "Go")
    assert (root / "e/N.md").read_text("utf-8") == (
        '<img src="../d/a.png"> <a href="../lib">all</a> [x][g]\n\n[g]: ../lib/G.md#Go\n'
    )
    assert found(root) == []


def test_a_new_note_takes_over_no_reference(root):
    vault = Vault(write_files(root, {"N.md": "```ad-note\n[[Kiln]]\n```\n", "a/Kiln.md": ""}))
    vault.create_note("Kiln.md", "new")
    assert "[[a/Kiln]]" in (root / "N.md").read_text("utf-8")


def test_references_in_a_canvas_card(root):
    card = {"id": "1", "type": "text", "text": 'é\n<img src="a.png">'}
    vault = Vault(write_files(root, {"M.canvas": json.dumps({"nodes": [card]}), "a.png": ""}))
    vault.move("a.png", "b c.png")
    assert json.loads((root / "M.canvas").read_text("utf-8"))["nodes"][0]["text"].endswith(
        '"b%20c.png">'
    )


@pytest.mark.parametrize("name", ["Kiln", "Big kiln", "@home", "a, {b}"])
def test_mistyped_links_follow_a_move(root, name):
    files = {"N.md": "---\nup: [[Ok Note]]\n---\n[t](Ok Note.md)\n", "Ok Note.md": ""}
    vault = Vault(write_files(root, files))
    vault.move("Ok Note", name)
    vault.fix()
    assert [row.target for row in vault.links()] == [f"{name}.md"] * 2


NAMED = {
    "Q.md": '# Q\n```dataview\nLIST FROM "pics" AND -"other"\nWHERE kind = "pics"\n```\n'
    "```dataviewjs\ndv.pages('\"pics/sub\"')\n```\n`= [[pics/sub/C]].size` `= [[C]].size`\n",
    "P.md": "---\nkind: pics\ntags: [pics/sub]\ncover: pics/a.png\nicon: a.png\n---\n",
    "pics/Own.md": "---\ncover: ./a.png\n---\n",
    **dict.fromkeys(["pics/a.png", "pics/b.png", "pics/lone.png", "pics/sub/C.md"], ""),
    ".obsidian/bookmarks.json": json.dumps(
        {"items": [{"type": "group", "items": [{"type": "file", "path": "pics/b.png"}]}]}
    ),
    ".obsidian/templates.json": '{\n"folder": "pics/t"}',
    ".obsidian/app.json": '{"userIgnoreFilters": ["pics/old/", "picsy/"]}',
    "pics/t/T.md": "",
    "pics/old/O.md": "",
}
LEFT = [
    ("property", "P.md", 4, "pics/a.png", "art/a.png"),
    ("dataview", "Q.md", 3, "pics", "art"),
    ("dataview", "Q.md", 7, "pics/sub", "art/sub"),
    ("dataview", "Q.md", 9, "[[pics/sub/C]]", "art/sub/C.md"),
    ("bookmark", ".obsidian/bookmarks.json", 1, "pics/b.png", "art/b.png"),
    ("setting", ".obsidian/app.json", 1, "pics/old/", "art/old"),
    ("setting", ".obsidian/templates.json", 2, "pics/t", "art/t"),
]


def test_a_move_names_what_it_cannot_rewrite_and_that_is_no_orphan(root):
    vault = Vault(write_files(root, NAMED))
    assert vault.orphans() == ["P.md", "Q.md", "pics/Own.md", "pics/lone.png"]
    assert vault.move("pics", "art", dry_run=True).left_behind == LEFT
    assert vault.move("pics/lone.png", "x.png", dry_run=True).left_behind == []
    alone = vault.move("pics/Own.md", "Own.md", dry_run=True)
    assert alone.left_behind == [("property", "Own.md", 2, "./a.png", "pics/a.png")]
    result = vault.move("pics", "art")
    assert (result.left_behind, result.changed) == (LEFT, [])


def test_the_command_and_the_operation_name_it_too(root):
    write_files(root, NAMED)
    line = 'Q.md:3: dataview "pics" should lead to art'
    dry = run("move", "pics", "art", "--dry-run", "--vault", root)
    assert line in dry.stderr and line not in dry.stdout
    rows = run_json("move", "pics", "art", "--dry-run", "--vault", root)["left_behind"]
    assert [tuple(row.values()) for row in rows] == LEFT
    assert line in operations.move(Vault(root), "pics", "art").message
    Vault(root).undo()
    assert line in run("move", "pics", "art", "--vault", root).stdout


def test_a_scope_is_not_told_of_hidden_notes(root):
    files = {f"users/{name}/N.md": "---\ncover: a.png\n---\n" for name in ("ann", "bob")}
    write_files(root, {**files, "a.png": ""})
    result = Vault(root, scope=Scope(user="ann")).move("a.png", "b.png")
    assert [each.path for each in result.left_behind] == ["users/ann/N.md"]


def test_damaged_settings_stop_no_move(root):
    write_files(root, {"A.md": "", ".obsidian/bookmarks.json": "{,"})
    assert "bookmarks.json cannot be read" in run("move", "A", "B", "--vault", root).stderr
