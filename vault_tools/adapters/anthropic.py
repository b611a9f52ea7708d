"""Claude's memory tool on a folder of a vault. Its replies are those that the model knows."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from vault_tools.adapters.plugin import MEMORY_FILE, own_folder
from vault_tools.core.errors import VaultError, os_reason
from vault_tools.core.paths import folder_of, is_hidden, is_note, name_of, require_linkable, user_of
from vault_tools.core.validation import describe
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.edit import Edit
from vault_tools.edits.text import rewritten
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.scanner import parse
from vault_tools.vault.vault import Vault, as_vault

try:
    from anthropic.lib.tools import BetaAbstractMemoryTool, ToolError
    from anthropic.types import beta
except ModuleNotFoundError as error:
    raise ImportError(
        'VaultMemoryTool needs an extra: pip install ".[anthropic]" in a clone'
    ) from error

_ROOT = "/memories"
# `forget` takes only notes that say a program wrote them. So in a user's folder each file is such
# a note, and the model is shown neither the property nor the ending that makes it one.
_MARK = f"{TYPE_PROPERTY}: {MEMORY_FILE.name}\n"
_MARKED = re.compile(rf"\A---\n{_MARK}---\n|\A(---\n(?:(?!---\n).*\n)*?){_MARK}")
_AS_NOTE = "~.md"
_MOST_SHOWN = 16_000  # characters, as the model is told of this tool
_COMMAND: TypeAdapter[Any] = TypeAdapter(
    Annotated[beta.BetaMemoryTool20250818Command, Field(discriminator="command")]
)


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    try:
        yield
    except VaultError as error:
        raise ToolError(str(error)) from error
    except OSError as error:
        raise ToolError(f"the file system refused: {os_reason(error)}") from error


class VaultMemoryTool(BetaAbstractMemoryTool):
    """Claude's memory tool, which keeps the model's `/memories` in `folder` of a vault.

    `vault` is a `Vault`, or the root of one. Each method gives the reply for the model, or raises
    `ToolError`.
    """

    def __init__(
        self,
        vault: str | os.PathLike[str],
        folder: str | os.PathLike[str],
        *,
        cache_control: beta.BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self.vault: Vault = as_vault(vault)
        self.folder = own_folder(self.vault, folder)
        self._is_private = user_of(f"{self.folder}/") is not None

    def execute(self, command: beta.BetaMemoryTool20250818Command) -> str:
        """Check the fields of one of the model's commands, and run it."""
        # The SDK builds commands without checking them.
        given = {k: v for k, v in getattr(command, "__dict__", {}).items() if v is not None}
        try:
            checked = _COMMAND.validate_python({"new_str": "", **given})
        except ValidationError as error:
            raise ToolError(f"correct the command: {describe(error)}") from None
        return str(super().execute(checked))

    @_told_to_the_model()
    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        """Show a file with line numbers, or list a folder two levels deep."""
        shown, path = command.path, self._path(command.path)
        if path == self.folder or self._is_folder(path):
            rows = [f"{self._size(path)}\t{shown}", *self._listing(path, depth=2)]
            return _capped(
                f"Here're the files and directories up to 2 levels deep in {shown}, "
                "excluding hidden items:\n" + "\n".join(rows)
            )
        text = _unmarked(self.vault.store.read(self._existing(shown)).text)
        if len(wanted := command.view_range or [1, -1]) != 2:
            raise ToolError("view_range is the first and the last line; -1 is the end")
        first, last = wanted
        lines = _numbered(text, max(first, 1), None if last == -1 else last)
        return _capped(f"Here's the content of {shown} with line numbers:\n{lines}")

    @_told_to_the_model()
    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        """Write a new file. One that exists is refused."""
        path, text = self._new(command.path, self._is_private), _checked(command.file_text)
        if is_note(path):
            self.vault.create_note(path, _marked(text) if self._is_private else text)
        else:
            self._commit(lambda edit: edit.create_file(path, text.encode()), "create file")
        return f"File created successfully at: {command.path}"

    @_told_to_the_model()
    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        """Replace text that stands exactly once in a file. Without `new_str`, delete it."""
        old, new = (s.replace("\r\n", "\n") for s in (command.old_str, command.new_str or ""))

        def replaced(text: str) -> str:
            if old not in text:
                raise ToolError(f"old_str is not in {command.path}; view it, and copy it exactly")
            if text.count(old) > 1:
                starts = (match.start() for match in re.finditer(re.escape(old), text))
                lines = (text.count("\n", 0, at) + 1 for at in islice(starts, 20))
                raise ToolError(
                    f"old_str stands more than once in {command.path}, in lines "
                    f"{', '.join(map(str, lines))}; add what is around the one you mean"
                )
            return text.replace(old, new)

        before, after = self._rewrite(command.path, replaced)
        line = before.count("\n", 0, before.index(old)) + 1
        return _capped(
            "The memory file has been edited. Here is the snippet showing the change "
            f"(with line numbers):\n{_numbered(after, max(line - 2, 1), line + 2)}"
        )

    @_told_to_the_model()
    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        """Insert text after a line of a file; 0 is its start."""

        def inserted(text: str) -> str:
            lines, at = text.removesuffix("\n").split("\n") if text else [], command.insert_line
            if not 0 <= at <= len(lines):
                raise ToolError(f"insert_line is {at}; give one from 0 to {len(lines)}")
            new = "\n".join([*lines[:at], command.insert_text.rstrip("\n"), *lines[at:]])
            if load_properties(text).keys() - load_properties(new).keys():
                raise ToolError(f"{command.path} would lose its properties; insert below them")
            return new.removesuffix("\n") + "\n"

        self._rewrite(command.path, inserted)
        return f"The file {command.path} has been edited."

    @_told_to_the_model()
    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        """Move a file or folder to the vault's trash, unless other notes link to it."""
        path = self._existing(command.path)
        try:
            self.vault.delete(path + "/" * self._is_folder(path))
        except VaultError as error:
            if not (links := str(error).partition("or use force:")[2]):
                raise
            own = re.findall(rf"(?m)^  {re.escape(self.folder)}(/.*?)(?:{_AS_NOTE})?:\d+:\d", links)
            way_out = f"remove the links in {', '.join(_ROOT + each for each in sorted({*own}))}"
            if len(own) < links.count("\n"):
                way_out = f"notes outside {_ROOT} do, so keep it and edit its text, or ask the user"
            raise ToolError(f"not deleted, as links lead to {command.path}; {way_out}") from error
        return f"Successfully deleted {command.path}"

    @_told_to_the_model()
    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        """Move a file or folder, and keep the links to it working."""
        old = self._existing(command.old_path)
        is_folder = self._is_folder(old)
        new = self._new(command.new_path, self._is_private and is_note(old) and not is_folder, old)
        if is_folder or posixpath.splitext(old)[1] == posixpath.splitext(new)[1]:
            self.vault.move(old + "/" * is_folder, new)
        elif self.vault.backlinks(old) or self.vault.links(old):
            raise ToolError(f"links of or to {command.old_path} would break; keep its extension")
        else:  # `move` would keep the extension.
            self._commit(lambda edit: edit.move(old, new), "move")
        return f"Successfully renamed {command.old_path} to {command.new_path}"

    @_told_to_the_model()
    def clear_all_memory(self) -> str:
        """Move the whole memory folder to the vault's trash."""
        if self._is_folder(self.folder):
            self.vault.delete(f"{self.folder}/", force=True)
        return "All memory cleared"

    def _path(self, shown: str) -> str:
        """The vault path, whether or not it exists."""
        inside = posixpath.normpath(shown)
        if not f"{inside}/".startswith(f"{_ROOT}/") or is_hidden(inside) or "\\" in inside:
            raise ToolError(f"give a path in {_ROOT} with no hidden name, not {shown!r:.200}")
        path = self.folder + inside.removeprefix(_ROOT)
        if not self._is_inside(path):
            raise ToolError(f"{shown} leads out of {_ROOT}; give a path inside it")
        store, as_note = self.vault.store, path + _AS_NOTE
        if path != self.folder and not store.exists(path) and store.exists(as_note):
            return self._path(inside + _AS_NOTE)
        return path

    def _is_inside(self, path: str) -> bool:
        try:
            real = self.vault.store.real_path(path)
        except VaultError:
            return False
        return f"{real}/".startswith(f"{self.folder}/") and not is_hidden(real)

    def _is_folder(self, path: str) -> bool:
        return self.vault.store.file(path).is_dir()

    def _existing(self, shown: str) -> str:
        """Checked here, since the vault's edits would also take a name that fits elsewhere."""
        path = self._path(shown)
        if path == self.folder:
            raise ToolError(f"{_ROOT} itself cannot be changed; name something in it")
        if not self.vault.store.exists(path):
            raise ToolError(f"The path {shown} does not exist; view {_ROOT} to see what does")
        return path

    def _new(self, shown: str, as_note: bool, moving: str | None = None) -> str:
        path, store = self._path(shown), self.vault.store
        if path == self.folder or store.exists(path):
            raise ToolError(f"{shown} already exists; change it, or delete it first")
        if path.endswith(_AS_NOTE):
            raise ToolError(f"a name cannot end in {_AS_NOTE}; choose another")
        path += _AS_NOTE if as_note and not is_note(path) else ""
        part = path
        while part != self.folder and not store.exists(part):
            folder, name = folder_of(part), name_of(part)
            require_linkable(name)
            for twin in store.names_like(folder, name) + store.names_like(folder, name + _AS_NOTE):
                if f"{folder}/{twin}" != moving or part != path:
                    taken = twin.removesuffix(_AS_NOTE)
                    raise ToolError(f"{name} is too like {taken}, which exists; choose another")
            part = folder
        if part != self.folder and not self._is_folder(part):
            raise ToolError(f"{name_of(part)} is a file, not a directory; choose another place")
        return path

    def _commit(self, plan: Callable[[Edit], None], label: str) -> None:
        self.vault.edit(plan, label, keep_links=True, routine=False)

    def _rewrite(self, shown: str, change: Callable[[str], str]) -> tuple[str, str]:
        """Gives the text before and after, as the model sees it."""

        def plan(edit: Edit) -> tuple[str, str]:
            file = edit.store.read(edit.store.real_path(self._existing(shown), writing=True))
            before = _unmarked(file.text)
            after = _checked(change(before))
            is_marked = before != file.text.replace("\r\n", "\n")
            revision = rewritten(file, parse(file.text), _marked(after) if is_marked else after)
            if is_note(file.path):
                edit.revise(revision)
            else:
                edit.put_unchecked(file, revision.text)
            return before, after

        return self.vault.edit(plan, "write file", routine=False)

    def _listing(self, folder: str, depth: int) -> Iterator[str]:
        for name in sorted(self.vault.store.names_in(folder)):
            path = f"{folder}/{name}"
            if is_hidden(path) or not (self._is_inside(path) and self.vault.store.exists(path)):
                continue
            shown = _ROOT + path.removeprefix(self.folder).removesuffix(_AS_NOTE)
            yield f"{self._size(path)}\t{shown}{'/' * self._is_folder(path)}"
            if depth > 1 and self._is_folder(path):
                yield from self._listing(path, depth - 1)

    def _size(self, path: str) -> str:
        file = self.vault.store.file(path)
        size = float(file.stat().st_size if file.exists() else 0)
        units = iter("BKMGT")
        while size >= 1024 and next(units):
            size /= 1024
        return f"{size:.{0 if size.is_integer() else 1}f}{next(units)}"


