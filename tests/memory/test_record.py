"""The shapes of messages that `record` takes, made with the SDKs' and frameworks' own types."""

import base64
import json
from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest
from pydantic import TypeAdapter

from tests.memory.test_conversations import assistant, system, user
from tests.support import read_files, write_files
from vault_tools import Memory, Vault, VaultError
from vault_tools.features.memory.messages import items_in

PNG, PDF, WAV = b"\x89PNG\r\n\x1a\n \xff\xfe pixels", b"%PDF-1.7 pages", b"RIFF1234WAVE sound"
THEN = datetime(2023, 5, 8, 12, tzinfo=UTC)
ID = "0123456789abcdef0123456789"
WEATHER = [
    ("user", "Weather?"),
    ("assistant", "I will look."),
    ("call", '{"day": 1}'),
    ("result", "Sunny"),
    ("assistant", "Mild."),
]


def needs(module):
    return pytest.importorskip(module, reason=f"{module} is not installed")


def encoded(data):
    return base64.b64encode(data).decode()


def text(words, **more):
    return {"type": "text", "text": words, **more}


def said(items):
    return [(item.role, item.data or item.text) for item in items]


def written(root):
    return "".join(path.read_text("utf-8") for path in root.glob("users/**/*.md"))


@pytest.fixture
def kept(root):
    """Record, and check that neither a retry nor a resumed conversation adds anything twice."""

    def record(messages):
        memory = Memory("ann", root)
        addresses = memory.record(messages, thread="t")
        assert Vault(root).check().findings == []
        before, resumed = read_files(root / "users"), memory.messages("t")
        assert memory.record(messages, thread="t") == addresses
        assert memory.record(resumed, thread="t") == addresses
        assert read_files(root / "users") == before
        more = [user("And then?"), assistant("No more.")]
        assert memory.record([*resumed, *more], thread="t")[:-1] == addresses
        assert memory.messages("t") == [*resumed, *more]
        return items_in(messages)

    return record


def responses(*items):
    types = needs("openai.types.responses.response_input_item")
    return TypeAdapter(list[types.ResponseInputItem]).validate_python(items)


def output(words, **more):
    content = [{"type": "output_text", "text": words, "annotations": []}]
    return assistant(content, type="message", id=f"msg_{words}", status="completed", **more)


def completion(message, key="chatcmpl-abcdef"):
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    return needs("openai.types.chat").ChatCompletion(
        id=key, created=int(THEN.timestamp()), model="m", object="chat.completion", choices=[choice]
    )


def claude(*content, key="msg_1"):
    usage = {"input_tokens": 1, "output_tokens": 1}
    return needs("anthropic.types").Message(
        id=key, type="message", role="assistant", model="m", usage=usage, content=content
    )


def test_chat_completions(kept):
    call = {"id": "c", "type": "function", "function": {"name": "w", "arguments": '{"day": 1}'}}
    asking = completion(assistant("I will look.", tool_calls=[call])).choices[0].message
    result = {"role": "tool", "tool_call_id": "c", "content": "Sunny"}
    items = kept([user("Weather?"), asking, result, completion(assistant("Mild."))])
    assert said(items) == WEATHER
    assert (items[3].name, items[4].id, items[4].at) == ("w", "chatcmpl-abcdef", THEN)


def test_refusals_old_and_custom_calls_reasoning_and_names(kept):
    custom = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT  1"}}
    cite = {"url": "https://example.com", "title": "E", "start_index": 0, "end_index": 1}
    noted = [{"type": "url_citation", "url_citation": cite}]
    replies = [
        assistant(None, function_call={"name": "find", "arguments": '{"q":  "cut'}),
        assistant(None, tool_calls=[custom], reasoning_content="Hm."),
        assistant(None, refusal="I cannot.", annotations=noted),
    ]
    old, new, refusal = (completion(each).choices[0].message for each in replies)
    items = kept([
        user("Go", name="Ann"), old, {"role": "function", "name": "find", "content": ""},
        new, {"role": "tool", "tool_call_id": "c", "content": [text("1")]}, refusal,
    ])  # fmt: skip
    assert said(items[:-1]) == [
        ("user", "Go"), ("call", '{"q":  "cut'), ("result", ""), ("thinking", "Hm."),
        ("call", "SELECT  1"), ("result", "1"), ("assistant", "I cannot."),
    ]  # fmt: skip
    assert (items[0].name, items[-1].role) == ("Ann", "media")
    assert "https://example.com" in items[-1].text


