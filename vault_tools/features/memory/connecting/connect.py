"""The `connect` command, which puts our hooks and server into a client's settings."""

import os
import re
import shlex
import shutil
import sys
from difflib import unified_diff
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
from tomlkit.exceptions import TOMLKitError

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import require_own_folder, user_folder
from vault_tools.features.memory.connecting import EVENTS, own_file
from vault_tools.features.memory.connecting.settings_files import JsonFile, Keys, TomlFile
from vault_tools.storage.atomic import write_output
from vault_tools.terminal import emit, open_memory_vault, vault_command

_OUR_HOOK = re.compile(r"\A(?=.*vault-tools).*\bhook\W+(?:claude-code|codex|gemini)\b")


def settings_of(client: str, project: bool) -> list[Path]:
    """The file that holds a client's servers, then any other that holds its hooks."""
    base, moved = (Path.cwd(), {}) if project else (Path.home(), dict(os.environ))
    if client == "claude-code" and project:
        return [base / ".mcp.json", base / ".claude/settings.local.json"]
    if client == "claude-code":
        to = moved.get("CLAUDE_CONFIG_DIR")
        return [Path(to or base, ".claude.json"), Path(to or base / ".claude", "settings.json")]
    if client == "codex":
        folder = Path(moved.get("CODEX_HOME") or base / ".codex")
        return [folder / "config.toml", folder / "hooks.json"]
    if client == "gemini":
        return [Path(moved.get("GEMINI_CLI_HOME") or base, ".gemini/settings.json")]
    if client == "cursor":
        return [base / ".cursor/mcp.json"]
    if project:
        raise VaultError("Claude Desktop has no settings for a project; leave out --project")
    return [Path(click.get_app_dir(""), "Claude/claude_desktop_config.json")]


def hook_running(client: str, words: list[str], system: str = os.name) -> dict[str, Any]:
    """The settings that make a hook run a command. Refuses what no quoting would keep as it is."""
    signs = ["${", *(f"${name}" for name in os.environ if client == "gemini")]
    signs += "%$`" if (client, system) == ("codex", "nt") else ""
    for sign, word in ((sign, word) for sign in signs for word in words if sign in word):
        raise VaultError(f'{client} would take "{sign}" in {word} for a variable; rename it')
    if system != "nt":  # Gemini CLI blocks a prompt on any code but 0 and 1, as on "not found".
        return {"command": f"{shlex.join(words)} || exit 1"}
    if client == "claude-code":  # Its shell there may be Bash or PowerShell, so use none.
        return {"command": words[0], "args": words[1:]}
    if client == "gemini":  # PowerShell
        return {"command": "& '" + "' '".join(re.sub("(['‘’])", r"\1\1", w) for w in words) + "'"}
    return {"command": 'cmd /d /c call "' + '" "'.join(words) + '"'}  # cmd.exe or PowerShell


