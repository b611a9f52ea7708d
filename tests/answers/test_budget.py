import subprocess
import threading
import time

import pytest

from tests.support import COMMAND, write_files
from vault_tools import Asker, VaultError
from vault_tools.features.answers.models import AnswerSettings, Citation, Reply
from vault_tools.vault.plugins import Extension, installed_plugins


@pytest.fixture
def plug_in(monkeypatch, root):
    def add(answerer, budget=None):
        monkeypatch.setitem(installed_plugins().answerers, "mine", Extension("mine", answerer))
        if budget is not None:
            write_files(root, {"vault-tools.toml": f"[answers.budgets.mine]\n{budget}"})

    return add


def yes(question):
    return Reply(text="Yes.")


def test_errors_and_manual_questions_borrow_and_the_budget_refills(plug_in, root, clock):
    plug_in(yes, "auto_expansion = 2\nerrors = 1\nmanual = 1")

    def ask(text, source):
        clock.advance(hours=1)
        return Asker(root, "mine", clock=clock).ask(text, source=source)

    for number in range(3):
        ask(f"manual {number}", "manual")
    with pytest.raises(VaultError, match=r"refills at 2031-05-10T14:00:00\+02:00, in 22 hours"):
        ask("auto", "auto-expansion")
    with pytest.raises(VaultError, match="refills at 2031-05-10T13:00"):
        ask("manual 3", "manual")
    assert ask("manual 0", "manual").duplicate_of
    assert ask("error", "error-bridge").answer == "Yes."
    clock.advance(hours=17)
    assert ask("manual 3", "manual").answer == "Yes."


def test_the_total_caps_the_shares_and_failures_are_given_back(plug_in, root):
    plug_in(lambda question: 1 / 0, "total = 1")
    with pytest.raises(VaultError, match='answerer "mine" failed: ZeroDivisionError'):
        Asker(root, "mine").ask("one")
    plug_in(yes)
    Asker(root, "mine").ask("one")
    with pytest.raises(VaultError, match="is empty"):
        Asker(root, "mine").ask("two")


def test_only_notebooklm_has_a_budget_by_default():
    budget = AnswerSettings().budget_of("notebooklm")
    assert (budget.auto_expansion, budget.errors, budget.manual) == (35, 10, 5)
    assert AnswerSettings().budget_of("llm") is AnswerSettings().budget_of("vault") is None


def test_bad_settings_and_a_damaged_count_are_named(plug_in, root):
    plug_in(yes, "")
    write_files(root, {".vault-tools/budget-mine.json": "[[1,"})
    with pytest.raises(VaultError, match=r"budget-mine\.json is damaged"):
        Asker(root, "mine").ask("one")
    write_files(root, {"vault-tools.toml": "[answers.budgets.notebook]\nmanual = 1"})
    with pytest.raises(VaultError, match='"notebook" is not an answerer'):
        Asker(root).ask("one")


def test_a_plugins_citations_are_checked(plug_in, studio):
    write_files(studio, {"users/al/a.md": "Private."})
    cited = [
        Citation(number=1, title="Kiln", path="Kiln.md", fragment="Gone"),
        Citation(number=2, title="Gone", path="Gone.md"),
        Citation(number=3, title="Private", path="users/al/a.md"),
        Citation(number=4, title="A [page]", url="https://example.org/a (b)", excerpt="x\ny"),
    ]
    plug_in(lambda question: Reply(text="So [1][2][3][4].", citations=cited))
    answer = Asker(studio, "mine").ask("one")
    assert answer.answer == "So [1][2][3][4]."
    assert answer.citations == [
        Citation(number=1, title="Kiln", path="Kiln.md"),
        cited[3].model_copy(update={"url": "https://example.org/a%20%28b%29"}),
    ]


def test_processes_go_one_at_a_time_by_priority_past_a_killed_one(studio, server):
    write_files(studio, {"vault-tools.toml": "[answers.budgets.llm]"})
    release, processes = threading.Event(), []
    server.reply = lambda request: release.wait(100) and "Yes."

    def wait_until(condition):
        deadline = time.monotonic() + 100
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def start(word, source):
        command = [COMMAND, "ask", f"kiln {word}", "--answerer", "llm", "--source", source]
        processes.append(subprocess.Popen(command, cwd=studio, stdout=subprocess.DEVNULL))

    try:
        start("killed", "manual")
        wait_until(lambda: server.calls == 1)
        for word in ("auto-expansion", "manual", "error-bridge", "manual"):
            start(word, word)
        wait_until(lambda: len(list(studio.glob(".vault-tools/queue-llm/*.ticket"))) == 5)
        assert server.calls == 1
        write_files(studio, {"vault-tools.toml": "[answers.budgets.llm]\nqueue_timeout = 0"})
        with pytest.raises(VaultError, match="busy for 0 s"):
            Asker(studio, "llm").ask("kiln impatient")
        processes[0].kill()
        processes[0].wait()
        release.set()
        assert [process.wait(100) for process in processes[1:]] == [0, 0, 0, 0]
    finally:
        release.set()
        for process in processes:
            process.kill()
    order = [request.prompt.split()[-1] for request in server.requests]
    assert order == ["killed", "error-bridge", "manual", "auto-expansion"]
