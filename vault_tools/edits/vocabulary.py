"""Counts and renames the tags and property names of a whole vault."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import accumulate

from vault_tools.bases.dates import parse_date
from vault_tools.bases.definition import Role, Source
from vault_tools.bases.files import declared_types
from vault_tools.bases.values import is_under_tag, tag_key
from vault_tools.core.errors import ConflictError, NotFoundError, VaultError, warn
from vault_tools.core.paths import PROPERTY_TYPES, fold
from vault_tools.core.wording import count, nearest
from vault_tools.documents.doctype import TYPE_PROPERTY, declared_type
from vault_tools.documents.ids import LAST_IDS
from vault_tools.edits.mentions import Renaming, changed_views, follow
from vault_tools.edits.old_names import property_finder, tag_finder
from vault_tools.edits.records import LeftBehind, OldName, PropertyCount, RenameResult, TagCount
from vault_tools.edits.relinking import MOST_SHOWN, OutOfScopeError, Relinker
from vault_tools.index.view import View
from vault_tools.markdown.front_matter import InvalidYaml, find_block
from vault_tools.markdown.inline import TAG_NAME
from vault_tools.markdown.note import Note
from vault_tools.markdown.splices import Splice, apply_splices
from vault_tools.markdown.yaml_spans import Located, scalars

_JSON_TEXT = r'"(?:[^"\\]|\\.)*"'
_TYPE_ENTRY = re.compile(rf"(,\s*)?({_JSON_TEXT})\s*:\s*{_JSON_TEXT}(?=(\s*,\s*)?)")
_KINDS: dict[type, str] = {
    bool: "checkbox", int: "number", float: "number", list: "list", dict: "object", str: "text",
}  # fmt: skip


def count_tags(view: View) -> list[TagCount]:
    """The commonest first, each in its commonest spelling."""
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    notes: Counter[str] = Counter()
    for _, note in view.notes():
        notes.update({tag_key(tag.name) for tag in note.tags})
        for tag in note.tags:
            spellings[tag_key(tag.name)][tag.name] += 1
    return [
        TagCount(spellings[key].most_common(1)[0][0], notes[key], spellings[key].total())
        for key in sorted(notes, key=lambda key: (-notes[key], key))
    ]


def count_properties(view: View, is_exempt: Callable[[str], bool]) -> list[PropertyCount]:
    """The values in templates are placeholders, and so have no say in the types."""
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path in view.files:
        for key, value in view.properties(path).items():
            spellings[fold(key)][key] += 1
            if value not in (None, "") and not is_exempt(path):
                is_date = isinstance(value, str) and parse_date(value)
                kinds[fold(key)]["date" if is_date else _KINDS[type(value)]] += 1
    declared = declared_types(view.root)
    counts = []
    for key, spelt in sorted(spellings.items(), key=lambda item: (-item[1].total(), item[0])):
        name, types = spelt.most_common(1)[0][0], dict(kinds[key].most_common())
        counts.append(PropertyCount(name, spelt.total(), types, len(types) > 1, declared.get(key)))
    return counts


def plan_tag_rename(relinker: Relinker, old: str, new: str) -> RenameResult:
    from vault_tools.bases.references import renaming_tag

    old, new = _tag_name(old), _tag_name(new)
    depth = old.count("/") + 1

    def rename(text: str) -> str:
        if not is_under_tag(name := text.strip().removeprefix("#"), old):
            return text
        return text.replace(name, "/".join([new, *name.split("/")[depth:]]), 1)

    def in_property(scalar: Located) -> str:
        is_tag = not scalar.is_key and len(scalar.place) <= 2 and _key_of(scalar) == "tags"
        is_valid = re.fullmatch(f"#?{TAG_NAME}", scalar.value.strip())
        return rename(scalar.value) if is_tag and is_valid else scalar.value

    names, expected = set[str](), {}
    for path, note in relinker.view.notes():
        names.update(tag_key(tag.name) for tag in note.tags if relinker.shows(path))
        if any(rename(tag.name) != tag.name for tag in note.tags):
            text = relinker.read(path).text
            splices = [*_in_properties(path, text, in_property), *_in_text(text, note, rename)]
            relinker.splice(path, splices)
            expected[path] = [rename(tag.name) for tag in note.tags]
    in_card, find = partial(_in_text, rename=rename), tag_finder(old, rename)
    renaming = Renaming([old], lambda _: renaming_tag(rename), find, in_card)
    left = follow(relinker, renaming, relinker.view.files)
    if not (relinker.places or left or any(is_under_tag(name, old) for name in names)):
        raise _not_found("tag", old, names)
    for path, tags in expected.items():
        if [tag.name for tag in relinker.revise(path).after.tags] != tags:
            raise VaultError(
                f"not done, as #{new} would not be read as that tag in {path}; choose another name"
            )
    return _drafted(relinker, old, new, left, None)


def _tag_name(typed: str) -> str:
    name = str(typed).strip().removeprefix("#").strip("/")
    if not re.fullmatch(TAG_NAME, name) or name.isdecimal():
        raise VaultError(
            f"{typed!r} cannot be a tag; use letters, digits, _, - and /, and not digits alone"
        )
    return name


def _in_text(text: str, note: Note, rename: Callable[[str], str]) -> Iterator[Splice]:
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    for name, line, column in note.tags:
        start = line_starts[line - 1] + column
        if start > note.body_start and rename(name) != name:
            yield Splice(start, start + len(name), rename(name))


def _key_of(scalar: Located) -> str:
    return fold(str(scalar.place[0])) if scalar.place else ""


def _in_properties(path: str, text: str, change: Callable[[Located], str]) -> list[Splice]:
    start, end, _ = find_block(text) or (0, 0, 0)
    source = text[start:end]
    try:
        found = scalars(source)
    except InvalidYaml:
        return []  # `_drafted` warns of it.
    changes = {s: [Splice(0, len(s.value), new)] for s in found if (new := change(s)) != s.value}
    return Source(source, start).respelt(changes, path, "note")


def plan_property_rename(relinker: Relinker, old: str, new: str) -> RenameResult:
    """Rename a property in notes, bases and `types.json`, except where a program depends on it."""
    old, new, view = _property_name(old), _property_name(new), relinker.view

    def is_programs(path: str) -> bool:
        doc_type = view.doc_type(path)
        if doc_type is None or not doc_type.written_by:
            declared = view.catalog.covering("", declared_type(view.properties(path)))
            return declared is not None and declared.depends_on(old)
        return doc_type.depends_on(old) or doc_type.depends_on(new) or fold(old) == LAST_IDS

    def in_property(scalar: Located) -> str:
        is_old = scalar.is_key and len(scalar.place) == 1 and _key_of(scalar) == fold(old)
        return new if is_old else scalar.value

    keys = {path: [*map(fold, view.properties(path))] for path in view.files}
    holders = [path for path, names in keys.items() if fold(old) in names]
    passed_over = set(filter(is_programs, holders))
    holders = [path for path in holders if path not in passed_over]
    if not all(map(relinker.shows, holders)):
        raise OutOfScopeError
    if both := [p for p in holders if sum(k in (fold(old), fold(new)) for k in keys[p]) > 1]:
        raise ConflictError(
            f'not done, as "{old}" and "{new}" both stand in {count(len(both), "note")}; '
            "remove one of the two there first:\n  " + "\n  ".join(both[:MOST_SHOWN])
        )
    for path in holders:
        relinker.splice(path, _in_properties(path, relinker.read(path).text, in_property))
    if passed_over and not holders and (shown := sorted(filter(relinker.shows, passed_over))):
        return RenameResult(old, new, [], 0, passed_over=tuple(shown))
    is_still_used, types = bool(passed_over), declared_types(view.root)
    left = _rename_elsewhere(relinker, old, new, passed_over)
    left = [each for each in left if each.path not in passed_over or each.kind != "base"]
    is_declared = fold(old) in types
    if not (holders or relinker.places or left or is_declared):
        raise _not_found("property", old, {k for p in keys if relinker.shows(p) for k in keys[p]})
    new_types = {fold(new): types[fold(old)], **types} if is_declared else None
    result = _drafted(relinker, old, new, left, new_types)
    if is_declared and _rename_type(relinker, old, new, keep_old=is_still_used):
        result.changed.insert(0, PROPERTY_TYPES)
    return result._replace(passed_over=tuple(sorted(filter(relinker.shows, passed_over))))


def _rename_elsewhere(
    relinker: Relinker, old: str, new: str, passed_over: set[str]
) -> list[LeftBehind]:
    """Gives what `follow` gives. A base that lists a program's notes joins `passed_over`."""
    from vault_tools.bases.references import renaming_property

    view, rename = relinker.view, renaming_property(old, new)
    names = [re.escape(name) for name, kind in view.catalog.by_name.items() if kind.depends_on(old)]
    sign = "[=!]=" if fold(old) == TYPE_PROPERTY else "=="
    picks_type = re.compile(rf"{TYPE_PROPERTY}\W*{sign}\W*(?:{'|'.join(names)})[\\\"']", re.I)

    def rewriter_for(path: str) -> Callable[[Role, str], Iterator[Splice]]:
        def leave(role: Role, text: str) -> Iterator[Splice]:
            passed_over.update(path for _ in rename(role, text))
            return iter(())

        return leave if names and picks_type.search((view.read(path) or [""])[0]) else rename

    return follow(relinker, Renaming([old], rewriter_for, property_finder(old, new)), view.files)


