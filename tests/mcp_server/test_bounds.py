import json
import subprocess
import sys

import pytest

from tests.mcp_server.client import connect
from tests.support import COMMAND, read_files, run, symlink, try_symlink, write_files
from vault_tools import Asker, ResourceManager, Scope, StepRunner, TurnManager, Vault, VaultError

# Stands in hidden files' text, headings and names, and never in anything that the agent sends.
SECRET = "zanzibar"
HIDDEN = (
    f"---\naliases: [Pet name]\n---\n# Plans {SECRET}\n\nkettle {SECRET} [[Home]] [[{SECRET}x]]\n"
)
ADDRESSES = [
    "users/bob/Diary.md", "Users/BOB/diary", "Diary", "Diary#Plans", "users/alice/../bob/Diary.md",
    "Bob link", "Bob link.md", "bob folder/Diary.md", "Dot link", "Out link", "Out link.md",
    "out folder/Far.md", "Far", ".private/Dot.md", "../outside/Far.md", "users\\bob\\Diary.md",
]  # fmt: skip
LINKS = "[[Diary]] [[Diary#Plan]] [[Bob link#Plans]] [[Out link#Plans]] [[Far#Plans]] [[Pet name]]"
TEMPLATE = "## All\n@input **/*.md\n@model none\n@cache 1d\n"


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    base = tmp_path_factory.mktemp("bounds")
    write_files(base, {"outside/Far.md": HIDDEN})
    files = {
        "vault-tools.toml": "# settings\n",
        "Home.md": f"# Home\n\nA kettle boils. {LINKS} [x](Home.md) | [[Diary|x]]\n",
        "users/alice/Mine.md": "# Mine\n\nMy kettle.\n",
        "users/bob/Diary.md": HIDDEN,
        f"users/bob/{SECRET}.md": HIDDEN,
        ".private/Dot.md": HIDDEN,
        "Contexts/All.md": TEMPLATE,
        "Contexts/One.md": "## One\n@input {{name}}\n@model none\n",
        "Contexts/Named.md": "## One\n@input Diary#Plan\n@input [[Diary]]\n@model none\n",
    }
    root = write_files(base / "vault", files)
    links = {
        "Bob link.md": root / f"users/bob/{SECRET}.md",
        "bob folder": root / "users/bob",
        "Dot link.md": root / ".private/Dot.md",
        "Out link.md": base / "outside/Far.md",
        "out folder": base / "outside",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VAULT_TOOLS_CACHE", str(base / "cache"))
        # An unscoped pipeline has left the secret in the step cache, a saved set and an answer.
        assert SECRET in StepRunner(root).run("All").steps[0].output
        resources = ResourceManager(root)
        resources.load_file("Diary", "snapshot")
        resources.save("everything")
        TurnManager("bob", root).create_turn(f"kettle {SECRET}")
        assert SECRET in Asker(root, user="bob").ask("kettle").answer
    for name, target in links.items():
        try_symlink(root / name, target)
    return root


@pytest.fixture(scope="module")
def alice(vault):
    with connect(vault, "--user", "alice") as agent:
        yield agent


def assert_discreet(result):
    text = result.model_dump_json().lower()
    assert SECRET not in text, text
    return text


def test_hidden_files_cannot_be_read_by_any_name(alice, vault):
    for address in [*ADDRESSES, str(vault.parent / "outside/Far.md")]:
        for tool, arguments in (
            ("read_note", {"address": address}),
            ("outline", {"note": address}),
            ("backlinks", {"address": address}),
            ("follow", {"address": address}),
            ("load_resource", {"address": address}),
            ("run_template", {"template": address}),
            ("run_template", {"template": "One", "variables": {"name": address}}),
            ("read_investigation", {"name": address}),
            ("ask", {"question": "more?", "follow_up": address}),
        ):
            result = alice.result(tool, **arguments)
            assert_discreet(result)
            assert result.is_error and f"{tool}: " in result.content[0].text, (tool, address)
        assert_discreet(alice.result("check", paths=[address]))


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("search", {"query": "kettle plans"}, "my kettle"),
        ("list_files", {}, "users/alice/mine.md"),
        ("backlinks", {"address": "Home"}, "home.md"),
        ("follow", {"address": "Home"}, "a kettle boils"),
        ("check", {}, "missing-file"),
        ("run_template", {"template": "All"}, "my kettle"),
        ("run_template", {"template": "Named"}, "does not exist"),
        ("load_resource", {"saved_set": "everything"}, "no saved set"),
        ("read_note", {"address": "zanzibax"}, "no file"),
        ("ask", {"question": "kettle"}, "kettle"),
        ("list_turns", {"research_on": "kettle"}, "turns"),
        ("create_note", {"path": "Probe", "text": LINKS + " [[zanzibax]]"}, "missing-file"),
        ("move", {"old": "Home", "new": "Start"}, "error"),
    ],
)
def test_results_hold_nothing_hidden(alice, tool, arguments, expected):
    text = assert_discreet(alice.result(tool, **arguments))
    assert expected in text and "users/bob" not in text


