"""Finds an old path, tag or property in queries, scripts and templates, which are not parsed."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from unicodedata import normalize

from vault_tools.core.paths import fold
from vault_tools.markdown.inline import TAG_NAME
from vault_tools.markdown.regions import TAGS_ENTRY, Region
from vault_tools.markdown.spans import span_around
from vault_tools.storage.changes import Rename


class Place(NamedTuple):
    """Where an old name stands, what it should be, and whether that is beyond doubt."""

    start: int
    end: int
    new: str
    is_certain: bool = False


Finder = Callable[[Region], Iterator[Place]]

_QUOTES = ('"', "'", "`")
_FRONT_MATTER = ("template", "property")
_JOINER = re.compile(r"(?i)&&|\|\||\b(?:and|or|where)\b")
_LABEL = re.compile(r"\s*(?:#\s|(?:- )?(?:name|displayName|type):)")
_LINK_CALL = re.compile(r"(?i)(?:link|linksTo|file|image)\(\W*\Z")
_ABOUT_FILES = re.compile(r"(?i)file(?!\.(?:e?tags|hasTag|hasProp))|folder|path|link|page|root")
_IN_PATH_GROUP = re.compile(r"(?i)(?:path|file): ?\([^)]*\Z")
_ONLY_TAGS = re.compile(r"(?i)\s*(?:-|tags:)\s*(?:[^\s,<{]+|\[[^<{]*\])\s*")
_AFTER_TAG_OPERATOR = re.compile(r'(?i)(?:tag: ?(?:[/"][^/"]*|\([^)]*)?|\[\W*tags\W*:[^]]*)\Z')
_LITERAL = re.compile(r'"(?:\\.|[^"\\])*"?|\[\[.*?\]\]|(?<![\w/])/(?:\\.|[^/\\])+/')
_MOST_CONTEXT = 500  # A script may be one long line.


def _spelt(name: str) -> str:
    """A pattern for a name in either Unicode form, and with its apostrophes escaped or doubled."""
    forms = {re.escape(normalize(form, name)) for form in ("NFC", "NFD")}
    return "(?:" + "|".join(forms).replace("'", r"\\*'+") + ")"


def _matches(pattern: str, region: Region) -> Iterator[tuple[re.Match[str], str, str, str]]:
    """Each match, what its line has before and after its `name`, and the condition around it."""
    text = region.text
    for match in re.compile(pattern, re.I | re.M).finditer(text, region.start, region.end):
        start, end = match.span("name")
        before = text[max(start - _MOST_CONTEXT, 0) : start].rpartition("\n")[2].lstrip("\ufeff")
        after = text[end : end + _MOST_CONTEXT].partition("\n")[0].rstrip()
        if not (region.kind == "base" and _LABEL.match(before)):
            yield match, before, after, f"{_JOINER.split(before)[-1]} {_JOINER.split(after)[0]}"


def _is_in_literal(line: str, at: int) -> bool:
    """Whether a place in a query's line is inside quotes, a link or a regular expression."""
    return any(each.start() < at < each.end() for each in _LITERAL.finditer(line))


def path_finder(route: Rename, is_folder: bool) -> Finder:
    """Finds the end of the old path, down to its name alone. None of it is certain."""
    stem, extension = (route.source, "") if is_folder else posixpath.splitext(route.source)
    *folders, name = map(_spelt, stem.split("/"))
    above = "(?:" * len(folders) + "".join(rf"{folder}\\?/)?" for folder in folders)
    below = r"(?:/[\w .-]*\w)*" if is_folder else f"(?:{_spelt(extension)})?(?!/\\w)"
    opening = r"""(?:["'`(^|:]|\[\[|: |includes? | OR |[\s}.](?=/))(?:\\?/)?"""

    def find(region: Region) -> Iterator[Place]:
        closing = r"""["'`/\\#|\])$]|[ \t\r]*$""" + r"|\s" * (region.kind == "query")
        pattern = f"{opening}(?P<name>(?P<old>{above}{name}){below})(?={closing})"
        for match, before, after, clause in _matches(pattern, region):
            old, rest = match["old"].replace("\\/", "/"), match["name"][len(match["old"]) :]
            is_path = "/" in old or bool(rest) or after.startswith(("/", "\\/"))
            is_whole = old.count("/") == len(folders) and (is_folder or is_path)
            still_fits = fold(f"/{route.destination}").endswith(fold(f"/{old}{extension}"))
            is_parsed = region.kind == "base" and region.is_exact and "+" not in clause
            if (still_fits and not is_whole) or (is_parsed and _LINK_CALL.search(before)):
                continue
            if before.endswith("[["):
                is_path |= not is_folder
            else:
                is_path |= before.endswith(_QUOTES) and not region.is_exact
                is_path |= bool(_ABOUT_FILES.search(clause) or _IN_PATH_GROUP.search(before))
            if is_path:
                yield Place(*match.span("name"), route.destination + rest * is_folder)

    return find


