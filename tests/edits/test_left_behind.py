"""After a move or rename, each place that means the old name is rewritten or listed."""

import json
import os
import random
import shutil

import pytest

from tests.bases.test_query import views_of
from tests.support import read_files, run, run_json, write_files
from vault_tools import Scope, Vault, VaultError
from vault_tools.core.paths import folder_of, is_base, name_of
from vault_tools.edits import comparison
from vault_tools.vault import operations


def block(language, code):
    return f"```{language}\n{code}\n```\n"


def canvas(text):
    return json.dumps({"nodes": [{"id": "1", "type": "text", "text": text}]}, indent=1)


def base(expression):
    return f"filters: |\n  {expression}\n"


NOTES = {"Work/sub/a.md": "---\nkind: x\ntags: [boat/sail]\n---\n", "Work/P.md": "#boat"}
TASKS = ".obsidian/plugins/obsidian-tasks-plugin/data.json"
EDITS = {
    "tag": lambda vault: vault.rename_tag("boat", "ship"),
    "property": lambda vault: vault.rename_property("kind", "sort"),
    "folder": lambda vault: vault.move("Work", "Jobs"),
    "note": lambda vault: vault.move("a", "Work/sub/b"),
    "deeper": lambda vault: vault.move("Work", "Old/Work"),
}


def outcome(root, edit, path, text, newline="\n"):
    """The file's text afterwards, and the kind and line of each place that is listed."""
    before = read_files(write_files(root, {**NOTES, path: text.replace("\n", newline)}))
    result = EDITS[edit](vault := Vault(root))
    after = (root / path).read_bytes().decode().replace(newline, "\n")
    vault.undo()
    assert read_files(root) == before
    assert {each.path for each in result.left_behind} <= {path}
    return after, [(each.kind, each.line) for each in result.left_behind]


