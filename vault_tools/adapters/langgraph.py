"""LangGraph's long-term store, with a note for each item."""

import asyncio
import json
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from typing import Any

from vault_tools.adapters.plugin import STORE_ITEM, own_folder
from vault_tools.core.clock import with_offset
from vault_tools.core.errors import DocumentIOError, VaultError, warn
from vault_tools.core.paths import folder_of, name_problem, portable_name
from vault_tools.documents.doctype import TYPE_PROPERTY, declared_type
from vault_tools.documents.document import to_json
from vault_tools.documents.edit import Edit
from vault_tools.index.lookup import SearchIndex
from vault_tools.index.sections import RowGroup, SearchSection
from vault_tools.index.text import with_search_index
from vault_tools.index.view import Select, View
from vault_tools.markdown.elements import Fence, read_elements
from vault_tools.markdown.escaping import escape_inline, fence, unescape_inline
from vault_tools.markdown.note import Note
from vault_tools.markdown.property_edits import format_properties, remove_property, set_properties
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.markdown.splices import Splice, apply_splices
from vault_tools.retrieval.query import plain_query
from vault_tools.retrieval.ranking import rank
from vault_tools.storage.files import digest_of
from vault_tools.vault.vault import Vault, as_vault

try:
    from langgraph.store import base, memory
except ModuleNotFoundError as error:
    raise ImportError('VaultStore needs an extra: pip install ".[langgraph]" in a clone') from error

Namespace = tuple[str, ...]
_Scored = Iterable[tuple[str, float | None]]  # paths

