import pytest

from tests.support import commit_all, git, read_files, run, run_json
from vault_tools import Scope, Vault

FILES = {
    "gear/Kiln.md": "---\naliases: [Oven, Shared, Clay]\n---\n# Daily Care\n# A b\n# A-b!\n",
    "Clay.md": "---\naliases: [Shared]\n---\n",
    "shed/new/Saw.md": "",
    "hall/Saw.md": "",
    "a/Twin.md": "",
    "b/Twin.md": "",
    ".github/Kiln.md": "",
}
TABLE = "| a | b |\n|---|---|\n| {} | x |\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[T](./Old.md) | [[b/Twin|T]]", "[T](./b/Twin.md) | [[b/Twin|T]]"),
        ("[T](./a/Twin.md) | [[x/Old|T]]", "[T](./a/Twin.md) | [[a/Twin|T]]"),
        (
            "[K](./gear/Kiln.md#Old) | [[Kiln#Daily Care|K]]",
            "[K](./gear/Kiln.md#Daily%20Care) | [[Kiln#Daily Care|K]]",
        ),
        ("[[shed/Saw|s]] [s](./shed/Saw.md)", "[[shed/new/Saw|s]] [s](./shed/new/Saw.md)"),
        ("[[Oven]] [[oven|o]] ![[Oven]]", "[[Kiln|Oven]] [[Kiln|o]] ![[Kiln]]"),
        ("[o](Oven)", "[o](gear/Kiln.md)"),
        ('---\nup: "[[Oven]]"\n---\n', '---\nup: "[[Kiln|Oven]]"\n---\n'),
        ("[c](gear/Kiln.md#daily-care)", "[c](gear/Kiln.md#Daily%20Care)"),
        ("[[Oven#daily-care]]", "[[Kiln#Daily Care|Oven]]"),
        (TABLE.format("[[Kiln|k]]"), TABLE.format(r"[[Kiln\|k]]")),
        (TABLE.format("[[Oven|k]] [[Oven]]"), TABLE.format(r"[[Kiln\|k]] [[Kiln\|Oven]]")),
        ("# [[shed/Saw]]\n[[#shed Saw]]", "# [[shed/new/Saw]]\n[[#shed/new/Saw]]"),
    ],
)
def test_one_right_answer(make_vault, before, after):
    vault = Vault(root := make_vault({**FILES, "N.md": before}))
    assert vault.fix().changed == ["N.md"]
    assert (root / "N.md").read_text("utf-8") == after
    assert vault.check().findings == []


@pytest.mark.parametrize(
    "text",
    [
        "[[Kilm]] [[Kiln#Daily Cares]]",
        "[[old/Twin]] [[Shared]]",
        "[[old/Kiln]] [k](./old/Kiln.md) [k](./Kiln.md) [[gear/old/Kiln]] [[new/shed/Saw]]",
        "[T](./a/Twin.md) | [[b/Twin|T]]",
        "[k](./.github/Kiln.md) [k](example.com/Kiln.md)",
        "[[Oven]] %% vault-tools: ignore %%\n\n%% [[Oven]] %% `[[Oven]]`",
        "| [[Kiln|k]] |\n|---|---|\n",
    ],
)
def test_nothing_is_guessed(make_vault, text):
    root = make_vault({**FILES, "N.md": text})
    before = read_files(root)
    assert Vault(root).fix().fixes == []
    assert read_files(root) == before


def test_paths_and_scopes_limit_it(make_vault):
    files = {"N.md": "[[Oven]] [[x/Secret]]", "M.md": "[[Oven]]", "L.md": "[[Oven]]"}
    root = make_vault({**FILES, **files, "users/bo/Secret.md": "[[Oven]]"})
    assert Vault(root).fix("M.md").changed == ["M.md"]
    assert Vault(root, scope=Scope("al", ("N.md",))).fix().changed == ["N.md"]
    assert (root / "N.md").read_text("utf-8") == "[[Kiln|Oven]] [[x/Secret]]"


