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
