"""A base as its YAML defines it, and where its expressions and names stand in the file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from vault_tools.bases.model import JOINERS, Base, BaseView, Group, Order
from vault_tools.core.errors import DocumentIOError, NotFoundError, VaultError
from vault_tools.core.paths import is_base, is_note
from vault_tools.core.wording import choose_from
from vault_tools.index.view import View
from vault_tools.markdown.front_matter import InvalidYaml, load_yaml
from vault_tools.markdown.note import Locator
from vault_tools.markdown.spans import fenced_sources
from vault_tools.markdown.splices import Splice
from vault_tools.markdown.yaml_spans import Located, Place, respelt, scalars

MAX_BASE_CHARS = 100_000
_BARE_NOT = re.compile(r" *(?:-|[\w ]+:) +!")
_QUOTE_NOT = 'an expression that starts with "!" must be in quotes'
# What YAML's own messages do not name.
_SLIPS = {
    r"(?m)^ *\t": "a line is indented with a tab, and YAML takes only spaces",
    r"(?m)^[ \w.-]*:?\xa0": "a no-break space stands where YAML needs a plain one",
    r"\A\s*```": "it is in a code fence, which belongs in a note and not in a .base file",
}
# Settings of a view that hold a column's name.
_COLUMN_SETTINGS = ("groupBy", "image", "coordinates", "markerIcon", "markerColor")


class Source(NamedTuple):
    """The YAML of a base or of properties, and the offset at which it stands in its file."""

    yaml: str
    start: int

    def respelt(self, changes: dict[Located, list[Splice]], path: str, kind: str) -> list[Splice]:
        """Splices of the file at `path`, a `kind`, from splices of the scalars' values."""
        try:
            splices = respelt(self.yaml, changes) if changes else []
        except InvalidYaml as error:
            raise VaultError(f"not done, as in {path} {error}; change that {kind} first") from None
        return [Splice(self.start + start, self.start + end, text) for start, end, text in splices]


class _WrongShape(Exception):
    def __init__(self, place: Place, expected: str) -> None:
        name = next((part for part in reversed(place) if isinstance(part, str)), None)
        subject = f'"{name}"' if name else "a base"
        each = "each item of " if place and isinstance(place[-1], int) else ""
        super().__init__(f"{each}{subject} must be {expected}")
        self.place = place


def sources_in(path: str, text: str) -> list[Source]:
    if is_base(path):
        start = int(text.startswith("\ufeff"))
        return [Source(text[start:], start)]
    return [Source(*block) for block in fenced_sources(text, "base")]


def open_view(view: View, address: str) -> tuple[str, Base, BaseView]:
    """From `Name.base#View`, or a note with `base` blocks. A base's extension may be left out."""
    name, _, wanted = address.partition("#")
    path = _base_path(view, name)
    read = view.read(path) if is_base(path) or is_note(path) else ("",)
    if read is None:
        raise DocumentIOError(f"cannot read {path}: {view.unreadable.get(path, 'it is gone')}")
    bases, problem = [], None
    for source in sources_in(path, read[0]):
        try:
            bases.append(read_base(source))
        except InvalidYaml as error:
            line, column = Locator(read[0])(source.start + error.offset)
            problem = VaultError(f"{path}:{line}:{column}: {error}; mend the base there")
            if not wanted:
                break
        else:
            if shown := bases[-1].view(wanted):
                return path, bases[-1], shown
    if problem or not bases:
        raise problem or VaultError(f"{path} holds no base; name a .base file or a note with one")
    names = [each.name for base in bases for each in base.views if each.name]
    raise NotFoundError(f'{path} has no view "{wanted}"; {choose_from(wanted, names)}')


def _base_path(view: View, name: str) -> str:
    if is_base(name) or is_note(name):
        return view.locate(name).path
    with suppress(NotFoundError):
        path = view.locate(name).path
        note = view.note(path)
        if (note and note.may_hold_base) or not view.resolver.candidates(name + ".base"):
            return path
    return view.locate(name + ".base").path


def read_base(source: Source) -> Base:
    """Raises `InvalidYaml`, with an offset into the source."""
    try:
        top = _mapping(_loaded(source), ())
        _refuse_tags(source)
        views = enumerate(_items(top.get("views"), ("views",)))
        settings = _mapping(top.get("properties"), ("properties",))
        labels = {
            k: v.get("displayName") if isinstance(v, dict) else v for k, v in settings.items()
        }
        return Base(
            _filters(top.get("filters"), ("filters",)),
            _texts(top.get("formulas"), ("formulas",)),
            {name: label for name, label in labels.items() if isinstance(label, str)},
            _texts(top.get("summaries"), ("summaries",)),
            tuple(_view(view, ("views", at)) for at, view in views) or (BaseView(),),
        )
    except _WrongShape as error:
        depth = len(error.place)
        inside = (s.start for s in scalars(source.yaml) if s.place[:depth] == error.place)
        raise InvalidYaml(str(error), next(inside, 0)) from None


def _require_small(source: Source) -> None:
    if len(source.yaml) > MAX_BASE_CHARS:
        raise InvalidYaml(f"it is longer than the limit of {MAX_BASE_CHARS:,} characters", 0)