def tag_finder(old: str, rename: Callable[[str], str]) -> Finder:
    tag = f"#?{_spelt(old)}(?:/(?:{TAG_NAME})?)?"
    pattern = rf"(?<![\w&])(?<!\w[/#.-])(?<!\[\[)(?<!\[\[#)(?P<name>{tag})(?!{TAG_NAME})"

    def find(region: Region) -> Iterator[Place]:
        entries = [m.span() for m in TAGS_ENTRY.finditer(region.text, region.start, region.end)]
        for match, before, after, clause in _matches(pattern, region):
            is_tag, is_certain = match[0].startswith("#"), False
            line = before + match[0] + after
            if region.kind in _FRONT_MATTER:
                is_listed = span_around(entries, match.start()) is not None
                is_whole = before.endswith((" ", "[", ",", *_QUOTES)) and is_listed
                is_certain = is_whole and bool(_ONLY_TAGS.fullmatch(line))
                is_tag |= is_listed
            elif region.kind == "query":
                is_operand = bool(re.search(r"(?i)\btag: ?\Z", before))
                is_certain = is_operand and not _is_in_literal(line, len(before))
                is_tag |= bool(_AFTER_TAG_OPERATOR.search(before))
            else:
                is_source = region.kind == "dataview" and before.endswith(tuple(" \t(-!"))
                is_certain = is_tag and is_source and not _is_in_literal(line, len(before))
                is_tag |= before.endswith(_QUOTES) and not region.is_exact
                is_text = re.search(r"""(?:["'`/^|]|includes? )\Z""", before)
                is_tag |= bool(is_text and re.search("(?i)tag|value", clause))
            if is_tag:
                yield Place(*match.span(), rename(match[0]), is_certain and region.is_exact)

    return find


def property_finder(old: str, new: str) -> Finder:
    # Dataview also knows `Due date` as `due-date`.
    name = _spelt(old).replace(r"\ ", "[ -]")
    pattern = rf"(?<![\w$#])(?<!\w-)(?<!\.file\.)(?P<name>{name})(?![\w(]|-[a-z])"
    either_key = re.compile(rf"""(?im)^["']?(?:{name}|{_spelt(new)})["']?[ \t]*:""")
    is_plain = re.fullmatch(r"\w[\w -]*", new) is not None

    def find(region: Region) -> Iterator[Place]:
        for match, before, after, clause in _matches(pattern, region):
            is_meant, is_certain = True, False
            if region.kind in _FRONT_MATTER:
                is_meant = before in ("", *_QUOTES) and bool(re.match(r"[\"']?\s*:", after))
                is_certain = len(either_key.findall(region.text, region.start, region.end)) == 1
            elif region.kind == "query":
                is_meant = is_certain = bool(re.search(r'(?<!\[)\[[\s\\"]*\Z', before))
                is_certain &= after.startswith((":", "]", '":', '"]'))
                is_certain &= not _is_in_literal(before + match[0] + after, before.rfind("["))
            elif region.kind == "tasks" or (region.kind == "base" and region.is_exact):
                is_setting = not after.strip("\"'") and re.fullmatch(r"\s+\w+: [\"']?", before)
                is_key = before.endswith(_QUOTES) or region.kind == "tasks"
                cue = is_key and re.search(r"(?i)note\[|propert|frontmatter", clause)
                is_meant = bool(is_setting or cue) or before.endswith(" note.")
            elif region.is_exact:  # In a script, `file` may be any variable.
                is_meant = not re.search(r"\bfile\.\Z", before)
            is_certain &= region.is_exact and is_plain and fold(match[0]) == fold(old)
            if is_meant:
                yield Place(*match.span(), new, is_certain)

    return find
