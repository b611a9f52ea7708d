"""The pieces that sections are written from and read into."""

from collections.abc import Iterable, Mapping, Sequence

from vault_tools.documents.statements import list_items
from vault_tools.markdown.elements import (
    Callout,
    Element,
    Fence,
    Field,
    Item,
    Items,
    Quote,
    Subheading,
    Table,
    format_field,
    format_table,
    label_key,
    read_elements,
)
from vault_tools.markdown.escaping import escape_inline, fence, unescape_inline


def fields(values: Mapping[str, str | None]) -> str:
    return "\n".join(format_field(k, source) for k, source in values.items() if source is not None)


def bullets(sources: Iterable[str]) -> str:
    return "\n".join(f"- {source}".rstrip(" ") for source in sources)


def table(header: Sequence[str], rows: Sequence[Iterable[str]]) -> str:
    return format_table(header, rows) if rows else ""


def subsection(heading: str, markdown: str, gap: str = "\n") -> str:
    return f"### {heading}{gap}{markdown}" if markdown else ""


def text_subsection(heading: str, text: str | None) -> str:
    return "" if text is None else f"### {heading}\n{escape_inline(text)}".rstrip("\n")


def labelled(label: str, markdown: str) -> str:
    return f"{format_field(label, '')}\n{markdown}" if markdown else ""


def verbatim(label: str, text: str) -> str:
    """A field, or a fence under its label if the text has several lines."""
    if "\n" in text:
        return labelled(label, fence(text))
    return format_field(label, escape_inline(text))


# The labels that end what stands above them. Any other bold label is a person's remark.
_GROUP_LABELS = frozenset(
    map(
        label_key,
        (
            *("Original", "Resolved", "Content Reference", "Reasoning", "Overall Quality"),
            *("Tools Called", "Claims Extracted", "Progress"),
            *("Response Preview", "Full Response", "Citations", "Validation Checklist"),
        ),
    )
)


class Body:
    """A section's elements, found by the label or subheading above them."""

    def __init__(self, markdown: str) -> None:
        self.markdown = markdown.replace("\r\n", "\n")
        self._elements = read_elements(markdown)
        self._fields: dict[str, str] = {}
        self._under: dict[str, list[Element]] = {}
        current: list[Element] = []
        for element in self._elements:
            if isinstance(element, Field):
                self._fields.setdefault(label_key(element.label), element.value)
            if isinstance(element, Subheading):
                current = self._under.setdefault(label_key(element.text), [])
            elif isinstance(element, Field) and label_key(element.label) in _GROUP_LABELS:
                current = self._under.setdefault(label_key(element.label), [])
            else:
                current.append(element)

    def source(self, label: str) -> str | None:
        return self._fields.get(label_key(label))

    def text(self, label: str) -> str | None:
        source = self.source(label)
        return None if source is None else unescape_inline(source)

    def has(self, label: str) -> bool:
        return label_key(label) in self._under or label_key(label) in self._fields

    def under(self, label: str) -> list[Element]:
        return self._under.get(label_key(label), [])

    def prose(self, heading: str) -> str | None:
        """All that stands under a subheading, since a person may have added to it."""
        return "\n\n".join(map(_as_text, self.under(heading))) if self.has(heading) else None

    def items(self, label: str) -> list[Item]:
        return list(list_items(self.under(label)))

    def rows(self, *columns: str) -> list[dict[str, str]]:
        """Of the tables with these columns, wherever they stand. Cells are by `label_key`."""
        return [
            dict(zip(map(label_key, element.header), row, strict=True))
            for element in self._elements
            if isinstance(element, Table) and set(columns) <= set(map(label_key, element.header))
            for row in element.rows
        ]


def _as_text(element: Element) -> str:
    if isinstance(element, Items):
        lines = ("\n".join([item.text, *map(_as_text, item.children)]) for item in element.items)
        return unescape_inline(bullets(lines))
    if isinstance(element, Field):
        return unescape_inline(f"{element.label}: {element.value}")
    if isinstance(element, Table):
        return format_table(element.header, element.rows)
    if isinstance(element, Quote | Callout):
        return element.markdown
    return element.text if isinstance(element, Fence) else unescape_inline(element.text)
