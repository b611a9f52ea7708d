"""The sets of tools, and how calls are taken: blank arguments, side by side, and cancelled."""

import json
import time

import pytest

from tests.mcp_server.client import connect
from tests.model_server import ModelServer, Reply
from tests.support import PROJECT, commit_all, git, read_files, run, write_files
from vault_tools import Operation, Plugin, Vault, VaultError
from vault_tools.core.tokens import estimate_tokens
from vault_tools.vault.plugins import Registry

EVERY_SET = "notes,memory,forget,turns,investigations,answers,prompts"
FILES = {
    "Home.md": b"Teh start.\r\n\r\n# Home\r\n\r\nSee [[Kiln]].\r\n",
    "Kiln.md": "---\ncone: 6\n---\n# Kiln\n\nSweep the kiln shelves after each firing.\n",
    "Scrap.md": "Old.\n",
}


@pytest.fixture(scope="module")
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("sets") / "vault", FILES)


@pytest.fixture(scope="module")
def agent(vault, model):
    with connect(vault, "--tools", EVERY_SET, env=model.environment) as agent:
        yield agent


def names(vault, sets):
    return [tool.__name__ for tool in Vault(vault).tools(sets, all_users=True)]


def test_an_agent_takes_back_an_edit_a_move_and_a_delete(agent, vault):
    before = read_files(vault)
    agent("replace_text", note="Home", old="Teh", new="The")
    agent("move", old="Kiln", new="gear/Oven")
    agent("delete", path="Scrap")
    assert (vault / "Home.md").read_bytes() == b"The start.\r\n\r\n# Home\r\n\r\nSee [[Oven]].\r\n"
    labels = [change["label"] for change in agent("history", limit=3)["items"]]
    assert labels == ["delete", "move", "replace text"] and not (vault / "Scrap.md").exists()
    for _ in labels:
        agent("undo")
    assert read_files(vault) == before


def test_the_default_is_all_but_forget_and_each_set_is_documented(agent, vault):
    assert names(vault, None) == [name for name in agent.tools if name != "forget"]
    assert names(vault, " Memory, forget") == [
        "recall",
        "remember",
        "facts",
        "retract",
        "record",
        "threads",
        "messages",
        "forget",
    ]
    assert list(agent.tools) == names(vault, [EVERY_SET, "default"])
    manual = (PROJECT / "docs/mcp.md").read_text(encoding="utf-8")
    for name in EVERY_SET.split(","):
        (row,) = (line for line in manual.split("\n") if line.startswith(f"| `{name}` |"))
        assert sorted(row.split("`")[3::2]) == sorted(names(vault, name))
    assert "notes" in run("mcp", "--vault", vault, "--tools", "note", code=2).stderr
    with pytest.raises(VaultError, match="no set of tools"):
        names(vault, "")


def test_a_plugins_operations_are_served_by_default_and_by_their_sets():
    registry = Registry()
    own = (
        Operation("plain", len),
        Operation("fire", len, sets=("kiln",)),
        Operation("x", len, sets="a"),
    )
    registry.add("kiln", "kiln 1.0", lambda: Plugin("kiln", operations=own))
    assert registry.operations_in(None) == [*own[:2]] and registry.operations_in("kiln") == [own[1]]
    assert "must be a tuple" in registry.left_out[0]


def test_the_small_sets_are_cheap_and_the_large_schemas_are_described(agent, vault):
    for name in names(vault, "notes,memory"):
        schema = json.dumps(agent.tools[name].input_schema)
        assert len(schema) <= 4000 and "$ref" not in schema, name
    memory = (
        agent.tools[name].model_dump_json(exclude_none=True) for name in names(vault, "memory")
    )
    assert estimate_tokens("".join(memory)) < 1500
    for tool in agent.tools.values():
        if len(json.dumps(tool.input_schema)) > 5000:
            for record in tool.input_schema["$defs"].values():
                assert all(field in tool.description for field in record.get("properties", ()))


def test_a_blank_optional_argument_is_absent(agent, vault):
    assert "Home.md" in agent("list_files", glob="", limit=None, offset="")["items"]
    agent("create_note", path="Blank", text="")
    agent("set_property", note="Blank", key="a", value="", digest="", remove=None)
    agent("set_property", note="Blank", key="b", value=[])
    assert agent("properties", note="Blank") == {"a": "", "b": []}
    agent("set_property", note="Blank", key="a", value="", remove=True)
    assert "note" in agent.error("outline", note=None)
    turn = {"turn": agent("create_turn", query="Hi", user="bo")["turn"], "user": "bo"}
    agent("write_turn", **turn, synthesis={"response_preview": "Hello"}, plan={}, finalize={})
    assert agent("list_turns", user="bo")["turns"]["items"][0]["status"] == "in_progress"
    agent("write_turn", **turn, fact=None, finalize={})
    assert agent("list_turns", user="bo")["turns"]["items"][0]["status"] == "completed"
    tools = {tool.__name__: tool for tool in Vault(vault).tools("notes", all_users=True)}
    assert "Home.md" in tools["list_files"]("", None).items
    assert tools["query"](where="cone == 6", select=None)["total"] == 1


