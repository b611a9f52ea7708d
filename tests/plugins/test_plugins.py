import re
import shlex

import pytest

from tests.mcp_server.client import connect
from tests.support import PROJECT, pip_install, run, run_json, write_files
from vault_tools import extend

PAGE = (PROJECT / "docs" / "plugins.md").read_text(encoding="utf-8")
IMPORTS = "from vault_tools import DocType, Extension, Plugin, PropertySpec, Rule\n"


def test_the_plugin_in_the_docs_installs_and_runs(tmp_path, root, monkeypatch):
    write_files(tmp_path, dict(re.findall(r'(?ms)^```\w+ title="(.+?)"\n(.*?)^```', PAGE)))
    pip_install(tmp_path, "./vault-recipes")
    installed = {"cwd": root, "env": {"PYTHONPATH": str(tmp_path / "site")}}

    transcript = re.search(r"(?ms)^```text\n(.*?)^```", PAGE)[1]
    steps = re.findall(r"(?m)^\$ vault-tools (.*)\n((?:[^$].*\n)*)", transcript)
    assert len(steps) == 3
    for command, output in steps:
        assert run(*shlex.split(command), **installed).stdout == output

    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    with connect(root) as agent:
        assert agent("list_recipes", containing="da") == {"result": ["Dal"]}
        assert agent("list_recipes", serves=2) == {"result": []}
    run("init", str(tmp_path / "new"), **installed)
    assert (tmp_path / "new/Pantry.md").read_bytes() == b"# Pantry\n\nWhat is in stock.\n"

    head, lines = "---\ndoc_type: tasting\n---\n", "Dal: too salty ^a\n\nPie: too sweet ^b\n"
    write_files(root, {"users/ann/May.md": head + lines, "A.md": "[[May#^a|Dal]] [[May#^b]]"})
    (hit,) = run_json("memory", "recall", "dal", "--no-shared", "--user", "ann", **installed)
    assert [hit[key] for key in ("address", "kind", "text")] == [
        "users/ann/May.md#^a",
        "verdict",
        "too salty",
    ]
    assert run_json("search", "salty", **installed)[0]["address"] == hit["address"]
    forgotten = run_json("memory", "forget", "salty", "--user", "ann", "--yes", **installed)
    assert forgotten["passages"] == [hit["address"]]
    assert (root / "users/ann/May.md").read_text() == head + "\nPie: too sweet ^b\n"
    assert (root / "A.md").read_text() == "Dal [[May#^b]]"

    listed = run_json("plugins", **installed)[-1]
    assert (listed["origin"], listed["rules"]) == ("vault-recipes 1.0", ["recipe-untagged"])
    assert "List the recipes" in run("--help", **installed).stdout
    settings = '[severity]\nrecipe-untagged = "error"\n[recipes]\nheading = "Tonight"\n'
    write_files(root, {"vault-tools.toml": settings})
    assert "error recipe-untagged" in run("check", code=1, **installed).stdout
    assert run("menu", **installed).stdout == "Tonight\n- Dal\n"
    write_files(root, {"vault-tools.toml": "[recipes]\nheadng = 1\n"})
    assert 'did you mean "heading"' in run("check", code=2, **installed).stderr


def test_extend_is_small_and_all_of_it_is_documented():
    prose = re.sub(r"(?ms)^```.*?^```", "", PAGE)
    assert [name for name in extend.__all__ if not re.search(rf"`{name}[`(]", prose)] == []
    assert len(extend.__all__) <= 40


def test_the_examples_import_only_promised_modules():
    modules = set(re.findall(r"(?m)^(?:from|import) (vault_tools\S*)", PAGE))
    assert modules == {"vault_tools", "vault_tools.models", "vault_tools.extend"}


def plugin_files(source):
    return {
        "odd.py": IMPORTS + source,
        "odd-2.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: odd\nVersion: 2.0\n",
        "odd-2.0.dist-info/entry_points.txt": "[vault_tools.plugins]\nodd = odd:PLUGIN\n",
    }


@pytest.fixture
def with_plugin(tmp_path, make_vault):
    """The options for `run` under which a plugin with this source is installed."""
    return lambda source: {
        "cwd": make_vault({"A.md": ""}),
        "env": {"PYTHONPATH": str(write_files(tmp_path / "site", plugin_files(source)))},
    }


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("raise SystemExit(0)", "SystemExit"),
        ("PLUGIN = {}", "must be a vault_tools.Plugin"),
        ("PLUGIN = Plugin('odd', commands=(Extension('check', 'a:b'),))", "already among"),
        ("PLUGIN = Plugin('odd', rules=(Rule('r', 'error', ''),) * 2)", "already among"),
        ("PLUGIN = Plugin('odd', rules=(Rule('r', 'warn', ''),))", '"error" or "warning"'),
        ("PLUGIN = Plugin('odd', doc_types=(DocType('t', paths='a/**'),))", "a tuple of str"),
        (
            "PLUGIN = Plugin('odd', doc_types=(DocType('t', '', (), (PropertySpec('a', 's'),)),))",
            "one of text, number",
        ),
    ],
)
def test_check_does_not_pass_without_a_plugin_that_failed(with_plugin, source, reason):
    message = run("check", code=2, **with_plugin(source)).stderr
    assert 'the plugin "odd" (odd 2.0) failed to load' in message
    assert reason in message


def test_other_commands_name_a_failed_plugin(with_plugin):
    options = with_plugin("import no_such_module")
    for command, code in (("plugins", 2), ("watch", 2), ("orphans", 0), ("its-command", 2)):
        assert "No module named 'no_such_module'" in run(command, code=code, **options).stderr


def test_a_rule_that_raises_is_named_and_can_be_turned_off(with_plugin):
    options = with_plugin(
        "PLUGIN = Plugin('odd', rules=(Rule('r', 'error', '', lambda c: 1 / 0),))"
    )
    assert 'the rule "r" from odd failed on A.md' in run("check", code=2, **options).stderr
    write_files(options["cwd"], {"vault-tools.toml": '[severity]\nr = "off"\n'})
    run("check", **options)


def test_a_type_whose_passages_raise_is_named_and_its_note_is_kept(with_plugin):
    options = with_plugin(
        "PLUGIN = Plugin('odd', doc_types=(DocType('t', passages=lambda note: [int('x')]),))"
    )
    notes = {"users/ann/T.md": "---\ndoc_type: t\n---\nkiln", "users/ann/B.md": "kiln glaze"}
    write_files(options["cwd"], notes)
    recalled = run("memory", "recall", "kiln", "--user", "ann", **options)
    assert "kiln glaze" in recalled.stdout and "users/ann/T.md" in recalled.stderr
    assert "T.md" in run("search", "kiln", **options).stdout
    refusal = run("memory", "forget", "kiln", "--user", "ann", "--yes", code=2, **options).stderr
    assert 'the type "t" failed on users/ann/T.md' in refusal
    assert (options["cwd"] / "users/ann/T.md").exists()


def test_a_plugin_that_lies_in_the_vault_is_not_loaded(make_vault):
    root = make_vault(plugin_files("raise SystemExit(0)"))
    assert {plugin["origin"] for plugin in run_json("plugins", cwd=root)} == {"built in"}