def test_whether_a_hidden_path_exists_does_not_show(alice):
    errors = {alice.error("check", paths=[f"users/bob/{name}.md"]) for name in ("Diary", "Absent")}
    assert len(errors) == 1
    assert "out of bounds" in alice.error("list_turns", user="bob")


def test_a_loaded_file_that_becomes_a_symlink_is_not_read(alice, vault):
    symlink(vault / ".swapped", vault / f"users/bob/{SECRET}.md")
    write_files(vault, {"Swapped.md": "plain"})
    alice("load_resource", address="Swapped")
    (vault / ".swapped").replace(vault / "Swapped.md")
    assert "out of bounds" in assert_discreet(alice.result("read_resources"))


@pytest.mark.parametrize("by_symlink", [False, True])
def test_nothing_is_written_out_of_bounds(alice, vault, by_symlink):
    folders = ["..", "../outside", vault.parent, ".obsidian", "users/bob", "users\\bob"]
    notes = ["users/bob/Diary.md", "vault-tools.toml"]
    sources = ["users", "users/bob", "vault-tools.toml", ".private"]
    if by_symlink:
        if not (vault / "bob folder").is_symlink():
            pytest.skip("needs symlinks")
        folders, sources = ["bob folder", "out folder"], ["Out link.md", "Bob link.md"]
        notes = [*sources, "Dot link.md"]
    before = read_files(vault), read_files(vault.parent / "outside")
    calls = [("create_turn", {"user": "bob", "query": "x"})]
    for folder in folders:
        calls.append(("create_note", {"path": f"{folder}/New.md", "text": "x"}))
        calls.append(("move", {"old": "Mine", "new": f"{folder}/New.md"}))
    for note in notes:
        calls.append(("set_property", {"note": note, "key": "k", "value": 1}))
        calls.append(("edit_section", {"note": note, "heading": "Plans", "text": "x"}))
    for old in sources:
        calls.append(("move", {"old": old, "new": "Taken"}))
    for tool, arguments in calls:
        assert SECRET not in alice.error(tool, **arguments)
    assert (read_files(vault), read_files(vault.parent / "outside")) == before
    assert not (vault.parent / "New.md").exists()


def test_read_only_has_no_tool_that_writes_and_no_user_is_needed_for_bounds(vault):
    before = read_files(vault)
    with connect(vault, "--read-only", "--all-users", mode="legacy") as agent:
        assert all(tool.annotations.read_only_hint for tool in agent.tools.values())
        assert "create_note" in agent.error("create_note", path="New", text="x")
        assert SECRET in agent("read_note", address="Diary")["text"]
        for address in ("Out link", "Dot link", "Far", ".private/Dot.md"):
            assert SECRET not in agent.error("read_note", address=address)
        hints = [f["hint"] or "" for f in agent("check", paths=["Home.md"])["findings"]["items"]]
        assert not any("Far#" in hint or "Out link#" in hint for hint in hints)
    assert read_files(vault) == before


