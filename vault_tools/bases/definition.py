"""A base as its YAML defines it, and where its expressions and names stand in the file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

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
    top = _Part(_loaded(source), (), source.yaml)
    _refuse_tags(source)
    settings = {name: part.value for name, part in top.get("properties").entries().items()}
    labels = {k: v.get("displayName") if isinstance(v, dict) else v for k, v in settings.items()}
    return Base(
        _filters(top.get("filters")),
        top.get("formulas").texts(),
        {name: label for name, label in labels.items() if isinstance(label, str)},
        top.get("summaries").texts(),
        tuple(map(_view, top.get("views").items())) or (BaseView(),),
    )


def _require_small(source: Source) -> None:
    if len(source.yaml) > MAX_BASE_CHARS:
        raise InvalidYaml(f"it is longer than the limit of {MAX_BASE_CHARS:,} characters", 0)


def _loaded(source: Source) -> object:
    _require_small(source)
    try:
        # A formula `1.50` and a view called `2024` are text.
        return load_yaml(source.yaml, lambda text: None if text in ("", "~") else text).value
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


class _Part(NamedTuple):
    """A value in a base's YAML. Each way to read it raises `InvalidYaml` if it has another form."""

    value: object
    place: Place
    yaml: str

    def entries(self) -> "dict[str, _Part]":
        if not isinstance(value := {} if self.value in (None, "null") else self.value, dict):
            raise self.must_be("a set of `name: value` lines")
        return {key: _Part(item, (*self.place, key), self.yaml) for key, item in value.items()}

    def get(self, key: str) -> "_Part":
        return self.entries().get(key) or _Part(None, (*self.place, key), self.yaml)

    def items(self) -> "list[_Part]":
        if isinstance(self.value, dict):
            raise self.must_be("a list, with `- ` before each item")
        if self.value in (None, "null"):
            return []
        items = self.value if isinstance(self.value, list) else [self.value]
        return [_Part(item, (*self.place, at), self.yaml) for at, item in enumerate(items)]

    def text(self) -> str:
        if not isinstance(self.value, str | None):
            raise self.must_be("text; put it in quotes")
        return self.value or ""

    def texts(self) -> dict[str, str]:
        return {key: part.text() for key, part in self.entries().items()}

    def must_be(self, expected: str) -> InvalidYaml:
        place = self.place
        subject = next((f'"{key}"' for key in reversed(place) if isinstance(key, str)), "a base")
        each = "each item of " if place and isinstance(place[-1], int) else ""
        inside = (s.start for s in scalars(self.yaml) if s.place[: len(place)] == place)
        return InvalidYaml(f"{each}{subject} must be {expected}", next(inside, 0))


def _filters(part: _Part, joiner: str = "and") -> Group:
    if isinstance(part.value, str):
        return Group(joiner, [] if part.value.strip() in ("", "null") else [part.value])
    if not isinstance(part.value, dict):
        members = [_filters(item) for item in part.items()]
    elif all(key.lower() in JOINERS for key in part.value):
        members = [_filters(inner, key.lower()) for key, inner in part.entries().items()]
    else:
        raise part.must_be('an expression or `and`, `or` or `not`; put one that has ": " in quotes')
    return Group(joiner, [group for group in members if group.members])


def _order(part: _Part) -> Order:
    if isinstance(part.value, str):
        return Order(part.value, descending=False)
    column = part.get("property").text() or part.get("column").text()
    direction = part.get("direction").text().upper() or "ASC"
    if not column or direction not in ("ASC", "DESC"):
        raise part.must_be("a `property`, with the `direction` ASC or DESC")
    return Order(column, direction == "DESC")


def _view(view: _Part) -> BaseView:
    limit, group_by = view.get("limit").text().replace("null", "") or "0", view.get("groupBy")
    if not (limit.isdecimal() and len(limit) < 16):
        raise view.get("limit").must_be("a whole number")
    return BaseView(
        view.get("name").text(),
        _filters(view.get("filters")),
        tuple(item.text() for item in view.get("order").items() if item.value),
        tuple(_order(item) for item in view.get("sort").items() if item.value),
        None if group_by.value in (None, "null", "", {}) else _order(group_by),
        int(limit) or None,
        view.get("summaries").texts(),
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
