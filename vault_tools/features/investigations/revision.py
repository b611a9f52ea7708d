"""One agent's change to the state note, as splices that leave every other character alone."""

import re
from collections.abc import Iterable, Iterator, Mapping

from vault_tools.core.errors import VaultError
from vault_tools.documents.document import Loaded
from vault_tools.documents.statements import new_ids
from vault_tools.features.investigations.doc_types import PHASE_LOG
from vault_tools.features.investigations.models import SubQuestion
from vault_tools.features.investigations.question_body import CLAIMS, LIST_FIELDS
from vault_tools.features.investigations.sheet import LOG_COLUMNS, Place, Sheet
from vault_tools.features.investigations.vocabulary import (
    CONFIDENCE,
    CONFLICT_STATUS,
    STATUS,
    same_words,
)
from vault_tools.markdown.elements import format_field, format_row, format_table, label_key
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import set_properties
from vault_tools.markdown.spans import HIDDEN
from vault_tools.markdown.splices import Splice, add_to_section, apply_splices

_FIELD_LINE = re.compile(
    rf"^(?P<lead>[ \t]*(?:[-*+][ \t]+)?)\*\*(?P<label>[^*\n]{{1,60}}?)(?::[ \t]*\*\*|\*\*[ \t]*:)"
    rf"(?P<value>[^\r\n{HIDDEN}]*)",
    re.MULTILINE,
)
_BULLETS_BELOW = re.compile(r"(?:\r?\n(?:\t| {2})[ \t]*[-*+] [^\r\n]*)*")
_LOG_TABLE = re.compile(
    r"^ {0,3}\|"
    + "".join(rf"[ \t]*{column}[ \t]*\|" for column in LOG_COLUMNS)
    + r"[^\r\n]*(?:\r?\n {0,3}\|[^\r\n]*)+",
    re.MULTILINE | re.IGNORECASE,
)


