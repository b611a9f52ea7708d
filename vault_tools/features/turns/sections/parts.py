"""The pieces that sections are written from and read into."""

from collections.abc import Iterable, Mapping, Sequence

from vault_tools.documents.claims import list_items
from vault_tools.markdown.elements import (
    Element,
    Field,
    Item,
    Paragraph,
    Subheading,
    Table,
    format_field,
    format_table,
    label_key,
    read_elements,
)
from vault_tools.markdown.escaping import escape_inline, unescape_inline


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


class Body:
    """A section's elements, found by the label or subheading above them."""

    def __init__(self, markdown: str) -> None:
        self.markdown = markdown.replace("\r\n", "\n")
        self._fields: dict[str, str] = {}
        self._under: dict[str, list[Element]] = {}
        current: list[Element] = []
        for element in read_elements(markdown):
            if isinstance(element, Field | Subheading):
                key = label_key(element.label if isinstance(element, Field) else element.text)
                if isinstance(element, Field):
                    self._fields.setdefault(key, element.value)
                current = []
                self._under.setdefault(key, current)
            else:
                current.append(element)

    def source(self, label: str) -> str | None:
        return self._fields.get(label_key(label))

    def text(self, label: str) -> str | None:
        source = self.source(label)
        return None if source is None else unescape_inline(source)

    def has(self, label: str) -> bool:
        return label_key(label) in self._under

    def under(self, label: str) -> list[Element]:
        return self._under.get(label_key(label), [])

    def paragraph(self, heading: str) -> str | None:
        if not self.has(heading):
            return None
        texts = (element.text for element in self.under(heading) if isinstance(element, Paragraph))
        return unescape_inline(next(texts, ""))

    def items(self, label: str) -> list[Item]:
        return list(list_items(self.under(label)))

    def rows(self, label: str) -> list[dict[str, str]]:
        """Each row's cells by the `label_key` of their column, so columns may be moved."""
        return [
            dict(zip(map(label_key, element.header), row, strict=True))
            for element in self.under(label)
            if isinstance(element, Table)
            for row in element.rows
        ]