def _property_name(typed: str) -> str:
    name = typed.strip() if isinstance(typed, str) else ""
    if not name or not name.isprintable() or len(name) > 200:
        raise VaultError(f"{typed!r:.60} cannot name a property; give one short line of text")
    return name


def _rename_type(relinker: Relinker, old: str, new: str, *, keep_old: bool) -> bool:
    """Give `new` the type of `old` in `types.json`, unless it has one. True if the file changes."""
    file = relinker.store.read(PROPERTY_TYPES)
    entries = {fold(json.loads(entry[2])): entry for entry in _TYPE_ENTRY.finditer(file.text)}
    if (entry := entries.get(fold(old))) is None:
        return False
    name = json.dumps(new, ensure_ascii=False)
    if keep_old:
        if fold(new) in entries:
            return False
        copy = f", {name}{file.text[entry.end(2) : entry.end()]}"
        splice = Splice(entry.end(), entry.end(), copy)
    elif entries.get(fold(new), entry) is entry:
        splice = Splice(*entry.span(2), name)
    else:
        splice = Splice(entry.start(), entry.end() if entry[1] else entry.end(3), "")
    return relinker.edit.put_unchecked(file, apply_splices(file.text, [splice])) != file.digest


def _not_found(kind: str, name: str, known: Collection[str]) -> NotFoundError:
    near = nearest(fold(name), sorted(known))
    way_out = f'did you mean "{near}"?' if near else f"see `vault-tools {kind} list`"
    return NotFoundError(f'no note or base has the {kind} "{name}"; {way_out}')


def _drafted(
    relinker: Relinker, old: str, new: str, left: list[LeftBehind], types: dict[str, str] | None
) -> RenameResult:
    changed = sorted(relinker.draft())
    skipped = {*filter(relinker.shows, relinker.view.unreadable)}
    skipped.update(each.path for each in left if each.kind == "property")
    if skipped:
        warn(
            f'"{old}" may remain in {count(len(skipped), "file")} whose text, properties or tags '
            "cannot be read: " + ", ".join(sorted(skipped)[:MOST_SHOWN])
        )
    names, views = [OldName(*each) for each in left], changed_views(relinker, types)
    return RenameResult(old, new, changed, relinker.places, left_behind=names, changed_views=views)
