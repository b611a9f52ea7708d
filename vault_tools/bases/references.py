"""The places in a base that name a file, a folder, a tag or a property, and their new text."""

from collections.abc import Callable, Iterator
from functools import partial

from vault_tools.bases.definition import EXPRESSIONS, Role, roles, sources_in
from vault_tools.bases.functions import LOOPS
from vault_tools.bases.syntax import ExpressionError, Node, is_plain, parse, quoted, split_id
from vault_tools.bases.values import is_url
from vault_tools.core.paths import fold
from vault_tools.markdown.front_matter import InvalidYaml
from vault_tools.markdown.link_syntax import split_wikilink
from vault_tools.markdown.splices import Splice
from vault_tools.markdown.yaml_spans import Located

# From a scalar's role and value to the splices of that value.
Rewriter = Callable[[Role, str], Iterator[Splice]]
Renamer = Callable[[str], str]
# The calls of `filter`, `map` and `reduce` whose bodies hold a node, outermost first.
_Loops = tuple[Node, ...]

_TAKES_A_FILE = {"call": ("link", "file", "image"), "method": ("hasLink", "linksTo")}
_SEARCHES = ("contains", "containsAll", "containsAny")
_KEEPS_ITEMS = ("filter", "flat", "reverse", "slice", "sort", "unique", "toString")


def rewrite(path: str, text: str, rewriter: Rewriter) -> tuple[list[Splice], bool]:
    """The splices for every base in a file, and whether a part of one cannot be parsed."""
    splices: list[Splice] = []
    has_unread_parts = False
    for source in sources_in(path, text):
        changes: dict[Located, list[Splice]] = {}
        try:
            found = [*roles(source)]
        except InvalidYaml:
            found, has_unread_parts = [], True
        for role, scalar in found:
            try:
                if edits := [*rewriter(role, scalar.value)]:
                    changes[scalar] = edits
            except ExpressionError:
                has_unread_parts = True
        splices += source.respelt(changes, path, "base")
    return splices, has_unread_parts


def destination_span(text: str) -> tuple[int, int] | None:
    """Where the file's name stands in `link()`'s text. None if each row decides what it means."""
    start, inner = (2, text[2:-2]) if text.startswith("[[") and text.endswith("]]") else (0, text)
    name, _, _, lead, _ = split_wikilink(inner)
    if not name or is_url(name) or name.startswith(("./", "../")):
        return None
    return start + lead, start + lead + len(name)


def _retyped(expression: str, node: Node, rename: Renamer) -> Iterator[Splice]:
    """Of text in quotes, or of a list of such."""
    for each in node.parts if node.kind == "list" else [node]:
        if each.text is not None and (new := rename(each.text)) != each.text:
            yield Splice(each.start, each.end, quoted(new, expression[each.start]))


def _nodes(role: Role, text: str) -> Iterator[tuple[Node, _Loops]]:
    """None, unless the scalar is an expression."""
    pending: list[tuple[Node, _Loops]] = [(parse(text), ())] if role in EXPRESSIONS else []
    for node, loops in pending:
        yield node, loops
        for at, part in enumerate(node.parts):
            is_body = node.kind == "method" and node.value in LOOPS and at == 1
            pending.append((part, (*loops, node) if is_body else loops))


def _compared(node: Node, is_subject: Callable[[Node], bool]) -> list[Node]:
    if node.kind != "binary" or node.value not in ("==", "!="):
        return []
    return [other for side, other in (node.parts, node.parts[::-1]) if is_subject(side)]


def following_move(new_link: Renamer, new_path: Renamer) -> Rewriter:
    """`new_link` is given a name as links have it, and `new_path` a path from the root."""

    def in_link(text: str) -> str:
        span = destination_span(text)
        return text[: span[0]] + new_link(text[slice(*span)]) + text[span[1] :] if span else text

    def in_path(text: str) -> str:
        return text.replace(path, new_path(path), 1) if (path := text.strip("/")) else text

    def is_path(node: Node) -> bool:
        return node.key in ("path", "folder") and "file" in (node.parts[0].value, node.parts[0].key)

    def rewriter(role: Role, expression: str) -> Iterator[Splice]:
        for node, _ in _nodes(role, expression):
            first = node.parts[node.kind == "method" :][:1]
            paths = _compared(node, is_path)
            if first and node.value in _TAKES_A_FILE.get(node.kind, ()):
                yield from _retyped(expression, first[0], in_link)
            elif node.kind == "method" and (
                node.value == "inFolder" or (node.value == "startsWith" and is_path(node.parts[0]))
            ):
                paths += first
            for each in paths:
                yield from _retyped(expression, each, in_path)

    return rewriter


