"""Chat messages, in the shapes of SDKs and frameworks, as the items of a conversation."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from vault_tools.core.clock import parse_time
from vault_tools.core.errors import VaultError
from vault_tools.documents.document import paragraphs, to_json
from vault_tools.features.memory.conversation_note import PROMPTS, Item, Role

Fields = dict[str, Any]

_ROLES = ("user", "assistant", "system", "developer", "tool", "function")
_ALIASES = {"human": "user", "ai": "assistant"}
_PART_ROLES = {"system-prompt": "system", "user-prompt": "user"}
_TIMES = ("at", "timestamp", "created_at", "created")
_ABOUT = {"role", "type", "id", "name", "status", "phase", "tools", *_TIMES}
_UNSAID = ("redacted_thinking", "item_reference", "cache-point", "remove")
# The provider runs these tools, and one item is both the call and its result.
_HOSTED = re.compile(r"(mcp|web_search|file_search|code_interpreter|image_generation)_call")
_OUTPUTS = ("content", "output", "outputs", "result", "results", "tools")
_FAILURES = ("failed", "error", "denied", "interrupted", "retried")
# The Agents SDK gives every message the first, and Ollama draws from a thousand of the second.
_SHARED_ID = re.compile(r"__fake_id__|chatcmpl-\d{1,3}")
# `Memory.messages` gives a file that was only named, by id or URL, as a part with this text.
_RESUMED = re.compile(r'\{"attachment": .*\}')
_EXPORTS = {
    "a Claude Code transcript": ({"sessionId"}, {"type", "message"}),
    "a Codex rollout": ({"type", "payload"},),
    "a ChatGPT export": ({"mapping"}, {"author", "recipient"}),
    "a Claude.ai export": ({"chat_messages"}, {"sender", "uuid"}),
}
_SHAPE = 'give a list such as [{"role": "user", "content": "Hello"}]'
_DATA_URL = re.compile(r"data:([\w.+/-]*)(?:;[\w=.-]+)*;base64,(.*)", re.DOTALL)
_HOLDERS = ("image_url", "file", "input_audio", "audio", "source", "content")
_FOR_THE_PROVIDER = re.compile(r"encrypted_\w+|cache_control")
# For bytes that come with no type, as an assistant's audio does.
_STARTS = {b"%PDF": "pdf", b"RIFF": "wav", b"ID3": "mp3", b"fLaC": "flac", b"OggS": "ogg"}


def items_in(messages: object) -> list[Item]:
    """Read what a caller gave to `record`. Raises if it is not understood, or is no conversation.

    A step of a tool loop passes, as a part of an answer that is on its way.
    """
    if isinstance(messages, Mapping | BaseModel) or hasattr(messages, "parts"):
        messages = [messages]
    if isinstance(messages, str | bytes) or not isinstance(messages, Iterable):
        raise VaultError(f"the messages are {messages!r:.60}; {_SHAPE}")
    given = [*messages]
    for keys in (fields(each).keys() for each in given if "role" not in fields(each)):
        for name, signs in _EXPORTS.items():
            if any(keys >= sign for sign in signs):
                raise VaultError(f"this is {name}; read its file with `vault-tools memory import`")
    items = items_of(given)
    if given and not any(item.role not in (*PROMPTS, "media") or item.data for item in items):
        kinds = (str(first(fields(each), "role", "type", "kind", "object")) for each in given)
        found = ", ".join(dict.fromkeys(kinds))
        raise VaultError(f"no question or answer is in these messages ({found:.80}); {_SHAPE}")
    return items


def items_of(messages: Iterable[object]) -> list[Item]:
    """Read messages, which need not hold a question or an answer."""
    items: list[Item] = []
    for number, message in enumerate(messages, 1):
        try:
            items += _message(message)
        except (TypeError, ValueError, RecursionError, VaultError) as error:
            raise VaultError(f"message {number} cannot be recorded: {error}") from None
    tools: dict[str, str] = {}
    for at, item in enumerate(items):
        if item.role == "call":
            tools[item.call_id] = item.name
        elif item.role in ("result", "error") and not item.name:
            items[at] = item._replace(name=tools.get(item.call_id, ""))
    return items


def _message(given: object) -> list[Item]:
    message = fields(given)
    if isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], str):
        message = {"role": given[0], "content": given[1]}
    # The Agents SDK's run items, and LangChain's `messages_to_dict` and `dumpd`, wrap a message.
    if "role" not in message:
        message = fields(first(message, "raw_item", "data", "kwargs")) or message
    message = fields(message.get("additional_kwargs")) | message
    kind, key = str(message.get("type", "")), str(message.get("id", ""))
    role = str(message.get("role") or kind).strip().lower().removesuffix("messagechunk")
    role = _ALIASES.get(role, role)
    if role in _ROLES:
        items, keys = _spoken(role, message), given if isinstance(given, Mapping) else dir(given)
        unread = [name for name, value in message.items() if value and name not in _ABOUT]
        if unread and not (items or "content" in (*keys, *message)):
            raise ValueError(f'it has "{unread[0]}" and no content; {_SHAPE}')
    elif message.get("role"):
        raise ValueError(f'"{role:.40}" is no role; use one of {", ".join(_ROLES)}')
    elif choices := listed(message.get("choices")):
        items = _message(fields(choices[0]).get("message", choices[0]))
    elif not kind and "output" in message:
        items, key = [item for each in listed(message["output"]) for item in _message(each)], ""
        items += attachments(message.get("error"), name="error")
    elif message.get("kind") in ("request", "response"):
        items, key = [*_pydantic_ai(message)], str(message.get("provider_response_id", ""))
    elif kind and ("content" not in message or kind in ("reasoning", "compaction", "remove")):
        # Such an id may be a counter, or that of the call, unless the provider made it.
        is_own = re.fullmatch(r"(?!call_)[a-z]+_\w{20,}", key) and key != message.get("call_id")
        items, key = _content("assistant", [message]), key if is_own else ""
    elif kind.endswith("tool_result"):
        items = _result(message)
    else:
        raise ValueError(f"{given!r:.60} has no role; {_SHAPE}")
    key = "" if _SHARED_ID.fullmatch(key) or key == message.get("tool_call_id") else key
    at = _time(message)
    return [item._replace(id=item.id or key, at=item.at or at) for item in items]


def _time(holder: Fields) -> datetime | None:
    """A time in UTC is a machine's stamp, and becomes local time, as the clock's is."""
    given = first(holder, *_TIMES)
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(given, int | float):  # JavaScript counts milliseconds.
            given = given > 0 and datetime.fromtimestamp(given / (1000 if given > 1e11 else 1), UTC)
        at = parse_time(given)
        return at.astimezone() if at and not at.utcoffset() else at
    return None


def _spoken(role: str, message: Fields) -> list[Item]:
    if role in ("tool", "function"):
        return _result(message | {"id": ""})  # That id is the message's, not the call's.
    thought = first(message, "reasoning_content", "reasoning")
    parts = [
        {"type": "thinking", "thinking": thought} if thought else None,
        *listed(message.get("content")),
        message.get("refusal"),
        *({"type": "audio"} | fields(each) for each in listed(message.get("audio"))),
        *listed(message.get("images")),
    ]
    role = "commentary" if role == "assistant" and message.get("phase") == "commentary" else role
    items = _content(role, parts, str(message.get("name", "")))
    # LangChain lists the calls that are in the content again.
    made = {item.call_id for item in items if item.role == "call"}
    calls = [*listed(message.get("tool_calls")), *listed(message.get("invalid_tool_calls"))]
    calls = calls or listed(message.get("function_call"))
    items += (call for call in map(_call, map(fields, calls)) if call.call_id not in made)
    return items + attachments(message.get("annotations"), name="citations")


def _pydantic_ai(message: Fields) -> Iterator[Item]:
    parts = [*map(fields, listed(message.get("parts")))]
    if message["kind"] == "response":
        yield from _content("assistant", parts)
        return
    # Each request of a tool loop has the instructions again.
    prompts = listed(message.get("instructions"))
    for part in parts:
        kind, content = _kind(part), listed(part.get("content"))
        role = _PART_ROLES.get(kind, "user" if kind == "speech" else "")
        items = _content(role, content or [part] * (kind == "speech")) if role else []
        if role == "user":
            items, prompts = _content("system", prompts) + items, []
        elif "tool_name" in part:
            items = _result(part | ({"is_error": True} if kind == "retry-prompt" else {}))
        elif not role:
            items = attachments(part.get("content"), name=kind)
        yield from (item._replace(at=_time(part)) for item in items)


def _kind(part: Fields) -> str:
    return str(first(part, "part_kind", "type", "kind") or "text")


def _text(part: object) -> str | None:
    """None for a part that is not text."""
    found = fields(part)
    if re.fullmatch(r"(\w+_)?text|text-content|refusal", _kind(found)) and found:
        is_typed = found.keys() & {"type", "kind", "part_kind"} or found.keys() == {"text"}
        part = first(found, "text", "refusal", "content") if is_typed else None
    return part if isinstance(part, str) else None


def _content(role: Any, parts: list[Any], name: str = "") -> list[Item]:
    """A message's parts in their order, with text that runs on as one item, and files last."""
    items: list[Item] = []
    files: list[Item] = []
    cited: list[Any] = []
    was_cited = False
    for given in (each for each in parts if each is not None):
        part, text = fields(given), str(given) if isinstance(given, int | float) else _text(given)
        kind, sources = _kind(part), listed(first(part, "citations", "annotations"))
        if kind in ("thinking", "reasoning", "compaction"):
            told = (part.get(key) for key in ("thinking", "reasoning", "summary", "content"))
            thought = paragraphs(*(_text(each) or "" for value in told for each in listed(value)))
            items += [Item("thinking", thought)] * bool(thought)
        elif kind.endswith(("tool_use", "_call", "tool-call")):
            items += [_call(part), *(_result(part) if _HOSTED.fullmatch(kind) else ())]
        elif kind.endswith(("tool_result", "_output", "tool-return")):
            items += _result(part)
        elif text is None and kind not in _UNSAID:
            files += attachments(given, "attachment" if role == "user" else "media")
            text = _text(part.get("transcript"))
        elif role == "user" and part and _RESUMED.fullmatch(text or ""):
            files, text = [*files, Item("attachment", text or "")], None
        if text:
            is_seam = role != "user" and (was_cited or sources or re.match(r"[\s.,;:!?)]", text))
            if items and items[-1].role == role:
                before = items.pop().text
                is_seam = is_seam or (role != "user" and before[-1].isspace())
                text = before + ("" if is_seam else "\n\n") + text
            items.append(Item(role, text, name))
            cited, was_cited = cited + sources, bool(sources)
    return items + files + attachments(cited, name="citations")


