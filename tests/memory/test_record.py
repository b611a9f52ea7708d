import base64
import json
from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from vault_tools import Memory, TurnManager, Vault, VaultError

PNG = b"\x89PNG\r\n\x1a\n pixels"
ENCODED = base64.b64encode(PNG).decode()


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def recorded(root, messages, **options):
    numbers = Memory("ann", root).record(messages, **options)
    assert Vault(root).check().findings == []
    return [TurnManager("ann", root).get_turn(number) for number in numbers]


def said(turn):
    answer = turn.read(5)
    return turn.original_query, answer and (answer.full_response or answer.response_preview)


def test_each_exchange_is_a_turn_in_a_vault_that_did_not_exist(tmp_path):
    long = "A long answer. " * 200 + "End."
    messages = [assistant("Hi"), user("One"), user("Two"), assistant("A"), assistant("B")]
    messages += [user("## #tag %%\n```"), assistant(long), user("Bye")]
    assert list(map(said, recorded(tmp_path / "new" / "vault", messages))) == [
        ("", "Hi"),
        ("One\n\nTwo", "A\n\nB"),
        ("## #tag %%\n```", long),
        ("Bye", None),
    ]


def openai_round(number, text):
    function = {"name": "weather", "arguments": json.dumps({"day": number})}
    return [
        assistant(
            text, tool_calls=[{"id": f"c{number}", "type": "function", "function": function}]
        ),
        {"role": "tool", "tool_call_id": f"c{number}", "content": f"{number} degrees"},
    ]


def anthropic_round(number, text):
    call = {"type": "tool_use", "id": f"c{number}", "name": "weather", "input": {"day": number}}
    content = [{"type": "text", "text": f"{number} degrees"}]
    return [
        assistant([{"type": "text", "text": text}, call]),
        user([{"type": "tool_result", "tool_use_id": f"c{number}", "content": content}]),
    ]


def responses_round(number, text):
    call = {"call_id": f"c{number}", "name": "weather", "arguments": json.dumps({"day": number})}
    return [
        assistant([{"type": "output_text", "text": text, "annotations": []}], type="message"),
        {"type": "function_call", "id": "item", **call},
        {"type": "function_call_output", "call_id": f"c{number}", "output": f"{number} degrees"},
    ]


@pytest.mark.parametrize("calls", [openai_round, anthropic_round, responses_round])
def test_text_before_tool_calls_and_their_results_read_back(root, calls):
    rounds = [*calls(1, "I will look."), *calls(2, "And\ntomorrow.")]
    (turn,) = recorded(root, [user("Weather?"), *rounds, assistant("Mild.")])
    assert said(turn) == ("Weather?", "Mild.")
    for number, text in enumerate(["I will look.", "And\ntomorrow."], 1):
        plan, (result,) = turn.read(3, number), turn.read(4, number)[0].tool_results
        (call,) = plan.tool_requests
        assert (plan.reasoning, call.tool, call.args) == (text, "weather", {"day": number})
        assert (result.tool, result.result) == ("weather", f"{number} degrees")
        assert call.goal_id == result.goal_id == f"c{number}"


def test_failed_unanswered_and_malformed_calls_are_kept(root):
    call = {"id": "x", "function": {"name": "find", "arguments": '{"q": "cut'}}
    failed = {"type": "tool_result", "tool_use_id": "y", "content": "No", "is_error": True}
    thought = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Sorry."}]
    first, second = recorded(
        root, [user([failed]), assistant(thought), user("Go"), assistant(None, tool_calls=[call])]
    )
    assert first.read(4)[0].tool_results[0].success is False
    assert (first.read(3).reasoning, said(first)) == ("Hm.", ("", "Sorry."))
    assert second.read(3).tool_requests[0].args == {"input": '{"q": "cut'}


def test_system_messages_images_and_names_are_kept(root):
    linked = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    inline = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{ENCODED}"}}
    source = {"type": "base64", "media_type": "image/png", "data": ENCODED}
    parts = ["What is it?", linked, inline, {"type": "image", "source": source}]
    system = {"role": "system", "content": "Be brief.\n| Always."}
    (turn,) = recorded(root, [system, user(parts, name="Ann"), assistant("A pot.")])
    kept = turn.read(2)
    assert said(turn) == ("What is it?", "A pot.")
    assert kept.session_preferences["system message"] == system["content"]
    assert kept.session_preferences["user attachment"] == linked
    assert [(turn.turn_dir / name).read_bytes() for name in kept.source_references] == [PNG, PNG]
    assert ENCODED not in turn.content
    assert Vault(root).search("[speakers:Ann]")


def test_objects_of_an_sdk(root):
    class Block(BaseModel):
        type: str = "text"
        text: str
        citations: list | None = None

    class Message(BaseModel):
        role: str = "assistant"
        content: list[Block]

    question = SimpleNamespace(role="user", content=[Block(text="Tea?")])
    (turn,) = recorded(root, iter([question, Message(content=[Block(text="Yes.")])]))
    assert said(turn) == ("Tea?", "Yes.")


@pytest.mark.parametrize("at", [datetime(2023, 5, 8, tzinfo=UTC), date(2023, 5, 8), "2023-05-08"])
def test_the_time_and_the_thread(root, at):
    recorded(root, user("Hi"), at=at, thread="trip: Porto")
    (turn,) = TurnManager("ann", root).get_recent_turns()
    assert (turn.timestamp.date(), turn.status) == (date(2023, 5, 8), "completed")
    assert Vault(root).search('[thread:"trip: Porto"]')


@pytest.mark.parametrize(
    ("messages", "options", "cause"),
    [
        ("Hello", {}, "give a list"),
        ([user("Hi"), {"content": "x"}], {}, "message 2 .* no role"),
        ([user("Hi"), {"role": "bot", "content": "x"}], {}, "is no role"),
        ([{"role": "user", "text": "x"}], {}, "no content"),
        ([user("Hi"), assistant(None, tool_calls=[{}])], {}, "has no name"),
        ([user("Hi")], {"at": "last week"}, "not a time"),
    ],
)
def test_a_bad_call_records_nothing(root, messages, options, cause):
    with pytest.raises(VaultError, match=cause):
        Memory("ann", root).record(messages, **options)
    assert not (root / "users").exists()


def test_a_speaker_or_thread_is_no_link(root):
    Memory("ann", root).record(
        [{"role": "user", "name": "[[Bo]]", "content": "Hi"}], thread="[[a]]"
    )
    assert Vault(root).check().findings == []
    assert Memory("ann", root).recall("Bo") and not Memory("ann", root).recall("91")
