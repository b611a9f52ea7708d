"""What an export leaves out: excluded files, comments and system prompts.

Text is taken out before the notes are scanned, so that no tag, base or hint can bring it back.
"""

import json
import re
from collections.abc import Collection
from functools import lru_cache

from vault_tools.checks.rule import EXCLUDED
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import Audience, fold, is_canvas, is_note
from vault_tools.documents.doctype import DocType
from vault_tools.index.overlay import Overlay
from vault_tools.index.view import View
from vault_tools.markdown.note import Note
from vault_tools.markdown.spans import Code, comment_spans
from vault_tools.markdown.splices import Splice, apply_splices
from vault_tools.storage.git import Git, GitError, repository_of
from vault_tools.vault.vault import Vault

NO_PROMPT = "*A system prompt is left out.*"
# A callout may stand in a list or quote, and goes on in a line that starts no block of its own.
_GOES_ON = r"[ \t>]*+(?!#+ |[-*+] |\d+[.)] |```|\^|<!--)\S"
_SYSTEM_CALLOUT = re.compile(
    rf"(?im)^[ \t]*+((?:>[ \t]*+)*)(>[ \t]*\[!system[\]|].*(?:\n(?:[ \t]*+\1>|{_GOES_ON}).*)*)"
)
_CARD_TEXT = re.compile(r'("text"\s*:\s*)("(?:[^"\\]|\\.)*")')
_REST_OF_LINE = re.compile(r" *(?=\n(?!\s*\^))")  # An id below would pass to another block.
_COMMENT_MARKS = re.compile(r"(?s)(%%|<!--)(.*?)(%%|-->)?")


class _Without(Audience):
    hidden: Collection[str]
    # An index keeps its tables by audience, and the tuple alone does not tell two of these apart.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def admits(self, path: str) -> bool:
        return path not in self.hidden and super().admits(path)


def without(paths: Collection[str], user: str | None = None) -> Audience:
    """An audience that sees what `user` sees, except for these paths."""
    audience = _Without(user)
    audience.hidden = paths
    return audience


def excluded_files(vault: Vault, view: View) -> set[str]:
    """The files that Obsidian excludes or git ignores, and the symlinks to them."""
    files = view.files
    found = _ignored_by_git(vault, files)
    if is_excluded := vault.policy.exemptions.get(EXCLUDED):
        found.update(filter(is_excluded, files))
    return set(files).difference(view.narrowed(without(found)).files)


def _ignored_by_git(vault: Vault, files: list[str]) -> set[str]:
    if (repository := repository_of(vault.root)) is None:
        return set()
    try:
        names = Git(vault.root).names("ls-files", "-z", "-o", "--ignored", "--exclude-standard")
    except GitError as error:
        raise VaultError(
            f"cannot tell which files git ignores ({error}); --include-excluded exports them all"
        ) from None
    ignored = set(map(fold, names))
    nested_repositories = tuple(name for name in ignored if name.endswith("/"))
    found = {p for p in files if fold(p) in ignored or fold(p).startswith(nested_repositories)}
    # A project that ignores the whole vault says nothing about which of its notes are private.
    return set() if repository != vault.root and len(found) == len(files) else found


def redacted(vault: Vault, view: View, *, keep_prompts: bool) -> tuple[View, dict[str, int]]:
    """A view in which comments hold only dots and system prompts are gone. Lines keep their place.

    Also gives the files that differ, each with the number of system prompts that it lost.
    """
    contents, prompts = {}, {}
    for path in filter(view.digest, view.files):
        text, note, _ = view.read(path) or ("", None, "")
        new, cuts = text, []
        if note and is_canvas(path):
            new = _CARD_TEXT.sub(_card_without_comments, text)
        elif note and is_note(path):
            new = _without_comments(text, note.body_start)
            cuts = [] if keep_prompts else _prompt_cuts(new, note, view.doc_type(path))
            new = apply_splices(new, cuts)
        if new != text:
            contents[path], prompts[path] = new.encode(errors="replace"), len(cuts)
    audience = Audience(vault.scope.user) if vault.scope else None
    return View(Overlay(view.index, contents), audience), prompts


def _without_comments(text: str, body_start: int) -> str:
    """Spaces and quote marks stay, so that the blocks around a comment are read as before.

    One that opens a block and fills its lines goes whole, which spares each later pass its cost.
    """
    splices, gone = [], body_start - 1
    for start, end in comment_spans(text, body_start, html=True):
        opens_block = start == gone + 1 or text.endswith("\n\n", 0, start)
        if opens_block and (rest := _REST_OF_LINE.match(text, end)):
            splices.append(Splice(start, gone := rest.end(), "\n" * text.count("\n", start, end)))
        elif marks := _COMMENT_MARKS.fullmatch(text, start, end):
            splices.append(Splice(*marks.span(2), _dotted(marks[2])))
    return apply_splices(text, splices)


@lru_cache(256)  # A template's comments stand in thousands of notes.
def _dotted(comment: str) -> str:
    return re.sub(r"[^\s>]", ".", comment)


def _card_without_comments(card: re.Match[str]) -> str:
    text = json.loads(card[2], strict=False)
    new = _without_comments(text, 0)
    return card[0] if new == text else card[1] + json.dumps(new, ensure_ascii=False)


def _prompt_cuts(text: str, note: Note, doc_type: DocType | None) -> list[Splice]:
    find = doc_type.system_prompts if doc_type else None
    spans = {*find(text, note)} if find else set()
    if "[!" in text and (callouts := [*_SYSTEM_CALLOUT.finditer(text, note.body_start)]):
        code = Code(text)
        spans.update(callout.span(2) for callout in callouts if callout.start(2) not in code)
    cuts: list[Splice] = []
    for start, end in sorted(spans):
        if cuts and start < cuts[-1].end:
            start, end = cuts[-1].start, max(end, cuts.pop().end)
        lines = "\n" * text.count("\n", start, end)
        cuts.append(Splice(start, end, NO_PROMPT + lines))
    return cuts
