import os
import random
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import mean
from threading import Thread

import pytest

from tests.benchmarks import recall as benchmark
from tests.support import COMMAND, DATA, write_files
from vault_tools import (
    Asker,
    Memory,
    ResearchManager,
    Scope,
    TurnManager,
    Vault,
    VaultError,
    WebpageCacheManager,
)
from vault_tools.retrieval.dates import periods_in

NOW = datetime(2031, 5, 9, 12, tzinfo=UTC)  # a Friday
MODEL = os.environ.get("VAULT_TOOLS_TEST_MODEL")
DATA_SETS = os.environ.get(benchmark.DATA_VARIABLE)


def say(memory, question, answer="Noted.", days_ago=0, **options):
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return memory.record(messages, at=NOW - timedelta(days_ago), **options)[0]


def asked(memory, query, **options):
    return [hit.text.partition("\n")[0] for hit in memory.recall(query, **options)]


@pytest.fixture
def memory(root):
    return Memory("ann", root, clock=lambda: NOW)


def test_a_turn_is_one_hit_with_its_text_as_given(memory):
    question, answer = "Is #raku [[safe]] at 50%% & $5?\nIn a tin?", "# Yes\n\nRaku is *safe* ^id"
    address = say(memory, question, answer)
    [hit] = memory.recall('raku tag:old -safe [x:y] "no such phrase"')
    assert hit[:5] == (address, address.partition("#")[0], "turn", f"{question}\n\n{answer}", NOW)
    assert memory.recall("user assistant exchange conversation") == []
    assert memory.recall("?!") == []


@pytest.mark.parametrize("days", [(9, 1, 30), (0.02, 0.01, 0.03)])
def test_among_equals_the_newer_comes_first_by_its_time(memory, days):
    for city, days_ago in zip(("Lisbon", "Porto", "Faro"), days, strict=True):
        say(memory, f"I moved to {city}", days_ago=days_ago)
    assert asked(memory, "moved") == [f"I moved to {city}" for city in ("Porto", "Lisbon", "Faro")]
    assert asked(memory, "moved", limit=1) == ["I moved to Porto"]


def test_an_answer_is_found_by_the_question_before_it_in_its_thread(memory):
    say(memory, "Hello", "What is your dog called?", thread="pets")
    say(memory, "Taxes are due", thread="work")
    say(memory, "Biscuit", thread="pets")
    assert asked(memory, "dog") == ["Hello", "Biscuit"]


def test_dates_speakers_and_past_tenses_count(memory):
    say(memory, "Ann: I bought a kiln", "Bo: Good.", days_ago=60)
    say(memory, "Bo: I bought a wheel", "Ann: Good.", days_ago=30)
    say(memory, "Bo: I bought a sieve", "Ann: Good.", days_ago=10)
    assert asked(memory, "What did Ann buy?")[0] == "Ann: I bought a kiln"
    assert asked(memory, "What was bought in March?")[0] == "Ann: I bought a kiln"
    assert asked(memory, "What happened on 9 April 2031?") == ["Bo: I bought a wheel"]
    window = {"since": NOW - timedelta(40), "until": NOW - timedelta(20)}
    assert asked(memory, "bought", **window) == ["Bo: I bought a wheel"]


@pytest.mark.parametrize(
    ("typed", "periods"),
    [
        ("on 8th of May, 2030", ["2030-05-08 2030-05-08"]),
        ("May 8,2030", ["2030-05-08 2030-05-08"]),
        ("2030-05-08T10:00", ["2030-05-08 2030-05-08"]),
        ("3/4/2030", ["2030-03-04 2030-03-04", "2030-04-03 2030-04-03"]),
        ("the last week of Feb 2028", ["2028-02-01 2028-02-29"]),
        ("in May", ["2031-05-01 2031-05-31"]),
        ("in 2029", ["2029-01-01 2029-12-31"]),
        ("yesterday", ["2031-05-08 2031-05-08"]),
        ("last Friday", ["2031-05-02 2031-05-02"]),
        ("last week", ["2031-04-28 2031-05-04"]),
        ("five months ago", ["2030-12-01 2030-12-31"]),
        ("May I march 20000 steps? 31 February 2030", []),
    ],
)
def test_dates_as_people_type_them(typed, periods):
    found = periods_in(typed, NOW.date(), range(2031, 2032))
    assert [" ".join(str(date.fromordinal(day)) for day in each) for each in found] == periods


