"""Reads Claude Code transcripts and Codex rollouts, which may be too large to hold.

Each is read twice: first for its title and the turns that were taken back, then for its items.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

from vault_tools.features.memory.conversation_note import Item
from vault_tools.features.memory.importing.chats import Chat, Omissions, label, local_time, scoped
from vault_tools.features.memory.messages import items_of
from vault_tools.features.memory.recording import About

MAX_PART_BYTES = 64 * 2**20  # of a line, or of one conversation in an export

_INJECTED = re.compile(
    r"(?s)(?<!`)<(remembered|system-reminder|task-notification|ide_\w+|local-command-\w+"
    r"|command-(?:message|contents)|bash-(?:input|stdout|stderr)|[a-z-]+-hook|teammate-message"
    r"|environment_context|user_instructions|turn_aborted|user_shell_command|oai-mem-citation"
    r"|subagent_notification|hook_prompt)(?: [^<>]*)?>(?:[^<]++|<(?!/?\1>)|(?!))*+</\1>"
    r"|\A(?:\[Request interrupted|This session is being continued|# AGENTS\.md instructions"
    r"|Caveat: The messages below were generated).*"
    r"|\A# (?:Context from my IDE setup|Files mentioned by the user):.*?## My request for Codex:"
    r"|</?user-memory-input>"
)
_COMMAND = re.compile(
    r"(?s)<command-name>(.*?)</command-name>\s*(?:<command-args>(.*)</command-args>)?"
)
_REPLIES = ("assistant", "AgentMessage", "agent_message")  # in the dialects of Codex
_NOT_SAID = ("isCompactSummary", "isApiErrorMessage", "isSidechain")


def typed_parts(content: Any) -> list[Any]:
    """A message's parts, without what a program put into their text."""
    parts = []
    for part in content if isinstance(content, list) else [content]:
        text = part if isinstance(part, str) else part.get("text")
        if not isinstance(text, str) or (part is not text and part.get("type") == "tool_result"):
            parts.append(part)
        elif text := _INJECTED.sub("", text.lstrip()).strip():
            parts.append(text)
    return parts


class Transcript:
    """Turns lines into messages, which `items_of` reads. `survey` has read all of them before."""

    def __init__(self, survey: Any = None) -> None:
        self.survey = survey
        self.about = About()
        self.titles: dict[str | None, dict[str, Any]] = {}  # by thread, and by their key in a line
        self.turns = [0]  # for each prompt, the number of the one that it follows
        self.turn = 0
        self.is_subagent = False

    def messages(self, line: Any) -> Iterator[tuple[str, Any]]:
        """The id and the message, of each that a line adds."""
        raise NotImplementedError

    def begin_turn(self, after: int) -> None:
        self.turns.append(after)
        self.turn = len(self.turns) - 1

    @classmethod
    def chats(cls, lines: Callable[[], Iterable[bytes]], omissions: Omissions) -> Iterator[Chat]:
        survey = cls()
        if not sum(1 for _ in survey._read(lines(), Omissions())) and survey.is_subagent:
            omissions.reasons["only a subagent's work"] += 1
            return
        undone, turn = {*range(1, len(survey.turns))}, survey.turn
        while turn:
            undone.remove(turn)
            turn = survey.turns[turn]
        reader, about = cls(survey), None
        items = (item for item in reader._read(lines(), omissions) if reader.turn not in undone)
        for about, group in groupby(items, lambda _: reader.about):
            titles = survey.titles.get(about.thread, {})
            title = label(*map(titles.get, ("customTitle", "aiTitle", "summary")))
            yield Chat(about._replace(title=title), group)
        if about is None:
            omissions.reasons["no messages"] += 1

    def _read(self, lines: Iterable[bytes], omissions: Omissions) -> Iterator[Item]:
        """A survey only counts messages, and gives an empty item for each."""
        for number, data in enumerate(lines, 1):
            with omissions.reading(f"line {number}"):
                if len(data) > MAX_PART_BYTES:
                    raise ValueError(f"it is over the limit of {MAX_PART_BYTES // 2**20} MiB")
                line = {} if data.isspace() else json.loads(data.decode("utf-8-sig", "replace"))
                if not isinstance(line, dict):
                    raise ValueError("it is not a JSON object")
                for key, message in self.messages(line):
                    at = self.survey and local_time(line.get("timestamp"))
                    items = items_of([message]) if self.survey else [Item("user", "")]
                    yield from (item._replace(id=key, at=at) for item in items)