@pytest.mark.parametrize("text", ["| x | y |\n|-|-|\n| [[a x|label]] |", "[b](Work/sub/a x.md)"])
def test_a_cards_slip_follows_a_move_as_a_notes_does(root, text):
    write_files(root, {"Work/sub/a x.md": "", "N.md": text, "C.canvas": canvas(text)})
    with Vault(root, live=True) as vault:
        vault.move("a x", "Work/sub/b x")
    moved = (root / "N.md").read_text()
    assert "a x" not in moved and (root / "C.canvas").read_text() == canvas(moved)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("edit", "path", "text"),
    [
        ("tag", "T.base", base('file.tags.filter(value.startsWith("#@/")).length')),
        ("tag", "T.base", base('file.hasTag("@/" + x)')),
        ("tag", "N.md", block("dataview", "LIST FROM #@ AND -#@/sail OR #boathouse")),
        ("tag", "N.md", "> ```query\n> tag:#@ -tag:@/sail boat\n> ```\n"),
        ("tag", "C.canvas", canvas('é "x"\n#@/sail `#boat` [[#boat]]')),
        ("tag", "C.canvas", canvas(block("base", 'filters: file.hasTag("@")'))),
        ("tag", "C.canvas", canvas(block("dataview", "LIST FROM #@"))),
        ("tag", "T.md", "<%* x = 1 -%>\n---\ntags:\n  - @\nship: boat\n---\nA boat\n"),
        ("tag", "T.md", "---\nat: {{date}}T{{time}}\ntags: [a, @/sail]\n---\n"),
        ("tag", "T.md", "<% tp.file.title %>\n#@ and #@/sail\n"),
        ("tag", "N.md", block("dataview", 'LIST FROM "a\\"" AND !#@')),
        ("tag", "N.md", block("query", "path:a/b TAG:@ path:c/d")),
        ("property", "N.md", block("query", '"a" ["@":"b"] /c/')),
        ("property", "T.md", "<%*\nx = 1\n-%>\n---\n@: x\nmore:\n  kind: y\n---\nA kind\n"),
        ("property", "T.md", '<% "---" %>\n@: x\n<% "---" %>\n'),
        ("property", "T.md", "<%* x = 1 %>---\n@:\n---\n"),
        ("property", "N.md", block("query", "[@:x] kind [[kind]]")),
    ],
)
def test_what_is_certain_is_rewritten(root, edit, path, text, newline):
    old, new = ("boat", "ship") if edit == "tag" else ("kind", "sort")
    assert outcome(root, edit, path, text.replace("@", old), newline) == (
        text.replace("@", new),
        [],
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("edit", "path", "text", "kind", "line"),
    [
        ("tag", "T.base", base('file.tags.filter(value.startsWith("#boat"))'), "base", 2),
        ("tag", "T.base", base(r"file.tags.filter(/^#boat\//.matches(value))"), "base", 2),
        ("tag", "N.md", block("tasks", "not done\ntags include #boat"), "tasks", 3),
        ("tag", "N.md", block("tasks", "tag does not include boat"), "tasks", 2),
        ("tag", "N.md", block("dataview", 'LIST WHERE contains(tags, "boat")'), "dataview", 2),
        ("tag", "N.md", block("dataviewjs", "dv.pages('#boat')"), "dataview", 2),
        ("tag", "N.md", "\n`$= dv.pages('#boat').length`", "dataview", 2),
        ("tag", "N.md", f"````ad-note\n{block('dataview', 'LIST FROM #boat')}````", "dataview", 3),
        ("tag", "N.md", "---\na: boat\ntags: boat, dock\n---\n", "property", 3),
        ("tag", "s.js", "const wanted = [\n  'boat',\n]", "script", 2),
        ("tag", ".obsidian/graph.json", '{\n"query": "tag:#boat"}', "query", 2),
        ("tag", "N.md", block("dataview", r'LIST WHERE a = "b\" #boat"'), "dataview", 2),
        ("tag", "N.md", block("dataview", "LIST FROM [[Log #boat]]"), "dataview", 2),
        ("tag", "N.md", block("query", '"write tag:boat here"'), "query", 2),
        ("tag", "N.md", block("query", '["tags":boat]'), "query", 2),
        ("tag", "s.mjs", "const wanted = '#boat'", "script", 1),
        ("tag", TASKS, r'{"globalQuery": "not done\ntags include boat"}', "query", 1),
        ("tag", TASKS, '{"presets": {"a": "{{x}}",\n"b": "tags include #boat"}}', "query", 2),
        ("property", "N.md", block("query", "/[kind]+/"), "query", 2),
        ("property", "N.md", block("query", '"a [kind] word"'), "query", 2),
        ("property", "s.js", "pages.map(file => file.kind)", "script", 1),
        ("folder", "N.md", block("query", "path:(Play OR Work)"), "query", 2),
        ("folder", ".obsidian/app.json", '{"attachmentFolderPath": "Work/none"}', "setting", 1),
        ("folder", "vault-tools.toml", 'ignore = ["Work/*.md"]', "setting", 1),
        ("folder", "T.md", "---\nlog: Work/<% tp.date.now() %>\n---\n", "property", 2),
        ("property", "N.md", block("dataview", 'LIST\nWHERE kind = "x"'), "dataview", 3),
        ("property", "N.md", "`= this.kind`", "dataview", 1),
        ("property", "N.md", "A kind\nkind:: x\n", "dataview", 2),
        ("property", "N.md",
         block("tasks", "sort by function task.file.property('kind')"), "tasks", 2),
        ("property", "T.md", "\n<% tp.frontmatter.kind %>", "script", 2),
        ("property", "T.md", "<%* x %>\n---\nsort: y\nkind: x\n---\n", "template", 4),
        ("property", "N.md", "---\nkind: a: b\n---\n", "property", 2),
        ("property", "T.base", base('note[if(x, "kind", "y")]'), "base", 2),
        ("property", "T.base", base("kind =="), "base", 2),
        ("property", "T.base", "views:\n  - name: kind\n    columnProperty: kind\n", "base", 3),
        ("property", "T.base", "display:\n  note.kind: Kind\n", "base", 2),
        ("property", "C.canvas", canvas(block("dataview", "TABLE kind")), "dataview", 6),
        ("folder", "T.base", base('file.folder.contains("Work/sub")'), "base", 2),
        ("folder", "T.base", base(r"/^Work\//.matches(file.path)"), "base", 2),
        ("folder", "T.base", base('file.inFolder("Work/" + x)'), "base", 2),
        ("folder", "T.md", '<%*\nawait tp.file.include("Work/P.md")\n%>', "script", 2),
        ("folder", "s.js", "\nmove(`/Work/${title}`)", "script", 2),
        ("folder", "T.md", '---\nup: "[[Work/<% x %>]]"\n---\n', "template", 2),
        ("folder", "vault-tools.toml", 'ignore_links = ["Work/"]', "setting", 1),
        ("tag", "T.md", "<%* x %>\n---\ntags:\n\n- boat/<% x %>\n---\n", "template", 5),
        ("tag", "N.md", f"````tabs\n{block('dataview', 'LIST FROM #boat')}````", "dataview", 3),
        ("folder", "T.md", "[[Work/{{date}}]]", "template", 1),
        ("folder", "N.md", block("tasks", "path includes Work"), "tasks", 2),
        ("folder", "N.md", block("query", "path:Work kiln"), "query", 2),
        ("folder", "N.md", block("dataview", 'LIST FROM "Work"'), "dataview", 2),
        ("deeper", "s.js", 'const home = "Work"', "script", 1),
        ("note", "T.base", base('file.name == "a"'), "base", 2),
        ("note", "N.md", block("dataview", 'LIST WHERE file.name = "a"'), "dataview", 2),
        ("note", "N.md", block("tasks", "filename includes a.md"), "tasks", 2),
        ("note", "N.md", '---\nup: "[[a]]"\nbad: b: c\n---\n', "property", 2),
    ],
)  # fmt: skip
def test_the_rest_is_listed(root, edit, path, text, kind, line, newline):
    assert outcome(root, edit, path, text, newline) == (text, [(kind, line)])