def test_facts_research_pages_and_tool_results_until_they_end(root):
    now = [NOW]
    vault = Vault(root, clock=lambda: now[0])
    memory = Memory("ann", vault)
    memory.remember("Owns a gas kiln", key="kiln")
    fact = memory.remember("Owns a wood kiln", key="kiln")
    memory.remember("Rents a kiln", ttl="1h")
    number, turn = TurnManager("ann", vault).create_turn("What does it cost?")
    call = {"tool": "shop", "success": True, "result": {"maker": "Heron"}}
    turn.append_section_4({"iteration": 1, "action": "A", "reasoning": "", "tool_results": [call]})
    research = ResearchManager(turn.turn_dir, vault=vault)
    research.create("Prices", "ann", number, "gear", "commerce")
    research.append_time_sensitive("The kiln costs $900")
    pages = WebpageCacheManager(turn.turn_dir, vault=vault)
    page = "Filler.\n" * 400 + "A kiln vents.\n"
    pages.save_page_content(pages.create_cache("https://example.com/a", "Gear"), page)

    hits = memory.recall("kiln")
    assert sorted(hit.kind for hit in hits) == ["fact", "fact", "page", "research"]
    assert all(vault.follow(hit.address).pieces for hit in hits)
    assert asked(memory, "Heron") == ["What does it cost?"]
    now[0] += timedelta(1)
    first, second = memory.recall("kiln")
    assert (first.address, first.text) == (fact.address, "Owns a wood kiln")
    assert second.text.endswith("A kiln vents.\n") and len(second.text) < 1300


def test_the_plain_layout(tmp_path):
    root = shutil.copytree(DATA / "legacy-vault", tmp_path / "plain")
    hits = Memory("alice", root).recall("cheapest gooseneck kettle")
    assert hits[0].text.startswith("What is the cheapest gooseneck kettle?\n\nThe Heron Mini")
    assert {hit.kind for hit in hits} == {"turn", "research", "page"}


def test_a_budget_cuts_the_best_hit_and_passes_over_long_ones(memory):
    say(memory, "kiln glaze " * 40, days_ago=1)
    say(memory, "kiln " * 40, days_ago=2)
    say(memory, "kiln", days_ago=3)
    assert [len(hit.text) for hit in memory.recall("kiln glaze", budget=5)] == [20]
    assert [len(hit.text) for hit in memory.recall("kiln glaze", budget=120)] == [448, 12]


def test_another_user_sways_nothing_and_the_index_is_kept(memory, root):
    say(memory, "kiln glaze", days_ago=1)
    say(memory, "kiln wheel", days_ago=2)
    before = memory.recall("glaze wheel kiln")
    [file] = Path(os.environ["VAULT_TOOLS_CACHE"]).glob("*/recall-*")
    built = file.read_bytes()
    say(Memory("bo", root), "glaze glaze")
    assert Memory("ann", root).recall("glaze wheel kiln") == before
    assert file.read_bytes() == built
    assert Memory("bo", Vault(root, scope=Scope(user="bo"))).recall("kiln") == []


def test_a_turn_that_cannot_be_read_is_named(memory, root, caplog):
    TurnManager("ann", root).create_turn("kiln")
    say(memory, "kiln glaze", days_ago=1)
    file = root / "users/ann/turns/turn_000001/context.md"
    file.write_bytes(file.read_bytes().replace(b"**Original:**", b""))
    assert asked(memory, "kiln") == ["kiln glaze"]
    assert "turn_000001/context.md is left out of recall" in caplog.text


