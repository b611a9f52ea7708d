"""What a kind of note must hold. Checks, the guards on writes and templates come from it."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from vault_tools.core.lazy import lazily
from vault_tools.core.paths import fold, glob_matcher, is_note
from vault_tools.documents.passage import Passage
from vault_tools.markdown.note import Link, Note

TYPE_PROPERTY = "doc_type"

PropertyType = Literal["text", "number", "integer", "checkbox", "date", "datetime", "list"]


class PropertySpec(NamedTuple):
    """A property that a type of note may or must have, and the values that it takes."""

    name: str
    type: PropertyType = "text"
    required: bool = False
    allowed: tuple[str | int | float, ...] = ()
    minimum: float | None = None
    maximum: float | None = None


class SectionSpec(NamedTuple):
    """A section that a type of note may or must have."""

    heading: str  # with a pattern, an example that fits it
    pattern: str | None = None
    level: int = 2
    required: bool = True
    repeatable: bool = False
    word_budget: int | None = None
    # "(Attempt 2)" may follow the heading, and starts the order anew from this section.
    attempts: bool = False


class OwnWords(NamedTuple):
    """What a program writes around the user's words, as regular expressions. `forget` skips it."""

    headings: str = ""
    labels: str = ""  # written as `**Label:**`
    settled_labels: str = ""  # whose value is a time, a number or one of `values`
    values: str = ""
    columns: str = ""  # of tables
    other: tuple[str, ...] = ()  # anything else outside quotes and fences
    in_quotes: str = ""  # what it writes at the start of a line within a callout
    quoted: str = ""  # what a note that quotes this one shows of it, besides the labels
    keys: str = ""  # of properties
    settled_keys: str = ""  # whose value is the program's too
    paths: str = ""  # parts of file names
    exports: tuple[str, ...] = ()  # the JSON files that have the same keys


class DocType(NamedTuple):
    """A kind of note: what it must hold, and how it is recalled and forgotten.

    It covers the notes whose `doc_type` is its name, and other notes that fit `paths`.
    """

    name: str
    description: str = ""
    paths: tuple[str, ...] = ()
    properties: tuple[PropertySpec, ...] = ()
    sections: tuple[SectionSpec, ...] = ()
    ordered: bool = True
    allow_other_sections: bool = True
    # Where `vault-tools new` puts such notes, and their text if the sections are not enough.
    folder: str = ""
    starter_text: str = ""
    # Names the writer that makes these notes, if people do not.
    written_by: str = ""
    # The writer's properties besides `properties`. A property rename passes over both.
    own_properties: tuple[str, ...] = ()
    # The note's links and tags are not the vault's, and it has no findings.
    inert: bool = False
    # Files that are written beside the note for other programs, and so are no orphans.
    exports: tuple[str, ...] = ()
    # Whether a link stands in text from outside, where a broken one is only a warning.
    is_outside_text: Callable[[Note, Link], bool] | None = None
    # A link that holds this mark gets its target later, and is not checked.
    placeholder: str = ""
    # From a note's text and scan, named values that no edit may change.
    protected: Callable[[str, Note], Mapping[str, str]] | None = None
    # From a note's text and scan, the (start, end) of each system prompt, which exports leave out.
    system_prompts: Callable[[str, Note], Iterable[tuple[int, int]]] | None = None
    # Applies instead to a note that fits `paths` and has no `doc_type`.
    plain_layout: "DocType | None" = None
    # A "turn" is ranked with the turns around it. A "copy" repeats other notes, and ranks lower.
    ranks_as: Literal["note", "turn", "copy"] = "note"
    # From a `Document`, what is recalled and forgotten. Without it, that is each section.
    passages: Callable[[Any], Iterable[Passage]] | None = None
    # The note is one hit, and is forgotten whole.
    indivisible: bool = False
    # `erase(erasure, document, passages)`. By default spans are cut, and an emptied note goes.
    erase: Callable[..., None] | None = None
    # `drop_references(erasure, document)` takes out what quotes or lists something that goes.
    drop_references: Callable[..., None] | None = None
    # Globs from the note's folder, of the files besides `exports` that go when it does.
    owns: tuple[str, ...] = ()
    own_words: OwnWords | None = None
    # From a note's properties, the folder that it was in before Obsidian put it in the trash.
    home: Callable[[Mapping[str, object]], str | None] | None = None
    # `merge(base, this, other)` gives the text of a note that two copies of the vault changed.
    merge: Callable[..., str] | None = None
    # `align(sides)` comes first, so that an address means the same on both sides.
    align: Callable[..., None] | None = None

    @property
    def is_forgettable(self) -> bool:
        """Whether forgetting some text erases it from such a note. A person's own notes stay."""
        return bool(self.written_by or self.passages or self.erase)

    def depends_on(self, name: str) -> bool:
        """Whether a program would misread a note of this type without the property `name`."""
        own = (*(spec.name for spec in self.properties), *self.own_properties)
        return fold(name) in (TYPE_PROPERTY, *(map(fold, own) if self.written_by else ()))

    def variant_for(self, note: Note) -> "DocType":
        """This type, or its plain layout for a note without `doc_type`."""
        plain = self.plain_layout
        return plain if plain and TYPE_PROPERTY not in note.properties else self


UNTYPED = DocType("")
HEALTH_REPORT = DocType(
    "vault-health",
    "The watcher's list of findings",
    written_by="vault-tools watch --report",
    inert=True,
    drop_references=lazily("vault_tools.watch.health:drop_references"),
)


def declared_type(properties: Mapping[str, object]) -> str:
    """The type that a note gives itself, in lower case; empty if it gives none."""
    declared = properties.get(TYPE_PROPERTY)
    return declared.strip().lower() if isinstance(declared, str) else ""


def in_quote(note: Note, link: Link) -> bool:
    """Writers put prose from outside in quotes."""
    return link.quoted


class Catalog:
    """The document types in force. Of two that cover one path, the first wins."""

    def __init__(self, types: Iterable[DocType]) -> None:
        self.by_name = {doc_type.name: doc_type for doc_type in types}
        self._by_key = {name.lower(): doc_type for name, doc_type in self.by_name.items()}
        with_paths = [doc_type for doc_type in self.by_name.values() if doc_type.paths]
        # A note's type is asked for when it is unpacked, and again when it is checked.
        self._covers_any = lru_cache(1)(glob_matcher(p for t in with_paths for p in t.paths))
        self._with_paths = with_paths
        self._matchers: list[tuple[Callable[[str], bool], DocType]] = []

    def type_of(self, path: str, note: Note) -> DocType | None:
        doc_type = self.covering(path, declared_type(note.properties))
        return doc_type and doc_type.variant_for(note)

    def covering(self, path: str, declared: str) -> DocType | None:
        return self._by_key.get(declared) or self.type_at(path)

    def type_at(self, path: str) -> DocType | None:
        if not self._covers_any(path) or not is_note(path):
            return None
        self._matchers = self._matchers or [(glob_matcher(t.paths), t) for t in self._with_paths]
        return next(doc_type for covers, doc_type in self._matchers if covers(path))

    def view(self, path: str, note: Note) -> Note:
        """The note without what an inert type keeps out of the vault."""
        doc_type = self.type_of(path, note)
        if doc_type and doc_type.inert:
            return note._replace(
                links=(), tags=(), split_links=(), aliases=(), references=(), slips=(), mentions=()
            )
        return note