def test_the_command(make_vault):
    root = make_vault({**FILES, "N.md": "[[Oven]]\n"})
    assert "--fix" in run("check", root, "--dry-run", code=2).stderr
    assert run("check", root, "--fix", "--dry-run", code=1).stdout == (
        "--- a/N.md\n+++ b/N.md\n@@ -1 +1 @@\n-[[Oven]]\n+[[Kiln|Oven]]\n"
    )
    assert run("check", root, "--fix").stdout.startswith(
        "N.md:1:1: fixed missing-file: [[Oven]] -> [[Kiln|Oven]]\n"
        "  only this note has that alias\nFixed 1 link\nChecked"
    )
    make_vault({"M.md": "[[Oven]] [[Gone]]"})
    report = run_json("check", root, "--fix", code=1)
    assert [(fix["new"], fix["reason"]) for fix in report["fixes"]] == [
        ("[[Kiln|Oven]]", "only this note has that alias")
    ]
    assert [finding["message"] for finding in report["findings"]] == ['no file "Gone"']


def test_a_namesake_is_a_hint_until_git_shows_the_rename(make_vault):
    planet = {"Planets/Mercury.md": "The innermost planet.\n"}
    root = make_vault(
        {**planet, "Elements/Mercury.md": "A metal.\n", "N.md": "[[Elements/Mercury]]"}
    )
    commit_all(root)
    (root / "Elements/Mercury.md").unlink()
    assert Vault(root).fix().fixes == []
    assert Vault(root).check().findings[0].hint == "did you mean [[Planets/Mercury]]?"
    git(root, "checkout", ".")
    git(root, "mv", "Elements", "Metals")
    commit_all(root)
    (root / "Metals/Mercury.md").rename(root / "Metals/Hg.md")
    (fix,) = Vault(root).fix().fixes
    assert fix.reason == "git shows that Elements/Mercury.md became Metals/Hg.md"
    assert (root / "N.md").read_text("utf-8") == "[[Metals/Hg]]"


def test_what_else_git_shows_about_files(make_vault):
    names = ["a/Twin.md", "b/Twin.md", "pics/x.png", "users/bo/S.md", "Open.md"]
    files = {name: f"the text of {name}" for name in names}
    root = make_vault({**files, "Empty.md": "", "N.md": "![](./pics/x.png) [[Twin]] [[Empty]]"})
    make_vault({"M.md": "[[users/bo/S]] [[Open]]"})
    commit_all(root)
    for old, new in {"N": "a/N", "a/Twin": "One", "Empty": "Void", "users/bo/S": "T"}.items():
        git(root, "mv", f"{old}.md", f"{new}.md")
    git(root, "mv", "Open.md", "users/bo/Secret.md")
    git(root, "rm", "b/Twin.md")
    commit_all(root)
    assert [(fix.new, fix.reason) for fix in Vault(root, scope=Scope("al")).fix().fixes] == [
        ("[[T]]", "git shows a move"),
        ("![](../pics/x.png)", "git shows that N.md became a/N.md"),
    ]


PIPES = "# Pipes\n## Valve\nTurn it by hand, never with a wrench.\n## Bends\nUse a spring.\n"


@pytest.mark.parametrize(
    ("versions", "after"),
    [
        ([PIPES.replace("Valve", "Taps"), PIPES.replace("Valve", "Stop cocks")], "Stop cocks"),
        ([PIPES.replace("## Valve", "## Intro\nNew words.\n## Taps")], "Taps"),
        (["# Pipes\n## Solder\nHeat the joint.\n## Bends\nUse a spring.\n"], "Valve"),
        ([PIPES.replace("Valve", "Taps"), "# Pipes\n## Bends\nUse a spring.\n"], "Valve"),
    ],
)
def test_a_heading_that_git_shows_renamed(make_vault, versions, after):
    root = make_vault({"Old.md": PIPES, "N.md": "[[Old#Valve]]"})
    commit_all(root)
    git(root, "mv", "Old.md", "Pipes.md")
    for text in versions:
        commit_all(root)
        make_vault({"Pipes.md": text})
    Vault(root).fix()
    assert (root / "N.md").read_text("utf-8") == f"[[Pipes#{after}]]"


def test_a_fix_as_a_dict_is_what_the_command_prints(make_vault):
    root = make_vault({**FILES, "N.md": "[[Oven]]"})
    (fix,) = Vault(root).fix(dry_run=True).fixes
    assert [fix.to_dict()] == run_json("check", "--fix", "--vault", root)["fixes"]
