import re

import pytest

from tests.model_server import ModelServer
from vault_tools import ResourceManager, StepRunner, TextViewport, Vault, VaultError


@pytest.mark.parametrize(
    "prompt",
    [
        "Answer as:\n\n# Title\n\nThe rest.",
        "Sum up.\n\nBe brief.\n---\nThe text.",
        "Quote:\n\n> ## Heading\n> Text",
        "In printf, write %% for a percent.\n\nThe rest.",
    ],
)
def test_only_a_line_that_opens_with_two_hashes_starts_a_step(make_vault, prompt):
    root = make_vault({"Contexts/T.md": f"## One\n@model none\n\n{prompt}\n"})
    assert [(s.id, s.output) for s in StepRunner(root).run("T").steps] == [("1:One", prompt)]


def test_a_directive_above_a_rule_is_checked(make_vault):
    root = make_vault({"Contexts/T.md": "## One\n@model none\n@cache 5w\n---\nText.\n"})
    assert [(f.rule, f.line) for f in Vault(root).check().findings] == [("invalid-template", 3)]


def test_a_stubs_output_is_not_served_to_the_endpoint(make_vault, monkeypatch):
    root = make_vault({"Contexts/T.md": "## One\n@cache 1h\nSum up.\n"})
    with ModelServer("Real") as server:
        server.use(monkeypatch)
        StepRunner(root, lambda messages, model: "Stub").run("T")
        [step] = StepRunner(root).run("T").steps
    assert (step.output, step.reason) == ("Real", "the backend changed")


def test_no_system_text_fits_a_budget(root):
    messages = ResourceManager(root).assemble(None, "hi", budget=500)
    assert messages == [{"role": "user", "content": "hi"}]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.load_file("A", viewport={"tail": 1}), "the viewport is"),
        (lambda m: m.read("A", {"tail": 1}), "the viewport is"),
        (lambda m: m.load_file(None), "the address is None"),
        (lambda m: m.assemble(["a"], "hi"), "the system text is"),
        (lambda m: m.assemble("", "hi", "500"), "the budget is"),
        (lambda m: TextViewport(grep=re.compile("a")), "give the pattern as text"),
        (lambda m: m.vault.search(None), "the query is None"),
        (lambda m: m.vault.follow(None), "the address is None"),
    ],
)
def test_a_value_of_the_wrong_kind_is_explained(make_vault, call, message):
    manager = ResourceManager(make_vault({"A.md": "a\n"}))
    with pytest.raises(VaultError, match=message):
        call(manager)
    assert len(manager) == 0


def test_a_link_with_a_variable_is_no_finding(make_vault):
    root = make_vault({"Contexts/T.md": "## One\n@input [[{{n}}]]\n@model none\n", "A.md": "Ash"})
    assert Vault(root).check().findings == []
    assert "Ash" in StepRunner(root).run("T", {"n": "A"}).steps[0].output
