"""Small histories in each program's format."""

import json

START = 1_770_000_000


def jsonl(lines):
    return "".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in lines)


def stamp(number):
    return f"2026-02-02T09:{number // 60:02}:{number % 60:02}.000Z"


def node(parent, role, text, minute=0, **more):
    content = {"content_type": "text", "parts": [text]}
    message = {"author": {"role": role}, "create_time": START + 60 * minute, "content": content}
    return {"parent": parent, "message": message | more}


def chatgpt(name, *texts, **more):
    """The texts alternate between the person and the assistant."""
    mapping = {
        f"m{n}": node(f"m{n - 1}", ("user", "assistant")[n % 2], text, n)
        for n, text in enumerate(texts)
    }
    end = f"m{len(texts) - 1}"
    return {"title": name.title(), "id": name, "current_node": end, "mapping": mapping} | more


def claude_message(key, parent, text, **more):
    sender = "human" if key[0] == "q" else "assistant"
    message = {"uuid": key, "sender": sender, "created_at": stamp(int(key[1:])), "text": ""}
    return message | {"parent_message_uuid": parent, "content": [text_block(text)]} | more


def text_block(text):
    return {"type": "text", "text": text}


def said(role, content, **more):
    return {"type": role, "message": {"role": role, "content": content}, **more}


def tool_use(output):
    call = {"type": "tool_use", "id": "t1", "name": "Read", "input": {"path": "kiln.txt"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": output}
    return said("assistant", [call]), said("user", [result])


def claude_code(*lines, session="s1"):
    """Line N has the id uN, and follows the one before unless it says otherwise."""
    return jsonl(
        {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "timestamp": stamp(n)}
        | {"sessionId": session, "cwd": "/work/kiln"}
        | line
        if isinstance(line, dict)
        else line
        for n, line in enumerate(lines)
    )


def event(kind, **more):
    return "event_msg", {"type": kind, **more}


def codex_turn(turn, question, answer, dialect="old", output="a.txt"):
    def item(role, kind, text):
        content = [{"type": kind, "text": text}]
        return "response_item", {"type": "message", "role": role, "content": content}

    def completed(kind, part, text):
        done = {"type": kind, "id": "i1", "content": [{"type": part, "text": text}]}
        return event("item_completed", turn_id=turn, item=done)

    is_old, call = dialect == "old", {"call_id": f"call-{turn}"}
    return [
        event("task_started", turn_id=turn),
        item("developer", "input_text", "<remembered>\nINJECTED\n</remembered>"),
        item("user", "input_text", "INJECTED by a skill"),
        item("user", "input_text", question),
        event("user_message", message=question)
        if is_old
        else completed("UserMessage", "text", question),
        ("response_item", {"type": "function_call", "name": "shell", "arguments": "{}"} | call),
        ("response_item", {"type": "function_call_output", "output": output} | call),
        event("agent_message", message=answer)
        if is_old
        else completed("AgentMessage", "Text", answer),
        item("assistant", "output_text", answer),
        event("task_complete", last_agent_message=answer),
    ]


def codex(*lines, start=0, **meta):
    head = "session_meta", {"id": "x1", "cwd": "/work/kiln", "source": "cli"} | meta
    return jsonl(
        {"timestamp": stamp(n), "type": kind, "payload": payload}
        for n, (kind, payload) in enumerate((head, *lines), start)
    )
