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

from tests.command_reference import leaves, reference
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


def run_page(page, vault):
    namespace = {"__name__": "example"}
    for _, language, title, code in BLOCK.findall(text_of(page)):
        if title:
            write_files(vault, {title: code})
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "console":
            run_session(code)


@pytest.mark.skipif(os.name == "nt", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(python|console)\n", text_of(page))],
    ids=lambda p: p.name,
)
def test_examples(page, demo_vault, monkeypatch):
    monkeypatch.chdir(demo_vault)
    run_page(page, demo_vault)
    if page.name == "README.md":  # A new user goes on to the tutorial in the same vault.
        run_page(PROJECT / "docs" / "tutorial.md", demo_vault)


def test_our_own_check_passes_on_the_docs(root):
    shutil.copytree(PROJECT / "docs", root / "docs")
    shutil.copy(PROJECT / "README.md", root)
    shutil.copy(PROJECT / "CHANGELOG.md", root)
    run("check", root, "--strict")
    assert run("orphans", "--vault", root).stdout in ("", "README.md\n")


def test_the_command_reference_is_current():
    assert text_of("docs/commands.md") == reference(), "run `python -m tests.command_reference`"


def test_every_command_takes_a_vault_and_has_help():
    for name, item in installed_plugins().commands.items():
        for words, command in leaves(name, item.load()):
            assert any("--vault" in parameter.opts for parameter in command.params), words
            assert command.help, words


def test_the_reference_shows_a_new_command_and_each_of_its_options():
    hot = click.Option(["--hot"], is_flag=True, help="To cone 10.")
    hours = click.Option(["--hours"], default=8, show_default=True, help="How long.")
    cold = click.Option(["--hot"], is_flag=True, help="Not *that* hot.")
    page = reference(
        {
            **{name: click.Command(name, params=[hot], help="Heat.") for name in "abc"},
            "fire": click.Command(
                "fire", params=[click.Argument(["pot"]), hours, cold], help="Go."
            ),
        }
    )
    assert page.count("To cone 10.") == 1
    assert page.endswith(
        "- `c [--hot]`: Heat.\n"
        "- `fire POT`: Go.\n"
        "  - `--hours N`: How long. Default: 8.\n"
        "  - `--hot`: Not \\*that\\* hot.\n"
    )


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
