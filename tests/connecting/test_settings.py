"""`connect` changes a client's settings, and only what is ours in them."""

import json
import re
import tomllib

import pytest
from hypothesis import given, settings, strategies as st

from tests.support import COMMAND, read_files, run, run_json, symlink, write_files
from vault_tools import VaultError
from vault_tools.features.memory.connecting.connect import hook_running, settings_of
from vault_tools.features.memory.connecting.settings_files import JsonFile

THEIR_HOOK = {"matcher": "x", "hooks": [{"type": "command", "command": "say done"}]}
COMMENTED = """// mine
{
\t"theme": "dark // no comment", /* why */
\t"mcpServers": {},
\t"hooks": {
\t\t"AfterAgent": [ // when done
\t\t\t{"hooks": [{"type": "command", "command": "say é"}]} // aloud
\t\t]
\t} // last
}"""
TOML = '# mine\nmodel = "x" # why\n\n[mcp_servers.other]\ncommand = "o"\n\n# UI\n[tui]\na = 1\n'


def connect(client, root, *more, **options):
    return run("connect", client, "--user", "me", "--vault", root, *more, **options)


def settings_in(folder):
    return {name: data for name, data in read_files(folder).items() if "vault-tools/" not in name}


@pytest.mark.parametrize(
    ("client", "files"),
    [
        ("claude-code", {}),
        ("claude-desktop", {}),
        ("codex", {}),
        (
            "claude-code",
            {
                ".claude.json": '{"projects":{"/p":{"mcpServers":{}}},"mcpServers":{"vault":{}}}',
                ".claude/settings.json": json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}, indent=4),
            },
        ),
        ("codex", {".codex/config.toml": TOML, ".codex/hooks.json": '{"hooks": {"Stop": []}}'}),
        ("codex", {".codex/config.toml": TOML.replace("\n", "\r\n")}),
        ("codex", {".codex/config.toml": 'model = "x" # no line end'}),
        ("codex", {".codex/config.toml": "[mcp_servers]\n"}),
        ("codex", {".codex/config.toml": 'mcp_servers = {other = {command = "o"}}\n'}),
        ("gemini", {".gemini/settings.json": COMMENTED}),
        ("gemini", {".gemini/settings.json": "\ufeff" + COMMENTED.replace("\n", "\r\n")}),
        ("cursor", {".cursor/mcp.json": "{}\n"}),
    ],
)
def test_connecting_twice_changes_nothing_and_removing_restores_every_byte(
    client, files, home, root
):
    before = settings_in(write_files(home, files))
    assert "Set up" in connect(client, root).stdout
    connected = read_files(home)
    assert run_json("connect", client, "--status")["server"] == {
        "command": COMMAND,
        "args": ["mcp", "--vault", str(root), "--user", "me", "--tools", "memory"],
    }
    assert "Nothing to change" in connect(client, root).stdout
    assert read_files(home) == connected
    run("connect", client, "--remove")
    assert settings_in(home) == before


def test_what_a_person_adds_later_survives_another_user_and_removal(home, root):
    connect("codex", root)
    config, hooks = settings_of("codex", False)
    theirs = '\n# my other server\n[mcp_servers.other]\ncommand = "o"\n'
    config.write_text(config.read_text() + "startup_timeout_sec = 30\n" + theirs)
    data = json.loads(hooks.read_text())
    data["hooks"]["Stop"][0]["hooks"][0]["timeout"] = 99
    data["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    hooks.write_text(json.dumps(data))

    run("connect", "codex", "--user", "ann", "--vault", root)
    server = tomllib.loads(config.read_text())["mcp_servers"]["vault-memory"]
    assert "ann" in server["args"] and server["startup_timeout_sec"] == 30
    ((ours, _),) = (group["hooks"] for group in json.loads(hooks.read_text())["hooks"]["Stop"])
    assert "ann" in ours["command"] and ours["timeout"] == 99

    run("connect", "codex", "--remove")
    assert config.read_text() == theirs
    assert json.loads(hooks.read_text()) == {"hooks": {"Stop": [{"hooks": THEIR_HOOK["hooks"]}]}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.toml", "model = "),
        ("config.toml", '[mcp_servers.vault-memory]\ncommand = "theirs"\n'),
        ("hooks.json", '{"hooks": {},}'),
        ("hooks.json", "[]"),
        ("hooks.json", '{"hooks": null}'),
        ("hooks.json", '{"hooks": {"Stop": {}}}'),
        ("hooks.json", b"\xff\xfe{\0}\0"),
    ],
)
def test_settings_that_cannot_be_used_are_named_and_nothing_is_written(name, content, home):
    before = read_files(write_files(home, {f".codex/{name}": content}))
    assert name in run("connect", "codex", "--user", "me", code=2, cwd=home).stderr
    assert read_files(home) == before