def follows_changes(root):
    chance, words = random.Random(2), ["kiln", "glaze", "wheel", "clay"]
    with Vault(root, live=True) as vault:
        live = Memory("ann", vault)
        for step in range(9):
            address = say(live, " ".join(chance.choices(words, k=3)), days_ago=chance.randrange(3))
            if step % 4 == 3:
                (root / address.partition("#")[0]).unlink()
            fresh = Memory("ann", Vault(root, use_cache=False))
            assert live.recall("kiln clay") == fresh.recall("kiln clay")
        assert live.recall("kiln clay")


def test_a_live_vault_recalls_what_a_fresh_one_does(root):
    follows_changes(root)


def test_a_live_vault_ranks_as_a_fresh_one_after_sections_move_come_and_go(root):
    chance, words = random.Random(3), ["kiln", "glaze", "wheel", "clay", "slip"]
    sections = [f"# Part {n}\n{' '.join(chance.choices(words, k=4))}\n" for n in range(7)]
    with Vault(root, live=True) as vault:
        for _ in range(25):
            chosen = chance.sample(sections, chance.choice([0, 5, 7, 7]))
            write_files(root, {f"users/ann/{chance.choice('ABC')}.md": "".join(chosen)})
            fresh = Memory("ann", Vault(root, use_cache=False))
            assert Memory("ann", vault).recall("kiln clay") == fresh.recall("kiln clay")


def test_a_common_word_in_every_section_of_a_large_memory_counts_only_alone(memory, root):
    parts = "".join(f"# {n}\nduring\nglaze\n" for n in range(10_001))
    write_files(root, {"users/ann/A.md": parts, "users/ann/B.md": "kiln"})
    assert [(hit.text, hit.support) for hit in memory.recall("kiln during")] == [("kiln", 1)]
    assert asked(memory, "during", limit=1) == ["during"]
    assert asked(memory, "glaze and five words that stand nowhere here", limit=1) == ["during"]


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("", "בְּרֵאשִׁ֖ית", "בראשית"),
        ("Russian", "глину", "глина"),
        ("ru", "красная", "красный"),
        ("pt-BR", "informação", "informacao"),
        ("portuguese", "informações", "informação"),
    ],
)
def test_search_recall_and_ask_share_the_analyser(memory, root, language, text, query):
    write_files(root, {"vault-tools.toml": f'language = "{language}"', "A.md": f"x\n\n{text}"})
    memory.remember(text)
    assert asked(memory, query) == [text]
    assert [hit.line for hit in Vault(root).search(f"{query} path:A.md")] == [3]
    assert [citation.path for citation in Asker(root).ask(query).citations] == ["A.md"]


@pytest.mark.parametrize("live", [False, True])
def test_find_research_uses_the_language(root, live):
    write_files(root, {"vault-tools.toml": 'language = "russian"'})
    with Vault(root, live=live) as vault:
        turns = TurnManager("ann", vault)
        number, turn = turns.create_turn("?")
        ResearchManager(turn.turn_dir).create("Где купить глину?", "ann", number, "gear", "buy")
        assert [found.topic for found in turns.find_research("глина")] == ["gear"]


def test_a_language_without_a_stemmer_is_refused(root):
    write_files(root, {"vault-tools.toml": 'language = "rusian"'})
    with pytest.raises(VaultError, match=r"vault-tools.toml:1.*russian"):
        Vault(root).search("x")


def test_without_the_extra_only_words_are_matched(root, monkeypatch, caplog):
    monkeypatch.setenv("VAULT_TOOLS_EMBEDDINGS", "never/fetched")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    write_files(root, {"A.md": "kiln"})
    assert [hit.path for hit in Vault(root).search("kiln")] == ["A.md"]
    assert "semantic extra" in caplog.text


