"""The two promises. Run as a module, this rewrites the list of public names."""

import ast
import enum
import importlib
import inspect
import shutil
import textwrap

import pytest

import vault_tools
from tests.command_reference import leaves
from tests.support import DATA, git, read_files, run_json
from vault_tools import (
    Asker,
    Investigation,
    ResearchManager,
    StepRunner,
    TurnManager,
    Vault,
    WebpageCacheManager,
    extend,
    models,
)
from vault_tools.index.view import Entry
from vault_tools.vault.plugins import installed_plugins

PINNED = DATA / "public-api.txt"
MODULES = {"": vault_tools, "models.": models, "extend.": extend}
INTERNAL = {
    "NoteContext.view",
    "models.Report.narrowed",
    *(f"Vault.{name}" for name in ("policy", "plugins", "operations", "reading", "checking")),
}
# Of these classes, docs/plugins.md promises only some members.
ONLY = {"extend.View": {"find", "claims", "files", "has", "note", "read"}}


def signature(function):
    def shown(parameter):
        default = parameter.default
        plain = default is parameter.empty or isinstance(default, str | int | float | tuple | None)
        bare = parameter.replace(annotation=parameter.empty)
        return bare if plain and not isinstance(default, enum.Enum) else bare.replace(default=...)

    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([shown(p) for p in parameters if p.name not in ("self", "cls")]))


def members(name, kind):
    fields = getattr(kind, "model_fields", None) or getattr(kind, "_fields", None)
    yield from (f"{name}.{field}" for field in fields or getattr(kind, "__members__", ()))
    for base in (base for base in kind.__mro__ if base.__module__.startswith("vault_tools")):
        for key in vars(base).keys() - set(fields or ()):
            value = getattr(kind, key, None)
            constructor = key == "__init__" and not fields and not issubclass(kind, enum.Enum)
            if (key.startswith(("_", "model_")) and not constructor) or f"{name}.{key}" in INTERNAL:
                continue
            if key in ONLY.get(name, [key]):
                is_method = inspect.isroutine(value) and callable(value)
                yield f"{name}.{key}" + (signature(value) if is_method else "")


def public_surface():
    # What a plugin reaches with no import.
    lines = {"Vault.store", f"Vault.store.locked{signature(Vault(DATA).store.locked)}"}
    lines.update(members("View.find.Entry", Entry))
    for prefix, module in MODULES.items():
        for name in module.__all__:
            value = getattr(module, name)
            lines.add(
                prefix
                + name
                + (signature(value) if callable(value) and not inspect.isclass(value) else "")
            )
            if inspect.isclass(value) and not (prefix == "extend." and name in vault_tools.__all__):
                lines.update(members(prefix + name, value))
    for word, group in installed_plugins().commands.items():
        for name, command in leaves(word, group.load()):
            lines.update(f"$ {name} {option}" for p in command.params for option in p.opts)
    lines.update(f"mcp {tool.__name__}{signature(tool)}" for tool in Vault(DATA).tools())
    lines.update(f"rule {name}" for name in installed_plugins().rules)
    for table, model in installed_plugins().settings.items():
        lines.update(f"setting {table}.{key}" for key in model.load().model_fields)
    return sorted(lines)


def test_public_names_and_signatures():
    assert public_surface() == PINNED.read_text(encoding="utf-8").split("\n")[:-1]


@pytest.mark.parametrize("module", [vault_tools, models, extend])
def test_lazy_names_are_those_that_type_checkers_see(module):
    tree = ast.parse(inspect.getsource(module))
    (block,) = (node.body for node in tree.body if isinstance(node, ast.If))
    declared = {alias.name: node.module for node in block for alias in node.names}
    assert sorted(declared) == module.__all__
    for name, home in declared.items():
        assert getattr(module, name) is getattr(importlib.import_module(home), name)


def has_docstring(thing):
    """In its own source: named tuples make one up, and subclasses inherit one."""
    source = textwrap.dedent(inspect.getsource(thing))
    return bool(ast.get_docstring(ast.parse(source).body[0]))