def _call(call: Fields) -> Item:
    inner, kind = fields(first(call, "function", "custom")) or call, _kind(call)
    name = first(inner, "name", "tool_name")
    given = first(inner, "partial_json", "arguments", "args", "input")
    if not name and re.fullmatch(r"(?!function|custom|tool_call)\w+_call|invalid_tool_call", kind):
        name, about = kind.removesuffix("_call"), {*_ABOUT, *_OUTPUTS, "error", "call_id"}
        given = given or plain({k: v for k, v in call.items() if k not in about}, [])
    if not name:
        raise ValueError(f"the tool call {call!r:.60} has no name")
    if not isinstance(given, str):
        given = to_json(to_jsonable_python({} if given is None else given, fallback=str))
    return Item("call", given, str(name), _call_id(call))


def _call_id(holder: Fields) -> str:
    return str(first(holder, "tool_call_id", "tool_use_id", "call_id", "id") or "")


def _result(holder: Fields) -> list[Item]:
    """A tool's result, and then the files that were in it."""
    files: list[Item] = []
    given = holder.get("error") or first(holder, *_OUTPUTS)
    if _kind(holder) == "image_generation_call" and given == holder.get("result", ""):
        given = {"type": "image", "base64": given, "format": holder.get("output_format", "png")}
    content = plain(holder.get("status", "") if given is None else given, files)
    if isinstance(content, list) and any(_text(each) is not None for each in content):
        content = "\n\n".join(to_json(e) if (t := _text(e)) is None else t for e in content)
    is_marked = holder.get("is_error") or first(holder, "outcome", "status") in _FAILURES
    has_failed = is_marked or holder.get("error") or _kind(fields(given)).endswith("_error")
    text = content if isinstance(content, str) else to_json(content)
    name = str(first(holder, "name", "tool_name") or "")
    return [Item("error" if has_failed else "result", text, name, _call_id(holder)), *files]


