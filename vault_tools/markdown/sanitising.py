"""Which of a note's own HTML is drawn, and its formulas as MathML. nh3 has the last word."""

import re
from contextlib import suppress
from html import escape, unescape
from xml.etree.ElementTree import tostring

import nh3

# These only style their content or name a part of a page, so the content stands without them.
DROPPED = {"span", "font", "button", "label", "section", "article", "aside", "nav", "footer"}
DRAWN = nh3.ALLOWED_TAGS - {"map", "area"} | {"tfoot"}
# None of these loads anything, or can restyle or name a part of the page.
_KEPT = {"align", "colspan", "rowspan", "start", "open", "title", "dir", "lang"}
_ATTRIBUTE = re.compile(r"""([^\s=/]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?""")
_MATH_TAGS = """
    math mi mn mo ms mrow mtext mspace mstyle mfrac msqrt mroot msub msup msubsup munder mover
    munderover mtable mtr mtd mpadded mphantom menclose
"""
_MATH_ATTRIBUTES = """
    display displaystyle mathvariant stretchy fence form accent largeop movablelimits linethickness
    columnalign notation
"""
_OURS = "class tabindex aria-label scope value href target rel src alt type checked disabled"
_MATH = nh3.Cleaner(set(_MATH_TAGS.split()), attributes={"*": set(_MATH_ATTRIBUTES.split())})
# Closes what a note leaves open. It sees our own markup too, and so allows more than `tag_of`.
sanitised = nh3.Cleaner(
    {*DRAWN, "input", *_MATH_TAGS.split()},
    attributes={"*": {*_KEPT, *_OURS.split(), *_MATH_ATTRIBUTES.split()}},
    generic_attribute_prefixes={"data-"},
    url_schemes={"http", "https", "mailto", "data"},
    link_rel=None,
).clean
# A few macros can expand to gigabytes.
_MACRO = re.compile(r"\\(?:def|(?:re)?new(?:command|environment))(?![a-zA-Z])")


def attributes_in(source: str) -> dict[str, str]:
    return {name.lower(): unescape("".join(value)) for name, *value in _ATTRIBUTE.findall(source)}


def tag_of(name: str, attributes: dict[str, str]) -> str:
    """An opening tag, with only the attributes that a note may set."""
    kept = (f' {key}="{escape(value)}"' for key, value in attributes.items() if key in _KEPT)
    return f"<{name}{''.join(kept)}>"


def formula(source: str, *, is_block: bool) -> str:
    """MathML, or else the source with a remark."""
    from latex2mathml.converter import convert_to_element  # It reads a large table of symbols.

    named = f'class="math{" block" * is_block}" title="{escape(source)}"'
    with suppress(Exception):  # Its errors have no base class, and some are Python's own.
        if not _MACRO.search(source):
            tree = convert_to_element(source, display="block" if is_block else "inline")
            mathml = tostring(tree, "unicode").replace("&amp;#x", "&#x")
            return f"<span {named}>{_MATH.clean(mathml)}</span>"
    return f"<span {named}>{not_drawn('formula')}<code>{escape(source)}</code></span>"


def not_drawn(what: str) -> str:
    return f'<span class="quiet undrawn">This {what} is not drawn here: </span>'
