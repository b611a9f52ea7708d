import asyncio
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings, strategies as st
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

from tests.adapters import STEPS
from vault_tools import DocumentIOError, Memory, Scope, Vault, VaultError
from vault_tools.adapters.langgraph import VaultStore

NAMESPACES = [
    ("a",),
    ("A",),
    ("a", "b"),
    ("a", "b", "c", "d"),
    ("a", "b", "c", "e"),
    ("x/y", "con"),
]
KEYS = [
    "k",
    "K",
    "",
    "../up",
    "nul",
    "007",
    "true",
    "[[Gone]]",
    "#tag",
    " é\n",
    "e\u0301",
    "z" * 300,
]
FILTERS = [
    None,
    {"n": 1},
    {"n": {"$gte": 1, "$lt": 3}},
    {"n": {"$ne": 2}},
    {"deep": {"tags": ["x", 1]}},
    {"absent": None},
]


def plain(result):
    if isinstance(result, list):
        return [plain(each) for each in result]
    return (result.namespace, result.key, result.value) if hasattr(result, "key") else result


def random_call(rng):
    namespace, key, n = rng.choice(NAMESPACES), rng.choice(KEYS), rng.randrange(4)
    page = {"limit": rng.choice([2, 100]), "offset": rng.choice([0, 0, 1])}
    put = "put", (namespace, key, {"n": n, "deep": {"tags": ["x", n]}, "text": key}), {}
    labels = {
        "prefix": rng.choice([None, ("a",), ("*", "b")]),
        "suffix": rng.choice([None, ("b",)]),
    }
    return rng.choice(
        [
            put,
            put,
            ("get", (namespace, key), {}),
            ("delete", (namespace, key), {}),
            ("search", (namespace[:n],), {"filter": rng.choice(FILTERS), **page}),
            ("list_namespaces", (), {**labels, "max_depth": n or None, **page}),
        ]
    )


@pytest.mark.parametrize("seed", range(2))
def test_it_agrees_with_the_frameworks_own_store(root, seed):
    rng, theirs = random.Random(seed), InMemoryStore()
    with Vault(root, live=True) as vault:
        ours = VaultStore(vault, "Store")
        # Theirs remembers a namespace that was only read or is empty, as the docs say.
        for store in (ours, theirs):
            store.batch([PutOp(namespace, "first", {"n": 0}) for namespace in NAMESPACES])
        for step in range(STEPS):
            name, arguments, named = random_call(rng)
            expected = getattr(theirs, name)(*arguments, **named)
            found = getattr(ours, "a" * (step % 2) + name)(*arguments, **named)
            found = asyncio.run(found) if step % 2 else found
            assert plain(found) == plain(expected), (name, arguments, named)
        assert vault.check().findings == []


AWKWARD = [
    "```",
    "%%",
    "<%",
    "&#38;",
    "\r\n",
    "\0",
    "\ud800",
    "[[x]]",
    "---\n",
    "<!--",
    "\u2028",
    "\\",
]
TEXT = st.lists(st.text(max_size=3) | st.sampled_from(AWKWARD + KEYS), max_size=4).map("".join)
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
LABEL = TEXT.map(lambda text: text.replace(".", "").replace("\0", "") or "x")


