import json
import shutil
import subprocess
import sys

import pytest

from tests.bases.test_query import views_of
from tests.support import read_files, run, run_json, write_files
from vault_tools import Scope, Vault, VaultError

FAULTY = """filters:
  and:
    - 'kind.contians(link("Teas"))'
    - file.inFolder("shelf")
    - link("Gone") # vault-tools: ignore
formulas:
  total: "price *"
views:
  - name: All
    order: [formula.totl]
"""


def findings(vault):
    return [(f.rule, f.path, f.line, f.column) for f in vault.check().findings]


@pytest.mark.parametrize("live", [False, True])
def test_findings_have_their_place_and_follow_changes(make_vault, live):
    home = "![[T.base#all]] ![[T.base#Some]]\n\n```base\nviews: [\n```\n"
    root = make_vault({"T.base": FAULTY, "Home.md": home, "Shelf/Tea.md": ""})
    with Vault(root, live=live) as vault:
        assert findings(vault) == [
            ("missing-view", "Home.md", 1, 17),
            ("invalid-base", "Home.md", 4, 9),
            ("unknown-function", "T.base", 3, 13),
            ("base-missing-target", "T.base", 3, 22),
            ("base-missing-target", "T.base", 4, 12),
            ("invalid-base", "T.base", 7, 18),
            ("unknown-formula", "T.base", 10, 13),
        ]
        hints = [finding.hint for finding in vault.check().findings[2:5]]
        assert hints == [f"did you mean {x}?" for x in ('"contains"', 'link("Tea")', '"Shelf"')]
        write_files(root, {"Teas.md": ""})
        assert ("base-missing-target", "T.base", 3, 22) not in findings(vault)
        write_files(root, {"T.base": "filters: file.inFolder('Shelf')\nviews: [name: Some]"})
        assert findings(vault) == [
            ("missing-view", "Home.md", 1, 1),
            ("invalid-base", "Home.md", 4, 9),
        ]
        shutil.rmtree(root / "Shelf")
        assert findings(vault)[-1] == ("base-missing-target", "T.base", 1, 15)


def test_a_vault_without_bases_loads_none_of_this(make_vault):
    root = make_vault({"A.md": "[[B#base]]\n```python\nbase\n```", "B.md": "# base"})
    code = "import sys, vault_tools as v; v.Vault(sys.argv[1]).check(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, root], text=True).split()
    assert "vault_tools.checks.link_rules" in loaded
    assert not {"lark", "vault_tools.bases"} & {*loaded}


MOVED = """# Mine
filters:
  or:
    - kind == link("Tea")   # plain
    - 'kind == link(''[[Tea#Green|Tea]]'', "Tea")'
    - "file.inFolder(\\"Shelf/\\") && kind != \\"Tea\\""
formulas:
  long: >
    file.hasLink("Shelf/Tea.md") &&
    file.folder == "Shelf"
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_move_keeps_comments_and_layout(make_vault, newline):
    note = "[[Tea]]\n> ```base\n> filters: kind == link('Tea')\n> ```\n"
    root = make_vault({"T.base": MOVED.replace("\n", newline), "N.md": note, "Shelf/Tea.md": ""})
    before, vault = read_files(root), Vault(root)
    assert vault.move("Tea", "Shelf/Jo's tea").changed == ["N.md", "T.base"]
    vault.move("Shelf", "Box")
    assert (root / "T.base").read_text("utf-8") == (
        MOVED.replace('link("Tea")', 'link("Jo\'s tea")')
        .replace("[[Tea#", "[[Jo\\''s tea#")
        .replace("Shelf/Tea.md", "Box/Jo's tea.md")
        .replace("Shelf", "Box")
    )
    assert vault.check().findings == []
    vault.move("Box", "Shelf")
    vault.move("Jo's tea", "Shelf/Tea")
    assert read_files(root) == before


def test_a_namesake_does_not_take_a_link(make_vault):
    root = make_vault({"T.base": 'filters: a == link("Tea")', "Long/Tea.md": "", "X.md": ""})
    Vault(root).move("X", "B/Tea")
    assert (root / "T.base").read_text("utf-8") == 'filters: a == link("Long/Tea")'


def test_tag_rename(make_vault):
    template = {
        "A.md": "---\ntags: [{0}, '#{0}/green', teapot] # tea\nkind: tea\n---\n# On #{0}\n"
        "#{0}/black #teapot `#tea` https://example.org/#tea [a](https://example.org#tea)\n"
        "```\n#tea\n```\n",
        "T.base": 'filters:\n  or:\n    - file.hasTag("x", "#{0}")\n    - kind == "tea"\n'
        '    - list(tags).contains("{0}/green")\n    - file.tags.filter(value == "{0}")\n',
    }
    root = make_vault({path: text.format("tea") for path, text in template.items()})
    write_files(root, {"B.md": "[[A#On tea]]"})
    before = read_files(root)
    assert "+# On #hot" in run("tag", "rename", "tea", "hot", "--dry-run", "--vault", root).stdout
    assert read_files(root) == before
    vault = Vault(root)
    assert vault.rename_tag("#TEA", "hot").changed == ["A.md", "B.md", "T.base"]
    expected = {path: text.format("hot").encode() for path, text in template.items()}
    assert read_files(root) == {**expected, "B.md": b"[[A#On hot]]"}
    assert vault.tag_counts()[0] == ("hot", 1, 2)
    for old, new, said in [("hott", "x", 'did you mean "hot"'), ("hot", "a b", "cannot be a tag")]:
        with pytest.raises(VaultError, match=said):
            vault.rename_tag(old, new)


PRICED = """filters: price > 1 && file.hasProperty("price") && kind != "price"
formulas:
  price: '[note.price, this.price, file.properties.price, [1].map(value + price), size.price]'
