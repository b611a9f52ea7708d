"""Tools that make and change notes."""

from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, TypeAdapter

from vault_tools.core.errors import VaultError
from vault_tools.core.wording import count
from vault_tools.edits.records import EditResult
from vault_tools.mcp.toolset import Digest, NoteName, Toolset, tool
from vault_tools.vault.receipts import Receipt, Write

_Scalar = str | bool | int | float
_Value = _Scalar | list[_Scalar] | None
# Declared as `str`, since for any wider type the SDK reads "[[2031]]" or "null" as JSON.
PropertyValue = Annotated[
    str, PlainValidator(TypeAdapter(_Value).validate_python, json_schema_input_type=_Value)
]
_NO_VALUE: Any = None


class EditingTools(Toolset):
    @tool(writes=True)
    def create_note(
        self,
        path: Annotated[str, Field(description="From the vault's root; .md is added")],
        text: Annotated[str, Field(description="Markdown, with any properties at its top")],
    ) -> Receipt:
        """Write a new note. It never overwrites: change an existing one with edit_section."""
        write = Write(self.vault)
        return write.receipt(self.vault.create_note(path, text), "Created.")

    @tool(writes=True, destructive=True)
    def edit_section(
        self,
        note: NoteName,
        heading: Annotated[str, Field(description="Its text, or Parent#Child if not unique")],
        text: Annotated[str, Field(description="Markdown, without the heading itself")],
        mode: Literal["append", "replace"] = "append",
        digest: Digest = None,
    ) -> Receipt:
        """Add text at the end of a section, or replace all that stands under its heading,
        subsections included. Every other byte of the note stays."""
        write = Write(self.vault)
        edit = self.vault.append_section if mode == "append" else self.vault.replace_section
        return _receipt(write, edit(note, heading, text, digest=digest))

    @tool(writes=True, destructive=True)
    def set_property(
        self,
        note: NoteName,
        key: str,
        value: PropertyValue = _NO_VALUE,
        remove: bool = False,
        digest: Digest = None,
    ) -> Receipt:
        """Set one property of a note to text, a number, true, false or a list. To delete the
        property, give remove=true and no value."""
        if remove == (value is not None):
            raise VaultError("give either a value or remove=true")
        write = Write(self.vault)
        if remove:
            return _receipt(write, self.vault.remove_property(note, key, digest=digest))
        return _receipt(write, self.vault.set_property(note, key, value, digest=digest))

    @tool(writes=True, destructive=True)
    def move(
        self,
        old: Annotated[str, Field(description="A note, attachment or folder")],
        new: Annotated[str, Field(description="From the vault's root; folder/ means into it")],
    ) -> Receipt:
        """Move or rename a file or folder, and rewrite every link to it. It never overwrites,
        and changes nothing if a link could not be kept."""
        write = Write(self.vault)
        result = self.vault.move(old, new)
        message = (
            f"Moved {count(len(result.moved), 'file')}; rewrote {count(result.links, 'link')}."
        )
        return write.receipt(result.destination, message, digest=result.digest, moved=result.moved)


def _receipt(write: Write, result: EditResult) -> Receipt:
    message = "Changed." if result.changed else "It was so already."
    return write.receipt(result.path, message, digest=result.digest)
