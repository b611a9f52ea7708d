import json

import pytest

from tests.support import read_files, run
from vault_tools import Vault, VaultError

KILN = "# Kiln\n## Care ##\n### Daily\n## Use\n### Daily\ntext [[#Care]] ^one\n\nmore ^two\n"


def test_links_follow_a_heading(make_vault):
    card = {"type": "file", "subpath": "#Care", "file": "Kiln.md"}
    links = (
        '---\nup: "[[Kiln#{0}]]"\n---\n[[Kiln#{0}|x]] ![[Kiln#{0}#daily]] [[Kiln#Kiln#{0}]] '
        "[c](Kiln.md#{1}) `[[Kiln#Care]]` [[Other#Care]] [[Kiln#Use]]"
    )
    files = {"Kiln.md": KILN, "Other.md": "# Care", "A.md": links.format("Care", "care")}
    root = make_vault({**files, "B.canvas": json.dumps({"nodes": [card]})})
    result = Vault(root).rename_heading("Kiln", "care", "Up: keep")
    assert (root / "A.md").read_text("utf-8") == links.format("Up keep", "Up%20keep")
    assert (root / "Kiln.md").read_text("utf-8") == KILN.replace("# Care", "# Up: keep").replace(
        "#Care", "#Up keep"
    )
    assert json.loads((root / "B.canvas").read_text("utf-8"))["nodes"] == [
        card | {"subpath": "#Up keep"}
    ]
    assert (result.links, result.changed) == (7, ["A.md", "B.canvas", "Kiln.md"])


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("A\r\n==\r\n[[#A]]", "A", "B", "B\r\n==\r\n[[#B]]"),
        ("# a\n[[#a]]", "a", "A", "# A\n[[#A]]"),
        ("# A ^id\n[[#A id]] [[#^id]]", "A", "B", "# B ^id\n[[#B id]] [[#^id]]"),
        ("# A [[N]]\n[[#A N]]", "A [[N]]", "B", "# B\n[[#B]]"),
        ("[[#A]]\n# A\n[[N]]", "A", "Long [[N]]", "[[#Long N]]\n# Long [[N]]\n[[N]]"),
        ("## A\n# P\n## B\n[[#A]] [[#B]]", "A", "B", "## B\n# P\n## B\n[[#B]] [[#P#B]]"),
        ("# A\n# A\n[[#A]]", "line:2", "B", "# A\n# B\n[[#A]]"),
        ("# P\n## A\n# Q\n## A\n[[#Q#A]]", "Q#A", "## B", "# P\n## A\n# Q\n## B\n[[#Q#B]]"),
    ],
)
def test_heading_forms(make_vault, before, old, new, after):
    root = make_vault({"N.md": before})
    Vault(root).rename_heading("N", old, new)
    assert read_files(root) == {"N.md": after.encode()}


def test_links_follow_a_block(make_vault):
    root = make_vault({"Kiln.md": KILN, "A.md": "![[Kiln#^ONE]] [b](Kiln.md#^one) [[Kiln#^two]]"})
    run("rename-block", "Kiln", "^one", "first", "--vault", root)
    assert (root / "A.md").read_text(
        "utf-8"
    ) == "![[Kiln#^first]] [b](Kiln.md#^first) [[Kiln#^two]]"
    assert (root / "Kiln.md").read_text("utf-8") == KILN.replace("^one", "^first")


@pytest.mark.parametrize(
    ("method", "old", "new", "message"),
    [
        ("rename_heading", "Daily", "X", r"Kiln#Care#Daily \(line:3\)\n  Kiln#Use#Daily"),
        ("rename_heading", "Cares", "X", 'did you mean "Care"'),
        ("rename_heading", "Care", "a\n# b", "one line"),
        ("rename_heading", "Care", "?", "letter or digit"),
        ("rename_heading", "Use", "x #", "read back"),
        ("rename_heading", "Use", "x ^id", "how the rest"),
        ("rename_heading", "Care", "Kiln", "no longer reach"),
        ("rename_block", "one", "TWO", "already"),
        ("rename_block", "one", "a b", "not a block id"),
        ("rename_block", "three", "x", "no block"),
    ],
)
def test_refusals(make_vault, method, old, new, message):
    text = "## Kiln\n" + KILN if message == "no longer reach" else KILN
    root = make_vault({"Kiln.md": text.replace("\n# Kiln", "")})
    before = read_files(root)
    with pytest.raises(VaultError, match=message):
        getattr(Vault(root), method)("Kiln", old, new)
    assert read_files(root) == before


def test_the_commands(make_vault):
    root = make_vault({"Kiln.md": KILN})
    diff = run("rename-heading", "Kiln", "Use", "Firing", "--dry-run", "--vault", root).stdout
    assert "\n-## Use\n+## Firing\n" in diff
    assert run("outline", "Kiln", "--vault", root).stdout == (
        "1: # Kiln\n2: ## Care\n3: ### Daily\n4: ## Use\n5: ### Daily\n6: ^one\n8: ^two\n"
    )
    assert [h.end_line for h in Vault(root).outline("Kiln").headings] == [8, 3, 3, 8, 8]
