"""What the settings file may hold, and the document types that it declares."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from vault_tools.core.errors import SettingsError, VaultError
from vault_tools.core.paths import SETTINGS_FILE, fold, is_note, name_of
from vault_tools.core.validation import Record
from vault_tools.core.wording import choose_from
from vault_tools.documents.doctype import DocType, PropertySpec, PropertyType, SectionSpec
from vault_tools.documents.structure import accepts, expectation
from vault_tools.vault.plugins import Registry

_Patterns = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class _Property(Record):
    type: Annotated[PropertyType, _ANY_CASE] = "text"
    required: bool = False
    allowed: tuple[str | int | float, ...] = ()
    minimum: float | None = None
    maximum: float | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        numeric = self.type in ("number", "integer")
        if not numeric and (self.minimum is not None or self.maximum is not None):
            raise ValueError('minimum and maximum need type = "number" or "integer"')
        if self.minimum is not None and self.maximum is not None:
            lowest = math.ceil(self.minimum) if self.type == "integer" else self.minimum
            if lowest > self.maximum:
                raise ValueError("no value lies between its minimum and its maximum")
        spec = PropertySpec("value", **dict(self))
        for value in self.allowed:
            if not accepts(spec, [value] if self.type == "list" else value):
                raise ValueError(f"{value!r} is not {expectation(spec._replace(allowed=()))}")
        return self


class _Section(Record):
    heading: str = ""
    pattern: str | None = None
    level: int = Field(2, ge=1, le=6)
    required: bool = True
    repeatable: bool = False
    word_budget: int | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _can_be_matched(self) -> Self:
        if marks := re.match(r"(#{1,6}) +", self.heading):
            self.level, self.heading = len(marks[1]), self.heading[marks.end() :]
        if self.pattern is None and not self.heading.strip():
            raise ValueError("a section needs a heading or a pattern")
        if "\n" in self.heading.strip():
            raise ValueError("a heading is one line")
        self.heading = self.heading.strip()
        try:
            pattern = re.compile(self.pattern or ".*", re.IGNORECASE)
        except re.error as error:
            raise ValueError(f"the pattern is not a regular expression ({error})") from None
        if self.heading and not pattern.fullmatch(self.heading):
            raise ValueError("the heading must be an example that fits the pattern")
        self.heading = self.heading or str(self.pattern)
        return self


def _or_just(key: str) -> BeforeValidator:
    """Lets text stand for a table with only this key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class _Type(Record):
    description: str = ""
    paths: _Patterns = ()
    folder: str | None = None
    properties: dict[str, Annotated[_Property, _or_just("type")]] = {}
    sections: tuple[Annotated[_Section, _or_just("heading")], ...] = ()
    ordered: bool = True
    allow_other_sections: bool = True

    @field_validator("sections")
    @classmethod
    def _can_be_told_apart(cls, sections: tuple[_Section, ...]) -> tuple[_Section, ...]:
        keys = [(section.level, fold(section.pattern or section.heading)) for section in sections]
        for position, section in enumerate(sections):
            if keys[position] in keys[:position]:
                raise ValueError(f'"{section.heading}" is listed twice; use repeatable = true')
        return sections

    def to_doc_type(self, name: str) -> DocType:
        paths = tuple(map(_note_glob, self.paths))
        fixed_part = re.split(r"[*?]", paths[0])[0] if paths else ""
        return DocType(
            name,
            self.description,
            paths,
            tuple(PropertySpec(key, **dict(spec)) for key, spec in self.properties.items()),
            tuple(SectionSpec(**dict(spec)) for spec in self.sections),
            self.ordered,
            self.allow_other_sections,
            folder=fixed_part.rpartition("/")[0] if self.folder is None else self.folder.strip("/"),
        )


def _note_glob(typed: str) -> str:
    """A pattern that could fit no note as typed is a folder, or lacks its extension."""
    glob = typed.strip().replace("\\", "/").removeprefix("./").lstrip("/")
    if is_note(glob) or glob.endswith("*"):
        return glob
    if re.search(r"[*?]", name_of(glob)):
        return glob + ".md"
    return f"{glob.rstrip('/')}/**".lstrip("/")


class _Root(Record):
    ignore: _Patterns = ()
    severity: dict[str, Annotated[Literal["error", "warning", "off"], _ANY_CASE]] = {}
    types: dict[str, _Type] = {}
    language: str = ""
    ignore_links: _Patterns = ()

    @field_validator("ignore_links")
    @classmethod
    def _without_brackets(cls, typed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(re.sub(r"^!?\[\[(.*)\]\]$", r"\1", pattern.strip()) for pattern in typed)

    @field_validator("language")
    @classmethod
    def _has_a_stemmer(cls, typed: str) -> str:
        from vault_tools.index.terms import language_named

        try:
            return language_named(typed)
        except VaultError as error:
            raise ValueError(str(error)) from None


def validate_settings(values: dict[str, Any], text: str, registry: Registry) -> dict[str, Any]:
    """The fields of `Settings`, from the file's `values`. Its `text` gives an error its line."""
    known = [*_Root.model_fields, *registry.settings]
    for key in sorted(values.keys() - known):
        registry.require_complete()
        raise _error(text, [key], f"is not a setting; {choose_from(key, known)}")
    root = _validate(_Root, {k: v for k, v in values.items() if k in _Root.model_fields}, text, [])
    for rule in sorted(root.severity.keys() - registry.rules.keys()):
        registry.require_complete()
        way_out = choose_from(rule, registry.rules)
        raise _error(text, ["severity", rule], f"is not a rule; {way_out}")
    for name in root.types.keys() & registry.doc_types.keys():
        raise _error(text, ["types", name], "is a type that a plugin defines; choose another name")
    tables = {
        name: _validate(table.load(), values[name], text, [name])
        for name, table in registry.settings.items()
        if name in values
    }
    types = tuple(declared.to_doc_type(name) for name, declared in root.types.items())
    return {**dict(root), "types": types, "tables": tables}


def _validate(model: type[BaseModel], values: object, text: str, prefix: list[str]) -> Any:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    place = [*prefix, *problem["loc"]]
    if problem["type"] == "extra_forbidden":
        keys = _keys_at(model, problem["loc"][:-1])
        raise _error(text, place, f"is not a setting; {choose_from(str(place[-1]), keys)}")
    if problem["type"] == "missing":
        raise _error(text, place, "is missing; add it")
    reason = problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
    reason = re.sub(r"valid dictionary.*", "table", reason)
    if isinstance(problem["input"], dict | list):
        raise _error(text, place, f"is not valid: {reason}")
    raise _error(text, place, f"cannot be {problem['input']!r:.60}: {reason}")


def _keys_at(model: Any, place: Sequence[str | int]) -> list[str]:
    for step in place:
        field = getattr(model, "model_fields", {}).get(step)
        inner = [kind for kind in get_args(model) if kind not in (str, ...)]
        model = field.annotation if field else next(iter(inner), None)
    return list(getattr(model, "model_fields", ()))


def _error(text: str, place: Sequence[str | int], problem: str) -> SettingsError:
    """tomllib gives no positions, so each key is looked for after the one before it."""
    code = re.sub(r"(?m)^[ \t]*#.*", "", text)
    offset = 0
    for key in place:
        found = re.compile(rf"(?<![\w-]){re.escape(str(key))}(?![\w-])").search(code, offset)
        offset = found.start() if found and isinstance(key, str) else offset
    line = code.count("\n", 0, offset) + 1
    return SettingsError(f'{SETTINGS_FILE}:{line}: "{".".join(map(str, place))}" {problem}')
