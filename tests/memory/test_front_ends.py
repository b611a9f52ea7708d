"""`gather`, the commands, and the functions for agents."""

import inspect
import json

import pytest
from pydantic import TypeAdapter

from tests.support import run, run_json
from vault_tools import Memory, Scope, TurnManager, Vault, VaultError
from vault_tools.core.tokens import estimate_tokens
from vault_tools.features.memory import operations

CHAT = [
    {"role": "user", "content": "I moved to Porto | #home"},
    {"role": "assistant", "content": "Enjoy it."},
]


def test_gather_writes_live_citations_that_read_back(root):
    memory = Memory("auth0|123", root)
    memory.record(CHAT, at="2031-03-02")
    fact = memory.remember('Lives in "Porto" [[now]]')
    _, turn = TurnManager("auth0|123", root).create_turn("Where do I live?")
    gathered = memory.gather("Porto")
    turn.write_section_2(gathered)
    assert turn.read(2) == gathered
    assert gathered.relevant_turns[0].summary == "I moved to Porto | #home Enjoy it. (2031-03-02)"
    assert gathered.relevant_turns[0].turn_number is None
    vault = Vault(root)
    assert vault.backlinks(fact.address) and vault.check().findings == []
    assert memory.gather("unicorn").source_references == []


@pytest.mark.parametrize(
    "text", [json.dumps(CHAT), json.dumps({"messages": CHAT}), "\r\n".join(map(json.dumps, CHAT))]
)
def test_the_command_records_json_in_its_usual_shapes(root, text):
    recorded = run_json("memory", "record", "--user", "ann", "--thread", "t", cwd=root, stdin=text)
    assert recorded == {"turns": [Memory("ann", root).recall("Porto")[0].address]}
    assert Memory("ann", root).messages("t") == CHAT


def test_the_commands(root):
    def memory(*arguments, **options):
        return run("memory", *arguments, "--user", "ann", cwd=root, **options)

    Memory("ann", root).record(CHAT)
    address = memory("remember", "In Porto", "--key", "home").stdout.strip()
    assert address.startswith("users/ann/facts.md#^fact-")
    assert memory("facts").stdout == f"{address}\thome\tIn Porto\n"
    hits = json.loads(memory("recall", "Porto", "--format", "json").stdout)
    assert {hit["kind"] for hit in hits} == {"turn", "fact"}
    assert memory("retract", "home").stdout == "Retracted: In Porto\n"
    refused = memory("forget", "porto", code=2)
    assert "Would remove 1 file and 1 fact" in refused.stderr and "--yes" in refused.stderr
    assert memory("forget", "porto", stdin="y\n").stdout.endswith("Removed 1 file and 1 fact\n")


def test_operations_act_for_the_scopes_user(root):
    vault = Vault(root, scope=Scope("ann"))
    assert operations.record(vault, CHAT, at="", thread="t").turns[0].startswith("users/ann/")
    assert operations.messages(vault, "t") == {"messages": CHAT}
    assert [each["thread"] for each in operations.threads(vault).items] == ["t"]
    address = operations.remember(vault, "In Porto", key="", ttl="").address
    assert address in [hit["address"] for hit in operations.recall(vault, "Porto").hits]
    with pytest.raises(VaultError, match="out of bounds"):
        operations.recall(vault, "Porto", user="bob")
    assert operations.forget(vault, "Porto").facts == (address,)


def test_the_schemas_are_flat_and_small():
    def without_vault(function):
        def tool(): ...

        signature = inspect.signature(function)
        tool.__signature__ = signature.replace(parameters=[*signature.parameters.values()][1:])
        tool.__annotations__ = function.__annotations__
        return [function.__doc__, TypeAdapter(tool).json_schema()]

    functions = (operations.recall, operations.remember, operations.record)
    schemas = json.dumps([*map(without_vault, functions)])
    assert "$ref" not in schemas and estimate_tokens(schemas) < 1000


@pytest.mark.parametrize("how", ["text", "address", "reworded"])
def test_a_gathered_preference_goes_with_its_fact(root, how):
    memory = Memory("ann", root)
    fact = memory.remember("Sees Zorblat | weekly", key="doctor")
    memory.remember("Likes tea", key="drink"), memory.remember("Has a cat")
    _, turn = TurnManager("ann", root).create_turn("Weather?")
    turn.write_section_2(gathered := memory.gather("Weather?"))
    assert gathered.session_preferences == {"doctor": fact.text, "drink": "Likes tea"}
    assert turn.read(2) == gathered
    if how == "reworded":
        Vault(root).replace_text(fact.path, "weekly", "daily")
    memory.forget(**{"text": "zorblat"} if how == "text" else {"address": fact.address})
    assert turn.read(2).session_preferences == {"drink": "Likes tea"}
    assert [p for p in root.rglob("*") if p.is_file() and b"Zorblat" in p.read_bytes()] == []
    assert Vault(root).check().findings == []


@pytest.mark.parametrize("what", [{"text": "zorblat"}, {"turn": 1}])
def test_gather_gives_fresh_research_and_forget_takes_it(root, clock, what):
    memory, turns = Memory("ann", root, clock), TurnManager("ann", root, clock=clock)
    _, first = turns.create_turn("Which one?")
    first.research.create("Kettles?", "ann", 1, "shop.zorblat", "buy")
    first.research.append_evergreen("A gooseneck kettle pours slowly")
    _, turn = turns.create_turn("More?")
    turn.write_section_2(memory.gather("gooseneck"))
    research = turn.read(2).cached_research
    assert (research.topic, research.fresh) == ("shop.zorblat", True)
    memory.forget(**what)
    assert turn.read(2).cached_research is None and "zorblat" not in turn.content
    assert Vault(root).check().findings == []


def test_shared_notes_are_recalled_only_where_they_can_be_read(make_vault):
    root = make_vault({"Kiln.md": "Fires at cone 6.\n", "users/bob/Kiln.md": "Cone 9.\n"})
    for sets, paths in (("memory", []), ("memory,notes", ["Kiln.md"]), (None, ["Kiln.md"])):
        tools = {tool.__name__: tool for tool in Vault(root, scope=Scope("ann")).tools(sets)}
        assert [hit["path"] for hit in tools["recall"]("cone").hits] == paths
    assert Memory("ann", root).recall("cone") == []
    for flags, paths in (((), ["Kiln.md"]), (("--no-shared",), [])):
        hits = run_json("memory", "recall", "cone", "--user", "ann", *flags, cwd=root)
        assert [hit["path"] for hit in hits] == paths


def test_the_commands_date_facts_and_give_a_context(root):
    def memory(*arguments):
        return run("memory", *arguments, "--user", "ann", cwd=root)

    Memory("ann", root).remember("Lives in Lisbon", at="2020-02-01")
    moved = memory("remember", "In Porto", "--at", "2020-06-01", "--replaces", "lives in lisbon")
    assert moved.stderr.startswith("Ended: Lives in Lisbon (users/ann/facts.md#^fact-")
    assert memory("facts", "--as-of", "2020-03-01").stdout.endswith("\tLives in Lisbon\n")
    assert "- In Porto (since 2020-06-01)\n" in memory("context", "--language", "pt").stdout
