"""Plans the renaming of a heading or a block id."""

import re

from vault_tools.core.errors import AmbiguousError, ConflictError, NotFoundError, VaultError
from vault_tools.core.wording import choose_from
from vault_tools.edits.headings import find_heading, title_of_heading
from vault_tools.edits.records import EditResult
from vault_tools.edits.relinking import EditContext, Relinker, StaleScanError
from vault_tools.links.fragments import heading_key
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.note import Note
from vault_tools.markdown.splices import Splice


def plan_heading_rename(context: EditContext, path: str, old: str, new: str) -> EditResult:
    note = _scanned(context, path)
    position = find_heading(path, note, old)
    heading = note.headings[position]
    new = new.strip().removeprefix("#" * heading.level + " ").lstrip()
    if re.search(r"[\x00-\x08\x0a-\x1f]", new) or not heading_key(new):
        raise VaultError(f"{new!r} cannot be a heading; give one line with a letter or digit in it")
    relinker = Relinker(context)
    title = title_of_heading(heading)
    relinker.retitle(path, Splice(heading.text_start, heading.text_start + len(title), new))
    if title_of_heading(relinker.revise(path).after.headings[position]) != new:
        raise VaultError(f"{new!r} would not be read back as that heading; leave out its end marks")
    return _planned(relinker, path)


def plan_block_rename(context: EditContext, path: str, old: str, new: str) -> EditResult:
    note = _scanned(context, path)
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
    relinker = Relinker(context)
    relinker.retitle(path, Splice(block.id_start, block.id_start + len(block.id), new))
    return _planned(relinker, path)


def _scanned(context: EditContext, path: str) -> Note:
    if (note := context.view.note(path)) is None:
        context.store.read(path)  # Says why it cannot be read.
        raise StaleScanError(f"cannot read {path}: {context.view.unreadable.get(path)}")
    return note


def _planned(relinker: Relinker, path: str) -> EditResult:
    digests = relinker.draft()
    relinker.warn_of_unreadable()
    digest = digests.get(path) or relinker.read(path).digest
    return EditResult(path, sorted(digests), relinker.count(), digest)