@pytest.mark.parametrize("edit", EDITS)
def test_what_means_something_else_is_not_listed(root, edit):
    text = (
        "---\ngenre: Work/songs\n---\n"
        + block("dataviewjs", "page.file.kind")
        + block("base", 'filters: x == "Work" && y == "boat" && z == "kind"\nviews:\n- name: "a"')
        + block("dataview", 'LIST FROM #boats OR #x/boat OR "Play/Work" WHERE kinds = "a"')
        + block("tasks", "description includes Work\ndescription includes a kind boat")
        + block("tasks", "filter by function boat.tags.length")
        + block("base", 'filters: file.tags.contains("work")')
        + block("python", 'kind = "Work/P.md"  #boat')
        + f"````text\n{block('dataview', 'LIST kind FROM #boat')}````\n"
    )
    assert outcome(root, edit, "N.md", text) == (text, [])


def test_a_tag_of_a_file_is_text_with_its_mark(make_vault):
    select = ['file.tags.filter(value.startsWith("#a/")).length', "file.tags.toString()"]
    select += ['file.tags.contains("a/b")', 'file.tags.contains("#a/b")']
    result = Vault(make_vault({"A.md": "---\ntags: [a/b]\n---\n"})).query(select=select)
    assert result.rows[0].values == [1, "#a/b", True, True]


def test_the_lists_are_in_text_json_a_dry_run_and_the_tool(make_vault):
    root = make_vault({**NOTES, "T.base": base('file.name == "a"') + "views: [name: One]"})
    move = ("move", "a", "b", "--vault", root)
    lines = 'T.base:2: base "a" should lead to b.md', "T.base#One loses 1 row (b.md)"
    data = run_json(*move, "--dry-run")
    assert data["left_behind"][0]["line"] == 2 and data["changed_views"][0]["lost"] == ["b.md"]
    assert Vault(root).move("a", "b", dry_run=True).to_dict() == data
    said = [run(*move, "--dry-run").stderr]
    said += (operations.move(Vault(root), "a", "b", dry).message for dry in (True, False))
    Vault(root).undo()
    said.append(run(*move).stdout)
    assert all(line in each for each in said for line in lines)

    write_files(root, {"N.md": "---\ntags: boat, dock\n---\n"})
    result = run("tag", "rename", "boat", "ship", "--vault", root)
    assert 'N.md:2: property "boat" should be "ship"' in result.stdout and "N.md" in result.stderr


@pytest.mark.parametrize(
    ("edit", "expression", "lost", "gained"),
    [
        ("note", 'file.path.endsWith("/" + "A".lower() + ".md")', ["Work/sub/b.md"], []),
        ("folder", 'file.path.startsWith("J")', [], ["Jobs/P.md", "Jobs/sub/a.md"]),
        ("tag", 'file.hasTag("bo" + "at/sail")', ["Work/sub/a.md"], []),
        ("property", 'note["ki" + "nd"]', ["Work/sub/a.md"], []),
        ("folder", 'link(up).asFile().path.startsWith("W")', ["N.md"], []),
        ("tag", 'file.mtime > "2020-01-01" && file.name == "P"', [], ["Work/P.md"]),
    ],
)
def test_a_view_whose_rows_change_is_named(make_vault, edit, expression, lost, gained):
    root = make_vault({**NOTES, "T.base": base(expression), "N.md": "---\nup: P\n---\n"})
    os.utime(root / "Work/P.md", (1, 1))
    assert EDITS[edit](Vault(root)).changed_views == [("T.base", 1, "", "T.base", lost, gained, "")]


