"""The cache of web pages that a turn visited."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from vault_tools.core.clock import Clock, format_time, parse_duration, with_offset
from vault_tools.core.errors import DocumentIOError, VaultError, os_reason
from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.core.paths import PathLike, folder_of, name_of, to_vault_path
from vault_tools.core.urls import page_key
from vault_tools.core.validation import InvalidRecordError, as_record
from vault_tools.core.wording import one_line
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import (
    Document,
    MissingDocumentError,
    paragraphs,
    read_json,
    to_json,
)
from vault_tools.documents.edit import Edit
from vault_tools.features.turns.doc_types import (
    CONTEXT_FILE,
    DATA_FILE,
    MANIFEST_FILE,
    PAGE_CONTENT,
    PAGE_FILE,
    PAGES_FOLDER,
    WEBPAGE,
)
from vault_tools.features.turns.folders import TurnFolder
from vault_tools.features.turns.matching import Match, Question, from_data, from_text, is_perishable
from vault_tools.features.turns.models import CachedAnswer, PageManifest, as_json
from vault_tools.features.turns.page_index import PageIndex, page_slug, pages_in
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import Fence, format_field, read_elements
from vault_tools.markdown.escaping import escape_inline, fence
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.property_values import protect_text
from vault_tools.markdown.splices import Splice, add_to_section
from vault_tools.storage.files import read_bytes
from vault_tools.vault.vault import Vault

MaxAge = timedelta | str | None

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".avif")
_PARTS = ("page_content", "screenshot", "extracted_data")


class WebpageCacheManager:
    """Keeps the web pages that a turn visits, and answers questions from them later.

    Lookups cover this turn and the same user's earlier ones, newest first. `ttl_hours` is how long
    a price or stock level holds; by default as the settings say, or 6. `max_age` is a `timedelta`,
    or text such as `"2h"`. `path` is a folder from `create_cache` or `get_cache`.
    """

    def __init__(
        self,
        turn_dir: PathLike,
        *,
        ttl_hours: float | None = None,
        vault: Vault | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._folder = TurnFolder.at(turn_dir, vault, clock)
        self._vault = self._folder.vault
        self._ttl_hours = ttl_hours
        self.turn_dir: Path = self._folder.directory

    def create_cache(self, url: str, title: str) -> Path:
        """Make the page's folder in this turn, and give it. One that exists keeps its content."""
        key = page_key(url)
        with self._vault.store.locked():
            slugs = dict(pages_in(self._folder))
            slug = slugs.get(key) or page_slug(url)
            if key not in slugs and slug in slugs.values():  # That folder's page has a route.
                slug += "_2"
            page = self._folder.file(f"{PAGES_FOLDER}/{slug}")
            if key not in slugs:
                self._vault.edit(lambda edit: self._start(edit, page, url, title), f"Create {page}")
                PageIndex(self._folder).log_capture()
        return self._vault.root / page

    def get_cache(self, url: str, max_age: MaxAge = None) -> Path | None:
        """Give the folder of the newest capture of `url` within `max_age`, or None."""
        return next((self._vault.root / page for page, _ in self._captures(url, max_age)), None)

    def get_manifest(self, path: PathLike) -> PageManifest:
        """Read a page's URL, title, time of visit, summary and list of what was captured."""
        return self._read_manifest(self._page(path))[1]

    def save_page_content(self, path: PathLike, text: str) -> None:
        """Keep the page's text in its note, in place of any earlier text."""
        if not isinstance(text, str):
            raise VaultError(
                f"a page's content is text, not {type(text).__name__}; decode it first"
            )
        self._capture(path, "page_content", lambda note: note.put_content(text))

    def get_page_content(self, path: PathLike) -> str | None:
        """Give the page's text exactly as it was saved, or None if none was."""
        return self._content(self._page(path))

    def save_extracted_data(self, path: PathLike, data: object) -> None:
        """Keep data from the page as JSON, in place of any earlier data."""
        file, value = f"{self._page(path)}/{DATA_FILE}", as_json(data)
        self._capture(path, "extracted_data", lambda note: note.edit.export(file, value))

    def get_extracted_data(self, path: PathLike) -> Any:
        """Give the data that was saved for the page, or None if none was."""
        return read_json(self._vault.store, f"{self._page(path)}/{DATA_FILE}")

    def save_screenshot(self, path: PathLike, file: PathLike) -> Path:
        """Copy an image into the page's folder, embed it in the note, and give the copy."""
        if not isinstance(file, str | os.PathLike):
            raise VaultError(f"a screenshot is given by its path, not as {type(file).__name__}")
        suffix = Path(file).suffix.lower() or ".png"
        if suffix not in _IMAGE_SUFFIXES:
            raise VaultError(f"{file} is not an image that Obsidian shows; give a PNG or JPEG")
        try:
            data = read_bytes(file, limit=None)
        except OSError as error:
            raise DocumentIOError(
                f"cannot read the screenshot {file}: {os_reason(error)}"
            ) from None
        image = f"{self._page(path)}/screenshot{suffix}"
        self._capture(path, "screenshot", lambda note: note.put_screenshot(image, data))
        return self._vault.root / image

    def update_content_summary(self, path: PathLike, summary: Mapping[str, Any]) -> None:
        """Merge these keys into the page's summary, which answers questions first."""
        if not isinstance(summary, Mapping):
            raise VaultError(f"a content summary is a dict, not {type(summary).__name__}")
        self._set(path, "content_summary", as_json(dict(summary)))

    def set_answerable_questions(self, path: PathLike, questions: Iterable[str]) -> None:
        """Replace the list of questions that this capture is known to answer."""
        listed = [questions] if isinstance(questions, str) else list(questions)
        self._set(path, "answerable_questions", listed)

    def can_answer_from_cache(self, url: str, question: str, max_age: MaxAge = None) -> bool:
        """Say whether `get_cached_answer` has an answer, so that no visit is needed."""
        return self.get_cached_answer(url, question, max_age) is not None

    def get_cached_answer(
        self, url: str, question: str, max_age: MaxAge = None
    ) -> CachedAnswer | None:
        """Answer from a capture's summary, else its data, else its text. None means "visit it"."""
        if not isinstance(question, str) or len(question) > MAX_QUERY_CHARS:
            raise VaultError(f"a question is text of at most {MAX_QUERY_CHARS:,} characters")
        answers = (self._answer(*capture, question) for capture in self._captures(url, max_age))
        return next(filter(None, answers), None)

    def _answer(self, page: str, manifest: PageManifest, text: str) -> CachedAnswer | None:
        question, note = Question(text, manifest.title), f"{page}/{PAGE_FILE}"
        listed = (Question(other, manifest.title) for other in manifest.answerable_questions)
        summary = {"title": manifest.title, **manifest.content_summary}
        source: Literal["content_summary", "extracted_data", "page_content"]
        stated = ""
        if match := from_data(question, summary):
            source = "content_summary"
        elif match := from_data(question, data := self.get_extracted_data(page)):
            source = "extracted_data"
        else:
            source, covered = "page_content", any(map(question.is_like, listed))
            match = from_text(question, self._content(page) or "", is_covered=covered)
            if match is None and covered:
                # The caller's word stands, and with no passage the answer is all that was kept.
                source = "extracted_data" if data else "content_summary"
                stated = to_json({**summary, "extracted_data": data} if data else summary)
                match = Match(None, stated)
        if match is None:
            return None
        if is_perishable(question, match.key or stated, match.answer):
            ttl = self._folder.time_to_live("page_ttl_hours", self._ttl_hours)
            if self._age(manifest) >= ttl:
                return None
        visited = with_offset(manifest.visited_at)
        return CachedAnswer(**match._asdict(), source=source, page=note, visited_at=visited)

    def _content(self, page: str) -> str | None:
        loaded = self._vault.document(f"{page}/{PAGE_FILE}", WEBPAGE)
        return loaded and page_text(loaded)

    def _age(self, manifest: PageManifest) -> timedelta:
        return self._folder.now() - with_offset(manifest.visited_at)

    def _captures(self, url: str, max_age: MaxAge) -> Iterator[tuple[str, PageManifest]]:
        limit = parse_duration(max_age) if isinstance(max_age, str) else max_age
        if not isinstance(limit, timedelta | None):
            raise VaultError(f'max_age is a timedelta or text such as "2h", not {max_age!r}')
        for page in PageIndex(self._folder).find(url):
            manifest = self._read_manifest(page)[1]
            if limit is None or self._age(manifest) <= limit:
                yield page, manifest

    def _page(self, path: PathLike) -> str:
        page = to_vault_path(self._vault.root, path)
        pages = folder_of(page)
        if name_of(pages) != PAGES_FOLDER or folder_of(folder_of(pages)) != self._folder.parent:
            raise VaultError(
                f"{path} is not one of this user's pages; give what create_cache or get_cache gave"
            )
        return page

    def _read_manifest(self, page: str) -> tuple[dict[str, Any], PageManifest]:
        path = f"{page}/{MANIFEST_FILE}"
        values = read_json(self._vault.store, path)
        if values is None:
            raise MissingDocumentError(f"{path} does not exist; call create_cache first")
        try:
            return values, as_record(PageManifest, values)
        except InvalidRecordError as error:
            raise DocumentIOError(f"{path}: {error}; fix that file") from None

    def _start(self, edit: Edit, page: str, url: str, title: str) -> None:
        values: dict[str, Any] = {
            "url": url,
            "url_slug": name_of(page),
            "title": title,
            "visited_at": format_time(self._folder.now()),
            "turn_number": self._folder.number,
            "captured": dict.fromkeys(_PARTS, False),
            "content_summary": {},
            "answerable_questions": [],
        }
        note = _PageNote(edit, page, as_record(PageManifest, values))
        # One that is there stays, since someone may have written in it.
        if not self._vault.store.exists(note.path):
            note.put_anew(None, "", None)
        edit.export(f"{page}/{MANIFEST_FILE}", values)

    def _capture(self, path: PathLike, part: str, draft: Callable[["_PageNote"], None]) -> None:
        self._set(path, "captured", {part: True}, draft)

    def _set(
        self, path: PathLike, key: str, new: Any, draft: Callable[["_PageNote"], None] | None = None
    ) -> None:
        """Set a key of the manifest, or merge a dict into it, along with what `draft` writes."""
        page = self._page(path)

        def plan(edit: Edit) -> None:
            values, manifest = self._read_manifest(page)
            values[key] = getattr(manifest, key) | new if isinstance(new, dict) else new
            as_record(PageManifest, values)
            if draft:
                draft(_PageNote(edit, page, manifest))
            edit.export(f"{page}/{MANIFEST_FILE}", values)

        self._vault.edit(plan, f"Write {page}")