def fields(value: object) -> Fields:
    """The entries of a dict, or the attributes of an object, that are not None."""
    found = value if isinstance(value, Mapping | BaseModel) else getattr(value, "__dict__", {})
    return {key: each for key, each in dict(found).items() if each is not None}


def first(holder: Fields, *keys: str) -> Any:
    return next((holder[key] for key in keys if key in holder), None)


def listed(value: object) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | BaseModel):
        return [*value]
    return [] if value is None else [value]


def attachments(part: object, role: Role = "media", name: str = "") -> list[Item]:
    """A part that is not text: its bytes, an image's URL, or failing those its JSON."""
    if part is None:
        return []
    files: list[Item] = []
    data = plain(part, files)
    inner = _flat(fields(part))
    url, kind = first(inner, "url", "image_url"), str(first(fields(part), "type", "kind"))
    if "image" in kind and re.fullmatch(r"https?://\S+", str(url)):
        return [Item(role, url, "image")]
    if data and not (files and data == files[0].name):
        data = {role: data} if role == "attachment" else data
        files.insert(0, Item(role, data if isinstance(data, str) else to_json(data), name))
    return [each._replace(role=role) for each in files]


def plain(value: Any, files: list[Item]) -> Any:
    """`value` as JSON's types. Each file in it is added to `files`, and leaves its name."""
    is_object = isinstance(value, BaseModel | SimpleNamespace) or is_dataclass(value)
    if file := _file({"data": value} if isinstance(value, str | bytes) else fields(value)):
        files.append(file)
        return file.name
    if is_object or (isinstance(value, Mapping) and "type" in value):
        value = {k: v for k, v in fields(value).items() if not _FOR_THE_PROVIDER.fullmatch(str(k))}
    if isinstance(value, Mapping):
        return {str(key): plain(each, files) for key, each in value.items()}
    if isinstance(value, str):
        return value
    if isinstance(value, Iterable):
        return [plain(each, files) for each in value]
    return to_jsonable_python(value, fallback=str, inf_nan_mode="null")


