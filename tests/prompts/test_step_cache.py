import hashlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.model_server import ModelServer, Reply
from tests.support import run, run_json, write_files
from vault_tools import Memory, Scope, StepRunner, Vault, VaultError
from vault_tools.storage.state import cache_folder

CACHED = "## Sum\n@input Notes/*.md\n@cache 10m\nSum up {{topic=pots}}.\n"


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        server.reply = lambda request: f"answer {server.calls}"
        yield server.use(monkeypatch)


@pytest.fixture
def vault(make_vault):
    return make_vault({"Notes/A.md": "a", "Notes/B.md": "b", "Contexts/T.md": CACHED})


def database(root):
    return cache_folder(root.resolve()) / "steps.sqlite"


def test_a_second_process_pays_only_for_the_uncached_step(vault, server):
    write_files(vault, {"Contexts/T.md": CACHED + "## Sum\nAnd {{other}}?\n"})
    first = run_json("context", "run", "T", "--var", "other=1", cwd=vault)["steps"]
    assert server.calls == 2
    second = run_json("context", "run", "Contexts/T.md", "--var", "other=2", cwd=vault)["steps"]
    assert server.calls == 3
    assert [(step["id"], step["cached"]) for step in second] == [("1:Sum", True), ("2:Sum", False)]
    assert second[0]["output"] == first[0]["output"] == "answer 1"

    (row,) = run_json("context", "cache", "list", cwd=vault)
    assert (row["template"], row["step"], row["model"]) == ("Contexts/T.md", "1:Sum", "test-model")
    assert run("context", "cache", "clear", "T", cwd=vault).stdout == "Removed 1 cached step.\n"
    assert StepRunner(vault).cached_steps() == []


def test_each_change_causes_exactly_one_new_call(vault, server, clock, monkeypatch):
    runner, variables = StepRunner(vault, clock=clock), {}
    changes = {
        "not in the cache": lambda: None,
        "expired: made 10 minutes ago": lambda: clock.advance(minutes=10),
        "the template changed": lambda: write_files(vault, {"Contexts/T.md": "Hi\n" + CACHED}),
        "the input Notes/B.md changed": lambda: write_files(vault, {"Notes/B.md": "c"}),
        "the input Notes/C.md changed": lambda: write_files(vault, {"Notes/C.md": ""}),
        "an input is gone": (vault / "Notes/A.md").unlink,
        "the variable topic changed": lambda: variables.update(topic="jugs"),
        "the model changed": lambda: monkeypatch.setenv("VAULT_TOOLS_MODEL", "other"),
    }
    for calls, (reason, change) in enumerate(changes.items(), 1):
        change()
        assert runner.run("T", variables).steps[0][1:] == (f"answer {calls}", False, reason)
        assert runner.run("T", variables).steps[0][1:3] == (f"answer {calls}", True)
        assert server.calls == calls
    assert not runner.run("T", variables, fresh=True).steps[0].cached
    clock.now = (clock.now + timedelta(seconds=599)).astimezone(UTC)
    assert runner.run("T", variables).steps[0][1:] == ("answer 9", True, "made 9 minutes ago")


def test_steps_of_one_name_and_other_vaults_stay_apart(tmp_path, clock):
    text = "## S\n@cache 1d\none\n## S\n@cache 1d\ntwo\n"
    for name in "ab":
        root = write_files(tmp_path / name, {"Contexts/T.md": text})
        runner = StepRunner(root, lambda messages, model: messages[0]["content"], clock=clock)
        for cached in (False, True):
            assert [s[1:3] for s in runner.run("T").steps] == [("one", cached), ("two", cached)]
    with closing(sqlite3.connect(database(root))) as db:
        row = db.execute("SELECT content, created, template_sha256 FROM steps").fetchone()
    assert (row[0], datetime.fromisoformat(row[1])) == ("one", clock.now)
    assert row[2] == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(
    "bad", [Reply("no", status=400), Reply(" \n"), Reply("half an", finish_reason="length")]
)
def test_a_bad_result_is_not_cached_and_earlier_steps_keep_theirs(vault, server, bad):
    write_files(vault, {"Contexts/T.md": CACHED + "## Next\n@cache 1h\nrisky\n"})
    server.reply = lambda request: bad if "risky" in request.prompt else "fine"
    with pytest.raises(VaultError, match=r'T\.md:5: the step "2:Next" failed'):
        StepRunner(vault).run("T")
    server.reply = "whole"
    assert [s[1:3] for s in StepRunner(vault).run("T").steps] == [("fine", True), ("whole", False)]