def test_a_folder_without_a_model_is_refused(root, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setenv("VAULT_TOOLS_EMBEDDINGS", str(root))
    with pytest.raises(VaultError, match="no ONNX file"):
        Vault(root).search("kiln")


@pytest.mark.skipif(not MODEL, reason="VAULT_TOOLS_TEST_MODEL is not set")
def test_a_model_finds_by_meaning_and_follows_changes(root, monkeypatch):
    before = Memory("bo", root)
    say(before, "My car broke down", days_ago=1)
    say(before, "I like green tea", days_ago=2)
    monkeypatch.setenv("VAULT_TOOLS_EMBEDDINGS", MODEL)
    assert asked(before, "automobile trouble") == []
    assert asked(Memory("bo", root), "automobile trouble") == ["My car broke down"]
    assert "My car" in Vault(root).search("automobile trouble")[0].path
    assert Vault(root).search('"automobile trouble"') == []

    steps = []
    say(before, "The puppy barks")
    assert asked(Memory("bo", Vault(root, progress=lambda *s: steps.append(s))), "dog") == [
        "The puppy barks"
    ]
    assert steps[-1] == (1, 1)  # Only the new text was embedded.
    follows_changes(root)


@pytest.mark.skipif(not MODEL, reason="VAULT_TOOLS_TEST_MODEL is not set")
def test_a_model_that_is_not_understood_is_refused(root, tmp_path, monkeypatch):
    from vault_tools.index import embedder

    assert embedder.embedder_for(MODEL)
    folder = embedder._from_hub(MODEL, True, "tokenizer.json").parent
    for name in ("pooled", "alike"):
        shutil.copytree(folder, tmp_path / name)
    write_files(tmp_path, {"pooled/1_Pooling/config.json": '{"pooling_mode_mean_tokens": false}'})
    monkeypatch.setattr(embedder, "_UNRELATED", ("A car broke down.", "My car has broken down."))
    for name, reason in (("pooled", "mean of its tokens"), ("alike", "unrelated texts")):
        monkeypatch.setenv("VAULT_TOOLS_EMBEDDINGS", str(tmp_path / name))
        with pytest.raises(VaultError, match=reason):
            Vault(root).search("kiln")


def test_a_mirror_that_lacks_one_file_is_asked_for_the_next(root, tmp_path):
    pytest.importorskip("onnxruntime")
    paths = []

    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            paths.append(self.path.rpartition("/main/")[2])
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        env |= {"VAULT_TOOLS_EMBEDDINGS": "some/model", "NO_PROXY": "127.0.0.1"}
        result = subprocess.run(
            [COMMAND, "search", "kiln"], cwd=root, env=os.environ | env, capture_output=True
        )
        server.shutdown()
    assert b"no ONNX file" in result.stderr and "onnx/model.onnx" in paths


@pytest.mark.skipif(not DATA_SETS, reason=f"{benchmark.DATA_VARIABLE} is not set")
def test_recall_beats_plain_bm25_on_the_smallest_vault_of_each_set(tmp_path, monkeypatch):
    monkeypatch.setenv(benchmark.DATA_VARIABLE, DATA_SETS)
    for name, people in benchmark.data_sets().items():
        person = min(people, key=lambda each: len(each.turns))
        shares = [pair for _, pair in benchmark.recall_at_ten(person, tmp_path / name)]
        bm25, ours = map(mean, zip(*shares, strict=True))
        assert ours > bm25 + 0.03, name


def test_gather_leaves_out_the_turn_that_is_asking(root):
    memory = Memory("ann", root)
    (said,) = memory.record([{"role": "user", "content": "I live in Porto"}])
    TurnManager("ann", root).create_turn("Where do I live?")
    assert [t.path for t in memory.gather("Where do I live?", 1).relevant_turns] == [said]
    assert memory.gather("I live in Porto", 1).relevant_turns[0].path == said