class _Settings:
    """One client's settings. All are read and changed in memory before any is written."""

    def __init__(self, client: str, project: bool) -> None:
        self.client, self.files = client, list[JsonFile]()
        self._server = "mcp_servers" if client == "codex" else "mcpServers", "vault-memory"
        try:
            for path in settings_of(client, project):
                self.files.append((TomlFile if path.suffix == ".toml" else JsonFile)(path))
                self.server = self.files[0].get(self._server, dict)
            self.hooks = {event: self._ours(event) for event in EVENTS.get(client, ())}
        except (ValueError, OSError, RecursionError, TOMLKitError) as error:
            raise VaultError(f"cannot use {path}: {error}; mend it. Nothing was changed") from None
        if self.server is not None and "vault-tools" not in str(self.server.get("command")):
            raise VaultError(f"{self.files[0].path} has another vault-memory server; rename it")
        # The files and containers that were there but empty, which `disconnect` must leave.
        self._record, self._kept = own_file(client, "found-empty.txt")

    def _ours(self, event: str) -> list[Keys]:
        file = self.files[-1]
        hooks = (at for of in file.items(("hooks", event)) for at in file.items((*of, "hooks")))
        return [keys for keys in hooks if _OUR_HOOK.search(str(file.get(keys, dict)))]

    def connect(self, options: list[str]) -> None:
        folders = (os.path.dirname(each) for each in (sys.argv[0], sys.executable))
        if not (found := shutil.which("vault-tools", path=os.pathsep.join(filter(None, folders)))):
            raise VaultError("cannot find the vault-tools command; run that, not `python -m`")
        program, timeout = os.path.abspath(found), 15_000 if self.client == "gemini" else 15
        server = {"command": program, "args": ["mcp", *options, "--tools", "memory"]}
        self._put(self.files[0], self._server, server)
        hook = hook_running(self.client, [program, "hook", self.client, *options])
        for event, places in self.hooks.items():
            group = {"hooks": [{"type": "command", **hook, "timeout": timeout}]}
            for keys in places or [("hooks", event, -1)]:
                self._put(self.files[-1], keys, hook if places else group)

    def _put(self, file: JsonFile, keys: Keys, values: dict[str, Any]) -> None:
        """Add an entry, or set these values in it. What the person has added to it stays."""
        if keys[-1] == -1 or (old := file.get(keys)) is None:
            empty = (keys[:n] for n in range(len(keys)) if file.get(keys[:n]) in ({}, []))
            self._kept += (f"{file.path} {holder}" for holder in empty if file.path.exists())
            file.add(keys, values)
        else:
            for key in (key for key in values if old.get(key) != values[key]):
                if key in old:
                    file.remove((*keys, key))
                file.add((*keys, key), values[key])

    def disconnect(self) -> None:
        for keys in reversed([keys for places in self.hooks.values() for keys in places]):
            is_alone = len(self.files[-1].get(keys[:-1])) == 1
            self._remove(self.files[-1], keys[:-2] if is_alone else keys)
        if self.server is not None:
            self._remove(self.files[0], self._server)

    def _remove(self, file: JsonFile, keys: Keys) -> None:
        """Take out a member, and the containers and the file that were made for it."""
        file.remove(keys)
        is_ours = not (file.get(keys[:-1]) or f"{file.path} {keys[:-1]}" in self._kept)
        file.is_unwanted = is_ours and file.text == file.EMPTY
        if is_ours and keys[:-1]:
            self._remove(file, keys[:-1])

    def write(self) -> None:
        os.umask(0o077)  # A client goes on to keep its keys in a file that we make.
        for file in (file for file in self.files if file.text != file.old):
            file.path.resolve().unlink() if file.is_unwanted else write_output(file.path, file.text)
            if self._kept:
                write_output(self._record, "\n".join(dict.fromkeys(self._kept)))


@vault_command
@click.argument("client", type=click.Choice([*EVENTS, "claude-desktop", "cursor"], False))
@click.option("--user", metavar="ID", help="Whose memory.")
@click.option("--project", is_flag=True, help="Only for the project in the current folder.")
@click.option("--dry-run", is_flag=True, help="Print a diff, and change nothing.")
@click.option("--remove", is_flag=True, help="Take out what this command added.")
@click.option("--status", is_flag=True, help="Show what is set up, and how the hooks last did.")
def connect_command(
    client: str, user: str | None, root: Path | None, output_format: str, **flags: bool
) -> None:
    """Give a client a user's memory, through the MCP server and any hooks that it has."""
    settings, dry_run, to_do = _Settings(client, flags["project"]), flags["dry_run"], []
    if flags["status"]:
        state = {"server": settings.server, "hooks": [e for e, at in settings.hooks.items() if at]}
        for kind in ("success", "failure"):
            log, lines = own_file(client, f"{kind}.log")
            state[f"last_{kind}"] = f"{lines[-1]} (in {log})" if lines else None
        lines = [f"{key.replace('_', ' ')}: {value or 'none'}" for key, value in state.items()]
        return emit(output_format, state, lines)
    if flags["remove"]:
        settings.disconnect()
    elif user is None or not user_folder(user):
        raise click.UsageError("say whose memory with --user, as in `--user me`")
    else:
        vault = open_memory_vault(root, start=True, dry_run=dry_run)
        require_own_folder(vault.root, user)
        settings.connect(["--vault", str(vault.root), "--user", user])
        to_do = [f"Start {client} again, and trust the folder and the server if it asks."]
        to_do += ["Codex skips the hooks until you trust them in /hooks."] * (client == "codex")
        to_do += ["Keep these files out of git: they hold your own paths."] * flags["project"]
        if not find_spec("mcp"):
            to_do.append('The server needs the mcp extra: run `pip install ".[mcp]"` in a clone.')
    changed = {str(file.path): file for file in settings.files if file.text != file.old}
    what = "our hooks and server" if settings.hooks else "our server"
    verb = (("Set up", "Would set up"), ("Removed", "Would remove"))[flags["remove"]][dry_run]
    lines = [f"{verb} {what} in {' and '.join(changed)}" if changed else "Nothing to change."]
    for name, file in changed.items() if dry_run else ():
        old, new = file.old.splitlines(), file.text.splitlines()
        lines += unified_diff(old, new, name, name, n=0, lineterm="")  # Other lines may hold keys.
    if not dry_run:
        settings.write()
    return emit(output_format, {"changed": [*changed], "report": lines + to_do}, lines + to_do)
