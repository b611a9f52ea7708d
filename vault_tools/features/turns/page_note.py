"""`page_content.md`: a captured page in a fence, under its title, address and date."""

import re

from vault_tools.core.clock import format_time
from vault_tools.core.paths import folder_of, name_of
from vault_tools.core.wording import one_line
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, Loaded, paragraphs
from vault_tools.features.turns.doc_types import CONTEXT_FILE, PAGE_CONTENT, PAGE_FILE, WEBPAGE
from vault_tools.features.turns.research_models import PageManifest
from vault_tools.features.turns.sections.parts import fields
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.escaping import escape_inline, fence, unfence
from vault_tools.markdown.property_edits import format_properties, protect_text
from vault_tools.markdown.splices import Splice, add_to_section, apply_splices
from vault_tools.storage.changes import Change
from vault_tools.storage.store import Store

_OPENING = re.compile(r"(?m)^(`{3,})([^`\r\n]*)\r?\n")


class PageNote:
    def __init__(self, store: Store, page_folder: str) -> None:
        self._store = store
        self._turn = folder_of(folder_of(page_folder))
        self._document = Document(store, f"{page_folder}/{PAGE_FILE}", WEBPAGE)
        self._links = LinkFormatter(store.root)
        self.path = self._document.path

    def content(self) -> str | None:
        loaded = self._document.load_optional()
        if loaded is None or loaded.doc_type.inert:
            return loaded and loaded.text
        found = _fence(loaded)
        return found and found[2]

    def creating(self, manifest: PageManifest) -> list[Change]:
        """Nothing if the note is there, since someone may have written in it."""
        if self._store.exists(self.path):
            return []
        return [self._document.creating(self._head(manifest)).change]

    def with_content(self, manifest: PageManifest, content: str) -> Change:
        loaded = self._document.load_optional()
        if loaded is None or loaded.doc_type.inert:
            return self._anew(loaded, manifest, "", content)
        if found := _fence(loaded):
            splice = Splice(found[0], found[1], fence(content))
        else:
            loaded.require_writable()
            sections = loaded.sections()
            start, end = (
                (sections[0].heading.end, sections[0].end) if sections else (0, len(loaded.text))
            )
            heading = "" if sections else f"## {PAGE_CONTENT}"
            splice = add_to_section(loaded.text, start, end, paragraphs(heading, fence(content)))
        return self._document.replacing(loaded, apply_splices(loaded.text, [splice])).change

    def with_screenshot(self, manifest: PageManifest, image: str) -> list[Change]:
        embed = "!" + self._links.wikilink(image, "Screenshot")
        loaded = self._document.load_optional()
        if loaded is None or loaded.doc_type.inert:
            return [self._anew(loaded, manifest, embed, loaded and loaded.text)]
        if any(link.embed and name_of(link.path) == name_of(image) for link in loaded.note.links):
            return []
        loaded.require_writable()
        end = next((section.heading.start for section in loaded.sections()), len(loaded.text))
        splice = add_to_section(loaded.text, 0, end, embed)
        return [self._document.replacing(loaded, apply_splices(loaded.text, [splice])).change]

    def _anew(
        self, loaded: Loaded | None, manifest: PageManifest, embed: str, content: str | None
    ) -> Change:
        body = "" if content is None else paragraphs(f"## {PAGE_CONTENT}", fence(content))
        text = paragraphs(self._head(manifest).rstrip("\n"), embed, body) + "\n"
        if loaded is None:
            return self._document.creating(text).change
        return self._document.replacing(loaded, text).change

    def _head(self, manifest: PageManifest) -> str:
        properties = {
            TYPE_PROPERTY: WEBPAGE.name,
            "title": protect_text(manifest.title),
            "url": protect_text(manifest.url),
            "visited_at": manifest.visited_at,
        }
        context = f"{self._turn}/{CONTEXT_FILE}".lstrip("/")
        turn = self._links.dual_link(self.path, context, name_of(self._turn))
        details = {
            "URL": escape_inline(manifest.url),
            "Visited": format_time(manifest.visited_at),
            "Turn": turn if self._store.exists(context) else None,
        }
        title = escape_inline(one_line(manifest.title, 200) or "Untitled page")
        return format_properties(properties) + f"\n# {title}\n\n{fields(details)}\n"


def _fence(loaded: Loaded) -> tuple[int, int, str] | None:
    """The span and text of the first fence under the page's heading."""
    text = loaded.text
    for section in loaded.sections()[:1]:
        if opening := _OPENING.search(text, section.heading.end, section.end):
            closing = re.compile(rf"\n{opening[1]}`*(?=[ \t]*(?:\r?\n|\Z))")
            if end := closing.search(text, opening.end() - 1):
                code = text[opening.end() : end.start() + 1].replace("\r\n", "\n")
                return opening.start(), end.end(), unfence(opening[2], code)
            loaded.require_writable()
    return None
