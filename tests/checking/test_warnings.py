"""Mistyped links, troublesome names, and what plugins own."""

import re
import sys

import pytest

from tests.support import PROJECT, write_files
from vault_tools import Vault

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="others cannot store these names")
OTHERS = {"Ok Note.md": '# Set up\n\n<a id="own"></a>\n', "docs/Guide.md": "", "a, b.md": ""}


def found(root):
    return [(f.rule, f.path) for f in Vault(root).check().findings]


@pytest.mark.parametrize(
    ("rule", "text", "fixed"),
    [
        ("unquoted-link", "---\nup: [[Guide]] # x\n---\n", '---\nup: "[[Guide]]" # x\n---\n'),
        ("unquoted-link", "---\nup:\n- [[a, b|c]]\n---\n", '---\nup:\n- "[[a, b|c]]"\n---\n'),
        ("unquoted-link", "---\nup: [x, [[Guide]]]\n---\n", '---\nup: [x, "[[Guide]]"]\n---\n'),
        ("unquoted-link", "---\nup: [[Bob's]]\n---\n", None),
        ("space-in-link", "[text](Ok Note.md)", "[text](Ok%20Note.md)"),
        ("space-in-link", '![t](Ok Note#Set up "T")', '![t](Ok%20Note#Set%20up "T")'),
        ("space-in-link", "# A b\n[t](#A b)", "# A b\n[t](#A%20b)"),
        ("space-in-link", "![t](No such (1).png)", None),
        ("missing-footnote", "Long text. " * 20 + "a[^3] b[^N]\n\n[^n]: c", None),
        (
            "dual-link-not-relative",
            "[g](docs/Guide.md) | [[docs/Guide|g]]",
            "[g](../docs/Guide.md) | [[docs/Guide|g]]",
        ),
        (
            "dual-link-not-relative",
            "[o](Ok%20Note.md#Set%20up) | [[Ok Note#Set up|o]]",
            "[o](../Ok%20Note.md#Set%20up) | [[Ok Note#Set up|o]]",
        ),
        ("broken-reference", "[g]\n\n[g]: Gone", None),
        ("broken-reference", '<a href="../Ok%20Note.md#gone">', None),
        ("broken-reference", '<a href="other/Guide.md">', None),
        (
            "broken-reference",
            "```ad-tip\n[[Ok Note#set-up]]\n```",
            "```ad-tip\n[[Ok Note#Set up]]\n```",
        ),
    ],
)
def test_a_warning_and_its_one_right_repair(root, rule, text, fixed):
    vault = Vault(write_files(root, {**OTHERS, "n/N.md": text}))
    assert found(root) == [(rule, "n/N.md")] and vault.check().passed()
    assert [fix.rule for fix in vault.fix().fixes] == ([rule] if fixed else [])
    assert (root / "n/N.md").read_text("utf-8") == (fixed or text)
    assert found(root) == ([] if fixed else [(rule, "n/N.md")])


@pytest.mark.parametrize(
    "text",
    [
        "---\na: [[1, 2]]\nb: [[x, y], [z]]\nc: [[3]]\nd: [['x']]\n---\n",
        "[1](see below) [x](https://a.org/a b.md) `[t](Ok Note.md)` $f[x](Ok Note.md)$",
        "%% [t](Ok Note.md) [^1] <img src='gone.png'> %% \\[^2] `[^3]` [^a-z] ^[inline] $[^4]$",
        "a[^1] b[^Ü]\n[^1]: right under the text\n\n[^ü]: c",
        "[n](N.md) | [[N|n]] [g](/docs/Guide.md) | [[Guide|g]] [g](docs/Guide.md)",
        '<a href="../Ok Note.md#set-up"> <a href="../Ok%20Note.md#own"> <a href="../docs">',
        '<img src="../.github/logo.png"> <a href="../../LICENSE">',
        "[^9] %% vault-tools: ignore missing-footnote %%",
    ],
)
def test_no_warning(root, text):
    assert found(write_files(root, {**OTHERS, "n/N.md": text})) == []


@pytest.mark.parametrize(
    "mark",
    [
        ".sync-conflict-20310509-101500-ABCDEFG",
        " (Ann's conflicted copy 2031-05-09)",
        " (Ann Lee's conflicted copy 2031-05-09 (1))",
        " (conflicted copy 2031-05-09 101500)",
        " (conflicted copy)",
        "_conflict-20310509-101500",
        " (Conflicted copy Laptop 203105091015)",
    ],
)
def test_conflict_copies(root, mark):
    names = ["a/Plan (old)%s.md", "p%s.png"]
    write_files(root, {name % each: "" for name in names for each in ("", mark)})
    write_files(root, {"What is a (conflicted copy).md": "", "Sync conflict 2031.md": ""})
    assert found(root) == [("conflict-copy", name % mark) for name in names]
    assert "into a/Plan (old).md, then" in Vault(root).check().findings[0].hint


@linux_only
def test_names_that_other_systems_or_links_cannot_take(root):
    bad = ["C#", "Case.md", "What?.md", "aux.png", "case.md", "end.", "e\u0301.md", "é.md"]
    good = ["C#/a.md", "C#/b.md", "end./a.md", "x/case.md", "Console.md", "a .md", "Why!.md"]
    write_files(root, dict.fromkeys([*(name for name in bad if "." in name[:-1]), *good], ""))
    assert found(root) == [
        ("unportable-name", "C#"),
        ("unportable-name", "What?.md"),
        ("unportable-name", "aux.png"),
        ("case-collision", "case.md"),
        ("unportable-name", "end."),
        ("case-collision", "é.md"),
    ]
    write_files(root, {"vault-tools.toml": 'ignore = ["C#", "end.", "*.md", "*.png"]'})
    assert found(root) == []


def test_a_drawing_owns_its_fragments(root):
    parts = ["^group=aB3dE5fG", "^area=x", "^frame=A b", "^aB3dE5fG", "group=Heading"]
    text = "".join(f"![[{name}#{p}]]\n" for name in ("Plan.excalidraw", "Sketch") for p in parts)
    sketch = "---\nexcalidraw-plugin: parsed\n---\n"
    write_files(root, {"N.md": text, "Plan.excalidraw.md": "", "Sketch.md": sketch})
    assert found(root) == []
    write_files(root, {"N.md": "![[N#^group=aB3dE5fG]] [[Sketch#Gone]]"})
    assert found(root) == [("missing-block", "N.md"), ("missing-heading", "N.md")]


def test_templaters_folder_is_exempt_beside_the_core_one(root):
    vault = Vault(write_files(root, {f"{f}/T.md": "[[<% tp.x %>]]" for f in ("a", "a2", "b")}))
    assert len(vault.check().errors) == 3
    settings = {
        ".obsidian/plugins/templater-obsidian/data.json": '{"templates_folder": "A/"}',
        ".obsidian/templates.json": '{"folder": "b"}',
    }
    write_files(root, settings)
    assert [finding.path for finding in vault.check().findings] == vault.orphans() == ["a2/T.md"]


def test_the_snippet_takes_its_colours_from_the_app():
    """Before 1.13 a callout's colour is three numbers, and from then on a CSS colour."""
    snippet = (PROJECT / ".obsidian-sample/snippets/vault-tools.css").read_text("utf-8")
    colours = re.findall(r"--callout-color: (.*);", snippet)
    assert colours and all(re.fullmatch(r"var\(--callout-\w+\)", each) for each in colours)