def test_files_follow_the_text_and_leave_no_base_64(root, kept):
    source = {"type": "base64", "media_type": "image/png", "data": encoded(PNG)}
    parts = [
        {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
        text("What is it?"),
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(PNG)}"}},
        {"type": "image", "source": source, "cache_control": {"type": "ephemeral"}},
        {"type": "file", "file": {"file_data": encoded(PDF), "filename": "Plan"}},
        {"type": "input_file", "file_data": encoded(PDF)},
        {"type": "input_audio", "input_audio": {"data": encoded(WAV), "format": "wav"}},
        {"type": "file", "file": {"file_id": "file-7"}, "cache_control": {"type": "ephemeral"}},
        text("Be quick."),
    ]
    audio = {"id": "a", "data": encoded(WAV), "expires_at": 1, "transcript": "A pot."}
    items = kept([user(parts), completion(assistant(None, audio=audio))])
    assert [(item.role, item.name, item.data or item.text) for item in items] == [
        ("user", "", "What is it?\n\nBe quick."),
        ("attachment", "image", "https://example.com/a.png"),
        ("attachment", "image.png", PNG),
        ("attachment", "image.png", PNG),
        ("attachment", "Plan.pdf", PDF),
        ("attachment", "file.pdf", PDF),
        ("attachment", "audio.wav", WAV),
        ("attachment", "", '{"attachment": {"type": "file", "file": {"file_id": "file-7"}}}'),
        ("assistant", "", "A pot."),
        ("media", "audio.wav", WAV),
    ]
    assert not any(each in written(root) for each in (*map(encoded, (PNG, PDF, WAV)), "ephemeral"))


def test_what_is_resumed_is_a_request_that_openai_accepts(root):
    chat = needs("openai.types.chat")
    search = {"type": "web_search_call", "id": "ws", "status": "completed", "action": {}}
    files = [
        {"type": "input_image", "image_url": f"data:image/png;base64,{encoded(PNG)}"},
        {"type": "input_image", "image_url": "https://example.com/a.png"},
        {"type": "input_file", "file_data": encoded(PDF)},
        {"type": "input_audio", "input_audio": {"data": encoded(WAV), "format": "wav"}},
    ]
    memory = Memory("ann", root)
    memory.record([system("Hi."), user(["See", *files], name="A"), search, output("B")], thread="t")
    resumed = memory.messages("t")
    adapter = TypeAdapter(list[chat.ChatCompletionMessageParam])
    checked = adapter.validate_python(resumed)
    assert json.loads(json.dumps(checked, default=list)) == resumed  # Iterables are checked lazily.
    assert [each["role"] for each in resumed] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
    ]


def test_a_whole_response(root, kept):
    call = {"type": "function_call", "id": f"fc_{ID}", "call_id": "c", "name": "w"}
    summary = [{"type": "summary_text", "text": "Hm."}]
    thought = {"type": "reasoning", "id": "rs", "summary": summary, "encrypted_content": "gAAAA"}
    made = [thought, output("I will look.", phase="commentary"), call | {"arguments": '{"day":1}'}]
    response = needs("openai.types.responses").Response.construct(
        id="resp_1", created_at=THEN.timestamp(), object="response", output=made
    )
    result = {"type": "function_call_output", "call_id": "c", "output": "Sunny"}
    items = kept([user("Weather?"), response, *responses(result, output("Mild."))])
    assert [(item.role, item.text, item.id, item.at) for item in items[1:]] == [
        ("thinking", "Hm.", "", THEN),
        ("commentary", "I will look.", "msg_I will look.", THEN),
        ("call", '{"day":1}', f"fc_{ID}", THEN),
        ("result", "Sunny", "", None),
        ("assistant", "Mild.", "msg_Mild.", None),
    ]
    assert "gAAAA" not in written(root)


