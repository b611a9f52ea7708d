"""One server is shared, so each test keeps to notes of its own."""

import hashlib
import json
import os
import re
import sys

import anyio
import pytest

from tests.mcp_server.client import connect
from tests.mcp_server.test_sets import EVERY_SET
from tests.support import PROJECT, write_files
from vault_tools import ResourceManager, TurnManager, Vault
from vault_tools.mcp.server import build_server


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    files = {
        "Home.md": "# Home\n\nSee [[Kiln#Care]] and [[Old mistake]].\n",
        "gear/Kiln.md": "# Kiln\n\n## Care\n\nSweep the kiln shelves after each firing. ^sweep\n",
    }
    return write_files(tmp_path_factory.mktemp("mcp") / "vault", files)


@pytest.fixture(scope="module")
def agent(vault):
    with connect(vault) as agent:
        yield agent


def digest(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def test_tools_are_typed_annotated_and_documented(agent):
    manual = (PROJECT / "docs/mcp.md").read_text(encoding="utf-8")
    assert "recall" in agent.tools and "forget" not in agent.tools
    for name, tool in agent.tools.items():
        assert tool.description and tool.output_schema and f"`{name}`" in manual
        is_marked = (
            re.search(rf"(?m)^\| `\w+`( ?\|[^|\n]*){{3}}`{name}`", manual) is not None
        )  # the last column
        assert tool.annotations.destructive_hint == is_marked, name


def test_no_schema_has_what_gemini_cannot_take(vault):
    tools = {t.name: t for t in anyio.run(build_server(Vault(vault), EVERY_SET).list_tools)}
    for name, tool in tools.items():
        schemas = json.dumps([tool.input_schema, tool.output_schema])
        assert not re.search(r'"additionalProperties": [tf]|"const"|"oneOf"', schemas), name
    assert tools["record"].input_schema["properties"]["messages"]["items"] == {
        "type": "object",
        "additionalProperties": {},
    }
    assert re.search(r'"enum": \["\w+"\]', json.dumps(tools["write_investigation"].input_schema))


def test_search_then_read(agent, vault):
    hit = agent("search", query="sweep shelves")["items"][0]
    assert (hit["path"], hit["heading"]) == ("gear/Kiln.md", "Care")
    page = agent("read_note", address="Kiln#Care", size=7, line_numbers=True)
    assert (page["text"], page["next_start"]) == ("3: ## Care", 7)
    outline = agent("outline", note="Kiln")
    assert page["digest"] == outline["digest"] == digest(vault / "gear/Kiln.md")
    assert outline["blocks"]["items"] == [{"id": "sweep", "line": 5}]
    assert "Home.md" in [link["source"] for link in agent("backlinks", address="Kiln")["items"]]
    followed = agent("follow", address="Home")
    assert [piece["address"] for piece in followed["pieces"]] == ["Home.md", "gear/Kiln.md#Care"]
    assert followed["omitted"]["items"][0]["reason"] == "missing"


def test_long_results_are_paged(agent, vault):
    write_files(vault, {f"many/{n}.md": "tenmoku [[Nowhere]]" for n in range(5)})
    for tool, arguments, key in (
        ("search", {"query": "tenmoku"}, None),
        ("list_files", {"glob": "many/*"}, None),
        ("check", {"paths": ["many"]}, "findings"),
    ):
        seen, offset = [], 0
        while offset is not None:
            page = agent(tool, limit=2, offset=offset, **arguments)
            page = page[key] if key else page
            seen, offset = seen + page["items"], page["next_offset"]
        assert len(seen) == len(set(map(str, seen))) == page["total"] == 5


def test_a_write_reports_just_the_findings_that_it_caused(agent, vault):
    made = agent("create_note", path="Glaze", text="## Mix\n\n### Dry\n\nAsh. [[Gone]]\n")
    assert made["digest"] == digest(vault / "Glaze.md")
    assert [(f["rule"], f["line"]) for f in made["findings"]] == [("missing-file", 5)]
    assert agent("create_note", path="Uses", text="[[Glaze#Dry]]")["findings"] == []

    edit = {"note": "Glaze", "heading": "Mix", "text": "Clay.", "digest": made["digest"]}
    edited = agent("edit_section", mode="replace", **edit)
    assert [(f["rule"], f["path"]) for f in edited["findings"]] == [("missing-heading", "Uses.md")]
    assert edited["resolved_findings"] == 1
    assert "changed" in agent.error("edit_section", **edit)
    assert edited["digest"] == digest(vault / "Glaze.md")


def test_a_move_keeps_links_and_old_findings_are_not_its_own(agent, vault):
    write_files(vault, {"Wheel.md": "## Top\n[[Lost]]", "Shop.md": "[[Wheel#Top]] [[Wheel#Nope]]"})
    moved = agent("move", old="Wheel", new="gear/Kick wheel")
    assert (moved["path"], moved["findings"]) == ("gear/Kick wheel.md", [])
    assert (vault / "Shop.md").read_text("utf-8") == "[[Kick wheel#Top]] [[Kick wheel#Nope]]"
    assert agent("check", paths=["Shop.md"])["errors"] == 1


@pytest.mark.parametrize("value", ["[[2031]]", "null", "007", 7, 0.5, False, ["a", 1]])
def test_a_property_keeps_its_type(agent, vault, value):
    from vault_tools.markdown.scanner import parse

    write_files(vault, {"Pot.md": "text\n"})
    agent("set_property", note="Pot", key="k", value=value)
    assert repr(parse((vault / "Pot.md").read_text("utf-8")).properties) == repr({"k": value})
    agent("set_property", note="Pot", key="k", remove=True)
    assert (vault / "Pot.md").read_text("utf-8") == "text\n"


def test_a_turn_is_written_and_remembered(agent, vault):
    turn = agent("create_turn", user="alice", query="Which kettle?")
    where = {"user": "alice", "turn": turn["turn"]}
    claims = [{"claim": "It boils fast", "confidence": 0.9, "source": "shop"}]
    execution = {"iteration": 1, "action": "look", "reasoning": "r", "claims_extracted": claims}
    assert agent("write_turn", execution=execution, **where)["ids"] == ["claim-001"]
    agent("write_turn", synthesis={"response_preview": "The steel one."}, **where)
    fact = {"topic": "commerce.kettle", "intent": "buy", "text": "Steel lasts."}
    assert agent("write_turn", fact=fact, **where)["path"].endswith("research.md")
    done = agent("write_turn", finalize={"quality": 0.0}, **where)
    assert done["digest"] == digest(vault / turn["path"])
    assert TurnManager("alice", vault).get_turn(1).read(5).response_preview == "The steel one."

    memory = agent("list_turns", user="alice", research_on="commerce")
    (row,) = memory["turns"]["items"]
    assert (row["path"], row["status"], row["quality"]) == (turn["path"], "completed", 0.0)
    assert [found["topic"] for found in memory["research"]] == ["commerce.kettle"]
    assert "exactly one" in agent.error("write_turn", **where)
    assert "whose turns" in agent.error("create_turn", query="x")


def test_every_action_of_an_investigation(agent):
    path = agent("write_investigation", name="Ash glazes", change={"action": "create"})["path"]

    def do(action, **fields):
        receipt = agent("write_investigation", name=path, change={"action": action, **fields})
        assert receipt["findings"] == []
        return receipt

    assert do("add_question", text="Is it safe?", owner="scout")["ids"] == ["SQ-1"]
    do("update_question", question="SQ-1", perspectives=["maker", "user"])
    assert "Investigation" in do("advance", override="one is enough")["message"]
    claims = [{"statement": s, "confidence": "M", "perspective": "user"} for s in ("Yes", "No")]
    a, b = do("record_source", question="SQ-1", url="https://a.example", tier=2, claims=claims)[
        "ids"
    ]
    (conflict,) = do("record_conflict", claim_a=a, claim_b=b)["ids"]
    do("resolve_conflict", conflict=conflict, resolution="Tested.", prefer=a)
    do("set_confidence", claim=a, confidence="L")
    do("set_status", question="SQ-1", status="Insufficient", searches=["ash leaching"])
    do("add_gap", text="No lab data")
    do("checkpoint", summary="Nearly done")
    assert do("report")["path"] != path
    assert "Nearly done" in agent("read_investigation", name="ash-glazes")["text"]
    assert a in agent("read_investigation", name=path, question="SQ-1")["text"]
    assert "scout" in agent("read_investigation", name=path, brief_for="scout")["text"]
    change = {"action": "advance", "override": "hurry"}
    assert "lead" in agent.error("write_investigation", name=path, change=change, agent="scout")


def test_ask_keeps_a_cited_answer(agent, vault):
    first = agent("ask", question="When do I sweep the kiln shelves?")
    assert first["citations"][0]["path"] == "gear/Kiln.md"
    assert first["digest"] == digest(vault / first["note"])
    assert (
        agent("ask", question="When do I sweep the kiln shelves?")["duplicate_of"] == first["note"]
    )


def test_loading_gives_a_handle_and_reading_gives_the_text(agent, vault):
    write_files(vault, {"Log.md": "first\n"})
    (handle,) = agent("load_resource", address="Log", policy="snapshot")["items"]
    assert "first" not in str(handle)
    assert "first" in agent("read_resources", resource=handle["id"])["text"]
    write_files(vault, {"Log.md": "second\n"})
    text = agent("read_resources")["text"]
    assert "stale" in text and "second" not in text
    assert handle not in agent("unload_resource", resource="Log")["items"]

    pipeline = ResourceManager(vault)
    pipeline.add_text("plan", "Fire on Monday.")
    pipeline.save("today")
    agent("load_resource", saved_set="today")
    assert "Fire on Monday." in agent("read_resources", resource="plan")["text"]


def test_a_templates_long_output_is_paged(agent, vault):
    write_files(vault, {"Contexts/T.md": "## A\n@model none\n@cache 1h\n" + "x" * 4000 + "{{v}}"})
    (step,) = agent("run_template", template="T", variables={"v": "rest"})["steps"]
    assert (step["output"], step["cached"]) == ("x" * 4000, False)
    page = agent("read_resources", resource=step["resource"], start=step["next_start"])
    assert page["text"].endswith("```\nrest\n```")
    assert agent("run_template", template="T", variables={"v": "rest"})["steps"][0]["cached"]


def test_errors_reach_the_client_with_their_text(agent):
    assert "did you mean gear/Kiln.md" in agent.error("read_note", address="Kilm")
    assert "regular expression" in agent.error("read_note", address="Kiln", grep="(")
    assert "already exists" in agent.error("create_note", path="home", text="x")
    assert "limit" in agent.error("search", query="x", limit=0)
    misspelt = {"note": "Kiln", "heading": "Care", "text": "x", "digets": "0"}
    assert 'did you mean "digest"' in agent.error("edit_section", **misspelt)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_unicode_does_not_end_the_server(agent, vault):
    write_files(vault, {os.fsdecode(b"odd/caf\xe9.txt"): "x"})
    assert agent("list_files", glob="odd/*")["items"] == ["odd/caf\\udce9.txt"]


def test_a_hit_is_read_by_its_address(vault, agent):
    text = "## C# notes\nokapi\n## A\n### Log\nfirst\n## B\n### Log\nquokka\n### Log\nwombat\n"
    write_files(vault, {"Zoo.md": text})
    for word, fragment in (("okapi", "C notes"), ("quokka", "B#Log"), ("wombat", "B")):
        [hit] = agent("search", query=word)["items"]
        assert hit["address"] == f"Zoo.md#{fragment}"
        assert word in agent("read_note", address=hit["address"])["text"]


def test_loading_again_keeps_the_options_that_are_not_given(vault, agent):
    write_files(vault, {"Tailed.md": "early\nlate\n"})
    agent("load_resource", address="Tailed", tail=1)
    agent("load_resource", address="Tailed", position="system_instructions")
    text = agent("read_resources", resource="Tailed")["text"]
    agent("unload_resource", resource="Tailed")
    assert "late" in text and "early" not in text
