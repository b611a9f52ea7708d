"""Chat messages, in the shapes of OpenAI's and Anthropic's APIs, sorted into exchanges."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from vault_tools.core.errors import VaultError
from vault_tools.documents.document import to_json
from vault_tools.features.turns.models import ToolRequest, ToolResult

_ROLES = ("user", "assistant", "system", "developer", "tool", "function")
_TEXT_PARTS = ("text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal")
_DATA_URL = re.compile(r"data:([\w.+/-]*)(?:;[\w=.-]+)*;base64,(.*)", re.DOTALL)
# An attachment must not become a note, or a page that runs code when it is opened.
_MEDIA = re.compile(r"\w+/(png|jpe?g|gif|webp|avif|bmp|wav|mp3|mpeg|flac|ogg|mp4|webm|pdf)")
_SHAPE = 'give a list such as [{"role": "user", "content": "Hello"}]'


@dataclass
class Round:
    """What the assistant said or thought before some tool calls, the calls and their results."""

    said: list[str] = field(default_factory=list)
    calls: list[ToolRequest] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)


@dataclass
class Exchange:
    """What the user said, and all up to their next message. It becomes one turn."""

    question: list[str] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    answer: list[str] = field(default_factory=list)
    speakers: list[str] = field(default_factory=list)
    # System messages, and parts that are not text, under a label such as `user attachment`.
    extras: list[tuple[str, Any]] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def is_answered(self) -> bool:
        return bool(self.answer or self.rounds or self.thoughts)

    def open_round(self) -> Round:
        """What the assistant has said so far turns out not to be its answer."""
        if not self.rounds or self.rounds[-1].results:
            self.rounds.append(Round())
        self.rounds[-1].said += [*self.thoughts, *self.answer]
        self.thoughts, self.answer = [], []
        return self.rounds[-1]

    def without_media(self, value: Any) -> Any:
        """`value` with a file's name wherever it holds that file in base 64."""
        if isinstance(value, list):
            return [self.without_media(each) for each in value]
        if isinstance(value, str) and (url := _DATA_URL.fullmatch(value)):
            return self._attach(url[1], url[2]) or value
        if not isinstance(value, dict):
            return value
        media = value.get("media_type") if value.get("type") == "base64" else None
        media = media or (value.keys() == {"data", "format"} and f"audio/{value['format']}")
        if media and (name := self._attach(str(media), str(value.get("data")))):
            return {**value, "data": name}
        return {key: self.without_media(each) for key, each in value.items()}

    def _attach(self, media_type: str, encoded: str) -> str | None:
        try:
            content = base64.b64decode("".join(encoded.split()), validate=True)
        except ValueError:
            return None
        media = _MEDIA.fullmatch(media_type.lower())
        suffix = media[1] if media else "txt" if media_type.startswith("text/") else "bin"
        name = f"attachment-{len(self.files) + 1}.{suffix}"
        self.files[name] = content
        return name


def exchanges_in(messages: object) -> list[Exchange]:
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
    return [exchange for exchange in reader.exchanges if exchange != Exchange()]


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True, warnings=False)
    return getattr(value, "__dict__", None) or to_jsonable_python(value)


