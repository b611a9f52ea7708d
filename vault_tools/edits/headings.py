"""Lists, finds and renames a note's headings and block ids."""

import re
from collections.abc import Callable

from vault_tools.core.errors import AmbiguousError, ConflictError, NotFoundError, VaultError
from vault_tools.core.wording import choose_from, nearest
from vault_tools.edits.records import EditResult, Outline, OutlineBlock, OutlineHeading
from vault_tools.edits.relinking import Relinker, StaleScanError
from vault_tools.links.fragments import fragment_parts, heading_fragment, heading_key
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.note import Heading, Note
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.splices import Splice
from vault_tools.storage.files import TextFile


def outline_of(file: TextFile) -> Outline:
    note = parse(file.text)
    last_line = file.text.count("\n") + (not file.text.endswith("\n"))
    line_at = {heading.start: heading.line for heading in note.headings}
    headings = []
    for at, heading in enumerate(note.headings):
        end_line = line_at.get(note.section_end(at), last_line + 1) - 1
        headings.append(OutlineHeading(heading.level, heading.text, heading.line, end_line))
    blocks = [OutlineBlock(block.id, block.line) for block in note.blocks]
    return Outline(file.path, file.digest, headings, blocks)


def _title(heading: Heading) -> str:
    """Its text without a block id."""
    return re.sub(rf"\s\^{BLOCK_ID}$", "", heading.text).rstrip()


def find_heading(path: str, note: Note, name: str) -> int:
    """By its text, `## Text`, `Parent#Text` or `line:12`. The closest kind of match decides."""
    name = name.strip()
    lines = _lineages(note)
    for fits in _tests(note, lines, name):
        found = [position for position in range(len(note.headings)) if fits(position)]
        if len(found) == 1:
            return found[0]
        if found:
            raise AmbiguousError(
                f'"{name}" fits several headings in {path}; give a chain or a line from these:',
                [_address([note.headings[at] for at in lines[position]]) for position in found],
            )
    near = nearest(name, [heading.text for heading in note.headings], cutoff=65)
    way_out = f'did you mean "{near}"?' if near else "its outline lists what it has"
    raise NotFoundError(f'{path} has no heading "{name}"; {way_out}')


def _tests(note: Note, lines: list[list[int]], name: str) -> list[Callable[[int], bool]]:
    headings = note.headings
    marks = re.match(r"(#{1,6})\s+", name)
    key, parts = _key(name), [_key(part) for part in fragment_parts(name)]

    def is_named(at: int, wanted: str) -> bool:
        return wanted in (_key(headings[at].text), _key(_title(headings[at])))

    def ends_chain(at: int) -> bool:
        if len(parts) < 2 or not is_named(at, parts[-1]):
            return False
        above = iter(lines[at][:-1])
        return all(any(is_named(parent, part) for parent in above) for part in parts[:-1])

    def has_level(at: int) -> bool:
        return marks is None or headings[at].level == len(marks[1])

    return [
        lambda at: name in (headings[at].text, _title(headings[at])),
        lambda at: name == f"line:{headings[at].line}",
        lambda at: (
            name.endswith(f"(line:{headings[at].line})")
            and name == _address([headings[above] for above in lines[at]]).strip()
        ),
        ends_chain,
        lambda at: bool(key) and is_named(at, key) and has_level(at),
    ]


def _key(text: str) -> str:
    return heading_key(text).replace(" ", "")


def _address(lineage: list[Heading]) -> str:
    chain = "#".join(heading_fragment(heading.text) for heading in lineage)
    return f"{chain} (line:{lineage[-1].line})"


def _lineages(note: Note) -> list[list[int]]:
    """For each heading, the positions of those above it, outermost first, and then its own."""
    lines: list[list[int]] = [[]]
    for position, heading in enumerate(note.headings):
        above = [at for at in lines[-1] if note.headings[at].level < heading.level]
        lines.append([*above, position])
    return lines[1:]


def plan_heading_rename(relinker: Relinker, path: str, old: str, new: str) -> EditResult:
    note = _scanned(relinker, path)
    position = find_heading(path, note, old)
    heading = note.headings[position]
    new = new.strip().removeprefix("#" * heading.level + " ").lstrip()
    if re.search(r"[\x00-\x08\x0a-\x1f]", new) or not heading_key(new):
        raise VaultError(f"{new!r} cannot be a heading; give one line with a letter or digit in it")
    title = _title(heading)
    relinker.retitle(path, Splice(heading.text_start, heading.text_start + len(title), new))
    if _title(relinker.revise(path).after.headings[position]) != new:
        raise VaultError(f"{new!r} would not be read back as that heading; leave out its end marks")
    return _planned(relinker, path)


def plan_block_rename(relinker: Relinker, path: str, old: str, new: str) -> EditResult:
    note = _scanned(relinker, path)
    old, new = (name.strip().removeprefix("#").removeprefix("^") for name in (old, new))
    if not re.fullmatch(BLOCK_ID, new):
        raise VaultError(f"{new!r} is not a block id; use Latin letters, digits and hyphens")
    found = [b for b in note.blocks if b.id.lower() == old.lower() or old == f"line:{b.line}"]
    if not found:
        way_out = choose_from(old, [block.id for block in note.blocks][:2000])
        raise NotFoundError(f'{path} has no block "^{old}"; {way_out}')
    if len(found) > 1:
        raise AmbiguousError(
            f'"^{old}" stands several times in {path}; give one of these lines:',
            [f"line:{block.line}" for block in found],
        )
    block = found[0]
    for other in note.blocks:
        if other != block and other.id.lower() == new.lower():
            raise ConflictError(f'{path}:{other.line} has "^{other.id}" already; choose another id')
    relinker.retitle(path, Splice(block.id_start, block.id_start + len(block.id), new))
    return _planned(relinker, path)


def _scanned(relinker: Relinker, path: str) -> Note:
    if (note := relinker.view.note(path)) is None:
        relinker.store.read(path)  # Says why it cannot be read.
        raise StaleScanError(f"cannot read {path}: {relinker.view.unreadable.get(path)}")
    return note


def _planned(relinker: Relinker, path: str) -> EditResult:
    digests = relinker.draft()
    relinker.warn_of_unreadable()
    digest = digests.get(path) or relinker.read(path).digest
    return EditResult(path, sorted(digests), relinker.links, digest)
