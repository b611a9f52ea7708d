"""One agent's change to the state note, as splices that leave every other character alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.core.wording import count
from vault_tools.documents.document import Document
from vault_tools.documents.edit import Edit
from vault_tools.documents.form import Line
from vault_tools.documents.ids import Ids, format_id
from vault_tools.documents.statements import format_claim
from vault_tools.features.investigations import models, vocabulary
from vault_tools.features.investigations.arguments import CheckedSource
from vault_tools.features.investigations.state_note import (
    CLAIM,
    CLAIMS_LABEL,
    CONFLICT,
    EVENT,
    LIST,
    QUESTION,
    SOURCE,
    ChoiceLine,
    QuestionSection,
    StateNote,
    format_heading,
    format_url,
    linked_id,
    own_link,
    typed_question_ids,
)
from vault_tools.features.investigations.vocabulary import distinct, same_statement, same_words
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import (
    Field,
    by_label,
    format_field,
    format_row,
    format_table,
    label_key,
    set_fields,
)
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import set_properties
from vault_tools.markdown.splices import Splice, add_to_section, apply_splices

_Values = Mapping[str, Any]  # by the key of a `Line`
_USUAL_CLAIMS = range(3, 11)


class Revision:
    """Drafts one agent's change. It refuses what the agent may not do."""

    def __init__(
        self, edit: Edit, loaded: Document, ids: Ids, agent: str | None, time: str
    ) -> None:
        self.edit = edit
        self.note = StateNote(loaded.text, loaded.note)
        self.state = self.note.state
        self.properties: dict[str, object] = {}
        self._loaded, self._ids, self._time = loaded, ids, time
        self._agent = agent or self.state.lead
        self._is_lead = same_words(self._agent) == same_words(self.state.lead)
        # Where version 1 kept its counters.
        self._counted_at = f"{loaded.path} {self.note.properties.time('created_at')}"
        self._splices: list[Splice] = []
        self._advice: list[str] = []
        self._rows: list[tuple[str, ...]] = []

    def draft(self) -> None:
        text = apply_splices(self._loaded.text, [*self._splices, *self._log_splice()])
        self.edit.replace(self._loaded, set_properties(text, self.properties, self._loaded.path))

    def log(self, kind: str, detail: str) -> None:
        """`detail` is inline source."""
        self._rows.append((self._time, escape_inline(self._agent), kind, detail))

    # Who may write.

    def require_lead(self, action: str) -> None:
        if not self._is_lead:
            raise VaultError(
                f'only the lead ("{self.state.lead}") may {action}, and this is "{self._agent}"; '
                "ask the lead"
            )

    def _owns(self, question: models.SubQuestion) -> bool:
        return self._is_lead or same_words(question.owner or "") == same_words(self._agent)

    def _own_question(self, typed: object) -> models.SubQuestion:
        question = self.note.question(typed)
        if not self._owns(question):
            owned = ", ".join(q.id for q in self.state.questions if self._owns(q)) or "none"
            raise VaultError(
                f'"{self._agent}" may not write to {question.id}, which '
                f'"{question.owner or self.state.lead}" owns; its own questions are: {owned}'
            )
        return question

    # The plan.

    def add_question(self, text: str, plan: _Values) -> str:
        own_name = "" if self._is_lead else self._agent
        owner = plan.get("owner") or own_name
        if same_words(owner) != same_words(own_name):
            self.require_lead("give a question to another agent")
        used = [*self.note.places, *(name for s in self.state.sources for name in s.questions)]
        taken = [self._ids.last(self._counted_at, "question"), *(int(name[3:]) for name in used)]
        number = next(self._ids.in_note(self._loaded.path, "question", self._loaded.text, taken))
        blank = dict.fromkeys(("perspectives", "primary_tool", "fallback_tool"), "")
        fields = _written(QUESTION, {**blank, **plan, "owner": owner, "status": vocabulary.PENDING})
        body = "\n".join(f"- {format_field(*field)}" for field in fields.items())
        self._add_to(vocabulary.QUESTIONS, f"### SQ-{number}: {format_heading(text)}\n\n{body}")
        return f"SQ-{number}"

    def update_question(self, typed: str, plan: _Values) -> None:
        question = self._own_question(typed)
        if "owner" in plan:
            self.require_lead("change a question's owner")
        self._set_question(question, **plan)

    def set_status(self, typed: str, status: str, searches: list[str]) -> None:
        question = self._own_question(typed)
        tried = distinct([*question.searches, *searches])
        if status == vocabulary.INSUFFICIENT and not tried:
            raise VaultError(
                f"{question.id} can be Insufficient only with the searches tried; list them"
            )
        self._set_question(question, status=status, searches=tried if searches else None)

    def add_gap(self, text: str, typed: str | None) -> None:
        if typed is not None:
            text = f"{self._own_question(typed).id}: {text}"
        if same_statement(text) not in map(same_statement, self.state.gaps):
            self._add_to(vocabulary.GAPS, f"- {escape_inline(text)}")

    def advance(self, settings: models.InvestigationSettings, override: str | None) -> str:
        self.require_lead("advance the phase")
        phase, missing = self.state.phase, models.unmet(self.state, settings)
        if phase is None:
            raise VaultError(f"{self._loaded.path}: {missing[0]}")
        if phase == vocabulary.SYNTHESIS:
            raise VaultError(f"{phase} is the last phase; finish with `report`")
        if missing and override is None:
            listed = "".join(f"\n  {need}" for need in missing)
            raise VaultError(f"{phase} is not done; meet these, or override with a reason:{listed}")
        if missing:
            self.log("Override", escape_inline(f"{override} (unmet: {'; '.join(missing)})"))
        following = vocabulary.PHASES[vocabulary.PHASES.index(phase) + 1]
        self.properties["phase"] = following
        self.log("Phase", f"{phase} to {following}")
        return following

    # Sources and claims.

    def record_source(self, typed: list[str], reading: CheckedSource) -> models.SourceReceipt:
        named = [name for text in typed for name in typed_question_ids(text) or [text]]
        questions = {question.id: question for question in map(self._own_question, named)}
        if not questions:
            raise VaultError("a source needs a question; give an id such as SQ-1")
        source = self._log_source(reading, [*questions])
        ids = self._add_claims(reading, source, questions)
        for question in questions.values():
            # A status with a remark after it is someone's wording, and stays.
            status = self.note.places[question.id][0].field("Status")
            if not (status and status.value) or same_words(status.value) == "pending":
                self._set_question(question, status=vocabulary.INVESTIGATING)
        claims, usual = [*dict.fromkeys(ids)], _USUAL_CLAIMS
        if len(claims) not in usual:
            remedy = "look for more" if len(claims) < usual[0] else "keep to the main ones"
            self._advice.append(
                f"{count(len(claims), 'claim')} from this source, where {usual[0]} to "
                f"{usual[-1]} is usual; {remedy}"
            )
        if self._splices:
            listed = ", ".join(claims) or "none"
            self.log("Source", f"{source} for {', '.join(questions)}: {listed}")
        return models.SourceReceipt(
            source=source, claims=ids, page=reading.page, advice=self._advice
        )

    def _log_source(self, reading: CheckedSource, questions: list[str]) -> str:
        known, links = self.note.source_at(reading.url), LinkFormatter(self.edit.store.root)
        page = reading.page and links.dual_link(self._loaded.path, reading.page, "captured page")
        if known is None or known.id is None or known.id not in self.note.blocks:
            name, date = next(self._new_ids("source")), reading.date or None
            values = {"date": date, "tier": reading.tier, "questions": questions, "page": page}
            item = format_claim(name, format_url(reading.url), _written(SOURCE, values))
            self._add_to(vocabulary.SOURCE_LOG, item)
            return name
        if known.tier not in (None, reading.tier):
            self._advice.append(
                f"{known.id} is in the Source Log as tier {known.tier}, which stays"
            )
        is_new = set(questions) - set(known.questions)
        served = [*dict.fromkeys([*known.questions, *questions])] if is_new else None
        self._set_details(known.id, SOURCE, questions=served, page=None if known.page else page)
        return known.id

    def _add_claims(
        self, reading: CheckedSource, source: str, questions: dict[str, models.SubQuestion]
    ) -> list[str]:
        note, fresh_ids, ids = self.note, self._new_ids("claim"), []
        stored = {
            same_statement(c.statement): c.id for c in note.claims.values() if c.source == source
        }
        items: dict[str, dict[str, str]] = {name: {} for name in questions}  # Markdown by claim id
        for claim in reading.claims:
            targets = [note.question(claim.question).id] if claim.question else [*questions]
            first = targets[0]
            if first not in questions:
                raise VaultError(f"a claim is for {first}; name that among the source's questions")
            name = stored.get(same_statement(claim.statement))
            if name is None:
                name = stored[same_statement(claim.statement)] = next(fresh_ids)
                values = claim.model_dump() | {
                    "source": own_link(source, models.host_of(reading.url)),
                    "supports": note.claim(claim.supports).id if claim.supports else None,
                }
                text = escape_inline(claim.statement)
                items[first][name] = format_claim(name, text, _written(CLAIM, values))
            elif name in note.claims:
                self._advice.append(
                    f"{name} was already recorded from this source, and stays as it is"
                )
            for target in targets:
                items[target].setdefault(name, f"- ![[#^{name}]]")
            ids.append(name)
        for question in questions.values():
            listed = {claim.id for claim in question.claims}
            if new := [item for name, item in items[question.id].items() if name not in listed]:
                place = self._place(question)
                is_first = not (place.claims or place.field(CLAIMS_LABEL))
                label = format_field(CLAIMS_LABEL, "") + "\n\n" if is_first else ""
                self._append(place.heading.end, place.own_end, label + "\n".join(new))
        return ids

    def set_confidence(self, typed: str, confidence: str) -> None:
        claim = self.note.claim(typed)
        self._own_question(claim.question)
        self._set_details(claim.id, CLAIM, confidence=confidence)

    # Conflicts.

    def record_conflict(self, first: str, second: str, description: str | None) -> str:
        a, b = map(self.note.claim, (first, second))
        if a.id == b.id:
            raise VaultError(f"{a.id} cannot conflict with itself; give two different claims")
        holding = [q for q in self.state.questions if {a.id, b.id} & {c.id for c in q.claims}]
        if not any(map(self._owns, holding)):
            self._own_question(a.question)
        for conflict in self.state.conflicts:
            if conflict.id and set(conflict.positions) == {a.id, b.id} and not conflict.resolved:
                return conflict.id
        name = next(self._new_ids("conflict"))
        details = _written(
            CONFLICT, {"position_a": a.id, "position_b": b.id, "status": vocabulary.OPEN}
        )
        text = escape_inline(description or f"{a.id} and {b.id} disagree")
        self._add_to(vocabulary.CONFLICTS, format_claim(name, text, details))
        self.log("Conflict", f"{name} between {a.id} and {b.id}")
        return name

    def resolve_conflict(self, typed: str, resolution: str, prefer: str | None) -> None:
        conflicts = {conflict.id: conflict for conflict in self.state.conflicts if conflict.id}
        conflict = conflicts.get(linked_id(typed) or "")
        if conflict is None:
            known = ", ".join(conflicts) or "none"
            raise NotFoundError(f"there is no conflict {typed!r:.60}; the conflicts are: {known}")
        claims = self.note.claims
        questions = {claims[name].question for name in conflict.positions if name in claims}
        if len(questions) == 1:
            self._own_question(*questions)
        else:
            self.require_lead("resolve a conflict across questions")
        if conflict.resolved:
            raise VaultError(
                f"{conflict.id} is resolved already; to decide it anew, set its status to Open"
            )
        preferred = "" if conflict.preferred else None  # An earlier preference is cleared.
        if prefer is not None and (preferred := linked_id(prefer)) not in conflict.positions:
            sides = " or ".join(conflict.positions)
            raise VaultError(f"{prefer!r:.60} is no position of {conflict.id}; prefer {sides}")
        self._set_details(
            conflict.id,
            CONFLICT,
            status=vocabulary.RESOLVED,
            resolution=resolution,
            preferred=preferred,
        )

    # Splices.

    def _new_ids(self, kind: str) -> Iterator[str]:
        """What the log names is in use too, since a clone has the log and lacks the counters."""
        logged = [event.detail for event in self.state.log if event.kind in ("Source", "Conflict")]
        text = " ^".join([self._loaded.text, *" ".join(logged).split()])
        earlier = self._ids.last(self._counted_at, kind)
        numbers = self._ids.in_note(self._loaded.path, kind, text, [earlier])
        return (format_id(kind, number) for number in numbers)

    def _add_to(self, section_name: str, addition: str) -> None:
        section = self._loaded.section(section_name)
        self._append(section.heading.end, section.end, addition)

    def _append(self, start: int, end: int, addition: str) -> None:
        last_line = self.note.visible[start:end].rstrip().rpartition("\n")[2]
        tight = addition.startswith("- ") and last_line.lstrip().startswith("- ")
        self._splices.append(add_to_section(self._loaded.text, start, end, addition, tight=tight))

    def _place(self, question: models.SubQuestion) -> QuestionSection:
        place, *others = self.note.places[question.id]
        if others:
            message = f"{question.id} stands twice; give one of them a free id"
            raise self._loaded.error(others[0].heading.line, message)
        return place

    def _set_question(self, question: models.SubQuestion, **values: Any) -> None:
        place = self._place(question)
        at = len(self._loaded.text[: place.heading.end].rstrip("\r\n"))
        self._set(QUESTION, values, place.fields, at)

    def _set_details(self, block_id: str | None, lines: Sequence[Line], **values: Any) -> None:
        self.note.require_single(block_id)
        if block_id is None or block_id not in self.note.blocks:
            raise VaultError(f"^{block_id} in {self._loaded.path} must end its list item; move it")
        fields, at = self.note.statements[block_id].fields, self.note.blocks[block_id].id_start
        self._set(lines, values, fields, at, gap="\n", lead="  - ")

    def _set(
        self, lines: Sequence[Line], values: _Values, fields: Sequence[Field], at: int, **style: str
    ) -> None:
        text, sources, known = self._loaded.text, _written(lines, values), by_label(fields)
        for line in lines:
            old = known.get(label_key(line.label))
            if old is None or line.label not in sources:
                continue
            if isinstance(line, ChoiceLine):
                typed = text[old.value_span.start : old.value_span.end].strip()
                sources[line.label] = line.choice.replaced(typed, sources[line.label])
            for item in old.bullets if line.codec is LIST else ():
                start = len(text[: item.span.start].rstrip())
                self._splices.append(Splice(start, item.span.end, ""))
        # First, so that a new field comes before any claims that are added at the same place.
        self._splices[:0] = set_fields(text, fields, sources, at, **style)

    def _log_splice(self) -> Iterator[Splice]:
        if not self._rows:
            return
        text, columns = self._loaded.text, [line.label for line in EVENT]
        for table in reversed(self.note.log_tables):
            if [*map(label_key, table.header[: len(columns)])] == [*map(label_key, columns)]:
                at = table.row_spans[-1].start if table.rows else table.span.end
                at += len(text[at:].partition("\n")[0].rstrip("\r"))
                yield Splice(at, at, "".join("\n" + format_row(row) for row in self._rows))
                return
        section = self._loaded.section(vocabulary.PHASE_LOG)
        new_table = format_table(columns, self._rows)
        yield add_to_section(text, section.heading.end, section.end, new_table)


def _written(lines: Iterable[Line], values: _Values) -> dict[str, str]:
    """Inline source by label, for the values that are given."""
    given = (line for line in lines if values.get(line.key) is not None)
    return {line.label: line.codec.write(values[line.key]) for line in given}