def test_the_tools_of_the_responses_api(kept):
    mcp = {"type": "mcp_call", "name": "find", "server_label": "s", "arguments": "{}"}
    search = {"type": "web_search_call", "action": {"type": "search", "query": "kilns"}}
    ran = {"stdout": "a.md", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    patch = {"type": "delete_file", "path": "a.md"}
    steps = responses(
        mcp | {"id": "m1", "output": "Found"},
        mcp | {"id": "m2", "error": {"type": "http_error", "code": 503, "message": "Down"}},
        search | {"id": "w1", "status": "completed"},
        search | {"id": "w2", "status": "failed"},
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "s", "output": [ran]},
        {"type": "apply_patch_call", "call_id": "p", "status": "completed", "operation": patch},
        {"type": "apply_patch_call_output", "call_id": "p", "status": "failed", "output": "No"},
        {"type": "image_generation_call", "id": "i", "status": "completed", "result": encoded(PNG)},
    )
    _, *work, image, _ = kept([user("Go"), *steps, output("Done.")])
    calls, results = work[::2], work[1::2]
    assert {call.role for call in calls} == {"call"}
    assert [each.call_id for each in calls] == [each.call_id for each in results]
    assert [(each.name, each.role) for each in results] == [
        ("find", "result"), ("find", "error"), ("web_search", "result"), ("web_search", "error"),
        ("shell", "result"), ("apply_patch", "error"), ("image_generation", "result"),
    ]  # fmt: skip
    assert "kilns" in calls[2].text and "ls" in calls[4].text and "a.md" in results[4].text
    assert results[0].text == "Found" and "Down" in results[1].text
    assert (image.role, image.name, image.data) == ("media", "image.png", PNG)


def test_anthropic_tool_use(kept):
    call = {"type": "tool_use", "id": "c", "name": "w", "input": {"day": 1}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [text("Sunny")]}
    asking = assistant(claude(text("I will look."), call).content)
    items = kept([user("Weather?"), asking, user([result]), claude(text("Mild."))])
    assert said(items) == WEATHER
    assert [item.id for item in items] == ["", "", "", "", "msg_1"]


def test_anthropic_citations_thinking_and_server_tools(root, kept):
    page = {"url": "https://example.com", "title": "Grass"}
    cite = {"type": "web_search_result_location", "cited_text": "g", "encrypted_index": "SECRET"}
    search = {"type": "server_tool_use", "name": "web_search", "input": {"query": "grass"}}
    found = {"type": "web_search_tool_result"}
    hit = {"type": "web_search_result", "encrypted_content": "SECRET", **page}
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    reply = claude(
        {"type": "thinking", "thinking": "Hm.", "signature": "SECRET"},
        {"type": "redacted_thinking", "data": "SECRET"},
        search | {"id": "a"}, found | {"tool_use_id": "a", "content": failure},
        search | {"id": "b"}, found | {"tool_use_id": "b", "content": [hit]},
        text("It says "), text("grass is green", citations=[cite | page]), text("."),
    )  # fmt: skip
    items = kept([user("Grass?"), reply])
    roles = "user thinking call error call result assistant media"
    assert [item.role for item in items] == roles.split()
    assert items[-2].text == "It says grass is green."
    assert page["url"] in items[-1].text and page["url"] in items[-3].text
    assert "SECRET" not in written(root)


