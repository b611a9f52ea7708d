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
SHARED_OPTIONS = {"--vault", "--format"}  # documented once, in docs/commands.md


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


def commands():
    """Each command and subcommand, by the words that run it."""
    pending = [(name, item.load()) for name, item in installed_plugins().commands.items()]
    while pending:
        name, command = pending.pop()
        if isinstance(command, click.Group):
            pending += [(f"{name} {word}", sub) for word, sub in command.commands.items()]
        else:
            yield name, command


def page_of(name):
    """The page that the table of commands gives."""
    word = re.escape(name.split()[0])
    row = re.search(rf"(?m)^\|[^|]*`{word}[ `].*\| (.+) \|$", text_of("docs/commands.md"))
    assert row, f"docs/commands.md does not list {name}"
    link = re.search(r"\(([\w-]+\.md)", row[1])
    return f"docs/{link[1] if link else 'commands.md'}"


def named_in(passage, names):
    """The commands in a passage's code. A group stands for all of its own, unless one follows."""

    def has(words):
        return re.search(rf"(?:`|vault-tools ){re.escape(words)}(?![\w(.=-])", passage)

    exact = {name for name in names if has(name) or (" " in name and has(name.split(" ", 1)[1]))}
    groups = {name.split()[0] for name in names} - {name.split()[0] for name in exact}
    return exact | {name for name in names if name.split()[0] in groups and has(name.split()[0])}


def flags_by_command(text, names):
    """A flag belongs to the commands that its row, example or paragraph names, else to the last
    that were named above it, or to all before any is named."""
    flags, subject = {name: set() for name in names}, names
    for passage in re.split(r"\n\n|\n(?=[|$]|- |vault-tools )", text):
        subject = named_in(passage, names) or subject
        for name in subject:
            flags[name].update(re.findall(r"(?<![\w-])--[a-z][a-z-]*", passage))
    return flags


def test_every_command_and_option_is_documented_on_its_page():
    every = dict(commands())
    pages = {name: page_of(name) for name in every}
    lacking = []
    for page in sorted(set(pages.values())):
        names = {name for name in every if pages[name] == page}
        documented = flags_by_command(text_of(page), names)
        for name in sorted(names):
            options = {option for parameter in every[name].params for option in parameter.opts}
            assert "--vault" in options, name
            if not re.search(rf"[` ]{name.split()[-1]}[` \n]", text_of(page)):
                lacking.append(f"{page}: {name}")
            own = {option for option in options if option.startswith("--")} - SHARED_OPTIONS
            lacking += [f"{page}: {name} {o}" for o in sorted(own - documented[name])]
    assert not lacking, "name each beside its command:\n" + "\n".join(lacking)


def test_a_flag_of_one_command_does_not_cover_another():
    page = (
        "All take `--all`.\n\n| `ask --user` |\n| `pot fire --hot` |\n| `glaze` | `--wet` |\n\n"
        "$ vault-tools trace --repo .\n\nAlso `--trailer`.\n\nEach `pot` takes `--agent`."
    )
    assert flags_by_command(page, {"ask", "trace", "pot fire", "pot glaze"}) == {
        "ask": {"--all", "--user"},
        "trace": {"--all", "--repo", "--trailer"},
        "pot fire": {"--all", "--hot", "--agent"},
        "pot glaze": {"--all", "--wet", "--agent"},
    }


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