def test_a_dry_run_shows_the_change_and_makes_no_vault(home, tmp_path):
    shown = run("connect", "claude-code", "--user", "me", "--dry-run", cwd=tmp_path).stdout
    assert '+    "UserPromptSubmit": [' in shown and "MemoryVault" in shown
    assert not list(home.iterdir()) and not list(tmp_path.iterdir())
    assert "MemoryVault" in run("connect", "cursor", "--user", "me", cwd=tmp_path).stderr
    assert (home / "MemoryVault" / ".obsidian").is_dir() and not list(tmp_path.iterdir())


def test_a_project_and_a_moved_folder_leave_the_home_alone(home, root, tmp_path):
    (project := tmp_path / "project").mkdir()
    assert "out of git" in connect("claude-code", root, "--project", cwd=project).stdout
    assert [*read_files(project)] == [".claude/settings.local.json", ".mcp.json"]
    connect("claude-code", root, env={"CLAUDE_CONFIG_DIR": str(tmp_path / "moved")})
    assert [*read_files(tmp_path / "moved")] == [".claude.json", "settings.json"]
    assert "--project" in connect("claude-desktop", root, "--project", code=2).stderr
    assert not read_files(home)


def test_a_linked_settings_file_stays_a_link(home, root, tmp_path):
    write_files(tmp_path, {"dotfiles.json": '{"a": 1}'})
    (home / ".cursor").mkdir()
    symlink(home / ".cursor/mcp.json", tmp_path / "dotfiles.json")
    connect("cursor", root)
    assert "vault-memory" in (tmp_path / "dotfiles.json").read_text()


def test_a_missing_extra_is_named(root, tmp_path):
    write_files(tmp_path, {"site/sitecustomize.py": "import sys; sys.modules['mcp'] = None"})
    assert "mcp extra" in connect("cursor", root, env={"PYTHONPATH": str(tmp_path / "site")}).stdout
    assert "mcp extra" not in connect("cursor", root).stdout


def test_commands_are_quoted_for_each_client_on_windows():
    words = [r"C:\Jo's tools\vault-tools.exe", "hook"]
    assert [hook_running(name, words, "nt") for name in ("claude-code", "gemini", "codex")] == [
        {"command": words[0], "args": ["hook"]},
        {"command": r"& 'C:\Jo''s tools\vault-tools.exe' 'hook'"},
        {"command": r'''cmd /d /c call "C:\Jo's tools\vault-tools.exe" "hook"'''},
    ]
    for client, path in (("codex", r"C:\%TEMP%"), ("gemini", "/a/$HOME"), ("cursor", "/${a}")):
        with pytest.raises(VaultError, match="for a variable"):
            hook_running(client, [path], "nt")


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["", " ", "\n", "// a, }\n", '/* "b", */']), min_size=14, max_size=14)
)
def test_a_member_is_removed_from_any_layout_with_no_other_loss(tmp_path, gaps):
    tokens = re.findall(r"\S+", '{ "a" : 1 , "b" : [] , "c" : "//" }')
    text = "".join(gap + token for gap, token in zip(gaps, [*tokens, ""], strict=True))
    (path := tmp_path / "settings.json").write_bytes(text.encode())
    for key in "abc":
        file = JsonFile(path)
        file.add(("new", "list", -1), 1)
        file.remove((key,))
        file.remove(("new",))
        assert file.get(()) == {k: v for k, v in {"a": 1, "b": [], "c": "//"}.items() if k != key}