class ClaudeCode(Transcript):
    def __init__(self, survey: Any = None) -> None:
        super().__init__(survey)
        self._turn_of: dict[object, int] = {}  # by the id of a line
        self._command: tuple[Any, str] | None = None  # a prompt only if the model replies to it
        self._summaries: dict[object, object] = {}  # by the id of the last line that each covers

    def messages(self, line: Any) -> Iterator[tuple[str, Any]]:
        kind, key = line.get("type"), line.get("uuid")
        if key and key in self._turn_of:
            return
        if len(self._turn_of) > 100_000:  # No rewind goes back half as far.
            self._turn_of = dict([*self._turn_of.items()][-50_000:])
        if kind in ("custom-title", "ai-title"):
            self.titles.setdefault(line.get("sessionId") or self.about.thread, {}).update(line)
        elif kind == "summary":  # It may be about another session.
            self._summaries[leaf := line.get("leafUuid")] = line.get("summary")
            key = leaf if leaf in self._turn_of else None
        self.is_subagent |= bool(line.get("isSidechain"))
        said = [] if any(map(line.get, _NOT_SAID)) else [*self._said(kind, line)]
        yield from said
        if key:
            self._turn_of.setdefault(key, self.turn if said else self._turn_before(line))
            if key in self._summaries:
                self.titles.setdefault(self.about.thread, {})["summary"] = self._summaries[key]

    def _said(self, kind: object, line: Any) -> Iterator[tuple[str, Any]]:
        key, attached = line.get("uuid") or "", line.get("attachment") or {}
        if kind == "assistant" and line["message"].get("model") != "<synthetic>":
            if self._command:
                yield self._prompt(*self._command)
            self.about = self.about if self.about.source else self._session(line)
            yield key, {"role": "assistant", "content": line["message"]["content"]}
        elif kind == "user" or attached.get("type") == "queued_command":
            content = attached["prompt"] if attached else line["message"]["content"]
            parts, about = typed_parts(content), line | attached
            origin = about.get("origin") or {}
            if any(isinstance(part, dict) and part.get("type") == "tool_result" for part in parts):
                results = [part for part in parts if isinstance(part, dict)]
                yield key, {"role": "assistant", "content": results}
            elif about.get("isMeta") or about.get("promptSource") == "system" or "from" in origin:
                return
            elif not parts or "task-notification" in (about.get("commandMode"), origin.get("kind")):
                self._command = None
            elif command := _COMMAND.match(str(parts[0])):
                self._command = line, " ".join(command.groups("")).strip()
            else:
                yield self._prompt(line, parts)

    def _turn_before(self, line: Any) -> int:
        """After a rewind, a line's parent is in an earlier turn."""
        return self._turn_of.get(line.get("parentUuid"), self.turn)

    def _prompt(self, line: Any, content: Any) -> tuple[str, Any]:
        self.begin_turn(self._turn_before(line))
        self._command = None
        if line.get("sessionId", self.about.thread) != self.about.thread or not self.about.source:
            self.about = self._session(line)
        return line.get("uuid") or "", {"role": "user", "content": content}

    @staticmethod
    def _session(line: Any) -> About:
        thread, project = label(line.get("sessionId")), label(line.get("cwd"))
        return About(thread, source="claude-code", project=project)


class Codex(Transcript):
    def __init__(self, survey: Any = None) -> None:
        super().__init__(survey)
        self.about = About(source="codex")
        self.has_events = False
        self._origin: object = None  # the session, or the one that it was forked from
        self._turn_id: object = None
        self._asked: Counter[str] = Counter()
        self._replies: Counter[tuple[object, str]] = Counter()

    def messages(self, line: Any) -> Iterator[tuple[str, Any]]:
        kind, body = line.get("type"), line.get("payload") or {}
        item = (body.get("item") or {}) if body.get("type") == "item_completed" else body
        what = item.get("role") or item.get("type")
        if kind == "session_meta" and not self._origin:  # A fork has its parent's too.
            thread, project = label(body.get("id")), label(body.get("cwd"))
            self.about = self.about._replace(thread=thread, project=project)
            self._origin = body.get("forked_from_id") or thread
            self.is_subagent = "subagent" in str(body.get("source"))
        elif self.is_subagent:
            return
        elif kind == "turn_context" or what == "task_started":
            self._turn_id = body.get("turn_id")
        elif what == "thread_rolled_back":
            for _ in range(min(body["num_turns"], len(self.turns))):
                self.turn = self.turns[self.turn]
        elif what == "thread_name_updated":
            self.titles[self.about.thread] = {"customTitle": body.get("thread_name")}
        elif kind == "event_msg" and what in ("user_message", "UserMessage"):
            self.has_events = True
            yield from self._prompt(line, item.get("content") or item.get("message") or "")
        elif kind == "response_item" and what == "user":
            # These repeat the events, among injected text. Some files have nothing else.
            if self.survey and not self.survey.has_events:
                yield from self._prompt(line, item["content"])
        elif what in _REPLIES and (what != "agent_message" or kind == "event_msg"):
            parts = typed_parts(item.get("content") or item.get("message") or "")
            text = "".join(part for part in parts if isinstance(part, str))
            self._replies[what, text] += 1  # Each dialect says it again.
            others = (other for other in _REPLIES if other != what)
            if self._replies[what, text] > max(self._replies[other, text] for other in others):
                yield "", {"role": "assistant", "content": text, "phase": item.get("phase")}
        elif kind == "response_item" and re.search(r"\Areasoning\Z|_(call|output)\Z", str(what)):
            yield "", item

    def _prompt(self, line: Any, content: Any) -> Iterator[tuple[str, Any]]:
        """A turn's first prompt goes by the turn's id, which a fork keeps, and others by time."""
        parts = [part for part in typed_parts(content) if isinstance(part, str)]
        if parts:
            turn_id = line["payload"].get("turn_id") or self._turn_id
            key = scoped(turn_id, self._origin)
            if not turn_id or key in self._asked:
                key = f"{self.about.thread} {line.get('timestamp')}"
            self._asked[key] += 1
            self._replies.clear()
            self.begin_turn(self.turn)
            yield f"{key} {self._asked[key]}", {"role": "user", "content": parts}