properties:
  note.price: {displayName: price}
views:
  - name: price
    order: [price, formula.price]
    sort: [{property: note.price, direction: DESC}]
    summaries: {price: Sum}
"""


@pytest.mark.parametrize("new", ["cost", "unit price", "value", "file", "a: b", "Jo's #1", "2024"])
def test_property_rename_there_and_back(make_vault, new):
    root = make_vault(
        {
            "A.md": "---\nprice: 2 # euros\nsize: {price: 7}\n---\nprice: 2\n",
            "T.base": PRICED,
            ".obsidian/types.json": '{\n  "types": {"price": "number"}\n}',
        }
    )
    before, vault = read_files(root), Vault(root, scope=Scope("ann", ("*.md", "*.base")))
    assert vault.rename_property("price", new).changed == [".obsidian/types.json", "A.md", "T.base"]
    result = vault.query("T.base", this="A")
    assert [row.values for row in result.rows] == [[2, [2, 2, 2, [3], 7]]]
    assert (result.labels[0], result.summaries[0].value) == ("price", 2)
    assert json.loads((root / ".obsidian/types.json").read_bytes()) == {"types": {new: "number"}}
    vault.undo()
    assert read_files(root) == before
    vault.rename_property("price", new)
    vault.rename_property(new, "price")
    assert vault.query("T.base", this="A").rows == result.rows
    if new in ("cost", "unit price", "value", "file"):  # The others' quotes in YAML stay.
        assert read_files(root) == before


def test_property_rename_refuses_and_changes_nothing(make_vault):
    files = {"A.md": "---\na: 1\nB: x\n---\n", "users/bob/C.md": "---\nb: 2\n---\n"}
    root = make_vault(files)
    before = read_files(root)
    with pytest.raises(VaultError, match=r"(?s)both stand.*A\.md"):
        Vault(root).rename_property("a", "b")
    with pytest.raises(VaultError, match="out of bounds"):
        Vault(root, scope=Scope("ann")).rename_property("b", "c")
    assert read_files(root) == before
    first = run_json("property", "list", "--vault", root)[0]
    assert (first["notes"], first["types"], first["mixed"]) == (2, {"text": 1, "number": 1}, True)


def test_kepano_keeps_its_rows_and_comes_back(public_vault, tmp_path):
    root = shutil.copytree(public_vault("kepano"), tmp_path / "kepano")
    vault, before = Vault(root), read_files(root)

    def rows():
        return [
            sorted(row.path.replace("Tomes", "Books") for row in vault.query(view).rows)
            for view in views_of(vault)
        ]

    renames = [
        (vault.rename_tag, "0🌲", "evergreen-tree"),
        (vault.rename_property, "categories", "filed under"),
        (vault.rename_property, "rating", "stars"),
        (vault.move, "Categories/Books.md", "Categories/Tomes.md"),
    ]
    expected = rows()
    for rename, old, new in renames:
        assert any(path.endswith(".base") for path in rename(old, new).changed)
    assert rows() == expected
    for rename, old, new in reversed(renames):
        rename(new, old)
    assert read_files(root) == before
