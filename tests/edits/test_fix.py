import pytest

from tests.support import read_files, run, run_json
from vault_tools import Scope, Vault

FILES = {
    "gear/Kiln.md": "---\naliases: [Oven, Shared, Clay]\n---\n# Daily Care\n# A b\n# A-b!\n",
    "Clay.md": "---\naliases: [Shared]\n---\n",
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
        ("[[old/Kiln|k]] [k](./old/Kiln.md)", "[[gear/Kiln|k]] [k](./gear/Kiln.md)"),
        ("[[Oven]] [[oven|o]] ![[Oven]]", "[[Kiln|Oven]] [[Kiln|o]] ![[Kiln]]"),
        ("[o](Oven)", "[o](gear/Kiln.md)"),
        ('---\nup: "[[Oven]]"\n---\n', '---\nup: "[[Kiln|Oven]]"\n---\n'),
        ("[c](gear/Kiln.md#daily-care)", "[c](gear/Kiln.md#Daily%20Care)"),
        ("[[Oven#daily-care]]", "[[Kiln#Daily Care|Oven]]"),
        (TABLE.format("[[Kiln|k]]"), TABLE.format(r"[[Kiln\|k]]")),
        (TABLE.format("[[Oven|k]] [[Oven]]"), TABLE.format(r"[[Kiln\|k]] [[Kiln\|Oven]]")),
        ("# [[old/Kiln]]\n[[#old Kiln]]", "# [[gear/Kiln]]\n[[#gear/Kiln]]"),
    ],
)
def test_one_right_answer(make_vault, before, after):
    vault = Vault(root := make_vault({**FILES, "N.md": before}))
    assert vault.fix().changed == ["N.md"]
    assert (root / "N.md").read_text() == after
    assert vault.check().findings == []


@pytest.mark.parametrize(
    "text",
    [
        "[[Kilm]] [[Kiln#Daily Cares]]",
        "[[old/Twin]] [[Shared]]",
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
    assert (root / "N.md").read_text() == "[[Kiln|Oven]] [[x/Secret]]"


def test_the_command(make_vault):
    root = make_vault({**FILES, "N.md": "[[Oven]]\n"})
    assert "--fix" in run("check", root, "--dry-run", code=2).stderr
    assert run("check", root, "--fix", "--dry-run", code=1).stdout == (
        "--- a/N.md\n+++ b/N.md\n@@ -1 +1 @@\n-[[Oven]]\n+[[Kiln|Oven]]\n"
    )
    assert run("check", root, "--fix").stdout.startswith(
        "N.md:1:1: fixed missing-file: [[Oven]] -> [[Kiln|Oven]]\nFixed 1 link\nChecked"
    )
    make_vault({"M.md": "[[Oven]] [[Gone]]"})
    report = run_json("check", root, "--fix", code=1)
    assert [fix["new"] for fix in report["fixes"]] == ["[[Kiln|Oven]]"]
    assert [finding["message"] for finding in report["findings"]] == ['no file "Gone"']