# Windows leaves 260 characters for a whole path. The properties hold the names in full.
_MOST_FOLDERS, _LONGEST_NAME = 3, 36
_UNDATED = datetime.fromtimestamp(0, UTC)
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class VaultStore(base.BaseStore):
    """A LangGraph store that keeps each item as a note in `folder` of a vault.

    `vault` is a `Vault`, or the root of one. Use `get`, `put`, `search` and `delete` as with any
    store. A search ranks by words, and needs no embeddings.
    """

    def __init__(self, vault: str | os.PathLike[str], folder: str | os.PathLike[str]) -> None:
        self.vault: Vault = as_vault(vault)
        self.folder = own_folder(self.vault, folder)

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Run store operations, and give a result for each.

        Reads see the store as it was before the batch. Its writes are one commit.
        """
        ops = list(ops)
        results = [self._read(op) for op in ops]
        puts = {(tuple(op.namespace), op.key): op for op in ops if isinstance(op, base.PutOp)}
        if puts:
            annotated = self.vault.edit(
                lambda edit: self._draft(edit, puts.values()), "store items", keep_links=True
            )
            for path in annotated:
                self.vault.delete(path, force=True)
        return results

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Run `batch` in a thread."""
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: base.Op) -> base.Result:
        if isinstance(op, base.PutOp):
            return None
        with self.vault.reading() as view:
            if isinstance(op, base.GetOp):
                copies = self._copies(view, op.namespace, op.key)
                return _item_at(view, copies[0]) if copies else None
            if isinstance(op, base.SearchOp):
                return self._search(view, op)
            if isinstance(op, base.ListNamespacesOp):
                # LangGraph's own store does the matching, over one item for each namespace.
                outline, heads = memory.InMemoryStore(), self._under(view, ()).values()
                outline.batch(base.PutOp(head.namespace, "", {}) for head in heads)
                return outline.batch([op])[0]
        raise VaultError(f"{op!r:.60} is no operation of a store; give a GetOp, PutOp or the like")

    def _folder_for(self, namespace: Namespace) -> str:
        return "/".join((self.folder, *map(_file_name, namespace[:_MOST_FOLDERS])))

    def _head(self, view: View, path: str, prefix: Namespace) -> base.Item | None:
        """A note may be renamed. In another folder, it may be the item of another store."""
        head = _head_of(view.note(path))
        is_ours = head and folder_of(path) == self._folder_for(head.namespace)
        return head if head and is_ours and head.namespace[: len(prefix)] == prefix else None

    def _copies(self, view: View, namespace: Namespace, key: str) -> list[str]:
        """The paths of an item, several if a person has copied the note. The first counts."""
        folder = self._folder_for(namespace)
        found = view.find(Select(keyed=((_identities, (folder, tuple(namespace), key)),)))
        usual = f"{folder}/{_file_name(key)}.md"
        if not found and (note := view.note(usual)) and note.invalid_properties:
            raise DocumentIOError(f"the properties of {usual} are not valid YAML; mend them")
        return sorted((entry.path for entry in found), key=lambda path: path != usual)

    def _under(self, view: View, prefix: Namespace) -> dict[str, base.Item]:
        """By path, in the order of their first `put`, with the items of a namespace together."""
        found = view.find(Select(STORE_ITEM, self._folder_for(prefix)))
        heads = [(path, head) for path, _ in found if (head := self._head(view, path, prefix))]
        grouped: dict[Namespace, dict[str, base.Item]] = {}
        for path, head in sorted(heads, key=lambda pair: pair[1].created_at):
            grouped.setdefault(head.namespace, {})[path] = head
        return {path: head for group in grouped.values() for path, head in group.items()}

    def _search(self, view: View, op: base.SearchOp) -> list[base.SearchItem]:
        prefix, wanted = tuple(op.namespace_prefix), (op.filter or {}).items()
        if min(op.offset, op.limit) < 0:
            raise VaultError("a search's limit and offset cannot be negative")

        def items(scored: _Scored) -> Iterator[base.SearchItem]:
            for path, score in scored:
                head = self._head(view, path, prefix)
                if head is None or path != self._copies(view, head.namespace, head.key)[0]:
                    continue
                try:
                    item = _item_at(view, path)
                except DocumentIOError as error:
                    warn(f"an item is left out: {error}")
                    continue
                if item and all(_fits(item.value.get(key), each) for key, each in wanted):
                    yield base.SearchItem(**item.dict(), score=score)

        def page(scored: _Scored) -> list[base.SearchItem]:
            return [*islice(items(scored), op.offset, op.offset + op.limit)]

        if not (op.query and op.query.strip()):
            return page((path, None) for path in self._under(view, prefix))
        query = plain_query(op.query, language=self.vault.settings.language)
        inside, now = self._folder_for(prefix) + "/", with_offset(self.vault.clock())

        def best(index: SearchIndex) -> list[base.SearchItem]:
            ranked = rank(index, query, now, lambda place: place.path.startswith(inside))
            return page((found.place.path, found.score) for found in ranked)

        if not query.words:
            return []
        return with_search_index(view, [_Values(self.folder)], self.vault.indexing, best)

    def _draft(self, edit: Edit, puts: Iterable[base.PutOp]) -> list[str]:
        """Gives the notes that go to the trash instead, since a person has written in them."""
        with self.vault.reading() as view:
            found = [(op, self._copies(view, op.namespace, op.key)) for op in puts]
        annotated, drafted, start = [], set[str](), with_offset(self.vault.clock())
        for position, (op, copies) in enumerate(found):
            # The times keep the order of a batch.
            now = (start + timedelta(microseconds=position)).isoformat()
            if op.value is None:
                for path in copies:
                    document = edit.open(path, STORE_ITEM)
                    body = document.text[document.note.body_start :]
                    block = _block_in(body, 0)
                    if block and not (body[: block.span[0]] + body[block.span[1] :]).strip():
                        edit.delete(path)
                    else:
                        annotated.append(path)
            elif copies:
                _update(edit, copies[0], op, now)
            else:
                path = self._free_path(op, drafted)
                drafted.add(path)
                edit.create(path, _new_note(op, now), STORE_ITEM)
        return annotated

    def _free_path(self, op: base.PutOp, drafted: set[str]) -> str:
        stem = f"{self._folder_for(op.namespace)}/{_file_name(op.key)}"
        paths = (f"{stem} ({number}).md" if number > 1 else f"{stem}.md" for number in count(1))
        with self.vault.index.lock:
            named_like = View(self.vault.index).resolver.candidates
            return next(
                path
                for path in paths
                if path not in drafted
                and not self.vault.store.exists(path)
                and path.lower() not in map(str.lower, named_like(path))
            )


def _file_name(label: str) -> str:
    """Only a name that every disk tells from every other stands as it is."""
    if re.fullmatch(rf"[a-z0-9_ -]{{1,{_LONGEST_NAME}}}", label) and not name_problem(label):
        return label
    seal = digest_of(label.encode(errors="surrogatepass"))[:8]
    words = " ".join(re.findall(r"[^\W_]+", label))
    return f"{portable_name(words, _LONGEST_NAME - 9)}~{seal}"


def _head_of(note: Note | None) -> base.Item | None:
    """An item without its value, as the vault's index knows it."""
    if note is None or declared_type(note.properties) != STORE_ITEM.name:
        return None
    properties = PropertyReader(note.properties)
    namespace = tuple(map(unescape_inline, properties.texts("namespace")))
    key = unescape_inline(properties.text("key") or "")
    created = with_offset(properties.time("created_at") or _UNDATED)
    updated = with_offset(properties.time("updated_at") or created)
    return base.Item(namespace=namespace, key=key, value={}, created_at=created, updated_at=updated)