class _PageNote:
    """`page_content.md`: a captured page in a fence, under its title, address and date."""

    def __init__(self, edit: Edit, page: str, manifest: PageManifest) -> None:
        self.edit, self.path = edit, f"{page}/{PAGE_FILE}"
        self._turn, self._manifest = folder_of(folder_of(page)), manifest

    def put_content(self, content: str) -> None:
        loaded = self.edit.open_optional(self.path, WEBPAGE)
        if loaded is None or loaded.doc_type.inert:
            self.put_anew(loaded, "", content)
        elif found := _content_fence(loaded):
            self.edit.splice(loaded, [Splice(found.span.start, found.span.end, fence(content))])
        elif sections := loaded.sections():
            self._add(loaded, sections[0].heading.end, sections[0].end, fence(content))
        else:
            self._add(loaded, 0, len(loaded.text), f"## {PAGE_CONTENT}\n\n{fence(content)}")

    def put_screenshot(self, image: str, data: bytes) -> None:
        self.edit.overwrite(image, data)
        embed = "!" + LinkFormatter(self.edit.store.root).wikilink(image, "Screenshot")
        loaded = self.edit.open_optional(self.path, WEBPAGE)
        if loaded is None or loaded.doc_type.inert:
            self.put_anew(loaded, embed, loaded and loaded.text)
        elif not any(k.embed and name_of(k.path) == name_of(image) for k in loaded.note.links):
            end = next((section.heading.start for section in loaded.sections()), len(loaded.text))
            self._add(loaded, 0, end, embed)

    def _add(self, loaded: Document, start: int, end: int, markdown: str) -> None:
        loaded.require_writable()
        self.edit.splice(loaded, [add_to_section(loaded.text, start, end, markdown)])

    def put_anew(self, loaded: Document | None, embed: str, content: str | None) -> None:
        manifest, context = self._manifest, f"{self._turn}/{CONTEXT_FILE}".lstrip("/")
        properties = {
            TYPE_PROPERTY: WEBPAGE.name,
            "title": protect_text(manifest.title),
            "url": protect_text(manifest.url),
            "visited_at": manifest.visited_at,
        }
        store = self.edit.store
        turn = LinkFormatter(store.root).dual_link(self.path, context, name_of(self._turn))
        text = paragraphs(
            format_properties(properties).rstrip("\n"),
            f"# {escape_inline(one_line(manifest.title, 200) or 'Untitled page')}",
            [
                format_field("URL", escape_inline(manifest.url)),
                format_field("Visited", format_time(manifest.visited_at)),
                format_field("Turn", turn) if store.exists(context) else "",
            ],
            embed,
            "" if content is None else f"## {PAGE_CONTENT}\n\n{fence(content)}",
        )
        if loaded is None:
            self.edit.create(self.path, text + "\n", WEBPAGE)
        else:
            self.edit.replace(loaded, text + "\n")


def page_text(loaded: Document) -> str | None:
    """The captured text. In the plain layout that is the whole note."""
    found = loaded if loaded.doc_type.inert else _content_fence(loaded)
    return found.text if found else None


def _content_fence(loaded: Document) -> Fence | None:
    """The first under the page's heading. One that is never closed is an error."""
    for section in loaded.sections()[:1]:
        for element in read_elements(loaded.text, section.heading.end, section.end):
            if isinstance(element, Fence) and loaded.text[element.span.start] in "`~":
                if (open_at := loaded.note.unclosed) and open_at.line == element.span.line:
                    loaded.require_writable()
                return element
    return None
