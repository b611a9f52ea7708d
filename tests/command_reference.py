"""Make docs/commands.md from the commands' own help: `python -m tests.command_reference`."""

import inspect
import re
import textwrap
from collections import Counter

import click

from tests.support import PROJECT
from vault_tools.vault.plugins import installed_plugins

PAGE = PROJECT / "docs" / "commands.md"
INTRODUCTION = """\
# Commands

<!-- Written by `python -m tests.command_reference`. Change a command's help, not this page. -->

Run each as `vault-tools COMMAND`; `--help` explains it. All take `--vault DIR`, and those that
print a result take `--format json`. [Basics](basics.md) has the exit codes, settings and
environment variables. An option with `...` may be repeated. Several commands share these:
"""
# Each heading's pages and commands. A command that is not named here is listed under OTHER.
TOPICS = {
    "Memory": ("agent-memory import connect sync", "memory connect hook resolve"),
    "Starting": ("basics document-types", "init demo new"),
    "Serving agents": ("mcp", "mcp"),
    "Checking": ("checks live", "check rules watch"),
    "Links": ("links", "links backlinks orphans deadends"),
    "Searching": ("search bases", "search follow query"),
    "The reader": ("graph", "graph stats"),
    "Editing": (
        "editing",
        "outline properties section property write-note replace-text insert-text delete "
        "history undo recover",
    ),
    "Moving": ("moving", "move rename-heading rename-block tag"),
    "Answers": ("answers", "ask trace"),
    "Prompts": ("prompts", "read context"),
    "Investigations": ("investigations", "investigation"),
}
OTHER = "Other commands"
SHARED_FROM = 3  # An option that so many commands have, word for word, is explained once.


def leaves(name, command):
    """The commands that can be run, by the words that run them."""
    if isinstance(command, click.Group):
        for word, each in command.commands.items():
            yield from leaves(f"{name} {word}", each)
    elif not command.hidden:
        yield name, command


def prose(text):
    """Help as one line of Markdown. A paragraph that is an example is left to `--help`."""
    paragraphs = inspect.cleandoc(text or "").replace("\b", "").split("\n\n")
    words = " ".join(p for p in paragraphs if not p.strip().startswith("vault-tools ")).split()
    parts = re.split(r"(`.*?`)", " ".join(words))
    return "".join(p if p[:1] == "`" else re.sub(r"[*<]|\[(?=\[)", r"\\\g<0>", p) for p in parts)


def options(command):
    """Each option as it is typed, with its meaning, but for the two in the introduction."""
    context = click.Context(command)
    for option in command.params:
        if not isinstance(option, click.Option) or option.hidden or "--vault" in option.opts:
            continue
        typed = ", ".join(sorted(option.opts, key=len) + option.secondary_opts)
        if not option.is_flag:
            value = option.make_metavar(context)
            typed += " " + re.sub(r"^INTEGER( RANGE)?$", "N", value) + "..." * option.multiple
        if typed in ("--format [text|json]", "--format [json|text]"):
            continue
        # The mark after the value says that it may be repeated.
        meaning = re.sub(r" (May be repeated|Repeatable)\.", "", prose(option.help))
        if option.show_default:
            shown = option.default if option.show_default is True else option.show_default
            meaning += f" Default: {shown}."
        yield typed, (meaning + " Required." * option.required).strip()


def arguments(command):
    context = click.Context(command)
    return [p.make_metavar(context) for p in command.params if isinstance(p, click.Argument)]


def wrapped(text, first="", rest=""):
    keep = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(text, 120, initial_indent=first, subsequent_indent=rest, **keep)


def option_item(typed, meaning, indent=""):
    return wrapped(f"`{typed}`{': ' * bool(meaning)}{meaning}", f"{indent}- ", f"{indent}  ")


def command_items(name, command, shared, stated=()):
    own = [option for option in options(command) if option not in stated]
    flags = [f"[{typed.split()[0]}]" for typed, meaning in own if (typed, meaning) in shared]
    usage = " ".join([name, *arguments(command), *flags])
    yield wrapped(f"`{usage}`: {prose(command.help)}", "- ", "  ")
    yield from (option_item(*option, indent="  ") for option in own if option not in shared)


def group_options(name, command):
    """The options that more than half of a large group's commands have, and those without each."""
    members = {words: list(options(each)) for words, each in leaves(name, command)}
    counts = Counter(option for own in members.values() for option in own)
    return {
        option: [words for words, own in members.items() if option not in own]
        for option, count in counts.items()
        if count > max(len(members) / 2, SHARED_FROM)
    }


def group_introduction(name, command):
    sentences = [prose(command.help)]
    for (typed, meaning), without in group_options(name, command).items():
        but = " but " + " and ".join(f"`{words}`" for words in without) if without else ""
        sentences.append(f"Each `{name}` command{but} takes `{typed}`: {meaning}")
    return wrapped(" ".join(sentences))


def heading(title):
    links = [f"[{page}]({page}.md)" for page in TOPICS[title][0].split()] if title != OTHER else []
    return f"## {title}" + (f"\n\nSee {', '.join(links)}." if links else "")


def reference(commands=None):
    """The text of the page, for the installed commands or for those given by name."""
    commands = commands or {name: c.load() for name, c in installed_plugins().commands.items()}
    stated = {name: group_options(name, command) for name, command in commands.items()}
    counts = Counter(
        option
        for name, command in commands.items()
        for _, each in leaves(name, command)
        for option in options(each)
        if option not in stated[name]
    )
    shared = {}
    for (typed, meaning), count in counts.most_common():
        if count >= SHARED_FROM and not meaning.endswith("Required."):
            shared.setdefault(typed.split()[0], (typed, meaning))  # one meaning for each flag
    topics = {t: [n for n in names.split() if n in commands] for t, (_, names) in TOPICS.items()}
    topics[OTHER] = [name for name in commands if not any(name in n for n in topics.values())]

    blocks = [INTRODUCTION.strip(), "\n".join(option_item(*each) for each in shared.values())]
    for title, names in topics.items():
        items = [
            item
            for name in names
            for words, each in leaves(name, commands[name])
            for item in command_items(words, each, shared.values(), stated[name])
        ]
        if items:
            groups = [group_introduction(name, commands[name]) for name in names if stated[name]]
            blocks += [heading(title), *groups, "\n".join(items)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
