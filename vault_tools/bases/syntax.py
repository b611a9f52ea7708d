"""From the text of an expression to its tree."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from vault_tools.bases.functions import did_you_mean
from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_QUERY_CHARS

if TYPE_CHECKING:
    from lark import Lark, UnexpectedInput

MAX_DEPTH = 200

_GRAMMAR = r"""
?binary: prefixed ((OPERATOR | SIGN) prefixed)*
?prefixed: postfix | (NOT | SIGN) prefixed -> unary
?postfix: NUMBER -> number
    | STRING -> string
    | PATTERN -> pattern
    | NAME -> name
    | "(" binary ")"
    | NAME "(" _items ")" -> call
    | OPEN _items CLOSE -> list
    | BRACE (pair ("," pair)*)? "}" -> object
    | postfix "." NAME -> member
    | postfix "." NAME "(" _items ")" -> method
    | postfix OPEN binary CLOSE -> index
_items: (binary ("," binary)*)?
pair: (STRING | NAME) ":" binary
OPERATOR: /\|\||&&|[=!]=|[<>]=?|[*\/%]/
SIGN: /[-+]/
NOT: "!"
OPEN: "["
CLOSE: "]"
BRACE: "{"
NUMBER: /([0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?/
STRING: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/s
PATTERN: /\/([^\/\\\[\n]|\\.|\[([^\]\\\n]|\\.)*\])+\/[a-z]*/
NAME: /(?![0-9])([\w$]|[^\x00-\xbf\s‘-‟])+/
%ignore /\s+/
"""
# Operators, the loosest first. As rules, these levels would make the grammar slow to load.
_LEVELS = ("||", "&&", "== !=", "< <= > >=", "+ -", "* / %")
_LEVEL_OF = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_NAME = re.compile(r"(?![0-9])(?:[\w$]|[^\x00-\xbf\s‘-‟])+")
_WORDS = {"true": True, "false": False, "null": None}
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
_INSTEAD = {
    "=": "compare with ==",
    "and": "write &&",
    "&": "write &&",
    "or": "write ||",
    "|": "write ||",
    "?": "write if(condition, then, otherwise)",
    **dict.fromkeys("“”‘’", "use straight quotes"),
    **dict.fromkeys("\"'", "close the quote"),
}
# Names that do not mean a property when they stand alone, at least in some places.
RESERVED = frozenset((*_WORDS, "file", "note", "formula", "this", "value", "index", "acc"))


class Node(NamedTuple):
    """The span is of the node's own name, literal or operator; for an index, of its brackets."""

    kind: str  # as the grammar names it; a number, a string or a word is a "literal"
    value: Any
    parts: "tuple[Node, ...]" = ()  # for a member, index or method, its subject comes first
    start: int = 0
    end: int = 0

    def walk(self) -> "Iterator[Node]":
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.parts)

    @property
    def text(self) -> str | None:
        """The value, if this is text in quotes."""
        return self.value if self.kind == "literal" and isinstance(self.value, str) else None

    @property
    def key(self) -> str | None:
        """The `b` of `a.b` and `a["b"]`."""
        if self.kind == "index":
            return self.parts[1].text
        return self.value if self.kind == "member" else None

    def key_of(self, name: str) -> str | None:
        """The `key`, if `a` is that name."""
        return self.key if self.parts and self.parts[0].is_name(name) else None

    def is_name(self, name: str) -> bool:
        return self.kind == "name" and self.value == name


class ExpressionError(VaultError):
    def __init__(self, source: str, offset: int, reason: str, hint: str | None) -> None:
        self.offset, self.reason, self.hint = offset, reason, hint
        first = max(0, offset - 60)
        shown = re.sub(r"\s", " ", source[first : offset + 40])
        head = f"{reason} at column {offset + 1}" + (f"; {hint}" if hint else "")
        super().__init__(f"{head}\n  {shown}\n  {' ' * (offset - first)}^")


def _node(source: str, tree: Any, depth: int = 1) -> Node:
    """A rule's first token gives the node's value and span, and its inner rules give the parts."""
    kind, children = str(tree.data), tree.children
    if kind == "binary":  # A run of operators divides at the last of its loosest.
        at = min(range(len(children) - 2, 0, -2), key=lambda at: _LEVEL_OF[children[at]])
        sides = children[:at], children[at + 1 :]
        children = [children[at], *(type(tree)(kind, s) if s[1:] else s[0] for s in sides)]
    tokens: list[Any] = [child for child in children if isinstance(child, str)]
    text, start, end = str(tokens[0]), tokens[0].start_pos, tokens[-1].end_pos
    if depth > MAX_DEPTH:
        reason = f"the expression is nested deeper than the limit of {MAX_DEPTH}"
        raise ExpressionError(source, start, reason, "simplify it")
    if kind == "number" or (kind == "name" and text in _WORDS):
        return Node("literal", _WORDS[text] if kind == "name" else float(text), (), start, end)
    if kind == "string":
        paired = _ESCAPE.sub(_unescape, text[1:-1]).encode("utf-16", "surrogatepass")
        return Node("literal", paired.decode("utf-16", "replace"), (), start, end)
    inner = (child for child in children if not isinstance(child, str) and kind != "object")
    parts = tuple(_node(source, child, depth + 1) for child in inner)
    return Node(kind, None if kind in ("list", "object", "index") else text, parts, start, end)


def _unescape(match: re.Match[str]) -> str:
    code = match[1] or match[2]
    return chr(int(code, 16)) if code else _ESCAPED.get(match[3], match[3])


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", start="binary")


@lru_cache(maxsize=512)
def parse(source: str) -> Node:
    if len(source) > MAX_QUERY_CHARS:
        reason = f"the expression passes the limit of {MAX_QUERY_CHARS:,} characters"
        raise ExpressionError(source, MAX_QUERY_CHARS, reason, "split it into formulas")
    # `price` and `file.name` need no grammar, and loading it takes a sixth of a query's time.
    name, dot, key = source.partition(".")
    if _NAME.fullmatch(name) and name not in _WORDS and (_NAME.fullmatch(key) or not dot):
        subject = Node("name", name, (), 0, len(name))
        return Node("member", key, (subject,), len(name) + 1, len(source)) if dot else subject
    from lark import UnexpectedInput

    try:
        return _node(source, _parser().parse(source))
    except UnexpectedInput as error:
        raise _syntax_error(source, error) from None


def _syntax_error(source: str, error: "UnexpectedInput") -> ExpressionError:
    token = getattr(error, "token", None)
    at_end = token is not None and token.type == "$END"
    at = len(source.rstrip()) if at_end else error.pos_in_stream or 0
    word = _NAME.match(source, at)
    found = word[0] if word else source[at : at + 1]
    hint = _INSTEAD.get(found.lower(), "")
    if at_end:
        hint = "finish it, and close each bracket"
    elif word and not hint:
        hint = 'put an operator before it; a name with spaces is written note["a b"]'
    called = re.findall(r"\b(\w+)\(", source[: at + 1])
    hint += next(filter(None, map(did_you_mean, reversed(called[-5:]))), "")
    reason = "the expression ends too early" if at_end else f'unexpected "{found}"'
    return ExpressionError(source, at, f"syntax error: {reason}", hint.removeprefix("; ") or None)


def is_plain(name: str) -> bool:
    """Whether a property of this name can be written without brackets."""
    return _NAME.fullmatch(name) is not None and name not in RESERVED


def quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def split_id(name: str) -> tuple[str, str]:
    """A view names a column as `note.x`, `file.x`, `formula.x` or `x`, with no quoting."""
    space, dot, rest = name.partition(".")
    return (space, rest) if dot and space in ("note", "file", "formula") else ("note", name)