def _flat(part: Fields) -> Fields:
    return part | next(filter(None, (fields(part.get(key)) for key in _HOLDERS)), {})


def _file(part: Fields) -> Item | None:
    """None unless the part is a file's bytes, or their base 64."""
    if not part.keys() & {"type", "kind", "part_kind"} and part.keys() != {"data"}:
        return None  # A tool's own data, of which more than the file must be kept.
    inner = _flat(part)
    data = first(inner, "file_data", "base64", "data", "url", "image_url")
    form = part.get("type") in ("image", "audio", "input_audio") and inner.get("format")
    media = str(first(inner, "media_type", "mime_type", "mimeType") or form or "").lower()
    name = str(inner.get("filename", ""))
    if isinstance(data, str):
        if url := _DATA_URL.fullmatch(data):
            media, data = url[1].lower(), url[2]
        elif inner.get("type") == "text" or not (media or {"file_data", "transcript"} & {*inner}):
            return None
        try:
            data = base64.b64decode("".join(data.split()), b"-_", validate=True)
        except ValueError:
            return None
    if not isinstance(data, bytes):
        return None
    subtype = re.sub(r".*/(x-)?", "", media.replace("audio/mpeg", "mp3"))
    suffix = "txt" if media.startswith("text/") else subtype if subtype.isalnum() else ""
    suffix = suffix or next((each for start, each in _STARTS.items() if data.startswith(start)), "")
    if not name:
        kind = re.search("image|audio|video", f"{media} {part.get('type')}")
        name = f"{kind[0] if kind else 'file'}.{suffix or 'bin'}"
    elif suffix and not name.lower().endswith((f".{suffix}", ".jpg")):
        name += f".{suffix}"
    return Item("media", "", name, data=data)