def test_several_users_are_served_only_when_asked_for(make_vault):
    root = make_vault({"users/al/A.md": "", "users/README.md": "", "users/gone/.DS_Store": ""})
    run("mcp", "--vault", root, stdin="")
    assert Vault(root).tools()
    (root / "users/gone/B.md").touch()
    assert "--all-users" in run("mcp", "--vault", root, "--read-only", stdin="", code=2).stderr
    with pytest.raises(VaultError, match="all_users=True"):
        Vault(root).tools("notes")
    assert Vault(root).tools(all_users=True) and Vault(root, scope=Scope("al")).tools()


def test_allow_write_limits_every_file_of_a_change(make_vault):
    root = make_vault({"Home.md": "# Home\n[[Idea]]", "Inbox/Idea.md": "x"})
    with connect(root, "--allow-write", "Inbox/", "--allow-write", "Log*.md") as agent:
        before = read_files(root)
        for tool, arguments in (
            ("create_note", {"path": "Inbox/../New", "text": "x"}),
            ("edit_section", {"note": "Home", "heading": "Home", "text": "x"}),
            ("move", {"old": "Idea", "new": "Inbox/Thought"}),
            ("create_turn", {"user": "alice", "query": "x"}),
            ("ask", {"question": "home"}),
        ):
            assert "allowed in: Inbox/**, Log*.md" in agent.error(tool, **arguments)
        assert read_files(root) == before
        agent("create_note", path="Inbox/deep/New", text="x")
        agent("move", old="New", new="Log 1")
    assert (root / "Log 1.md").read_text("utf-8") == "x"


def test_warnings_stay_off_standard_output(make_vault):
    root = make_vault({"Contexts/T.md": "## A\n@model none\nx"})
    client = {"protocolVersion": "2025-06-18", "capabilities": {}}
    call = {"name": "run_template", "arguments": {"template": "T", "variables": {"spare": "1"}}}
    messages = [
        {
            "id": 1,
            "method": "initialize",
            "params": client | {"clientInfo": {"name": "t", "version": "1"}},
        },
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": call},
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([COMMAND, "mcp", "--vault", root], text=True, **pipes) as server:
        server.stdin.writelines(json.dumps({"jsonrpc": "2.0", **m}) + "\n" for m in messages)
        server.stdin.flush()
        replies = [json.loads(server.stdout.readline()) for _ in range(2)]
        rest, errors = server.communicate(timeout=60)
    assert [reply["id"] for reply in replies] == [1, 2]
    assert (rest, server.returncode) == ("", 0) and "spare" in errors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--user", ""], "cannot be a user"),
        (["--allow-write", "../**"], "cannot be allowed"),
        (["--read-only", "--allow-write", "x"], "contradict"),
        (["--user", "al", "--all-users"], "contradict"),
    ],
)
def test_bad_options_are_refused(root, options, message):
    result = run("mcp", "--vault", root, *options, code=2)
    assert message in result.stderr and not result.stdout


def test_without_the_extra_the_command_says_how_to_install_it(root):
    code = "import sys; sys.modules['mcp'] = None; from vault_tools.cli.main import main; main()"
    command = [sys.executable, "-c", code, "mcp", "--vault", root]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (2, "")
    assert 'pip install ".[mcp]"' in result.stderr


def test_one_users_agent_cannot_see_the_health_note(make_vault):
    health = "---\ndoc_type: vault-health\n---\n- users/bob/Biopsy, line 1\n"
    root = make_vault({"Health.md": health, "Home.md": "[[Health]]\n"})
    with connect(root, "--user", "alice") as agent:
        assert agent("search", query="biopsy")["items"] == []
        assert agent("list_files")["items"] == ["Home.md"]
        assert "Biopsy" not in str(agent("follow", address="Home"))
        for tool in ("read_note", "load_resource"):
            assert "no file" in agent.error(tool, address="Health.md")
        assert "out of bounds" in agent.error("outline", note="Health.md")