def test_any_item_comes_back_exactly_and_causes_no_finding(root):
    store = VaultStore(root, "Store")

    @settings(max_examples=STEPS // 6)
    @given(
        st.lists(LABEL, min_size=1, max_size=5).map(tuple),
        TEXT,
        st.dictionaries(TEXT, JSON, max_size=3),
    )
    def comes_back(namespace, key, value):
        for each in (value, {"again": value}):
            store.put(namespace, key, each)
            assert repr(plain(store.get(namespace, key))) == repr((namespace, key, each))

    comes_back()
    assert store.vault.check().findings == []
    files = store.vault.files()
    assert len({path.casefold() for path in files}) == len(files) and max(map(len, files)) < 170


def test_a_persons_edits_count_and_survive(root):
    store, note = VaultStore(root, "Store"), root / "Store/prefs/Colours.md"
    store.put(("prefs",), "theme", {"mode": "dark"})
    created = store.get(("prefs",), "theme").created_at
    (root / "Store/prefs/theme.md").rename(note)
    edited = note.read_text(encoding="utf-8").replace("dark", "light") + "\nAsked twice.\n"
    note.write_bytes(edited.replace("\n", "\r\n").encode())
    assert store.get(("prefs",), "theme").value == {"mode": "light"}
    store.put(("prefs",), "theme", {"mode": "auto"})
    item = store.get(("prefs",), "theme")
    assert (item.value, item.created_at) == (
        {"mode": "auto"},
        created,
    ) and item.updated_at > created
    assert note.read_bytes().endswith(b'"auto"\r\n}\r\n```\r\n\r\nAsked twice.\r\n')
    store.delete(("prefs",), "theme")
    assert store.get(("prefs",), "theme") is None
    assert b"Asked twice." in (root / ".trash/Store/prefs/Colours.md").read_bytes()


def test_a_damaged_item_is_named_and_hides_no_other(root, caplog):
    store, note = VaultStore(root, "Store"), root / "Store/n/bad.md"
    store.batch([PutOp(("n",), key, {"v": 1}) for key in ("bad", "good")])
    note.write_bytes(note.read_bytes().replace(b'"v"', b"v"))
    with pytest.raises(DocumentIOError, match=r"Store/n/bad\.md is invalid"):
        store.get(("n",), "bad")
    assert [item.key for item in store.search(())] == ["good"] and "n/bad.md" in caplog.text


def test_notes_of_people_and_of_other_stores_are_left_alone(make_vault):
    root = make_vault(
        {"Store/n/Plan.md": "Mine", "Far/away/off/todo.md": "", "Store/n/L.md": "[[todo]]"}
    )
    outer, inner = VaultStore(root, "store"), VaultStore(root, "Store/sub")
    outer.batch([PutOp(("n",), "plan", {"v": 1}), PutOp(("n",), "todo", {"v": 2})])
    inner.put(("n",), "plan", {"v": 3})
    outer.put(("sub", "n"), "plan", {"v": 4})
    assert [item.value["v"] for item in outer.search(())] == [1, 2, 4]
    assert [item.value["v"] for item in inner.search(())] == [3]
    assert (root / "Store/n/Plan.md").read_bytes() == b"Mine"
    assert "Store/n/plan (2).md" in outer.vault.files()
    assert [link.target for link in outer.vault.links("Store/n/L.md")] == ["Far/away/off/todo.md"]


def test_a_batch_is_written_whole_or_not_at_all(root):
    store = VaultStore(root, "Store")
    with pytest.raises(VaultError, match="cannot be stored as JSON"):
        store.batch([PutOp(("n",), "a", {"v": 1}), PutOp(("n",), "b", {"v": {1, 2}})])
    assert store.batch([PutOp(("n",), "a", {"v": 2}), GetOp(("n",), "a")]) == [None, None]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: store.put(("n",), str(n % 4), {"v": n}), range(8)))
    assert len(store.vault.files()) == 5


def test_a_query_ranks_the_values(root):
    store = VaultStore(root, "Store")
    store.put(("u", "1"), "a", {"text": "Bakes bread\non Sundays", "kind": "habit"})
    store.put(("u", "1"), "b", {"text": "Bakes sourdough bread", "kind": "skill"})
    store.put(("u", "1"), "c", {"text": "Sourdough bread"}, index=False)
    store.put(("u", "1"), "d", {"text": "Sourdough", "title": "Cycling"}, index=["title"])
    store.put(("u", "2"), "e", {"text": "Sourdough bread"})

    def keys(query, **more):
        return "".join(item.key for item in store.search(("u", "1"), query=query, **more))

    assert keys("who is baking -sourdough bread?") == "ba"
    assert keys("sourdough bread", offset=1) == keys("bread", filter={"kind": "habit"}) == "a"
    assert (keys("cycles"), keys("namespace json"), keys("?")) == ("d", "", "")
    first, second = store.search(("u", "1"), query="sourdough bread")
    assert first.score > second.score > 0
    store.put(("u", "1"), "c", {"text": "Rye"})
    assert keys("rye") == "c"


def test_forget_covers_a_store_in_the_users_folder(root):
    store = VaultStore(Vault(root, scope=Scope("ann")), "users/ann/store")
    store.put(("Zanzibar",), "a", {"text": "A trip"})
    store.put(("n",), "b", {"text": "Was in\nZanzibar"})
    store.put(("n",), "c", {"text": "Zanzibar"})
    store.put(("n",), "c", {"text": "Porto"})
    for label in ("key", "namespace", "json", "created at", store.vault.clock().strftime("%Y")):
        assert Memory("ann", root).forget(label, dry_run=True).removed == ()
    assert Memory("ann", root).forget("zanzibar").kept == ()
    assert [item.key for item in store.search(())] == ["c"]
    for path in root.rglob("*"):
        assert b"anzibar" not in path.name.encode() + (path.read_bytes() if path.is_file() else b"")


@pytest.mark.parametrize("folder", ["", ".", "../out", ".obsidian", "a:b", "users/bob/store"])
def test_a_folder_that_is_out_of_bounds_is_refused(root, folder):
    with pytest.raises(VaultError):
        VaultStore(Vault(root, scope=Scope("ann")), folder)


GRAPH = """
import sys
from langgraph.graph import START, StateGraph
from vault_tools.adapters.langgraph import VaultStore

def chat(state, runtime):
    known = runtime.store.search(("memories",), query=state["said"])
    runtime.store.put(("memories",), state["said"], {"text": state["said"]})
    return {"known": [item.value["text"] for item in known]}

graph = StateGraph(dict).add_node(chat).add_edge(START, "chat")
print(graph.compile(store=VaultStore(sys.argv[1], "Store")).invoke({"said": sys.argv[2]})["known"])
"""


def test_a_graph_remembers_across_processes(root, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")

    def say(text):
        return subprocess.check_output([sys.executable, "-c", GRAPH, root, text], text=True).strip()

    assert say("I live in Porto") == "[]"
    assert say("Where do I live?") == "['I live in Porto']"