def _identities(view: View, path: str) -> list[tuple[str, Namespace, str]]:
    head = _head_of(view.note(path))
    return [(folder_of(path), head.namespace, head.key)] if head else []


def _block_in(text: str, start: int) -> Fence | None:
    fences = (each for each in read_elements(text, start) if isinstance(each, Fence))
    return next((each for each in fences if each.language.lower() == "json"), None)


def _value_in(path: str, text: str, note: Note) -> dict[str, Any]:
    block = _block_in(text, note.body_start)
    try:
        value = json.loads(block.text) if block else None
    except (ValueError, RecursionError) as error:
        raise DocumentIOError(f"the json block of {path} is invalid ({error}); mend it") from None
    if not isinstance(value, dict):
        raise DocumentIOError(f"{path} has no json block with an object; put one back")
    return value


def _item_at(view: View, path: str) -> base.Item | None:
    text, note, _ = view.read(path) or ("", None, "")
    item = _head_of(note)
    if item and note:
        item.value = _value_in(path, text, note)
    return item


def _block_for(op: base.PutOp) -> str:
    if not isinstance(op.value, Mapping):
        raise VaultError(f"an item's value must be a dict, not {op.value!r:.40}")
    return fence(to_json(dict(op.value), indent=2), "json")


def _searched(op: base.PutOp) -> dict[str, object]:
    return {} if op.index is None else {"searched": [*map(escape_inline, op.index or ())]}


def _new_note(op: base.PutOp, now: str) -> str:
    properties = {
        TYPE_PROPERTY: STORE_ITEM.name,
        "namespace": [*map(escape_inline, op.namespace)],
        "key": escape_inline(op.key),
        "created_at": now,
        "updated_at": now,
    }
    return f"{format_properties(properties | _searched(op))}\n{_block_for(op)}\n"


def _update(edit: Edit, path: str, op: base.PutOp, now: str) -> None:
    """What a person has added around the value stays."""
    document = edit.open(path, STORE_ITEM)
    text, new = document.text, _block_for(op)
    if block := _block_in(text, document.note.body_start):
        start, end = block.span[:2]
        splice = Splice(start, start + len(text[start:end].rstrip()), new)
    else:
        splice = Splice(len(text), len(text), f"\n\n{new}\n")
    text = apply_splices(text, [splice])
    text = set_properties(text, {"updated_at": now, **_searched(op)}, path)
    edit.replace(document, remove_property(text, "searched", path) if op.index is None else text)


@dataclass(frozen=True)
class _Values:
    """For the text index: an item is one row, of its key and what its value says."""

    folder: str

    def groups(self, view: View, path: str, text: str, note: Note) -> list[RowGroup]:
        head, properties = _head_of(note), PropertyReader(note.properties)
        if head is None:
            return []
        try:
            value = _value_in(path, text, note)
        except DocumentIOError as error:
            warn(f"an item is left out: {error}")
            return []
        words = [head.key, *_words_in(value)]
        if "searched" in properties:
            fields = map(unescape_inline, properties.texts("searched"))
            texts = (found for field in fields for found in base.get_text_at_path(value, field))
            words = [word for found in texts for word in _words_in(_unpacked(found))]
        body = "\n".join(words).encode(errors="replace").decode()
        return [RowGroup([SearchSection(body=body)] if words else [], head.updated_at)]


def _unpacked(text: str) -> object:
    """LangGraph gives a list or a dict as JSON, whose escapes would spoil its words."""
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text.startswith(("{", "[")) else text
    return text


def _words_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _words_in(each)
    elif value is not None:
        yield str(value)


def _fits(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple):
        is_as_long = isinstance(value, list) and len(value) == len(wanted)
        return is_as_long and all(map(_fits, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, *condition) for condition in wanted.items())
    return isinstance(value, dict) and all(_fits(value.get(k), v) for k, v in wanted.items())


def _compares(value: Any, sign: str, other: Any) -> bool:
    if sign in ("$eq", "$ne"):
        return bool(value == other) == (sign == "$eq")
    if sign not in _ORDERINGS:
        raise ValueError(f"a filter has no {sign}; use $eq, $ne, {', '.join(_ORDERINGS)}")
    ordered: Callable[[Any, Any], bool] = _ORDERINGS[sign]
    try:
        return ordered(float(value), float(other))
    except (TypeError, ValueError, OverflowError):
        return isinstance(value, str) and isinstance(other, str) and ordered(value, other)