def renaming_tag(rename: Renamer) -> Rewriter:
    def in_start(text: str) -> str:
        """The start of a tag is certain only up to a slash: `boat` also starts `boathouse`."""
        parent, slash, rest = text.rpartition("/")
        return rename(parent) + slash + rest

    def rewriter(role: Role, expression: str) -> Iterator[Splice]:
        for node, loops in _nodes(role, expression):
            named = _compared(node, partial(_is_tags, loops=loops))
            method = node.value if node.kind == "method" else None
            if method == "hasTag" or (method in _SEARCHES and _is_tags(node.parts[0], loops)):
                named += node.parts[1:]
            for each in named:
                yield from _retyped(expression, each, rename)
            starts = [each for each in named if each.kind == "binary"]
            if method == "startsWith" and _is_tags(node.parts[0], loops):
                starts += node.parts[1:]
            for each in starts:
                while each.kind == "binary" and each.value == "+":
                    each = each.parts[0]
                yield from _retyped(expression, each, in_start)

    return rewriter


def _is_tags(node: Node, loops: _Loops) -> bool:
    """Whether its value is tags, or one of them."""
    if node.is_name("value"):
        return bool(loops) and _is_tags(loops[-1].parts[0], loops[:-1])
    if (name := node.value if node.kind == "name" else node.key) is not None:
        return name.lower() == "tags" and not node.key_of("formula")
    keeps = {"method": _KEEPS_ITEMS, "call": ("list",), "index": (None,)}.get(node.kind, ())
    return node.value in keeps and bool(node.parts) and _is_tags(node.parts[0], loops)


def renaming_property(old: str, new: str) -> Rewriter:
    """Where a name needs brackets, `x` becomes `note["a b"]` and `note.x` becomes `note['a b']`.

    The quotes are how a rename back knows which of the two stood there.
    """

    def is_old(name: str | None) -> bool:
        return name is not None and fold(name) == fold(old)

    def respelt(expression: str, node: Node, bound: set[str]) -> Iterator[Splice]:
        subject = node.parts[0] if node.parts else node
        if node.kind == "name" and is_old(node.value) and node.value not in bound:
            yield Splice(node.start, node.end, new if is_plain(new) else f"note[{quoted(new)}]")
        elif node.kind == "method" and node.value == "hasProperty" and node.parts[1:]:
            yield from _retyped(expression, node.parts[1], lambda t: new if is_old(t) else t)
        elif is_old(node.key) and _is_property(node):
            if node.kind == "member" and is_plain(new):
                yield Splice(node.start, node.end, new)
            elif node.kind == "member":
                dot = expression.rindex(".", 0, node.start)
                yield Splice(dot, node.end, "[" + quoted(new, "'") + "]")
            elif is_plain(old) or not is_plain(new):
                yield from _retyped(expression, node.parts[1], lambda _: new)
            elif subject.is_name("note") and expression[node.parts[1].start] == '"':
                yield Splice(subject.start, node.end, new)
            else:
                yield Splice(node.start, node.end, f".{new}")

    def rewriter(role: Role, text: str) -> Iterator[Splice]:
        own = {"file", "note", "formula", "this", *["values"] * (role == "summary-formula")}
        for node, loops in _nodes(role, text):
            yield from respelt(text, node, own.union(*(LOOPS[loop.value] for loop in loops)))
        space, name = split_id(text)
        if role in ("column", "setting") and space == "note" and is_old(name):
            needs_prefix = name == text and split_id(new) != ("note", new)
            yield Splice(len(text) - len(name), len(text), "note." * needs_prefix + new)

    return rewriter


def _is_property(node: Node) -> bool:
    """Of `a.b` or `a["b"]`."""
    subject = node.parts[0]
    if subject.is_name("this"):
        return node.value not in ("file", "note", "formula")
    return (
        subject.is_name("note") or subject.key_of("this") == "note" or subject.key == "properties"
    )
