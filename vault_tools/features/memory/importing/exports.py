"""Reads one conversation of a ChatGPT or Claude.ai export."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from vault_tools.documents.document import paragraphs
from vault_tools.features.memory.conversation_note import NOT_KEPT, Item, Role
from vault_tools.features.memory.importing.chats import Chat, label, local_time, scoped
from vault_tools.features.memory.messages import items_of
from vault_tools.features.memory.recording import About

_HIDDEN = ("is_visually_hidden_from_conversation", "is_user_system_message")
_UNSAID = ("user_editable_context", "model_editable_context", "reasoning_recap")
_CITATION = re.compile(
    '\ue200(?:entity\ue202\\["[^"]*", ?"([^"]*)")?[^\ue200\ue201]*\ue201|[\ue203-\ue206]'
    r"|【\d[\d:]*†[^【】]*】"
)


def exported_chat(given: Any) -> Chat:
    if isinstance(given, dict) and "chat_messages" in given:
        return _claude(given)
    if isinstance(given, dict) and "mapping" in given:
        return _chatgpt(given)
    raise ValueError('it has neither "mapping" nor "chat_messages"')


def _branch(parents: dict[Any, Any], times: dict[Any, Any], end: Any) -> list[Any]:
    """The keys from the root to `end`, or failing that to the newest leaf."""
    if end not in parents:
        inner = {*parents.values()}
        leaves = [key for key in reversed(parents) if key not in inner] or [*parents][-1:]
        end = max(leaves, key=lambda key: times[key].timestamp() if times[key] else 0, default=None)
    path: dict[Any, None] = {}
    while end in parents and end not in path:
        path[end], end = None, parents[end]
    return [*reversed(path)]


def _chatgpt(given: Any) -> Chat:
    nodes, at = given["mapping"], local_time(given.get("create_time"))
    messages = {key: node.get("message") or {} for key, node in nodes.items()}
    times = {key: local_time(message.get("create_time")) for key, message in messages.items()}
    parents = {key: node.get("parent") for key, node in nodes.items()}
    thread = label(given.get("conversation_id"), given.get("id"))
    thread = thread or f"chatgpt-{given['create_time']}"
    items = [
        item._replace(id=scoped(key, thread), at=times[key])
        for key in _branch(parents, times, given.get("current_node"))
        if messages[key]
        for item in _chatgpt_items(messages[key])
    ]
    return Chat(About(thread, label(given.get("title")), at, "chatgpt"), items)


def _chatgpt_items(message: Any) -> Iterator[Item]:
    author, content = message["author"], message.get("content") or {}
    about, kind = message.get("metadata") or {}, content.get("content_type")
    if author["role"] == "system" or kind in _UNSAID or any(map(about.get, _HIDDEN)):
        return
    parts = content.get("parts") or [content.get("text") or content.get("result")]
    parts = [parts] if isinstance(parts, str) else [*filter(None, parts)]
    text = paragraphs(*(p if isinstance(p, str) else p.get("text") or "" for p in parts))
    images = sum(isinstance(p, dict) and "image" in p.get("content_type", "") for p in parts)
    role: Role = "assistant"
    name, files = "", []
    if author["role"] == "user":
        files = [each.get("name") for each in about.get("attachments") or ()] or ["image"] * images
        role = "user"
    elif author["role"] == "tool":
        role, name = "error" if kind == "system_error" else "result", author.get("name")
        text = text or NOT_KEPT * bool(images)
    elif kind == "thoughts":
        thoughts = (each.get("content") or "" for each in content["thoughts"])
        role, text = "thinking", paragraphs(*thoughts)
    elif message.get("recipient") not in ("all", None):
        role, name = "call", message["recipient"]
    else:  # A citation's `alt` is its link, as the page showed it.
        shown = {r.get("matched_text"): r.get("alt") for r in about.get("content_references") or ()}
        text = _CITATION.sub(lambda found: shown.get(found[0]) or found[1] or "", text)
    if text.strip():
        yield Item(role, text, str(name or ""))
    yield from (Item("attachment", NOT_KEPT, str(name or "")) for name in files)


def _claude(given: Any) -> Chat:
    thread = label(given.get("uuid")) or f"claude-{given['created_at']}"
    messages = {each.get("uuid") or at: each for at, each in enumerate(given["chat_messages"])}
    times = {key: local_time(message.get("created_at")) for key, message in messages.items()}
    parents = {key: message.get("parent_message_uuid") for key, message in messages.items()}
    end = given.get("current_leaf_message_uuid")
    is_tree = any(parent in messages for parent in parents.values())
    if is_tree:  # A chat may have begun before messages had parents.
        parents |= {key: before for before, key in pairwise(messages) if not parents[key]}
    items = [
        item._replace(id=scoped(key, thread), at=times[key])
        for key in (_branch(parents, times, end) if is_tree else messages)
        for item in _claude_items(messages[key])
    ]
    at = local_time(given.get("created_at"))
    return Chat(About(thread, label(given.get("name")), at, "claude"), items)


def _claude_items(message: Any) -> Iterator[Item]:
    content = message.get("content") or []
    blocks = [each for each in content if each.get("type") != "token_budget"]
    said = items_of([{"role": message["sender"], "content": blocks}])
    yield from said or items_of([{"role": message["sender"], "content": message.get("text")}])
    files = (*(message.get("files") or ()), *(message.get("attachments") or ()))
    texts = [(each.get("file_name") or "", each.get("extracted_content")) for each in files]
    read = {name for name, text in texts if text}
    role: Role = "attachment" if message["sender"] == "human" else "media"
    for name, text in texts:
        if text or name not in read:
            yield Item(role, str(text or NOT_KEPT), str(name))