class _Reader:
    def __init__(self) -> None:
        self.exchanges = [Exchange()]
        self._tools: dict[str | None, str] = {}  # by the id of the call

    def add(self, message: Any) -> None:
        if not isinstance(message, dict) or not (message.get("role") or message.get("type")):
            raise ValueError(f"{message!r:.60} has no role; {_SHAPE}")
        if not message.get("role"):  # An item of OpenAI's Responses API.
            if "content" in message and message["type"] != "reasoning":
                raise ValueError(f"{message!r:.60} has no role; {_SHAPE}")
            return self._add_part("assistant", message)
        role, content = str(message["role"]).strip().lower(), message.get("content")
        if role not in _ROLES:
            raise ValueError(f'"{role:.40}" is no role; use one of {", ".join(_ROLES)}')
        if role in ("tool", "function"):
            return self._add_result(message, content)
        if not message.keys() & {"content", "tool_calls", "function_call", "refusal", "audio"}:
            raise ValueError(f"it has no content; {_SHAPE}")
        parts = [{"type": "thinking", "thinking": message.get("reasoning_content")}]
        for part in (*parts, *_listed(content), message.get("refusal")):
            self._add_part(role, part)
        for call in (*_listed(message.get("tool_calls")), *_listed(message.get("function_call"))):
            self._add_call(call)
        exchange = self.exchanges[-1]
        for key in ("audio", "annotations"):
            if message.get(key):
                exchange.extras.append((f"{role} {key}", exchange.without_media(message[key])))
        if (name := message.get("name")) and str(name) not in exchange.speakers:
            exchange.speakers.append(str(name))
        return None

    def _add_part(self, role: str, part: Any) -> None:
        if part is None or part == "":
            return
        if not isinstance(part, dict):
            part = {"type": "text", "text": part if isinstance(part, str) else to_json(part)}
        kind = str(part.get("type", "text"))
        if kind.endswith("tool_use") or kind in ("function_call", "custom_tool_call"):
            self._add_call(part)
        elif kind.endswith(("tool_result", "call_output")):
            self._add_result(part, part.get("content", part.get("output")))
        elif kind in ("thinking", "reasoning"):
            told = (part.get(key) for key in ("thinking", "summary", "content"))
            texts = (_text_of(each) for value in told for each in _listed(value))
            self.exchanges[-1].thoughts += filter(None, texts)
        elif (text := _text_of(part)) != "":
            self._add_content(role, text, part)

    def _add_content(self, role: str, text: str | None, part: dict[str, Any]) -> None:
        if role != "assistant" and self.exchanges[-1].is_answered:
            self.exchanges.append(Exchange())
        exchange = self.exchanges[-1]
        if text is None:
            exchange.extras.append((f"{role} attachment", exchange.without_media(part)))
        elif role in ("user", "assistant"):
            (exchange.question if role == "user" else exchange.answer).append(text)
        else:
            exchange.extras.append((f"{role} message", text))
        if text and (cited := part.get("citations") or part.get("annotations")):
            exchange.extras.append((f"{role} citations", cited))

    def _add_call(self, call: Any) -> None:
        inner = isinstance(call, dict) and (call.get("function") or call.get("custom") or call)
        if not isinstance(inner, dict) or not inner.get("name"):
            raise ValueError(f"the tool call {call!r:.60} has no name")
        given: Any = inner.get("arguments", inner.get("input"))
        with suppress(ValueError, TypeError):  # A model may write JSON that is cut short.
            given = json.loads(to_json(json.loads(given)))
        if not isinstance(given, dict):
            given = {} if given in (None, "") else {"input": given}
        call_id = _id_of(call, "call_id", "id")
        self._tools[call_id] = tool = str(inner["name"])
        request = ToolRequest(tool=tool, args=given, goal_id=call_id)
        self.exchanges[-1].open_round().calls.append(request)

    def _add_result(self, holder: dict[str, Any], content: Any) -> None:
        exchange = self.exchanges[-1]
        call_id = _id_of(holder, "tool_call_id", "tool_use_id", "call_id")
        if (
            isinstance(content, list)
            and content
            and None not in (texts := [*map(_text_of, content)])
        ):
            content = "\n\n".join(map(str, texts))
        if not exchange.rounds or exchange.answer or exchange.thoughts:
            exchange.open_round()
        exchange.rounds[-1].results.append(
            ToolResult(
                tool=str(holder.get("name") or self._tools.get(call_id, "tool")),
                success=not holder.get("is_error"),
                goal_id=call_id,
                result=exchange.without_media(content),
            )
        )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _id_of(holder: dict[str, Any], *keys: str) -> str | None:
    return next((str(holder[key]) for key in keys if holder.get(key)), None)


def _text_of(part: Any) -> str | None:
    """None for a part that is not text."""
    if isinstance(part, dict) and (part.get("type") in _TEXT_PARTS or part.keys() == {"text"}):
        part = part.get("text", part.get("refusal"))
    return part if isinstance(part, str) else None