@pytest.mark.parametrize("complete", [lambda *_: "", lambda *_: None, lambda *_: 1 / 0])
def test_a_callable_that_fails_caches_nothing(vault, complete):
    runner = StepRunner(vault, complete)
    with pytest.raises(VaultError, match='"1:Sum" failed'):
        runner.run("T")
    assert runner.cached_steps() == []


def test_processes_that_miss_at_once_make_one_call(vault, server):
    server.reply = Reply("slow", delay=1)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: run_json("context", "run", "T", cwd=vault), range(3)))
    assert server.calls == 1
    assert sorted(result["steps"][0]["cached"] for result in runs) == [False, True, True]


@pytest.mark.parametrize(
    "damage",
    [
        None,
        "UPDATE steps SET content = 'other'",
        "UPDATE steps SET basis = '{'",
        "ALTER TABLE steps DROP basis",
    ],
)
def test_a_corrupt_cache_is_rebuilt(vault, damage):
    runner = StepRunner(vault, lambda *_: "good")
    runner.run("T")
    if damage is None:
        database(vault).write_bytes(b"not a database" * 100)
    else:
        with closing(sqlite3.connect(database(vault))) as db, db:
            db.execute(damage)
    assert [runner.run("T").steps[0][1:3] for _ in "12"] == [("good", False), ("good", True)]


def test_an_unusable_cache_only_warns(vault, monkeypatch, caplog):
    monkeypatch.setenv("VAULT_TOOLS_CACHE", str(vault / "Notes/A.md"))
    assert StepRunner(vault, lambda *_: "good").run("T").steps[0].output == "good"
    assert "step cache" in caplog.text


def test_a_deleted_templates_steps_can_be_cleared(vault):
    runner = StepRunner(vault, lambda *_: "good")
    runner.run("T")
    (vault / "Contexts/T.md").unlink()
    with pytest.raises(VaultError, match="no file"):
        runner.clear_cache("Other")
    assert runner.clear_cache("T") == 1


def test_a_clock_that_goes_back_is_a_miss(vault, clock):
    runner = StepRunner(vault, lambda *_: "good", clock=clock)
    runner.run("T")
    clock.advance(days=-30)
    assert runner.cached_steps()[0].expired
    assert runner.run("T").steps[0][2:] == (False, "the clock went back")
    assert runner.run("T").steps[0].cached


def test_scoped_users_who_alternate_have_their_own_entries(make_vault):
    template = "## Sum\n@input users/*/Me.md\n@cache 1h\nSum up.\n"
    root = make_vault({"Contexts/T.md": template, "users/ann/Me.md": "A", "users/bob/Me.md": "B"})
    ann, bob = (
        StepRunner(Vault(root, scope=Scope(user)), lambda messages, _: messages[0]["content"])
        for user in ("ann", "bob")
    )
    steps = [runner.run("T").steps[0] for runner in (ann, bob, ann, bob)]
    assert [step.cached for step in steps] == [False, False, True, True]
    assert ["users/ann" in step.output for step in steps] == [True, False, True, False]
    assert len(StepRunner(root).cached_steps()) == 2
    assert ann.clear_cache() == 1 and bob.run("T").steps[0].cached


def test_values_that_alternate_have_their_own_entries_within_limits(vault, clock, monkeypatch):
    monkeypatch.setattr("vault_tools.features.prompts.step_cache._MOST_ENTRIES", 2)
    runner = StepRunner(vault, lambda *_: "good", clock=clock)
    hits = [runner.run("T", {"topic": topic}).steps[0].cached for topic in "ababcba"]
    assert hits == [False, False, True, True, False, True, False]
    clock.advance(minutes=11)
    runner.run("T")
    assert len(runner.cached_steps()) == 1


def test_forget_drops_the_steps_that_read_that_users_notes(make_vault):
    users = ("ann", "bob")
    root = make_vault({f"Contexts/{u}.md": f"## S\n@input users/{u}/**\n@cache 1h" for u in users})
    runner = StepRunner(root, lambda *_: "In other words")
    for user in users:
        Memory(user, root).remember("Lives in Zanzibar")
        runner.run(f"Contexts/{user}.md")
    Memory("ann", root).forget("Zanzibar")
    assert [step.template for step in runner.cached_steps()] == ["Contexts/bob.md"]
