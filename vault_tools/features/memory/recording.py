"""Adds messages to a user's conversation notes, as one commit that is safe to repeat."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache, partial
from typing import NamedTuple

from vault_tools.core.clock import format_time, with_offset
from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import require_own_folder, user_folder, without_md
from vault_tools.core.redaction import redact
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.edit import Edit
from vault_tools.features.memory import conversation_note as notes
from vault_tools.features.memory.conversation_note import ASKING, PROMPTS, Item, Record
from vault_tools.features.memory.conversations import as_messages, items_by_id
from vault_tools.features.memory.keys import copy_id, new_key, thread_key
from vault_tools.features.memory.messages import items_of
from vault_tools.features.memory.plugin import CONVERSATION, CONVERSATIONS_FOLDER, USER_PROPERTY
from vault_tools.features.memory.repeats import History, Repeat, by_ids, exchanges_in
from vault_tools.features.memory.threads import Summary, threads_of
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.property_edits import format_properties, set_properties
from vault_tools.markdown.property_values import protect_text
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.splices import blank_line_before, newline_of, with_newlines
from vault_tools.storage.files import Encoding, TextFile
from vault_tools.vault.vault import Vault

# Past this many characters a thread goes on in a new note, so an append costs the same at any size.
NOTE_SIZE = 64_000
MAX_EXCHANGE_BYTES = MAX_NOTE_BYTES // 4
# An attachment must not become a note, or a page that runs code when it is opened.
_SAFE_SUFFIX = re.compile(
    r"(?i)\.(png|jpe?g|gif|webp|avif|bmp|wav|mp3|m4a|flac|ogg|mp4|webm|pdf|txt)\Z"
)


class About(NamedTuple):
    """What is known of a conversation besides its messages."""

    thread: str | None = None  # without one, each day is a thread
    title: str | None = None
    at: datetime | None = None  # for the messages that have no time of their own
    source: str | None = None
    project: str | None = None
    redact: bool = True  # keep well-known secrets out of the vault


Chats = Sequence[tuple[About, list[list[Item]]]]  # each with its exchanges


@dataclass
class Recorded:
    # Of each exchange that was sent, but for the forgotten and deleted ones.
    addresses: list[str] = field(default_factory=list)
    added: int = 0  # exchanges that are new, or have grown
    known: int = 0
    redacted: int = 0  # secrets that were kept out of the added ones


def record(
    vault: Vault, user: str, items: list[Item], about: About, *, undoable: bool = True
) -> Recorded:
    """Write the items that the user's conversations do not hold yet."""
    chat = about, [*map(fitting, exchanges_in(items))]
    return Recorder(vault, user).write([chat], undoable=undoable)


def fitting(exchange: list[Item]) -> list[Item]:
    """The exchange, unless it is too long for a note."""
    size = sum(len(item.text.encode(errors="replace")) for item in exchange)
    if size > MAX_EXCHANGE_BYTES:
        raise VaultError(
            f"an exchange of {size:,} bytes is too long for a note, so it was not recorded; "
            f"shorten it to {MAX_EXCHANGE_BYTES:,}"
        )
    return exchange


def _redacted_about(about: About) -> About:
    """A thread whose name holds a secret goes by its key, so that the name still finds it."""
    title, project = (text and redact(text)[0] for text in (about.title, about.project))
    thread = thread_key(about.thread) if about.thread and redact(about.thread)[1] else about.thread
    return about._replace(thread=thread, title=title, project=project)


def _redacted(exchange: list[Item]) -> tuple[list[Item], int]:
    """The items without their secrets, also in files that are text, and the number of those."""
    items, total = [], 0
    for item in exchange:
        (text, in_text), (name, in_name) = redact(item.text), redact(item.name)
        data, in_data = item.data, 0
        if data and b"\0" not in data[:1000]:
            content, in_data = redact(data.decode("latin-1"))  # which keeps every other byte
            data = content.encode("latin-1")
        found = in_text + in_name + in_data
        items.append(item._replace(text=text, name=name, data=data) if found else item)
        total += found
    return items, total


@dataclass
class _Draft:
    """A note as it will be."""

    file: TextFile
    text: str
    summary: Summary
    count: int  # of the exchanges that it has been given, which a person's deletion leaves

    def insert(self, at: int, markdown: str) -> None:
        markdown = with_newlines(markdown, newline_of(self.text))
        self.text = self.text[:at] + markdown + self.text[at:]

    @property
    def is_untitled(self) -> bool:
        heading = re.search(r"(?m)^## .*", self.text)
        return bool(heading and notes.heading_title(heading[0]) == self.summary.title)

    def put(self, edit: Edit) -> None:
        """Each message was made inert as it was written, so the note need not be parsed."""
        last = format_time(max(record.at for record in self.summary.records))
        head, fence, body = self.text.partition("\n---")
        for key, value in {"last_at": last, "exchanges": self.count}.items():
            head = re.sub(rf"(?m)^{key}:[^\r\n]*", f"{key}: {value}", head)
            self.summary.values[key] = value
        self.summary.digest = edit.put_unchecked(self.file, head + fence + body)


