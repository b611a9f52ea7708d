"""How a conversation note is checked, resumed, recalled and forgotten."""

import base64
import mimetypes
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from vault_tools.checks.name_rules import CONFLICT_MARK
from vault_tools.checks.rule import NoteContext
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.findings import Finding
from vault_tools.core.paths import folder_of, name_of, title_of, user_of
from vault_tools.documents.document import Document, paragraphs
from vault_tools.documents.erasure import CONFLICT_MARKER, Erasure
from vault_tools.documents.own_words import FORGOTTEN
from vault_tools.documents.passage import Message, Passage, Role, Span
from vault_tools.features.memory import conversation_note as notes
from vault_tools.features.memory.conversation_note import (
    ASKING,
    NO_RESULT,
    NOT_KEPT,
    PROMPTS,
    Exchange,
    Item,
    Reading,
    Record,
)
from vault_tools.features.memory.keys import new_key, thread_key
from vault_tools.features.memory.plugin import CONVERSATION, UNREADABLE_EXCHANGE
from vault_tools.features.memory.threads import title_in
from vault_tools.markdown.property_edits import remove_property, set_properties
from vault_tools.markdown.property_values import PropertyReader, protect_text
from vault_tools.markdown.splices import Splice
from vault_tools.vault.vault import Vault

_NAMING = ("title", "thread", "project", "source")
_NAME = re.compile(r"(\d{4}-\d\d-\d\d )?(.*?)( \([g-z]\d\w{3}\))?", re.DOTALL)


def check_conversation(context: NoteContext) -> Iterator[Finding]:
    for line, _, message in Reading(context.text, context.note).problems:
        yield context.finding(UNREADABLE_EXCHANGE, line, message)


def _reading(document: Document) -> Reading:
    text = document.text
    if document.note.conflicts:  # Both sides are read, so that both can be erased from.
        text = CONFLICT_MARKER.sub(lambda line: "\n" * len(line[0]), text)
    return Reading(text, document.note)


def items_by_id(vault: Vault, paths: Iterable[str], strict: bool = False) -> dict[str, list[Item]]:
    """The items of each exchange in these notes. With `strict`, a slip in one is an error."""
    found: dict[str, list[Item]] = {}
    for path in dict.fromkeys(paths):
        try:
            if document := vault.document(path, CONVERSATION):
                reading = _reading(document)
                document.require_understood(reading.problems if strict else ())
                found |= {each.record.id: each.items for each in reading.exchanges}
        except VaultError:
            if strict:
                raise
    return found


def chat_messages(vault: Vault, records: list[Record], last: int | None) -> list[dict[str, Any]]:
    """The last exchanges in the shape of OpenAI's Chat Completions, after the prompts in force."""
    # Two copies of the vault may each have recorded one exchange.
    asked = (next((m for m in r.marks if m[0] == "u" and "." in m), r.id) for r in records)
    distinct = {(key, r.marks[-1:]): r for key, r in zip(asked, records, strict=True)}
    records = [*distinct.values()]
    chosen, prompting = records[-last:] if last else records, [r for r in records if r.prompts]
    items = items_by_id(vault, (record.path for record in prompting + chosen), strict=True)
    prompts = {r: [item for item in items.get(r.id, ()) if item.role in PROMPTS] for r in prompting}
    pairs = (pair for r in prompting for pair in zip(r.prompts, prompts[r], strict=False))
    texts = {mark: item.text for mark, item in pairs if item.text}
    earlier = [record for record in prompting if record not in chosen]
    in_force = prompts[earlier[-1]] if earlier and not chosen[0].prompts else []
    said = []
    for item in (*in_force, *(item for record in chosen for item in items.get(record.id, ()))):
        if mark := notes.repeated_mark(item):
            item = item._replace(text=texts.get(mark, ""), name="")
        if item.text or item.role not in PROMPTS:
            said.append(item)
    return as_messages(vault, said)