def test_memory_and_the_page_cache(agent):
    page = {"user": "cy", "url": "https://example.org/kiln"}
    assert agent("read_cached_page", **page)["text"] is None
    said = [{"role": "user", "content": "Kilns?"}]
    assert agent("record", user="cy", messages=said, thread="t")["turns"]
    assert agent("threads", user="cy")["items"][0]["title"] == "Kilns?"
    assert agent("messages", user="cy", thread="t") == {"messages": said}
    turn = agent("create_turn", user="cy", query="Kilns?")["turn"]
    agent("cache_page", **page, turn=turn, title="Kiln", text="Hot.", summary={"price": "$900"})
    agent("create_turn", user="cy", query="Again")
    assert agent("read_cached_page", **page, max_age="1h")["text"] == "Hot."
    assert "$900" in agent("read_cached_page", **page, question="What is the price?")["text"]
    assert agent("read_cached_page", **page | {"user": "bo"})["text"] is None
    agent("remember", user="cy", text="Lives in Porto", key="home", ttl="")
    assert agent("recall", user="cy", query="Porto")["hits"][0]["kind"] == "fact"
    agent("forget", user="cy", text="Porto", turn=None)
    assert agent("recall", user="cy", query="Porto")["hits"] == []


def test_a_model_is_told_what_ended_and_can_list_and_retract(agent):
    def call(tool, **arguments):
        return agent(tool, user="di", **arguments)

    nuts = call("remember", text="Allergic to nuts", key="allergy", at="2020-02")
    eggs = call("remember", text="Allergic to eggs", key="allergy")
    assert eggs["ended"] == [
        {"address": nuts["address"], "text": "Allergic to nuts", "key": "allergy"}
    ]
    assert call("remember", text="Allergic to cats")["similar"][0]["address"] == eggs["address"]
    assert [fact["key"] for fact in call("facts")["items"]] == ["allergy", None]
    (then,) = call("facts", as_of="2021")["items"]
    assert then["text"] == "Allergic to nuts" and then["until"]
    past = call("remember", text="Allergic to milk", key="allergy", at="2019")
    assert past["until"].startswith("2020-02-01") and past["similar"] == []
    assert "`threads` lists" in agent.error("recall", user="di", thread="none")
    assert call("retract", address_or_key="allergy")["ended"][0]["text"] == "Allergic to eggs"
    assert "`facts` lists" in agent.error("retract", user="di", address_or_key="allergy")


def test_no_result_of_memory_is_too_long_and_each_says_how_to_go_on(agent, vault):
    def call(tool, **arguments):
        result = agent.result(tool, user="ed", **arguments)
        assert not result.is_error and len(result.content[0].text) < 40_000
        return result.structured_content

    said = [
        {"role": role, "content": f"kiln {number} " + '"hot" ' * 1500}
        for number in range(6)
        for role in ("user", "assistant")
    ]
    call("record", messages=said, thread="t")
    read = call("messages", thread="t")
    while skip := read.get("omitted", "").partition("skip=")[2]:
        earlier = call("messages", thread="t", skip=int(skip))
        read = earlier | {"messages": earlier["messages"] + read["messages"]}
    assert read["messages"] == said
    note = "---\ndoc_type: facts\n---\n" + "".join(f"- Pot {n} {'x' * 900}\n" for n in range(60))
    write_files(vault, {"users/ed/facts.md": note})
    assert "budget" in call("recall", query="pot", limit=100, budget=10**6)["more"]
    assert call("facts", offset=call("facts")["next_offset"])["total"] == 60
    assert call("remember", text="Pot")["similar"] and call("forget", text="Pot", dry_run=True)


def test_a_checkpoint_falls_due_by_tokens(agent):
    path = agent("write_investigation", name="Glazes", change={"action": "create"})["path"]
    for tokens, due in ((10, None), (99_000, "tokens")):
        brief = agent("read_investigation", name=path, tokens=tokens, token_limit=100_000)
        assert brief["checkpoint_due"] == due


def test_others_run_beside_a_slow_ask_and_a_cancelled_one_writes_nothing(agent, vault, model):
    model.reply = Reply("Late [1].", delay=1.5)
    asking = agent.start("ask", question="When to sweep the kiln shelves?", answerer="llm")
    while not model.calls:
        assert not asking.done(), asking.result()
        time.sleep(0.02)
    assert agent("outline", note="Kiln")["headings"]["total"] == 1 and asking.cancel()
    model.reply = Reply("Later [1].", delay=2)
    kept = agent("ask", question="How are kiln shelves kept?", answerer="llm")
    assert [p for p in read_files(vault) if p.startswith("answers/") and "/0" in p] == [
        kept["note"]
    ]


def test_ask_takes_an_error_a_goal_and_a_commit(agent, vault):
    commit_all(vault)
    git(vault, "config", "user.name", "test")
    git(vault, "config", "user.email", "test@example.com")
    error = (
        'Traceback (most recent call last):\n  File "fire.py", line 3, in f\nOSError: kiln shelves'
    )
    kept = agent("ask", question="", error=error, goal="Fire pots", tried=["Waited"], commit=True)
    properties = Vault(vault).properties(kept["note"])
    assert (properties["goal"], properties["error_file"]) == ("Fire pots", "fire.py")
    assert kept["commit"] == git(vault, "rev-parse", "HEAD")
