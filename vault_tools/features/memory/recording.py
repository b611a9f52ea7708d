"""Adds messages to a user's conversation notes, as one commit that is safe to repeat."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache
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
from vault_tools.features.memory.conversations import items_by_id
from vault_tools.features.memory.plugin import CONVERSATION, CONVERSATIONS_FOLDER, USER_PROPERTY
from vault_tools.features.memory.repeats import (
    History,
    Repeat,
    asks_otherwise,
    exchanges_in,
    rest_after_ids,
)
from vault_tools.features.memory.threads import (
    Known,
    Summary,
    Threads,
    copy_id,
    thread_key,
    threads_of,
)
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


class Recorded(NamedTuple):
    addresses: list[str]  # of each exchange that was sent, but for the forgotten and deleted ones
    added: int  # exchanges that are new, or have grown
    known: int
    redacted: int = 0  # secrets that were kept out of the added ones


def record(
    vault: Vault,
    user: str,
    items: Sequence[Item],
    about: About,
    *,
    dry_run: bool = False,
    undoable: bool = True,
) -> Recorded:
    """Write the items that the user's conversations do not hold yet."""
    chat = about, [*map(fitting, exchanges_in(items))]
    return record_all(vault, user, [chat], dry_run=dry_run, undoable=undoable)


def fitting(exchange: list[Item]) -> list[Item]:
    """The exchange, unless it is too long for a note."""
    size = sum(len(item.text.encode(errors="replace")) for item in exchange)
    if size > MAX_EXCHANGE_BYTES:
        raise VaultError(
            f"an exchange of {size:,} bytes is too long for a note, so it was not recorded; "
            f"shorten it to {MAX_EXCHANGE_BYTES:,}"
        )
    return exchange


def record_all(
    vault: Vault,
    user: str,
    chats: Sequence[tuple[About, list[list[Item]]]],
    *,
    dry_run: bool,
    undoable: bool,
    was_imported: Callable[[list[Item]], bool] | None = None,
) -> Recorded:
    """Record the exchanges of several threads, which share none, as one commit.

    An import gives `was_imported`: such an exchange, if it is gone, was deleted by a person.
    """
    threads = threads_of(vault.root, user_folder(user))

    def plan(edit: Edit | None) -> _Recording:
        recording = _Recording(vault, user, threads, was_imported)
        for about, exchanges in chats:
            recording.add(about, exchanges)
        return recording.draft(edit) if edit else recording

    if vault.scope:
        vault.scope.guard(f"{user_folder(user)}/{CONVERSATIONS_FOLDER}/any.md", not dry_run)
    if dry_run:
        with threads.lock:
            return plan(None).result
    with vault.store.locked(), threads.lock:
        if not threads.notes:
            require_own_folder(vault.root, user)
        done = vault.edit(plan, "record", recorded=undoable)
        if done.drafts:
            threads.wrote(draft.summary for draft in done.drafts.values())
    return done.result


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
    file: TextFile
    text: str
    summary: Summary
    count: int  # of the exchanges that it has been given, which a person's deletion leaves
    values: dict[str, object] = field(default_factory=dict)