def test_an_image_in_a_failed_result_starts_no_exchange(kept):
    source = {"type": "base64", "media_type": "image/png", "data": encoded(PNG)}
    content = [text("Stuck"), {"type": "image", "source": source}]
    call = {"type": "tool_use", "id": "c", "name": "look", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": content, "is_error": True}
    items = kept([user("Go"), assistant([call]), user([result]), assistant("Sorry.")])
    assert said(items[2:4]) == [("error", "Stuck\n\nimage.png"), ("media", PNG)]


@pytest.mark.parametrize("form", ["objects", "messages_to_dict", "model_dump", "dumpd"])
def test_langchain(kept, form):
    lc = needs("langchain_core.messages")
    block = {"type": "tool_use", "id": "c", "name": "w", "input": {"day": 1}}
    call = {"id": "c", "name": "w", "args": {"day": 1}}
    messages = [
        lc.SystemMessage("Be brief."),
        lc.HumanMessage("Weather?", id="q"),
        lc.AIMessage([text("I will look."), block], tool_calls=[call]),
        lc.ToolMessage("Sunny", tool_call_id="c"),
        lc.AIMessageChunk("Mi") + lc.AIMessageChunk("ld."),
        lc.HumanMessage(
            ["Here?", {"type": "image", "base64": encoded(PNG), "mime_type": "image/png"}]
        ),
        lc.AIMessage("", tool_calls=[call]),
        lc.ToolMessage("Down", tool_call_id="c", status="error"),
    ]
    forms = {
        "objects": list,
        "messages_to_dict": lc.messages_to_dict,
        "model_dump": lambda messages: [each.model_dump() for each in messages],
        "dumpd": needs("langchain_core.load").dumpd,
    }
    items = kept(forms[form](messages))
    rest = [("user", "Here?"), ("attachment", PNG), WEATHER[2], ("error", "Down")]
    assert said(items) == [("system", "Be brief."), *WEATHER, *rest]
    assert items[1].id == "q"


@pytest.mark.parametrize("as_json", [False, True])
def test_a_run_of_pydantic_ai(kept, as_json):
    ai, function = needs("pydantic_ai"), needs("pydantic_ai.models.function")
    replies = iter([
        [ai.ToolCallPart("w", {"day": 0})],
        [ai.TextPart("I will look."), ai.ToolCallPart("w", '{"day": 1}')],
        [ai.TextPart("Mild.")],
    ])  # fmt: skip

    def w(day: int):
        if not day:
            raise ai.ModelRetry("No such day")
        return "Sunny"

    model = function.FunctionModel(lambda *_: ai.ModelResponse(next(replies)))
    agent = ai.Agent(model, instructions="Be brief.", tools=[w])
    run = agent.run_sync(["Weather?", ai.BinaryContent(PNG, media_type="image/png")])
    items = kept(json.loads(run.new_messages_json()) if as_json else run.new_messages())
    tried = [("attachment", PNG), ("call", '{"day": 0}'), ("error", "No such day")]
    assert said(items) == [("system", "Be brief."), WEATHER[0], *tried, *WEATHER[1:]]
    assert items[-1].at == run.new_messages()[-1].timestamp
    assert not any(item.id for item in items)


def test_the_agents_sdk_whose_items_may_all_have_one_id(root):
    agents, chat = needs("agents"), needs("agents.models.chatcmpl_converter")
    memory, agent = Memory("ann", root), agents.Agent(name="a")
    for words in ("One.", "Two."):
        message = completion(assistant(words)).choices[0].message
        (raw,) = chat.Converter.message_to_output_items(message)
        item = agents.MessageOutputItem(agent=agent, raw_item=raw)
        assert said(items_in([item])) == said(items_in([item.to_input_item()]))
        memory.record([user(f"Say {words}"), item], thread="t")
    assert [each["content"] for each in memory.messages("t")][1::2] == ["One.", "Two."]


def test_ids_that_models_reuse_lose_no_exchange(root):
    memory = Memory("ann", root)
    for word in ("a", "b"):
        call = {"type": "function_call", "id": "item_0", "call_id": "c", "name": "w"}
        result = {"role": "tool", "id": "c", "tool_call_id": "c", "content": word}
        memory.record([user(word), call, result, completion(assistant(word), "chatcmpl-7")])
    assert [thread.exchanges for thread in memory.threads()] == [2]


def test_messages_without_content_are_passed_over(kept):
    empty = needs("openai.types.chat").ChatCompletionMessage(role="assistant", content=None)
    tools = {"type": "additional_tools", "role": "developer", "tools": [{"type": "web_search"}]}
    messages = [{"role": "developer"}, tools, user("Hi"), empty, {"role": "assistant"}]
    messages += [assistant(None, provider_fields={"a": 1}), ("ai", 0)]
    assert said(kept(messages)) == [("user", "Hi"), ("assistant", "0")]


def test_a_system_message_in_a_tool_loop_and_content_that_is_an_iterator(root):
    call = {"type": "tool_use", "id": "c", "name": "w", "input": {}}
    question = SimpleNamespace(role="user", content=iter([text("Tea?")]))
    result = {"role": "tool", "tool_call_id": "c", "content": (each for each in [text("Some")])}
    messages = [question, assistant([call]), result, system("Hurry."), assistant("Yes.")]
    memory = Memory("ann", root)
    assert len(memory.record(iter(messages), thread="t")) == 1
    contents = [each["content"] for each in memory.messages("t")]
    assert contents == ["Tea?", None, "Some", "Hurry.", "Yes."]


def test_a_tools_own_data_is_kept_whole():
    data = {"cache_control": None, "data": "abcd", "format": "csv", "on": date(2023, 5, 8)}
    (item,) = items_in([{"role": "tool", "error": "", "content": data | {"mean": float("nan")}}])
    assert json.loads(item.text) == data | {"on": "2023-05-08", "mean": None}


def test_a_reply_is_read_back_exactly_and_no_move_changes_it(root, kept):
    write_files(root, {"guide.md": "Text"})
    reply = "See [[Kiln]] and [docs](guide.md).\n\n```\nx ^fact-001\n```"
    kept([user("Where?", name="[[Bo]]"), assistant(reply)])
    before = written(root)
    Vault(root).move("guide.md", "manual.md")
    assert written(root) == before
    assert reply in Memory("ann", root).recall("Kiln")[0].text


@pytest.mark.parametrize("at", [THEN, THEN.isoformat(), THEN.timestamp(), THEN.timestamp() * 1000])
def test_a_messages_own_time(root, at):
    Memory("ann", root).record(user("Hi", timestamp=at), at=date(2020, 1, 1))
    assert Memory("ann", root).threads()[0].started_at == THEN


CLAUDE_CODE = [{"type": "summary"}, {"type": "user", "message": user("Hi"), "uuid": "1"}]


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ("Hello", "give a list"),
        ([user("Hi"), {"content": "x"}], "message 2 .* no role"),
        ([user("Hi"), 7], "message 2 .* no role"),
        ([user("Hi"), {"role": "bot", "content": "x"}], "is no role"),
        ([{"role": "user", "text": "x"}], '"text" and no content'),
        ([user("Hi"), assistant(None, tool_calls=[{}])], "has no name"),
        ([system("Hi"), {"type": "event"}], r"no question or answer .*\(system, event\)"),
        (CLAUDE_CODE, "Claude Code transcript.*vault-tools memory import"),
        ([{"type": "response_item", "payload": user("Hi")}], "Codex rollout.*memory import"),
        ([{"title": "A", "mapping": {}}], "ChatGPT export.*memory import"),
        ([{"uuid": "1", "chat_messages": []}], "Claude.ai export.*memory import"),
    ],
)
def test_a_bad_call_records_nothing(root, messages, cause):
    with pytest.raises(VaultError, match=cause):
        Memory("ann", root).record(messages)
    assert not (root / "users").exists()
