"""What `resolve` does with facts and conversations that two copies of the vault changed."""

import re
from itertools import pairwise

from vault_tools.core.clock import format_time, parse_time
from vault_tools.core.paths import fold, is_note, user_of
from vault_tools.documents.document import Document
from vault_tools.documents.merging import Files, Parts, Sides, merged_note, merged_parts
from vault_tools.documents.statements import EXPIRES, SUPERSEDES, UNTIL
from vault_tools.features.memory import conversation_note as notes
from vault_tools.features.memory.facts import new_id
from vault_tools.features.memory.plugin import FACTS
from vault_tools.markdown.scanner import parse

_FIRST_LINE = re.compile(r"\A(\S+[ \t]+)(?:~~)?(.*?)(?:~~)?([ \t]+\^[\w-]+\s*)\Z", re.DOTALL)
_STRUCK = r"\1~~\2~~\3"


def align_facts(sides: Sides) -> None:
    """Give this side's fact a new id if the other side gave that id to another."""

    def facts(path: str, side: Files) -> dict[str, object]:
        passages = sides.document(path, side.get(path)).passages()
        return {p.fragment: (p.text, p.at) for p in passages if p.fragment and p.text}

    for path in (sides.this.keys() & sides.other.keys()) - sides.edited:
        if sides.catalog.type_at(path) is not FACTS:
            continue
        base, mine, theirs = (facts(path, side) for side in (sides.base, sides.this, sides.other))
        for old in (mine.keys() & theirs.keys()) - base.keys():
            if mine[old] != theirs[old]:
                new = f"^{new_id(' '.join((*mine, *theirs)))}"
                sides.moves[f"{path}#{old}"] = f"{path}#{new}"
                own = rb"(?m)(?<=[ \t])%b(?=[ \t\r]*$)" % re.escape(old).encode()
                sides.this[path] = re.sub(own, new.encode(), sides.this[path])


def merge_facts(base: Document, this: Document, other: Document) -> str:
    """Keep the facts of both sides. Of those with one key, each ends where the next begins."""
    text = merged_note(base, this, other, _either_fact)
    merged = other._replace(file=other.file._replace(text=text), note=parse(text))
    keyed = (each for each in merged.passages() if each.key and each.fragment)
    dated = [(each.at, each.span, each) for each in keyed if each.at and each.span]
    dated.sort(key=lambda row: (fold(row[2].key).split(), *row[:2]))
    changed: dict[tuple[int, int], Parts] = {}
    for (_, span, earlier), (at, next_span, later) in pairwise(dated):
        is_overlapping = not earlier.until or earlier.until > at
        if is_overlapping and fold(earlier.key).split() == fold(later.key).split():
            old, new = (changed.setdefault(s, _details(text[slice(*s)])) for s in (span, next_span))
            old[""] = _FIRST_LINE.sub(_STRUCK, old[""])
            old[UNTIL] = f"  - **{UNTIL}:** {format_time(at)}\n"
            listed = new.get(SUPERSEDES, "").rstrip()
            start = f"{listed}," if listed else f"  - **{SUPERSEDES}:**"
            if earlier.fragment not in start:
                new[SUPERSEDES] = f"{start} [[#{earlier.fragment}]]\n"
    for (first, end), lines in sorted(changed.items(), reverse=True):
        text = text[:first] + "".join(lines.values()) + text[end:]
    return text


def _details(fact: str) -> Parts:
    """A fact's lines by their labels, and its first under none."""
    lines: Parts = {}
    for line in re.findall(r".*\S.*\n?", fact):
        label = "".join(re.findall(r"\*\*(\w+):\*\*", line)[:1]) if lines else ""
        lines[line if label in lines else label] = line
    return lines


def _either_fact(key: str, *versions: str) -> str | None:
    def either_line(label: str, was: str, *lines: str) -> str | None:
        if label in (UNTIL, EXPIRES):
            times = [(t, x) for x in lines if (t := parse_time(x.split()[-1]))]
            return (min if label == UNTIL else max)(times)[1] if times else None
        struck = {_FIRST_LINE.sub(_STRUCK, line) for line in lines}
        return lines[1] if label else struck.pop() if len(struck) == 1 else None

    if not key.startswith("^"):
        return max(versions) if key == "last_ids" else None
    was, mine, theirs = map(_details, versions)
    return "".join(merged_parts(was, mine, theirs, either_line))


def align_conversations(sides: Sides) -> None:
    """A note that one side renamed is known by its exchanges, and keeps the new name."""

    def ids(path: str, files: Files) -> set[str]:
        text = files[path].decode(errors="replace") if is_note(path) else ""
        return {f"{user_of(path)} {record.id}" for record in notes.records_in(text)}

    both = (sides.this, sides.other)
    added = [{i: p for p in side.keys() - sides.base.keys() for i in ids(p, side)} for side in both]
    for path in [*sides.base]:
        held = ids(path, sides.base)
        places = [
            path if path in side else next((new[i] for i in sorted(held) if i in new), path)
            for side, new in zip(both, added, strict=True)
        ]
        place = places[0] if places[1] == path else places[1]
        for side, old in zip((*both, sides.base), (*places, path), strict=True):
            side.update({place: side.pop(old)} if old in side else {})


def merge_conversation(base: Document, this: Document, other: Document) -> str:
    """Keep the exchanges and remarks of both sides, and what a person corrected."""
    was, mine, theirs = (
        {f"^{each.record.id}": each for each in notes.Reading(n.text, n.note).exchanges}
        for n in (base, this, other)
    )

    def choose(key: str, _: str, *texts: str) -> str | None:
        if key in mine and key in theirs:
            rows = [(mine[key], texts[0]), (theirs[key], texts[1])]
            for (old, old_text), (new, text) in (rows, rows[::-1]):
                gained = len(new.record.marks) - len(old.record.marks)
                is_newer = gained > 0 or (gained == 0 and not _is_as_written(new, text))
                if is_newer and _is_as_written(old, old_text):
                    return text
        if key in ("last_at", "started_at", "exchanges"):
            return max(texts)
        return texts[1] if key in ("title", "previous") else None

    # An exchange that one side took a new title from stays for now: erasing it renames the note.
    titles = {n.note.properties.get("title") for n in (this, other)}
    titles.discard(base.note.properties.get("title"))
    keep = [key for key, each in was.items() if notes.title_for(each.items) in titles]
    text = merged_note(base, this, other, choose, keep=keep)
    total = len(notes.records_in(text))
    return re.sub(r"(?m)^exchanges:.*", f"exchanges: {total}", text, count=1)


def _is_as_written(exchange: notes.Exchange, text: str) -> bool:
    """Whether nobody has edited it, as far as the marks of its messages tell."""
    marks, items = exchange.record.marks, exchange.items
    said = (m.startswith(item.mark) for m, item in zip(marks, items, strict=False) if m[0] in "ua")
    is_titled = notes.heading_title(text.partition("\n")[0]) == notes.title_for(items)
    has_remarks = any(span[0] < exchange.span[1] for span in exchange.remarks)
    return len(marks) == len(items) and all(said) and is_titled and not has_remarks