def as_messages(vault: Vault, items: Iterable[Item]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    calls: list[str] = []
    for item in items:
        _add(vault, messages, item, calls)
    return messages


def _add(vault: Vault, messages: list[dict[str, Any]], item: Item, unanswered: list[str]) -> None:
    if item.role in (*ASKING, *PROMPTS):  # The API wants a result for each earlier call.
        for call_id in [*unanswered]:
            _add(vault, messages, Item("result", NO_RESULT, call_id=call_id), unanswered)
    last = messages[-1] if messages else {}
    if item.path and not vault.store.exists(item.path):
        return
    if item.role == "call":
        if last.get("role") != "assistant":
            messages.append(last := {"role": "assistant", "content": None})
        unanswered.append(item.call_id or f"call_{len(messages)}_{len(unanswered)}")
        function = {"name": item.name, "arguments": item.text}
        call = {"id": unanswered[-1], "type": "function", "function": function}
        last.setdefault("tool_calls", []).append(call)
    elif item.role in ("result", "error"):
        call_id = item.call_id or next(iter(unanswered), "")
        unanswered[:] = [each for each in unanswered if each != call_id]
        messages.append({"role": "tool", "tool_call_id": call_id, "content": item.text})
    elif item.role == "attachment":
        if last.get("role") != "user":
            messages.append(last := {"role": "user", "content": []})
        if isinstance(last["content"], str):
            last["content"] = [{"type": "text", "text": last["content"]}]
        last["content"].append(_part(vault, item))
    elif item.role in ("assistant", "commentary") and last.get("tool_calls"):
        last["content"] = paragraphs(last["content"], item.text)
    elif item.role not in ("thinking", "media"):
        role = "assistant" if item.role == "commentary" else item.role
        name = {"name": item.name} if item.name else {}
        messages.append({"role": role, "content": item.text} | name)


def _part(vault: Vault, item: Item) -> dict[str, Any]:
    data = vault.store.read_bytes(item.path, limit=None) if item.path else None
    if data is None:
        if item.name == "image" and re.fullmatch(r"https?://\S+", item.text):
            return {"type": "image_url", "image_url": {"url": item.text}}
        return {"type": "text", "text": item.text or item.name or name_of(item.path)}
    media = mimetypes.guess_type(item.path)[0] or "application/octet-stream"
    encoded = base64.b64encode(data).decode()
    if item.path.endswith((".wav", ".mp3")):
        return {"type": "input_audio", "input_audio": {"data": encoded, "format": item.path[-3:]}}
    url = f"data:{media};base64,{encoded}"
    if media.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": item.name or name_of(item.path), "file_data": url}}


def passages(document: Document) -> Iterator[Passage]:
    """Each exchange. A name of the note, a heading, a prompt or a remark can also go by itself."""
    text, reading = document.text, _reading(document)
    properties = PropertyReader(document.note.properties)
    for line, _, message in reading.problems[:1]:
        warn(f"{document.path}:{line}: {message}")
    thread, title = properties.text("thread") or document.path, title_in(document.path, properties)
    yield from (Passage("", labels=name) for name in map(properties.text, _NAMING) if name)
    yield from (Passage(text[slice(*span)].strip(), span) for span in reading.remarks)
    for each in reading.exchanges:
        messages = tuple(_messages(text, each))
        shown = paragraphs(*(m.text for m in messages if m.role in ("question", "answer")))
        files = tuple(item.path for item in each.items if item.path)
        yield Passage(
            shown or paragraphs(*(m.text for m in messages))[:1000],
            each.span,
            f"^{each.record.id}",
            "turn",
            " ".join(dict.fromkeys(m.speaker for m in messages if m.speaker)),
            each.record.at,
            thread=f"{user_of(document.path)}\n{thread}",
            messages=messages,
            files=files,
            title=title,
        )
        prompts = (item.span for item in each.items if item.role in PROMPTS)
        yield from (Passage("", span) for span in (each.heading, *prompts, *each.remarks) if span)


def _messages(text: str, exchange: Exchange) -> Iterator[Message]:
    """The answer is what the assistant says after its last tool call."""
    items = exchange.items
    last_call = max((at for at, item in enumerate(items) if item.role == "call"), default=-1)
    has_answer = any(item.role == "assistant" for item in items[last_call + 1 :])
    for at, item in enumerate(items):
        is_answer = item.role == "assistant" and (at > last_call or not has_answer)
        role: Role = "question" if item.role == "user" else "answer" if is_answer else "work"
        said = item.text.replace(NOT_KEPT, "")
        if role != "work":
            yield Message(role, said, item.name, item.span)
        elif item.role not in PROMPTS:
            yield Message(role, f"{item.name}\n{said}".strip(), span=item.span)
    for span in exchange.remarks:
        yield Message("remark", text[slice(*span)].strip(), span=span)


def erase(erasure: Erasure, document: Document, passages: Collection[Passage]) -> None:
    """Cut exchanges out, note their ids, and take their words out of the note's title and name."""
    reading, properties = _reading(document), PropertyReader(document.note.properties)
    key = thread_key(properties.text("thread") or "")
    spans = {passage.span for passage in passages}
    names = {passage.labels for passage in passages if not passage.span}
    is_whole = "" in names and not erasure.is_by_text
    gone = [each for each in reading.exchanges if is_whole or each.span in spans]
    kept = [each for each in reading.exchanges if each not in gone]
    for each in gone:
        # Roles, lengths and the digests of ids: enough to know the messages when they come again.
        marks = tuple(re.sub(r"-\w+", "", mark) for mark in each.record.marks)
        erasure.log(f"{key} {each.record._replace(marks=marks)}")
        for item in each.items:
            if item.path.startswith(f"{erasure.folder}/"):
                erasure.remove(item.path)
    remarks = {*reading.remarks, *(span for each in gone for span in each.remarks)}
    if is_whole or not (kept or remarks - spans):
        return erasure.remove(document.path)
    text, headings = document.text, {each.heading for each in kept} & spans
    cuts = [span for span in spans - headings - {each.span for each in gone} if span]
    splices = [_retitled(text, span) for span in headings if span]
    for each in gone:
        # What a person wrote stays, under a heading of its own so that it passes for no other's.
        if stays := [span for span in each.remarks if span not in spans]:
            inside = (text[start:end] for start, end in stays if start < each.span[1])
            splices.append(Splice(*each.span, "\n".join([f"## {FORGOTTEN}\n", *inside])))
        else:
            cuts.append(each.span)
        splices += _handed_on(text, each, kept, spans)
    titles = [notes.heading_title(text[slice(*each.heading)]) for each in gone if each.heading]
    titles += (notes.title_for(each.items) for each in gone)
    held = {key for key in _NAMING if properties.text(key) in names}
    held |= {"title"} if (properties.text("title") or "") in titles else set()
    erasure.shortened.add(document.path)
    return _renamed(erasure, erasure.cut(document, cuts, splices), kept, len(gone), held)


def _retitled(text: str, heading: Span) -> Splice:
    time = re.match(r"#+ (?:[\d-]{10} )?(?:\d\d:\d\d )?", text[slice(*heading)])
    return Splice(*heading, f"{time[0] if time else '## '}{FORGOTTEN}\n")


def _handed_on(
    text: str, gone: Exchange, kept: list[Exchange], erased: Collection[Span | None]
) -> list[Splice]:
    """A prompt is stored once, so the next exchange takes it over unless it has its own."""
    prompts = [item for item in gone.items if item.role in PROMPTS and item.span not in erased]
    heir = next((each for each in kept if each.span > gone.span), None)
    comment = heir and re.compile(r"<!-- exchange .*-->").search(text, *heir.span)
    if not (prompts and heir and comment) or any(item.role in PROMPTS for item in heir.items):
        return []
    marks = (*(mark for mark in gone.record.marks if mark[0] == "s"), *heir.record.marks)
    heir.items[:0] = prompts
    callouts = paragraphs(*(text[slice(*item.span)].strip() for item in prompts))
    return [Splice(*comment.span(), f"{heir.record._replace(marks=marks)}\n\n{callouts}")]


def _renamed(
    erasure: Erasure, document: Document, kept: list[Exchange], gone: int, held: set[str]
) -> None:
    """Rewrite the properties that are `held`, as they have what goes, and the note's name."""
    path, properties = document.path, PropertyReader(document.note.properties)
    values: dict[str, object] = {}
    if kept and gone:
        times = [each.record.at for each in kept]
        count = max(int(properties.number("exchanges", 0) or 0) - gone, len(kept))
        values = {"started_at": min(times), "last_at": max(times), "exchanges": count}
    if "title" in held:
        title = notes.title_for(kept[0].items) if kept else ""
        is_usable = title and not erasure.matches(title)
        values["title"] = protect_text(title) if is_usable else "Conversation"
    if "thread" in held:
        values["thread"] = thread_key(properties.text("thread") or "")
    if not document.note.invalid_properties:
        text = set_properties(document.text, values, path)
        for key in {"project", "source"}.intersection(held):
            text = remove_property(text, key, path)
        erasure.replace(document, text)
    copy_mark = "".join(re.findall(CONFLICT_MARK, title_of(path)))
    parts = _NAME.fullmatch(title_of(path).removesuffix(copy_mark))
    day, name, suffix = parts.groups("") if parts else ("", "", "")
    if (suffix and "title" in values) or erasure.matches(name):
        name = notes.name_for(str(values.get("title", "Conversation")))
        start, fresh = f"{folder_of(path)}/{day}{name}", f" ({new_key(5)})"
        new = f"{start}{suffix or fresh}{copy_mark}.md"
        # A sync may have brought the note under that name already.
        erasure.move(path, f"{start}{fresh}.md" if new != path and new in erasure.files else new)


def drop_references(erasure: Erasure, document: Document) -> None:
    """Drop the link to the thread's earlier note, if that goes."""
    if any(link.property == "previous" for link in erasure.dead_links(document)):
        erasure.replace(document, remove_property(document.text, "previous", document.path))