class Revision:
    def __init__(self, loaded: Loaded, agent: str | None, time: str) -> None:
        self.loaded = loaded
        self.sheet = Sheet(loaded.text, loaded.note)
        self.state = self.sheet.state
        self.agent = agent or self.state.lead
        self.is_lead = same_words(self.agent) == same_words(self.state.lead)
        self.properties: dict[str, object] = {}
        self._time = time
        self._splices: list[Splice] = []
        self._rows: list[tuple[str, ...]] = []

    @property
    def has_changes(self) -> bool:
        return bool(self._splices)

    def text(self) -> str:
        text = apply_splices(self.loaded.text, [*self._splices, *self._log_splice()])
        return set_properties(text, self.properties, self.loaded.path)

    def require_lead(self, action: str) -> None:
        if not self.is_lead:
            raise VaultError(
                f'only the lead ("{self.state.lead}") may {action}, and this is "{self.agent}"; '
                "ask the lead"
            )

    def owns(self, question: SubQuestion) -> bool:
        return self.is_lead or same_words(question.owner or "") == same_words(self.agent)

    def own_question(self, typed: object) -> SubQuestion:
        question = self.sheet.question(typed)
        if not self.owns(question):
            owned = ", ".join(q.id for q in self.state.questions if self.owns(q)) or "none"
            raise VaultError(
                f'"{self.agent}" may not write to {question.id}, which '
                f'"{question.owner or self.state.lead}" owns; its own questions are: {owned}'
            )
        return question

    def new_ids(self, prefix: str) -> Iterator[str]:
        """The log counts too, so that the id of something deleted never comes to mean another."""
        logged = [event.detail for event in self.state.log if event.kind in ("Source", "Conflict")]
        return new_ids(prefix, " ^".join([self.loaded.text, *" ".join(logged).split()]))

    def log(self, kind: str, detail: str) -> None:
        """`detail` is inline source."""
        self._rows.append((self._time, escape_inline(self.agent), kind, detail))

    def add_to(self, section_name: str, addition: str) -> None:
        section = self.loaded.section(section_name)
        self._append(section.heading.end, section.end, addition)

    def add_claims(self, question: SubQuestion, items: Iterable[str]) -> None:
        place, body = self._place(question), self.sheet.bodies[question.id]
        is_first = not body.items and label_key(CLAIMS) not in body.fields
        label = format_field(CLAIMS, "") + "\n\n" if is_first else ""
        self._append(place.heading.end, place.own_end, label + "\n".join(items))

    def set_question_fields(self, question: SubQuestion, values: Mapping[str, str]) -> None:
        heading, own_end, _ = self._place(question)
        start = heading.start + len(self.loaded.text[heading.start : heading.end].rstrip("\r\n"))
        self._set_fields(start, own_end, values, "\n\n", "- ")

    def set_details(self, block_id: str | None, values: Mapping[str, str]) -> None:
        block = self.sheet.blocks.get(block_id or "")
        if block is None:
            raise VaultError(f"^{block_id} in {self.loaded.path} must end its list item; move it")
        self._set_fields(block.id_start + len(block.id), block.end, values, "\n", "  - ")

    def _place(self, question: SubQuestion) -> Place:
        place, *others = self.sheet.places[question.id]
        if others:
            message = f"{question.id} stands twice; give one of them a free id"
            raise self.loaded.error(others[0].heading.line, message)
        return place

    def _append(self, start: int, end: int, addition: str) -> None:
        last_line = self.sheet.visible[start:end].rstrip().rpartition("\n")[2]
        tight = addition.startswith("- ") and last_line.lstrip().startswith("- ")
        self._splices.append(add_to_section(self.loaded.text, start, end, addition, tight=tight))

    def _set_fields(
        self, start: int, end: int, values: Mapping[str, str], gap: str, lead: str
    ) -> None:
        """A field that is not there goes after the first run of fields, in their style."""
        text, pending = self.loaded.text, {label_key(label): label for label in values}
        at, is_outermost = start, lead == "- "
        choices = {c.name: c for c in ([STATUS] if is_outermost else [CONFIDENCE, CONFLICT_STATUS])}
        for line in _FIELD_LINE.finditer(self.sheet.visible, start, end):
            if is_outermost and line["lead"].startswith(("\t", "  ")):
                continue  # a detail of a claim
            after = _line_end(text, line.end())
            below = _BULLETS_BELOW.match(text, after, end) if is_outermost else None
            label = pending.pop(label_key(line["label"]), None)
            if label is not None:
                kept = len(line["value"]) - len(line["value"].rstrip())
                value = values[label]
                if choice := choices.get(label_key(label)):
                    value = choice.replaced(line["value"].strip(), value)
                self._splices.append(
                    Splice(line.start("value"), line.end() - kept, f" {value}".rstrip())
                )
                if below and label in LIST_FIELDS:
                    self._splices.append(Splice(*below.span(), ""))
            if at == start or (line["lead"] == lead and text.count("\n", at, line.start()) == 1):
                at, gap, lead = below.end() if below else after, "\n", line["lead"]
        if pending:
            lines = (lead + format_field(label, values[label]) for label in pending.values())
            at = _line_end(text, at)
            # First, so that it comes before any claims that are added at the same place.
            self._splices.insert(0, Splice(at, at, gap + "\n".join(lines)))

    def _log_splice(self) -> Iterator[Splice]:
        if not self._rows:
            return
        section = self.loaded.section(PHASE_LOG)
        start, end = section.heading.end, section.end
        tables = [*_LOG_TABLE.finditer(self.sheet.visible, start, end)]
        if tables:
            at = tables[-1].end()
            yield Splice(at, at, "".join("\n" + format_row(row) for row in self._rows))
        else:
            yield add_to_section(
                self.loaded.text, start, end, format_table(LOG_COLUMNS, self._rows)
            )


def _line_end(text: str, offset: int) -> int:
    end = re.compile(r"\r?\n|\Z").search(text, offset)
    return end.start() if end else len(text)