class _Recording:
    def __init__(
        self,
        vault: Vault,
        user: str,
        threads: Threads,
        was_imported: Callable[[list[Item]], bool] | None,
    ) -> None:
        self._vault, self._user, self._threads = vault, user, threads
        self._about, self._was_imported = About(), was_imported
        self._copy = copy_id(vault.root) if vault.root.exists() else ""
        self._notes_of = cache(threads.notes_of)
        self._files: dict[str, bytes] = {}
        # By thread, and apart for what is imported before its start: where the last one was put.
        self._newest: dict[tuple[str, bool], _Draft] = {}
        self._places: dict[tuple[str, bool], float] = {}
        self._prompts: dict[str, tuple[set[str], list[str]]] = {}
        self.drafts: dict[str, _Draft] = {}
        self.result = Recorded([], 0, 0)

    def add(self, about: About, given: list[list[Item]]) -> None:
        self._about = _redacted_about(about) if about.redact else about
        cleaned = [_redacted(each) if about.redact else (each, 0) for each in given]
        exchanges = [each for each, _ in cleaned]
        now = with_offset(about.at or self._vault.clock()).replace(microsecond=0)
        times = [
            next((with_offset(i.at).replace(microsecond=0) for i in each if i.at), now)
            for each in exchanges
        ]
        names = [self._about.thread or str(at.date()) for at in times]
        # A history that is sent whole may have begun before midnight.
        eve = (
            []
            if self._about.thread or not times
            else [str(max(times[0].date(), date(2, 1, 1)) - timedelta(1))]
        )
        keys = [*dict.fromkeys(map(thread_key, (*eve, *names)))]
        self._threads.refresh(keys)
        repeats = self._repeats(exchanges, keys, times)
        summaries = [note for key in keys for note in self._threads.notes_of(key)]
        is_resumed = self._was_imported and any(map(self._was_imported, given))
        if about.source and (is_resumed or self._threads.forgotten.keys() & keys):
            # A program sends its title again, though it may have been forgotten.
            title = next((n.title for n in summaries if n.title == self._about.title), None)
            self._about = self._about._replace(title=title)
        lost_until = max(
            (n.properties.time("last_at") or now for n in summaries if n.has_lost),
            default=None,
        )
        prompts: list[Item] = []
        last_repeat = max(repeats, default=0)
        for position, (items, at, name) in enumerate(zip(exchanges, times, names, strict=True)):
            known, rest = repeats.get(position) or (None, items)
            is_old = position < last_repeat or (
                items[-1].id and items[-1].at and lost_until and at <= lost_until
            )
            was_here = self._was_imported and self._was_imported(given[position])
            if known is None and (was_here or (repeats and lost_until and is_old)):
                rest = []  # A person deleted it.
            elif known is None and len(exchanges) == 1 and not any(i.role in ASKING for i in items):
                known = self._awaiting_reply(thread_key(name))
            if known and not known.path:
                rest = []
            if not rest:  # A caller may have changed the prompt at the head of a whole history.
                prompts = [item for item in items if item.role in PROMPTS] or prompts
            elif not (known and self._extend(known, rest)):
                has_own = any(item.role in PROMPTS for item in rest)
                known, prompts = (
                    self._append(
                        name,
                        at,
                        [*([] if has_own else prompts), *rest],
                        carried=0 if has_own else len(prompts),
                    ),
                    [],
                )
            addresses, added, old, redacted = self.result
            redacted += cleaned[position][1] if rest else 0
            addresses += [known.address] if known and known.path else []
            self.result = Recorded(addresses, added + bool(rest), old + (not rest), redacted)

    def _repeats(
        self, exchanges: list[list[Item]], keys: list[str], times: list[datetime]
    ) -> dict[int, Repeat]:
        threads, repeats = self._threads, {}
        for position, exchange in enumerate(exchanges):
            # A reply such as "Done." may have the same id, a counter, in another thread.
            named = [item for item in exchange if item.id]
            with_ids = (threads.with_message(i.mark, keys, i is named[0]) for i in reversed(named))
            known = next(filter(None, with_ids), None)
            if known and not asks_otherwise(exchange, known):
                repeats[position] = Repeat(known, rest_after_ids(exchange, known))
        if len(repeats) == len(exchanges):
            return repeats
        # Texts need not be compared where both sides have ids.
        if (
            all(each[0].id and each[0].role == "user" for each in exchanges)
            and all(note.has_ids for key in keys for note in threads.notes_of(key))
            and not any(key in threads.forgotten for key in keys)
        ):
            return repeats
        if len(exchanges) == 1:
            is_dated = bool(self._about.at or any(item.at for item in exchanges[0]))
            recent = self._recent(keys, times[0] if is_dated else None)
            is_whole = (
                bool(self._about.thread)
                and sum(len(n.records) for n in threads.notes_of(keys[0])) == 1
            )
            found = History(recent).lone(
                exchanges[0], times[0], is_dated=is_dated, is_whole=is_whole
            )
            return {0: found} if found else {}
        history = [known for key in keys for known in threads.exchanges_of(key)]
        aligned = History(history).align(exchanges)
        if not repeats and len(aligned) < min(len(history), len(exchanges)):
            # What `messages` gave has a person's corrections, which the marks do not.
            now = items_by_id(self._vault, (known.path for known in history if known.path))
            marks = {name: tuple(item.mark for item in items) for name, items in now.items()}
            changed = [
                k
                for k in history
                if k.record.id in marks
                and [m.partition(".")[0] for m in k.record.marks] != [*marks[k.record.id]]
            ]
            if changed:
                as_now = [
                    k._replace(record=k.record._replace(marks=marks[k.record.id]))
                    if k in changed
                    else k
                    for k in history
                ]
                aligned = History(as_now).align(exchanges) | aligned
        return aligned | repeats

    def _recent(self, keys: list[str], at: datetime | None = None) -> list[Known]:
        """The last exchanges of these threads, after those that have the time `at`."""
        summaries = [note for key in keys for note in self._threads.notes_of(key)]
        gone = {name for key in keys for name in self._threads.forgotten.get(key, ())}
        same = (Known(r, n.path) for n in summaries if at and at in n.times for r in n.times[at])
        last = [Known(record, note.path) for note in summaries for record in note.records[-2:]]
        last = sorted(last, key=lambda known: known.record.place)[-2:]
        found = [*(known for known in same if known not in last), *last]
        return [known for known in found if known.record.id not in gone]

    def _awaiting_reply(self, key: str) -> Known | None:
        """The thread's last exchange, if it ends with a question or in the midst of tool calls."""
        last = self._recent([key])[-1:]
        return (
            last[0]
            if last and last[0].record.marks[-1:] and last[0].record.marks[-1][0] not in "am"
            else None
        )

    def _open(self, summary: Summary) -> _Draft | None:
        """None unless this copy of the vault began the note, and it can be read to its end."""
        if summary.path not in self.drafts:
            file = summary.copy == self._copy and self._vault.store.read_optional(summary.path)
            if not file or file.encoding.codec != "utf-8":
                return None
            if file.digest != summary.digest:
                note = parse(file.text)
                if note.conflicts or notes.Reading(file.text, note).problems:
                    return None
                summary = Summary(file.path, note.properties, [*notes.records_in(file.text)])
            count = max(int(summary.properties.number("exchanges", 0) or 0), len(summary.records))
            copy = Summary(summary.path, dict(summary.values), [*summary.records])
            self.drafts[file.path] = _Draft(file, file.text, copy, count)
        return self.drafts[summary.path]

    def _extend(self, known: Known, items: list[Item]) -> bool:
        draft = self._open(self._threads.notes[known.path])
        old = draft and next((r for r in draft.summary.records if r.id == known.record.id), None)
        end = draft and re.search(rf"(?m)^\^{known.record.id}\b", draft.text)
        if not (draft and old and end) or len(draft.text) > MAX_NOTE_BYTES // 8:
            return False
        items = self._stored(draft.summary.key, old, items, 0)
        new = old._replace(marks=(*old.marks, *(self._mark(item) for item in items)))
        added = f"{notes.format_items(items)}\n\n" if items else ""
        text = draft.text[: end.start()] + _like(draft, added) + draft.text[end.start() :]
        draft.text = re.sub(rf"(?m)^<!-- exchange {old.id} .*-->", str(new), text)
        draft.summary.records[draft.summary.records.index(old)] = new
        return True

    def _append(self, thread: str, at: datetime, items: list[Item], carried: int) -> Known:
        key = thread_key(thread)
        summaries = self._notes_of(key)
        is_earlier = bool(self._was_imported and summaries and at < summaries[0].records[0].at)
        part, summaries = (key, is_earlier), [] if is_earlier else summaries
        if part not in self._places:
            gone = self._threads.forgotten.get(key, {}).values() if not is_earlier else ()
            used = (
                record.place[0] for record in (*(note.records[-1] for note in summaries), *gone)
            )
            self._places[part] = max(used, default=at.timestamp() - 1)
        record = Record(
            notes.new_key(9), max(0, int(self._places[part] + 1 - at.timestamp())), at, ()
        )
        self._places[part] = record.place[0]
        items = self._stored(key, record, items, carried)
        record = record._replace(marks=tuple(map(self._mark, items)))
        own = (self._open(note) for note in reversed(summaries) if note.copy == self._copy)
        draft = self._newest.get(part) or next(own, None)
        if draft is None or len(draft.text) > NOTE_SIZE:
            draft = self._begin(thread, at, items, draft)
        elif self._about.title and self._about.title != draft.summary.title and _is_untitled(draft):
            draft.values["title"] = protect_text(self._about.title)
        started = draft.summary.records[0].at if draft.summary.records else at
        markdown = blank_line_before(draft.text, len(draft.text)) + notes.format_exchange(
            record, items, started
        )
        draft.text, draft.count, self._newest[part] = (
            draft.text + _like(draft, markdown),
            draft.count + 1,
            draft,
        )
        draft.summary.records.append(record)
        return Known(record, draft.file.path)

    def _begin(self, thread: str, at: datetime, items: list[Item], before: _Draft | None) -> _Draft:
        """A name ends in random letters, so that two machines never make the same one."""
        about = self._about
        # A title that is a question stays in that question's note, where `forget` finds it.
        inherited = before and not _is_untitled(before) and before.summary.title
        title = about.title or inherited or notes.title_for(items) or "Conversation"
        name = f"{at.date()} {notes.name_for(title)} ({notes.new_key(5)})"
        path = f"{user_folder(self._user)}/{CONVERSATIONS_FOLDER}/{at.year}/{name}.md"
        texts = {
            "title": title,
            "thread": thread,
            USER_PROPERTY: self._user,
            "source": about.source,
            "project": about.project,
        }
        values: dict[str, object] = {TYPE_PROPERTY: CONVERSATION.name}
        values |= {name: protect_text(text) for name, text in texts.items() if text}
        values |= {"started_at": at, "last_at": at, "exchanges": 0, "copy": self._copy}
        if before:
            values["previous"] = f"[[{without_md(before.file.path)}|Earlier]]"
        text = format_properties(values)
        summary = Summary(path, load_properties(text), [])
        self.drafts[path] = _Draft(TextFile(path, "", "", Encoding()), text, summary, 0)
        return self.drafts[path]

    def _stored(self, key: str, record: Record, items: list[Item], carried: int) -> list[Item]:
        """The items as they are written: with paths for files, and each prompt's text only once."""
        prompts = [item.mark.partition(".")[0] for item in items if item.role in PROMPTS]
        if prompts and key not in self._prompts:
            earlier = [marks for note in self._threads.notes_of(key) for marks in note.prompts]
            self._prompts[key] = (
                {mark for marks in earlier for mark in marks},
                earlier[-1] if earlier else [],
            )
        seen, in_force = self._prompts.get(key, (set(), []))
        stored = []
        for position, item in enumerate(items):
            mark = item.mark.partition(".")[0] if item.role in PROMPTS else ""
            if mark and (prompts == in_force or (position < carried and seen.issuperset(prompts))):
                continue
            if mark in seen:
                item = item._replace(text="", name=f"{notes.REPEATED} ({mark})")
            elif item.data is not None:
                suffix = _SAFE_SUFFIX.search(item.name)
                name = f"{record.id}-{len(record.marks) + position + 1}"
                name += suffix[0].lower() if suffix else ".bin"
                item = item._replace(
                    path=f"{user_folder(self._user)}/{CONVERSATIONS_FOLDER}/attachments/{name}"
                )
                self._files[item.path] = item.data or b""
            stored.append(item)
        if any(item.role in PROMPTS for item in stored):
            self._prompts[key] = seen | {*prompts}, prompts
        return stored

    @staticmethod
    def _mark(item: Item) -> str:
        return notes.repeated_mark(item) or item.mark

    def draft(self, edit: Edit) -> "_Recording":
        for path, content in self._files.items():
            edit.create_file(path, content)
        for path, draft in self.drafts.items():
            if draft.text == draft.file.text:
                continue
            last = format_time(max(record.at for record in draft.summary.records))
            end = draft.text.index("\n---", 3) + 4
            head = re.sub(r"(?m)^last_at:[^\r\n]*", f"last_at: {last}", draft.text[:end])
            head = re.sub(r"(?m)^exchanges:[^\r\n]*", f"exchanges: {draft.count}", head)
            text = set_properties(head + draft.text[end:], draft.values, path)
            draft.summary.values.update(draft.values, last_at=last, exchanges=draft.count)
            # Each message was made inert as it was written, so the note need not be parsed.
            draft.summary.digest = edit.put_unchecked(draft.file, text)
        self.drafts = {path: draft for path, draft in self.drafts.items() if draft.summary.digest}
        return self


def _like(draft: _Draft, markdown: str) -> str:
    return with_newlines(markdown, newline_of(draft.text))


def _is_untitled(draft: _Draft) -> bool:
    heading = re.search(r"(?m)^## .*", draft.text)
    return bool(heading and notes.heading_title(heading[0]) == draft.summary.title)
