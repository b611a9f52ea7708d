"""Connects a coding agent to a memory: its settings, and the hooks that it then calls."""

from pathlib import Path

import click

# Each client's names for the start of a chat, a prompt and a finished reply.
EVENTS = dict.fromkeys(("claude-code", "codex"), ("SessionStart", "UserPromptSubmit", "Stop"))
EVENTS["gemini"] = "SessionStart", "BeforeAgent", "AfterAgent"


def own_file(client: str, name: str) -> tuple[Path, list[str]]:
    """A file that we keep about a client, such as a log, and its lines."""
    file = Path(click.get_app_dir("vault-tools", roaming=False), f"{client}-{name}")
    return file, file.read_text("utf-8", "replace").splitlines() if file.exists() else []