def _checked(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ToolError("the text holds a NUL or half a character, which no file can; remove it")
    return text


def _numbered(text: str, first: int, last: int | None) -> str:
    lines = enumerate(text.split("\n")[first - 1 : last], first)
    return "\n".join(f"{number:>6}\t{line}" for number, line in lines)


def _capped(reply: str) -> str:
    """Cut a long reply at the end of a line, and say how to see the rest."""
    if len(reply) <= _MOST_SHOWN:
        return reply
    kept, _, cut = reply[: _MOST_SHOWN - 200].rpartition("\n")
    if "\n" not in kept:
        return f"{kept}\n{cut}\n[This line is cut. To see the rest, break it with str_replace.]"
    last = re.match(r" *(\d+)\t", kept.rpartition("\n")[2])
    way_on = f"view_range [{int(last[1]) + 1}, -1]" if last else "the path of one folder"
    return f"{kept}\n[Cut to {_MOST_SHOWN:,} characters. To see more, view with {way_on}.]"


def _marked(text: str) -> str:
    """Among the text's own properties if it has some, and if that changes none of them."""
    own, joined = load_properties(text), text.replace("\n", f"\n{_MARK}", 1)
    wanted = {**own, TYPE_PROPERTY: MEMORY_FILE.name}
    fits = own and TYPE_PROPERTY not in own and load_properties(joined) == wanted
    return joined if fits and _unmarked(joined) == text else f"---\n{_MARK}---\n{text}"


def _unmarked(text: str) -> str:
    return _MARKED.sub(r"\1", text.replace("\r\n", "\n"))