def test_a_view_is_also_run_from_each_note_that_embeds_it(make_vault, monkeypatch):
    files = {"T.base": base("topic == this.file.name"), "Tea.md": "![[T.base]]"}
    vault = Vault(make_vault({**files, "N.md": "---\ntopic: Tea\n---\n"}))
    (view,) = vault.move("Tea", "Chai", dry_run=True).changed_views
    assert str(view) == "T.base:1 in Chai.md loses 1 row (N.md)"
    monkeypatch.setattr(comparison, "_MOST_ROWS", 2)
    assert "was not compared" in str(vault.move("Tea", "Chai").changed_views[0])


def test_a_namesake_that_takes_a_link_made_from_text_is_noticed(make_vault):
    files = {"T.base": base("link(topic) == this.file"), "a/Tea.md": "![[T.base]]", "X.md": ""}
    vault = Vault(make_vault({**files, "N.md": "---\ntopic: Tea\n---\n"}))
    (view,) = vault.move("X", "Tea").changed_views
    assert str(view) == "T.base:1 in a/Tea.md loses 1 row (N.md)"


def test_a_view_on_a_canvas_card_is_named(make_vault):
    card = canvas(block("base", 'filters: file.hasTag("bo" + "at/sail")'))
    (view,) = EDITS["tag"](Vault(make_vault({**NOTES, "C.canvas": card}))).changed_views
    assert str(view) == "C.canvas:6 loses 1 row (Work/sub/a.md)"


def test_a_scope_is_told_nothing_of_hidden_files(make_vault):
    query = block("tasks", "tags include #boat") + block(
        "base", 'filters: file.hasTag("bo" + "at")'
    )
    files = {f"users/{name}/Q.md": query for name in ("ann", "bob")}
    root = make_vault({**files, "users/ann/A.md": "#boat"})
    result = Vault(root, scope=Scope("ann")).rename_tag("boat", "ship")
    assert [e.path for e in (*result.left_behind, *result.changed_views)] == ["users/ann/Q.md"] * 2


def random_edit(chance, vault, number):
    files, fresh = vault.files(), f"fresh{number}"
    folders = sorted({folder_of(path) for path in files} - {""})
    if number % 4 == 0:
        tags = [each.tag for each in vault.tag_counts()]
        return vault.rename_tag(chance.choice(tags), chance.choice([fresh, *tags[:2]]))
    if number % 4 == 1:
        return vault.rename_property(chance.choice(vault.property_counts()[:30]).key, fresh)
    if number % 8 == 2:
        return vault.move(chance.choice(folders) + "/", fresh)
    old = chance.choice(files)
    name = chance.choice([name_of(old), fresh + os.path.splitext(old)[1]])
    return vault.move(old, f"{chance.choice(folders)}/{name}")


# Views that look at what renames change, since `tasks` has few of its own.
PROBES = """views:
  - {name: By name, filters: 'file.name.lower() < "m"'}
  - {name: By folder, filters: 'file.folder.contains("e")'}
  - {name: By tag, filters: 'file.tags.toString().contains("e")'}
  - {name: By key, filters: 'file.properties.keys().join().contains("re")'}
  - {name: First, sort: [file.path], limit: 20}
"""


@pytest.mark.parametrize("name", ["kepano", "tasks/vault"])
def test_every_view_keeps_its_rows_or_is_named(public_vault, tmp_path, clock, name):
    top, _, inside = name.partition("/")
    root = shutil.copytree(public_vault(top) / inside, tmp_path / top)
    vault, chance = (
        Vault(write_files(root, {"Probes.base": PROBES}), clock=clock),
        random.Random(25),
    )

    def rows():
        views = [(view, view.partition("#")[0]) for view in views_of(vault)]
        for row in vault.links():
            is_view = row.embed and row.status == "ok" and is_base(row.target)
            if is_view and "this" in (root / row.target).read_text("utf-8"):
                views.append((f"{row.target}#{row.raw[3:-2].partition('#')[2]}", row.source))
        found = {}
        for view, this in views:
            try:
                result = vault.query(view, this=this)
            except VaultError:
                continue
            found[view.partition("#")[0], result.view, this] = {row.path for row in result.rows}
        return found

    contents, number, done = read_files(root), 0, 0
    while done < (100 if os.environ.get("THOROUGH_MOVES") else 4):
        before, number = rows(), number + 1
        try:
            result = random_edit(chance, vault, number)
        except VaultError:
            continue
        moved = getattr(result, "moved", {})
        after, differing = rows(), set()
        for (path, view, this), paths in before.items():
            key = moved.get(path, path), view, moved.get(this, this)
            if after[key] != {moved.get(path, path) for path in paths}:
                differing.add(key)
        assert differing == {(v.path, v.view, v.this) for v in result.changed_views}, result[:2]
        if moved or result.changed:
            done += 1
            vault.undo()
        assert read_files(root) == contents
