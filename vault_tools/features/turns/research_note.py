"""Changes to `research.md` that keep its properties, its Metadata section and its export agreed."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime

from vault_tools.core.clock import format_time, with_offset
from vault_tools.core.paths import folder_of, name_of
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, Loaded
from vault_tools.documents.exports import json_change, read_export
from vault_tools.features.turns.doc_types import (
    LINKED_FROM,
    METADATA,
    RESEARCH,
    RESEARCH_EXPORT,
    RESEARCH_FILE,
)
from vault_tools.features.turns.folders import TurnFolder
from vault_tools.features.turns.metadata import label_properties
from vault_tools.features.turns.models import Labels
from vault_tools.features.turns.research_models import Research
from vault_tools.features.turns.research_reading import PLACEHOLDER, read_research
from vault_tools.features.turns.values import format_number, maybe
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import format_field
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import remove_property, set_properties
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.splices import Splice, add_to_section, apply_splices
from vault_tools.storage.changes import Change

_PLACEHOLDER_LINE = re.compile(rf"(?m)^{re.escape(PLACEHOLDER)}[ \t]*(?:\r?\n){{0,2}}")
_NOT_EXPORTED = {"__all__": {"expired"}}


class ResearchNote:
    def __init__(self, folder: TurnFolder) -> None:
        self.folder = folder
        self.document = Document(folder.vault.store, folder.file(RESEARCH_FILE), RESEARCH)
        self._export = folder.file(RESEARCH_EXPORT)

    def read(self, loaded: Loaded) -> Research:
        exported = read_export(self.folder.vault.store, self._export)
        return read_research(loaded, exported, with_offset(self.folder.vault.clock()))

    def changes(
        self, edit: Callable[[Loaded], list[Splice]], quality: float | None = None
    ) -> list[Change]:
        loaded = self.document.load()
        loaded.require_writable()
        text = apply_splices(loaded.text, edit(loaded))
        edited = loaded._replace(file=loaded.file._replace(text=text), note=parse(text))
        research = self.read(edited)
        if quality is not None:
            research = research.model_copy(update={"quality": quality})
        draft = self.document.replacing(loaded, _in_agreement(edited, research))
        return [draft.change, self.export(research)]

    def export(self, research: Research) -> Change:
        """What has expired depends on the time of reading, so it is left out."""
        lists = dict.fromkeys(("evergreen", "time_sensitive", "listings"), _NOT_EXPORTED)
        values = research.model_dump(exclude={"expired": True, **lists})
        return json_change(self.folder.vault.store, self._export, _with_times_as_text(values))

    def backlink(self, source: str) -> str:
        links = LinkFormatter(self.folder.vault.root)
        return "- " + links.dual_link(self.document.path, source, name_of(folder_of(source)))

    def cited_by(self, source: str) -> list[Change]:
        loaded = self.document.load_optional()
        if loaded is None or source in self.read(loaded).linked_from:
            return []
        return self.changes(lambda note: add_item(note, LINKED_FROM, self.backlink(source)))


def _with_times_as_text(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_times_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_times_as_text(item) for item in value]
    return format_time(value) if isinstance(value, datetime) else value


def add_item(loaded: Loaded, heading: str, markdown: str) -> list[Splice]:
    """A list item at the end of a section's own text, above any subsection."""
    section = loaded.section(heading)
    start = section.heading.end
    end = next((h.start for h in loaded.note.headings if h.start >= start), section.end)
    placeholder = _PLACEHOLDER_LINE.search(loaded.text, start, end)
    if placeholder and not loaded.text[placeholder.end() : end].strip():
        return [Splice(placeholder.start(), placeholder.start() + len(PLACEHOLDER), markdown)]
    last_line = loaded.text[start:end].rstrip().rpartition("\n")[2]
    addition = add_to_section(
        loaded.text, start, end, markdown, tight=last_line.lstrip().startswith("- ")
    )
    return [*without_placeholder(loaded, start, end), addition]


def without_placeholder(loaded: Loaded, start: int, end: int) -> list[Splice]:
    return [
        Splice(*line.span(), "") for line in _PLACEHOLDER_LINE.finditer(loaded.text, start, end)
    ]


def metadata_lines(research: Research) -> dict[str, str | None]:
    return {
        "Topic": maybe(escape_inline, research.topic),
        "Intent": maybe(escape_inline, research.intent),
        "Quality": maybe(format_number, research.quality),
        "Expires": maybe(format_time, research.expires_at),
    }


def _in_agreement(loaded: Loaded, research: Research) -> str:
    """A note in the plain layout gains its properties here, on its first change."""
    text = loaded.text
    for section in loaded.sections():
        if RESEARCH.sections[section.rank].heading == METADATA:
            lines = _line_splices(text, section.heading.end, section.end, metadata_lines(research))
            text = apply_splices(text, lines)
            break
    properties = loaded.note.properties
    identity = {
        "turn_number": research.turn_number,
        "session_id": research.session_id,
        "created_at": research.created_at,
    }
    values: dict[str, object] = {}
    if TYPE_PROPERTY not in properties and None not in identity.values():
        values = {TYPE_PROPERTY: RESEARCH.name, **identity}
    values |= label_properties(
        Labels(topic=research.topic, intent=research.intent, quality=research.quality)
    )
    if research.expires_at is None:
        text = remove_property(text, "expires_at", loaded.path)
    else:
        values["expires_at"] = research.expires_at
    return set_properties(text, values, loaded.path)


def _line_splices(text: str, start: int, end: int, lines: Mapping[str, str | None]) -> list[Splice]:
    splices, missing = [], []
    for label, source in lines.items():
        wanted = None if source is None else f"- {format_field(label, source)}"
        pattern = re.compile(rf"(?mi)^[-*] +\*\*{label}:\*\*([^\r\n]*)(\r?\n)?")
        if found := pattern.search(text, start, end):
            if wanted is not None and found[1].strip() != source:
                splices.append(Splice(found.start(), found.end(1), wanted))
            elif wanted is None and label == "Expires":
                splices.append(Splice(*found.span(), ""))
        elif wanted is not None:
            missing.append(wanted)
    if missing:
        splices.append(add_to_section(text, start, end, "\n".join(missing), tight=True))
    return splices
