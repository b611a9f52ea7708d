"""The manual is complete, its links hold, and its examples run.

A page runs from top to bottom in a copy of the demo vault. A `python` block is executed. In a
`console` block each `$` line is run, and the lines under it are its output, with `...` for any
text. A block with `title="FILE"` is saved as that file.
"""

import os
import re
import shutil
import subprocess

import click
import pytest

from tests.support import COMMAND, PROJECT, run, write_files
from vault_tools.vault.plugins import installed_plugins

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?ms)^(`{3,})(\w*)(?: title=\"(.*?)\")?\n(.*?)^\1$")


def text_of(name):
    return (PROJECT / name).read_text(encoding="utf-8")


def run_session(session):
    path = os.path.dirname(COMMAND) + os.pathsep + os.environ["PATH"]
    for command, shown in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", session):
        result = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {command}"],
            capture_output=True,
            encoding="utf-8",
            env={**os.environ, "PATH": path},
            stdin=subprocess.DEVNULL,
        )
        assert result.returncode < 2 or shown.startswith("error:"), (command, result.stdout)
        pattern = r".*".join(re.escape(part.strip("\n")) for part in shown.split("..."))
        assert not shown or re.fullmatch(pattern, result.stdout.strip("\n"), re.S), result.stdout


@pytest.mark.skipif(os.name == "nt", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(python|console)\n", text_of(page))],
    ids=lambda p: p.name,
)
def test_examples(page, demo_vault, monkeypatch):
    monkeypatch.chdir(demo_vault)
    namespace = {"__name__": "example"}
    for _, language, title, code in BLOCK.findall(text_of(page)):
        if title:
            write_files(demo_vault, {title: code})
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "console":
            run_session(code)


def test_our_own_check_passes_on_the_docs(root):
    shutil.copytree(PROJECT / "docs", root / "docs")
    shutil.copy(PROJECT / "README.md", root)
    run("check", root, "--strict")
    assert run("orphans", "--vault", root).stdout in ("", "README.md\n")


def commands():
    """Each command and subcommand, by the words that run it."""
    pending = [(name, item.load()) for name, item in installed_plugins().commands.items()]
    while pending:
        name, command = pending.pop()
        if isinstance(command, click.Group):
            pending += [(f"{name} {word}", sub) for word, sub in command.commands.items()]
        else:
            yield name, command


def test_every_command_and_option_is_documented():
    index, manual = text_of("docs/commands.md"), "".join(map(text_of, PAGES))
    for name, command in commands():
        options = {option for parameter in command.params for option in parameter.opts}
        assert "--vault" in options, name
        assert f"`{name.split()[0]}" in index and f"{name.split()[-1]}" in manual, name
        assert [o for o in options if o.startswith("--") and o not in manual] == [], name


def test_every_rule_and_type_is_documented():
    plugins = installed_plugins()
    assert [
        name for name in plugins.rules if f"| `{name}` |" not in text_of("docs/checks.md")
    ] == []
    assert [
        name for name in plugins.doc_types if f"`{name}`" not in text_of("docs/formats.md")
    ] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of("README.md")
    ] == []
