"""The two chat functions of docs/frameworks.md, with scripted models."""

import asyncio

import pytest

from tests.test_docs import BLOCK, text_of
from vault_tools import Scope, Vault

SAID = "I moved to Porto."
CALLS = [
    ("replace_text", {"note": "Home", "old": "Absent", "new": "Porto"}),
    ("replace_text", {"note": "Home", "old": "Lisbon", "new": "Porto", "digest": ""}),
    ("remember", {"text": "Has a blue door", "key": "door"}),
]


def openai_model(seen):
    from agents import set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    set_tracing_disabled(True)
    steps = [[function_call(*call, call_id=str(n))] for n, call in enumerate(CALLS)]
    model = ScriptedModel([*steps, [assistant_message("Noted.")], [assistant_message("There.")]])
    seen.append(lambda: repr([(call.system_instructions, call.input) for call in model.calls]))
    return model


def pydantic_model(seen):
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    parts = iter([*(ToolCallPart(*call) for call in CALLS), TextPart("Noted."), TextPart("There.")])

    def respond(messages, info):
        seen.append(lambda: repr(messages))
        return ModelResponse([next(parts)])

    return FunctionModel(respond)


@pytest.mark.parametrize(
    ("name", "scripted"),
    [("chat_with_openai", openai_model), ("chat_with_pydantic", pydantic_model)],
)
def test_an_agent_edits_remembers_and_recalls(make_vault, name, scripted):
    root, seen = make_vault({"Home.md": "Lives in Lisbon."}), []
    example = {"vault": Vault(root, scope=Scope("alice"))}
    for *_, code in BLOCK.findall(text_of("docs/frameworks.md")):
        if "def chat_with" in code:
            exec(code, example)
    model = scripted(seen)
    assert asyncio.run(example[name](model, SAID)) == "Noted."
    assert (root / "Home.md").read_bytes() == b"Lives in Porto."
    assert "does not have that text" in seen[-1]()
    assert (
        asyncio.run(example[name](model, "Where did I move, and what is my door like?")) == "There."
    )
    recalled = seen[-1]().rpartition("<remembered>")[2]
    assert SAID in recalled and "Has a blue door" in recalled
