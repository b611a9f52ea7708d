"""No page is larger than clients take, and each says how to go on."""

import json

import pytest

from tests.mcp_server.client import connect
from tests.support import write_files

NOTES = 210
LONG = "a long name " * 12


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    names = [f"{LONG}{number}" for number in range(NOTES)]
    text = (
        f"---\nabout: {'words ' * 200}\n---\n# {LONG}\n\n[[Hub]] [[Gone {LONG}]] "
        + 'kiln "a"\n' * 200
    )
    files = {f"{LONG}/{name}.md".replace(" /", "/"): text for name in names}
    files["Hub.md"] = "".join(f"## [[{name}]]\n\ntext ^b{at}\n\n" for at, name in enumerate(names))
    files["Huge.md"] = f"---\nhuge: {'x' * 60_000}\n---\n" + '"\n' * 60_000
    with connect(write_files(tmp_path_factory.mktemp("sizes"), files)) as agent:
        yield agent


def call(agent, name, **arguments):
    result = agent(name, **arguments)
    assert len(json.dumps(result, indent=2, ensure_ascii=False)) < 40_000
    return result


@pytest.mark.parametrize(
    ("name", "arguments", "part"),
    [
        ("search", {"query": "kiln"}, None),
        ("list_files", {"glob": "*/*.md"}, None),
        ("backlinks", {"address": "Hub"}, None),
        ("query", {"where": "about", "select": ["about"]}, None),
        ("check", {}, "findings"),
        ("outline", {"note": "Hub"}, "headings"),
    ],
)
def test_pages_fit_and_lose_nothing(agent, name, arguments, part):
    seen, offset = [], 0
    while offset is not None:
        page = call(agent, name, **arguments, limit=200, offset=offset)
        page = page[part] if part else page
        seen += map(str, page.get("items") or page["rows"])
        offset = page["next_offset"]
    assert len(seen) == len(set(seen)) == NOTES


def test_follow_lists_what_did_not_fit(agent):
    result = call(agent, "follow", address="Hub", budget=50_000, per_note=3000)
    assert len(result["pieces"]) > 1
    assert "budget" in {each["reason"] for each in result["omitted"]["items"]}


def test_one_huge_item_is_cut_and_a_long_note_is_paged(agent):
    rows = call(agent, "query", where="huge", select=["huge"])["rows"]
    assert rows[0]["path"] == "Huge.md" and rows[0]["values"][0].endswith("x…")
    page = call(agent, "read_note", address="Huge", start=50_000, size=100_000)
    assert page["next_start"] == 50_000 + len(page["text"]) > 60_000