def _loaded(source: Source) -> object:
    _require_small(source)
    try:
        return load_yaml(source.yaml, _as_written).value
    except InvalidYaml as error:
        line_start = source.yaml.rfind("\n", 0, error.offset) + 1
        if bare := _BARE_NOT.match(source.yaml, line_start):
            raise InvalidYaml(_QUOTE_NOT, bare.end() - 1) from None
        for pattern, reason in _SLIPS.items():
            if slip := re.search(pattern, source.yaml):
                raise InvalidYaml(reason, slip.end() - 1) from None
        raise


def _refuse_tags(source: Source) -> None:
    """To YAML a leading `!` is a tag, and the filter would silently lose its start."""
    for role, scalar in roles(source) if "!" in source.yaml else ():
        if role == "expression" and re.match("![^!]", source.yaml[scalar.start : scalar.end]):
            raise InvalidYaml(_QUOTE_NOT, scalar.start)


def _as_written(source: str) -> str | None:
    """A formula `1.50` and a view called `2024` are text."""
    return None if source in ("", "~") else source


def _mapping(value: object, place: Place) -> dict[str, Any]:
    if value in (None, "null"):
        return {}
    if not isinstance(value, dict):
        raise _WrongShape(place, "a set of `name: value` lines")
    return value


def _items(value: object, place: Place) -> list[Any]:
    if value in (None, "null"):
        return []
    if isinstance(value, dict):
        raise _WrongShape(place, "a list, with `- ` before each item")
    return value if isinstance(value, list) else [value]


def _text(value: object, place: Place) -> str:
    if not isinstance(value, str | None):
        raise _WrongShape(place, "text; put it in quotes")
    return value or ""


def _texts(value: object, place: Place) -> dict[str, str]:
    return {key: _text(item, (*place, key)) for key, item in _mapping(value, place).items()}


def _filters(value: object, place: Place, joiner: str = "and") -> Group:
    members: list[Group | str] = []
    if isinstance(value, list):
        members += (_filters(item, (*place, at)) for at, item in enumerate(value) if item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key.lower() not in JOINERS:
                raise _WrongShape(
                    place, 'an expression or `and`, `or` or `not`; put one that has ": " in quotes'
                )
            members.append(_filters(inner, (*place, key), key.lower()))
    elif isinstance(value, str) and value.strip() not in ("", "null"):
        members.append(value)
    return Group(joiner, [each for each in members if isinstance(each, str) or each.members])


def _order(value: object, place: Place) -> Order:
    settings = {"property": value} if isinstance(value, str) else _mapping(value, place)
    column = _text(settings.get("property") or settings.get("column"), place)
    direction = _text(settings.get("direction"), place).upper() or "ASC"
    if not column or direction not in ("ASC", "DESC"):
        raise _WrongShape(place, "a `property`, with the `direction` ASC or DESC")
    return Order(column, direction == "DESC")


def _view(value: object, place: Place) -> BaseView:
    view = _mapping(value, place)

    def listed(key: str) -> Iterator[tuple[object, Place]]:
        items = enumerate(_items(view.get(key), (*place, key)))
        return ((item, (*place, key, at)) for at, item in items if item)

    limit = _text(view.get("limit"), (*place, "limit")).replace("null", "") or "0"
    if not (limit.isdecimal() and len(limit) < 16):
        raise _WrongShape((*place, "limit"), "a whole number")
    grouped = view.get("groupBy") not in (None, "null", "", {})
    return BaseView(
        _text(view.get("name"), (*place, "name")),
        _filters(view.get("filters"), (*place, "filters")),
        tuple(_text(*item) for item in listed("order")),
        tuple(_order(*item) for item in listed("sort")),
        _order(view["groupBy"], (*place, "groupBy")) if grouped else None,
        int(limit) or None,
        _texts(view.get("summaries"), (*place, "summaries")),
    )


# A `column` is shown, sorted or grouped by. A `setting` only says how one would look.
Role = Literal["expression", "summary-formula", "column", "setting", "summary"]
EXPRESSIONS = ("expression", "summary-formula")


def roles(source: Source) -> Iterator[tuple[Role, Located]]:
    """The scalars that are expressions or name something. Raises `InvalidYaml`."""
    _require_small(source)
    for scalar in scalars(source.yaml):
        if scalar.value.strip() and (role := _role(scalar)):
            yield role, scalar


def _role(scalar: Located) -> Role | None:
    match scalar.is_key, scalar.place:
        case False, ("filters", *_) | ("views", _, "filters", *_) | ("formulas", _):
            return "expression"
        case False, ("summaries", _):
            return "summary-formula"
        case False, ("views", _, "summaries", _):
            return "summary"
        case False, (
            ("views", _, "order", *_)
            | ("views", _, "sort", _)
            | ("views", _, "sort" | "groupBy", *_, "property" | "column")
        ):
            return "column"
        case False, ("views", _, key) if key in _COLUMN_SETTINGS:
            return "column"
        case True, ("properties", _) | ("views", _, "columnSize" | "summaries", _):
            return "setting"
        case _, ("views", _, key, *_) if key != "name" and scalar.value.startswith("note."):
            return "setting"
    return None
