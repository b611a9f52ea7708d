"""Chat messages, in the shapes of SDKs and frameworks, as the items of a conversation."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from vault_tools.core.clock import parse_time
from vault_tools.core.errors import VaultError
from vault_tools.documents.document import to_json
from vault_tools.features.memory.conversation_note import Item

_ROLES = ("user", "assistant", "system", "developer", "tool", "function")
_TEXT_PARTS = ("text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal")
_DATA_URL = re.compile(r"data:([\w.+/-]*)(?:;[\w=.-]+)*;base64,(.*)", re.DOTALL)
_SHAPE = 'give a list such as [{"role": "user", "content": "Hello"}]'


def items_in(messages: object) -> list[Item]:
    """Raises before anything is written if a message cannot be understood."""
    if isinstance(messages, Mapping | BaseModel):
        messages = [messages]
    if isinstance(messages, str | bytes) or not isinstance(messages, Iterable):
        raise VaultError(f"the messages are {messages!r:.60}; {_SHAPE}")
    reader = _Reader()
    for number, message in enumerate(messages, 1):
        try:
            reader.add(json.loads(json.dumps(message, default=_plain)))
        except (TypeError, ValueError, RecursionError) as error:
            raise VaultError(f"message {number} cannot be recorded: {error}") from None
    return reader.items


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True, warnings=False)
    return getattr(value, "__dict__", None) or to_jsonable_python(value)


class _Reader:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self._tools: dict[str, str] = {}  # by the id of the call

    def add(self, message: Any) -> None:
        if not isinstance(message, dict) or not (message.get("role") or message.get("type")):
            raise ValueError(f"{message!r:.60} has no role; {_SHAPE}")
        at = next(filter(None, (parse_time(message.get(key)) for key in ("at", "timestamp"))), None)
        found = self._items(message)
        self.items += (each._replace(id=str(message.get("id") or ""), at=at) for each in found)

    def _items(self, message: dict[str, Any]) -> Iterator[Item]:
        role, content = str(message.get("role", "")).strip().lower(), message.get("content")
        if not role:
            yield from self._part("assistant", message, "")
        elif role not in _ROLES:
            raise ValueError(f'"{role:.40}" is no role; use one of {", ".join(_ROLES)}')
        elif role in ("tool", "function"):
            yield self._result(message, content)
        else:
            for part in _listed(content):
                yield from self._part(role, part, str(message.get("name") or ""))
            yield from map(self._call, _listed(message.get("tool_calls")))

    def _part(self, role: Any, part: Any, name: str) -> Iterator[Item]:
        kind = str(part.get("type", "text")) if isinstance(part, dict) else "text"
        if kind.endswith("tool_use") or kind == "function_call":
            yield self._call(part)
        elif kind.endswith(("tool_result", "call_output")):
            yield self._result(part, part.get("content", part.get("output")))
        elif kind == "thinking":
            yield Item("thinking", part["thinking"])
        elif (text := _text_of(part)) is not None:
            yield from [Item(role, text, name)] * bool(text)
        elif url := _DATA_URL.search(to_json(part).removesuffix('"}}')):
            file = f"image.{url[1].rpartition('/')[2]}"
            yield Item("attachment", "", file, data=base64.b64decode(url[2]))
        else:
            yield Item("attachment" if role == "user" else "media", to_json(part))

    def _call(self, call: Any) -> Item:
        inner = call.get("function") or call
        given, call_id = inner.get("arguments", inner.get("input")), _id_of(call, "call_id", "id")
        self._tools[call_id] = inner["name"]
        return Item(
            "call", given if isinstance(given, str) else to_json(given), inner["name"], call_id
        )

    def _result(self, holder: dict[str, Any], content: Any) -> Item:
        call_id = _id_of(holder, "tool_call_id", "tool_use_id", "call_id")
        text = "\n\n".join(_text_of(part) or to_json(part) for part in _listed(content) if part)
        return Item(
            "error" if holder.get("is_error") else "result",
            text,
            self._tools.get(call_id, ""),
            call_id,
        )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _id_of(holder: dict[str, Any], *keys: str) -> str:
    return next((str(holder[key]) for key in keys if holder.get(key)), "")


def _text_of(part: Any) -> str | None:
    """None for a part that is not text."""
    if isinstance(part, dict) and (part.get("type") in _TEXT_PARTS or part.keys() == {"text"}):
        part = part.get("text", part.get("refusal"))
    return part if isinstance(part, str) else None