class Recorder:
    """Records the exchanges of several threads, which share none, as one commit.

    An import gives `was_imported`: such an exchange, if it is gone, was deleted by a person.
    """

    def __init__(
        self, vault: Vault, user: str, was_imported: Callable[[list[Item]], bool] | None = None
    ) -> None:
        self._vault, self._user, self._was_imported = vault, user, was_imported
        self._folder = f"{user_folder(user)}/{CONVERSATIONS_FOLDER}"
        self._threads = threads_of(vault.root, user_folder(user))

    def write(self, chats: Chats, *, undoable: bool, dry_run: bool = False) -> Recorded:
        vault, threads = self._vault, self._threads
        if vault.scope:
            vault.scope.guard(f"{self._folder}/any.md", not dry_run)
        if dry_run:
            with threads.lock:
                return self._plan(chats, None)
        with vault.store.locked(), threads.lock:
            if not threads.notes:
                require_own_folder(vault.root, self._user)
            result = vault.edit(partial(self._plan, chats), "record", recorded=undoable)
            written = [draft.summary for draft in self._drafts.values() if draft.summary.digest]
            if written:
                threads.wrote(written)
        return result

    def _plan(self, chats: Chats, edit: Edit | None) -> Recorded:
        """Starts afresh each time, since a person's save makes the edit run it again."""
        self._copy = copy_id(self._vault.root) if self._vault.root.exists() else ""
        self._notes_of = cache(self._threads.notes_of)
        self._drafts: dict[str, _Draft] = {}
        self._files: dict[str, bytes] = {}
        # By thread, and apart for what is imported before its start: where the last one was put.
        self._newest: dict[tuple[str, bool], _Draft] = {}
        self._prompts: dict[str, tuple[set[str], list[str]]] = {}
        result = Recorded()
        for about, exchanges in chats:
            self._add(about, exchanges, result)
        if edit:
            for path, content in self._files.items():
                edit.create_file(path, content)
            for draft in (each for each in self._drafts.values() if each.text != each.file.text):
                draft.put(edit)
        return result

    def _add(self, about: About, given: list[list[Item]], result: Recorded) -> None:
        cleaned = [_redacted(each) if about.redact else (each, 0) for each in given]
        self._about = about = _redacted_about(about) if about.redact else about
        exchanges, now = [each for each, _ in cleaned], _rounded(about.at or self._vault.clock())
        times = [_time_of(each, about.at) or now for each in exchanges]
        days = [at.date() for at in times]
        # A history that is sent whole may have begun before midnight.
        eve = [max(first, date(2, 1, 1)) - timedelta(1) for first in days[:1]]
        keys = [*map(thread_key, dict.fromkeys(about.thread or str(day) for day in eve + days))]
        self._threads.refresh(keys)
        summaries = [note for key in keys for note in self._threads.notes_of(key)]
        repeats = self._repeats(exchanges, keys, times)
        imported = [bool(self._was_imported and self._was_imported(each)) for each in given]
        is_resent = about.source and (any(imported) or self._threads.forgotten.keys() & keys)
        if is_resent and all(note.title != about.title for note in summaries):
            self._about = about._replace(title=None)  # It may have been forgotten.
        losses = [note.properties.time("last_at") or now for note in summaries if note.has_lost]
        lost_until, last_repeat = max(losses, default=None), max(repeats, default=0)
        prompts: list[Item] = []
        for position, (items, at) in enumerate(zip(exchanges, times, strict=True)):
            known, rest, is_regenerated = repeats.get(position) or (None, items, False)
            thread, is_stamped = about.thread or str(at.date()), items[-1].id and items[-1].at
            is_old = lost_until and (position < last_repeat or (is_stamped and at <= lost_until))
            if known is None and (imported[position] or (repeats and is_old)):
                rest = []  # A person deleted it.
            elif known is None and len(exchanges) == 1 and not any(i.role in ASKING for i in items):
                known = self._awaiting_reply(thread_key(thread))
            if not rest or (known and not known.path):
                # A caller may have changed the prompt at the head of a whole history.
                prompts = [item for item in items if item.role in PROMPTS] or prompts
                result.known += 1
            else:
                if is_regenerated or not (known and self._extend(known, rest)):
                    carried = [] if any(item.role in PROMPTS for item in rest) else prompts
                    known, prompts = self._append(thread, at, carried + rest, len(carried)), []
                result.added += 1
                result.redacted += cleaned[position][1]
            result.addresses += [known.address] if known and known.path else []

    def _repeats(
        self, exchanges: list[list[Item]], keys: list[str], times: list[datetime]
    ) -> dict[int, Repeat]:
        threads, about = self._threads, self._about
        found = (by_ids(threads, keys, exchange) for exchange in exchanges)
        repeats = {position: each for position, each in enumerate(found) if each}
        # Texts need not be compared where both sides have ids.
        if len(repeats) == len(exchanges) or (
            all(each[0].id and each[0].role == "user" for each in exchanges)
            and all(note.has_ids for key in keys for note in self._notes_of(key))
            and threads.forgotten.keys().isdisjoint(keys)
        ):
            return repeats
        if len(exchanges) == 1:
            is_dated = bool(about.at or any(item.at for item in exchanges[0]))
            recent = self._recent(keys, times[0] if is_dated else None)
            size = sum(len(note.records) for note in self._notes_of(keys[0]))
            sent = exchanges[0], times[0], is_dated, bool(about.thread) and size == 1
            lone = History(recent).lone(*sent)
            if not lone and any(mark[0] == "f" for known in recent for mark in known.marks):
                lone = History(self._as_resumed(recent)).lone(*sent)
            return {0: lone} if lone else {}
        history = [known for key in keys for known in threads.exchanges_of(key)]
        aligned = History(history).align(exchanges)
        is_partial = not repeats and len(aligned) < min(len(history), len(exchanges))
        if is_partial and (resumed := self._as_resumed(history)) != history:
            aligned = History(resumed).align(exchanges) | aligned
        return aligned | repeats

    def _as_resumed(self, records: list[Record]) -> list[Record]:
        """With the marks of what `messages` gives, which has a person's corrections."""
        now = items_by_id(self._vault, (known.path for known in records if known.path))
        for key, items in now.items():  # An attached text comes back as the user's own words.
            if any(item.role == "attachment" and not item.path for item in items):
                now[key] = items_of(as_messages(self._vault, items))
        return [_corrected(known, now.get(known.id)) for known in records]

    def _recent(self, keys: list[str], at: datetime | None = None) -> list[Record]:
        """The last exchanges of these threads, after those that have the time `at`."""
        summaries = [note for key in keys for note in self._notes_of(key)]
        gone = {name for key in keys for name in self._threads.forgotten.get(key, ())}
        ends = (record for note in summaries for record in note.records[-2:])
        last = sorted(ends, key=lambda record: record.place)[-2:]
        same = [r for note in summaries if at for r in note.times.get(at, ()) if r not in last]
        return [record for record in same + last if record.id not in gone]

    def _awaiting_reply(self, key: str) -> Record | None:
        """The thread's last exchange, if it ends with a question or in the midst of tool calls."""
        last = self._recent([key])[-1:]
        return next((each for each in last if each.marks and each.marks[-1][0] not in "am"), None)

    def _open(self, summary: Summary) -> _Draft | None:
        """None unless this copy of the vault began the note, and it can be read to its end."""
        path, values, records = summary.path, summary.values, summary.records
        if path not in self._drafts:
            file = summary.copy == self._copy and self._vault.store.read_optional(path)
            if not file or file.encoding.codec != "utf-8":
                return None
            if file.digest != summary.digest:
                note = parse(file.text)
                if note.conflicts or notes.Reading(file.text, note).problems:
                    return None
                values, records = note.properties, notes.records_in(file.text, path)
            summary = Summary(path, dict(values), [*records])
            count = max(int(summary.properties.number("exchanges", 0) or 0), len(records))
            self._drafts[path] = _Draft(file, file.text, summary, count)
        return self._drafts[path]

    def _extend(self, known: Record, items: list[Item]) -> bool:
        draft = self._open(self._threads.notes[known.path])
        old = draft and next((each for each in draft.summary.records if each.id == known.id), None)
        end = draft and re.search(rf"(?m)^\^{known.id}\b", draft.text)
        if not (draft and old and end) or len(draft.text) > MAX_NOTE_BYTES // 8:
            return False
        new, items = self._stored(draft.summary.key, old, items, 0)
        draft.insert(end.start(), f"{notes.format_items(items)}\n\n" if items else "")
        draft.text = re.sub(rf"(?m)^<!-- exchange {old.id} .*-->", str(new), draft.text)
        draft.summary.records[draft.summary.records.index(old)] = new
        return True

    def _append(self, thread: str, at: datetime, items: list[Item], carried: int) -> Record:
        key, title = thread_key(thread), self._about.title
        summaries, gone = self._notes_of(key), [*self._threads.forgotten.get(key, {}).values()]
        is_earlier = bool(self._was_imported and summaries and at < summaries[0].records[0].at)
        if is_earlier:
            summaries, gone = [], []
        draft = self._newest.get((key, is_earlier))
        before = draft.summary.records[-1:] if draft else [n.records[-1] for n in summaries] + gone
        lead = max([0, *(int(each.place[0] + 1 - at.timestamp()) for each in before)])
        record, items = self._stored(key, Record(new_key(9), lead, at, ()), items, carried)
        own = (self._open(note) for note in reversed(summaries) if note.copy == self._copy)
        draft = draft or next(own, None)
        if draft is None or len(draft.text) > NOTE_SIZE:
            draft = self._begin(thread, at, items, draft)
        elif title and title != draft.summary.title and draft.is_untitled:
            draft.summary.values["title"] = title = protect_text(title)
            draft.text = set_properties(draft.text, {"title": title}, draft.file.path)
        records, end = draft.summary.records, len(draft.text)
        records.append(record._replace(path=draft.file.path))
        markdown = notes.format_exchange(record, items, records[0].at)
        draft.insert(end, blank_line_before(draft.text, end) + markdown)
        draft.count += 1
        self._newest[key, is_earlier] = draft
        return records[-1]

    def _begin(self, thread: str, at: datetime, items: list[Item], before: _Draft | None) -> _Draft:
        """A name ends in random letters, so that two machines never make the same one."""
        about = self._about
        # A title that is a question stays in that question's note, where `forget` finds it.
        inherited = before and not before.is_untitled and before.summary.title
        title = about.title or inherited or notes.title_for(items) or "Conversation"
        name = f"{at.date()} {notes.name_for(title)} ({new_key(5)})"
        path = f"{self._folder}/{at.year}/{name}.md"
        texts = {"title": title, "thread": thread, USER_PROPERTY: self._user}
        origin = {"source": about.source, "project": about.project}
        values: dict[str, object] = {TYPE_PROPERTY: CONVERSATION.name}
        values |= {name: protect_text(text) for name, text in (texts | origin).items() if text}
        values |= {"started_at": at, "last_at": at, "exchanges": 0, "copy": self._copy}
        if before:
            values["previous"] = f"[[{without_md(before.file.path)}|Earlier]]"
        text = format_properties(values)
        summary = Summary(path, load_properties(text), [])
        self._drafts[path] = _Draft(TextFile(path, "", "", Encoding()), text, summary, 0)
        return self._drafts[path]

    def _stored(
        self, key: str, record: Record, items: list[Item], carried: int
    ) -> tuple[Record, list[Item]]:
        """The record with these items' marks added, and the items as they are written: with paths
        for files, and each prompt's text only once."""
        prompts = [notes.without_id(item.mark) for item in items if item.role in PROMPTS]
        if prompts and key not in self._prompts:
            earlier = [[], *(marks for note in self._notes_of(key) for marks in note.prompts)]
            self._prompts[key] = set().union(*earlier), earlier[-1]
        seen, in_force = self._prompts.get(key, (set(), []))
        stored = []
        for position, item in enumerate(items):
            mark = notes.without_id(item.mark) if item.role in PROMPTS else ""
            if mark and (prompts == in_force or (position < carried and seen.issuperset(prompts))):
                continue
            if mark in seen:
                item = item._replace(text="", name=f"{notes.REPEATED} ({mark})")
            elif item.data is not None:
                suffix = _SAFE_SUFFIX.search(item.name)
                name = f"{record.id}-{len(record.marks) + position + 1}"
                name += suffix[0].lower() if suffix else ".bin"
                item = item._replace(path=f"{self._folder}/attachments/{name}")
                self._files[item.path] = item.data or b""
            stored.append(item)
        if any(item.role in PROMPTS for item in stored):
            self._prompts[key] = seen | {*prompts}, prompts
        marks = (notes.repeated_mark(item) or item.mark for item in stored)
        return record._replace(marks=(*record.marks, *marks)), stored


def _rounded(at: datetime) -> datetime:
    return with_offset(at).replace(microsecond=0)


def _time_of(exchange: list[Item], given: datetime | None) -> datetime | None:
    """Without ids, only a fraction of a second may tell two exchanges apart."""
    at = next((item.at for item in exchange if item.at), given)
    return at and (_rounded(at) if any(item.id for item in exchange) else with_offset(at))


def _corrected(record: Record, items: list[Item] | None) -> Record:
    """The record with the marks that its messages have now."""
    marks = tuple(item.mark for item in items or ())
    is_same = items is None or marks == tuple(map(notes.without_id, record.marks))
    return record if is_same else record._replace(marks=marks)