def undocumented(thing):
    if not has_docstring(thing):
        yield f"{thing.__module__}.{thing.__qualname__}"
    bases = getattr(thing, "__mro__", ())
    for base in (base for base in bases if base.__module__.startswith("vault_tools")):
        for key, value in vars(base).copy().items():
            for wrapped in ("fget", "func", "__func__"):
                value = getattr(value, wrapped, value)
            is_method = inspect.isfunction(value) and value.__name__ == key
            if is_method and not key.startswith(("_", "model_")):
                yield from undocumented(value)


def test_all_that_is_public_has_a_docstring():
    public = [getattr(module, name) for module in MODULES.values() for name in module.__all__]
    missing = {name for thing in public if callable(thing) for name in undocumented(thing)}
    assert not missing, "\n".join(sorted(missing))


def test_format_1_opens_whole(tmp_path):
    root = DATA / "format-1"
    before, vault = read_files(root), Vault(root)
    assert vault.check().findings == []

    turns = TurnManager("alice", root)
    assert [turn.quality for turn in turns.get_recent_turns()] == [0.65, 0.95, 0.9]
    first, second, third = map(turns.get_turn, (1, 2, 3))
    for turn in (first, second, third):
        assert all(turn.read(n) for n in (0, 1, 2, 5, 6))
    assert first.read(3, 2).tool_requests[0].args["site"] == "store.example.org"
    assert first.read(4, 1)[0].tool_results[1].error.startswith("Traceback")
    assert first.read(4)[0].claims_extracted[0].ttl_hours == 6
    assert second.read(2).cached_research.topic == "commerce.kettle"
    assert third.read(5).full_response.startswith("## Method\n\n1. ")

    research = ResearchManager(first.turn_dir).read()
    assert (research.evergreen[0].id, research.listings[0].findings[0]["litres"]) == (
        "fact-001",
        0.6,
    )
    assert research.linked_from[1].endswith("turn_000002/context.md")
    pages, url = (
        WebpageCacheManager(third.turn_dir),
        "https://reviews.example.com/kettles/gooseneck",
    )
    assert pages.get_page_content(pages.get_cache(url)).startswith("# Gooseneck kettles")
    assert pages.get_cached_answer(url, "How many comments?").answer == "42"

    (investigation,) = Investigation.all(root)
    assert investigation.state().phase == "Synthesis" and len(investigation.claims("SQ-1")) == 2
    assert "kettles" in StepRunner(root).run("Overview", {"topic": "kettles"}).steps[-1].output
    assert len(run_json("turns", "--vault", root)) == 3
    git(tmp_path, "init", "-q", "code")
    (session,) = Asker(root).trace(repo=tmp_path / "code").sessions
    assert session.answers[0].question.startswith("TimeoutError")
    assert read_files(root) == before and not (root / ".vault-tools").exists()


def test_format_2_opens_whole_and_both_versions_take_writes(tmp_path):
    for name in ("format-1", "format-2"):
        root = shutil.copytree(DATA / name, tmp_path / name)
        turn = TurnManager("alice", root).get_turn(1)
        assert turn.read(5).citations[0].endswith("#^claim-002|Heron Mini price]]")
        assert all(turn.read(n) for n in range(7)) and turn.research.read().listings
        assert ("- **[1]** " in turn.content) == ("last_ids" in turn.content) == (name[-1] == "2")
        assert turn.research.append_evergreen("More") == "fact-003"
        (investigation,) = Investigation.all(root)
        assert investigation.add_question("More?") == "SQ-4"
        assert Vault(root).check().findings == []


def test_format_3_opens_whole_and_takes_writes(tmp_path):
    root = shutil.copytree(DATA / "format-3", tmp_path / "format-3")
    memory = vault_tools.Memory("alice", root)
    (thread,) = memory.threads()
    said = memory.messages(thread.thread)
    assert (thread.title, thread.exchanges, len(said)) == ("From coffee to tea", 3, 9)
    assert said[5]["content"] == "30 mg in a cup of 240 ml" and "```python" in said[-1]["content"]
    assert memory.facts()[0].source == memory.recall("sencha")[0].address
    more = [{"role": "user", "content": "Thanks"}]
    assert len(memory.record(said + more, thread="tea")) == 4
    assert memory.messages("tea") == said + more and Vault(root).check().findings == []


if __name__ == "__main__":
    PINNED.write_bytes("".join(line + "\n" for line in public_surface()).encode())
