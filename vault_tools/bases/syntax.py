"""From the text of an expression to its tree."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, cast

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_QUERY_CHARS

MAX_DEPTH = 200

_GRAMMAR = r"""
?start: either
?either: both | either OR both -> binary
?both: equality | both AND equality -> binary
?equality: order | equality EQUALS order -> binary
?order: sum | order COMPARES sum -> binary
?sum: product | sum SIGN product -> binary
?product: prefixed | product TIMES prefixed -> binary
?prefixed: postfix | (NOT | SIGN) prefixed -> unary
?postfix: NUMBER -> number
    | STRING -> string
    | PATTERN -> pattern
    | NAME -> name
    | "(" either ")"
    | NAME "(" _items ")" -> call
    | OPEN _items CLOSE -> sequence
    | BRACE (pair ("," pair)*)? "}" -> mapping
    | postfix "." NAME -> member
    | postfix "." NAME "(" _items ")" -> method
    | postfix OPEN either CLOSE -> index
_items: (either ("," either)*)?
pair: (STRING | NAME) ":" either
OR: "||"
AND: "&&"
EQUALS: /[=!]=/
COMPARES: /[<>]=?/
SIGN: /[-+]/
TIMES: /[*\/%]/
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

Kind = Literal[
    "literal", "pattern", "name", "list", "object", "member", "index", "call", "method",
    "unary", "binary",
]  # fmt: skip


class Node(NamedTuple):
    """The span is of the node's own name, literal or operator; for an index, of its brackets."""

    kind: Kind
    value: Any
    parts: "tuple[Node, ...]" = ()  # for a member, index or method, its subject comes first
    start: int = 0
    end: int = 0
    depth: int = 1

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


class _TooDeep(Exception):
    pass


def _node(kind: Kind, value: Any, token: Token, *parts: Node, last: Token | None = None) -> Node:
    depth = 1 + max((part.depth for part in parts), default=0)
    if depth > MAX_DEPTH:
        raise _TooDeep(token.start_pos)
    return Node(kind, value, parts, token.start_pos or 0, (last or token).end_pos or 0, depth)


def _builder(kind: Kind) -> Callable[..., Node]:
    """For a rule whose first token is the node's value, and whose nodes are its parts."""

    def build(_: object, *children: Node | Token) -> Node:
        token = next(child for child in children if isinstance(child, Token))
        parts = (child for child in children if isinstance(child, Node))
        return _node(kind, None if kind == "list" else str(token), token, *parts)

    return build


@v_args(inline=True)
class _Tree(Transformer[Token, Node]):
    binary, unary, pattern = _builder("binary"), _builder("unary"), _builder("pattern")
    call, member, method = _builder("call"), _builder("member"), _builder("method")
    sequence = _builder("list")

    def number(self, token: Token) -> Node:
        return _node("literal", float(token), token)

    def string(self, token: Token) -> Node:
        text = _ESCAPE.sub(_unescape, token[1:-1])
        paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return _node("literal", paired, token)

    def name(self, token: Token) -> Node:
        if token in _WORDS:
            return _node("literal", _WORDS[token], token)
        return _node("name", str(token), token)

    def mapping(self, opening: Token, *_: object) -> Node:
        return _node("object", None, opening)

    def index(self, subject: Node, opening: Token, key: Node, closing: Token) -> Node:
        return _node("index", None, opening, subject, key, last=closing)


def _unescape(match: re.Match[str]) -> str:
    code = match[1] or match[2]
    return chr(int(code, 16)) if code else _ESCAPED.get(match[3], match[3])


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Tree())


@lru_cache(maxsize=512)
def parse(source: str) -> Node:
    if len(source) > MAX_QUERY_CHARS:
        reason = f"the expression passes the limit of {MAX_QUERY_CHARS:,} characters"
        raise ExpressionError(source, MAX_QUERY_CHARS, reason, "split it into formulas")
    try:
        return cast(Node, _parser().parse(source))
    except _TooDeep as error:
        reason = f"the expression is nested deeper than the limit of {MAX_DEPTH}"
        raise ExpressionError(source, error.args[0], reason, "simplify it") from None
    except UnexpectedInput as error:
        raise _syntax_error(source, error) from None


def _syntax_error(source: str, error: UnexpectedInput) -> ExpressionError:
    from vault_tools.bases.functions import nearest_function

    token = getattr(error, "token", None)
    at_end = token is not None and token.type == "$END"
    at = len(source.rstrip()) if at_end else error.pos_in_stream or 0
    word = _NAME.match(source, at)
    found = word[0] if word else source[at : at + 1]
    hint = _INSTEAD.get(found.lower())
    if at_end:
        hint = "finish it, and close each bracket"
    elif word and not hint:
        hint = 'put an operator before it; a name with spaces is written note["a b"]'
    called = re.findall(r"\b(\w+)\(", source[: at + 1])
    if near := next(filter(None, map(nearest_function, reversed(called[-5:]))), None):
        hint = f'{hint + "; " if hint else ""}did you mean "{near}"?'
    reason = "the expression ends too early" if at_end else f'unexpected "{found}"'
    return ExpressionError(source, at, f"syntax error: {reason}", hint)


def is_plain(name: str) -> bool:
    """Whether a property of this name can be written without brackets."""
    return _NAME.fullmatch(name) is not None and name not in RESERVED


def quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def split_id(name: str) -> tuple[str, str]:
    """A view names a column as `note.x`, `file.x`, `formula.x` or `x`, with no quoting."""
    space, dot, rest = name.partition(".")
    return (space, rest) if dot and space in ("note", "file", "formula") else ("note", name)
