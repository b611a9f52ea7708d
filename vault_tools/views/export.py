"""The link graph as JSON, GraphML, DOT or a page."""

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import networkx

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import is_canvas, is_note
from vault_tools.core.wording import choose_from
from vault_tools.storage.atomic import write_output
from vault_tools.vault.scope import require_choice_of_users, typed_scope
from vault_tools.vault.vault import Vault, as_vault
from vault_tools.views.selection import Selection, select

FORMATS = ("json", "graphml", "dot", "html")
_SUFFIXES = {**{f".{name}": name for name in FORMATS}, ".gv": "dot", ".htm": "html"}


def export_graph(
    vault: str | os.PathLike[str] | None = None,
    format: str = "json",
    *,
    around: str | os.PathLike[str] | None = None,
    depth: int = 1,
    user: str | None = None,
    all_users: bool = False,
    include_excluded: bool = False,
    include_system_prompts: bool = False,
) -> str:
    """Give a vault's link graph as "json", "graphml" or "dot", or a reader for it as "html".

    `around` keeps only the files within `depth` links of that note, in either direction.
    `user` keeps only what that user may see. A vault with several users needs it, or `all_users`.
    Files that Obsidian excludes or git ignores, and system prompts, are left out unless included.
    The text of comments is always left out.
    """
    if format not in FORMATS:
        raise VaultError(f'there is no format "{format}"; {choose_from(format, FORMATS)}')
    opened = _seen_by(as_vault(vault), user)
    require_choice_of_users(opened.root, opened.scope, all_users, "user=ID")
    with opened.index.lock:
        findings = opened.check().findings if format == "html" else []
        selection = select(opened, around, depth, include_excluded, include_system_prompts)
        if format == "html":
            from vault_tools.views.page import as_page

            return as_page(opened, selection, findings)
    return {"json": as_json, "graphml": as_graphml, "dot": as_dot}[format](selection)


def _seen_by(vault: Vault, user: str | None) -> Vault:
    own = vault.scope.user if vault.scope else None
    if user is None or user == own:
        return vault
    if own is not None:
        raise VaultError(f'this vault is limited to the user "{own}"; leave `user` out')
    scope = typed_scope(user, read_only=True, allow_write=())
    return Vault(vault.root, clock=vault.clock, use_cache=vault.use_cache, scope=scope)


def write_graph(vault: Vault, file: Path, format: str | None, **options: Any) -> None:
    """Export to `file`, which must be no note. Without a format, its extension says which."""
    if any(is_note(name) or is_canvas(name) for name in (file.name, os.path.realpath(file))):
        raise VaultError(f"{file} is the name of a note or canvas; choose another for --output")
    format = format or _SUFFIXES.get(file.suffix.lower(), "json")
    write_output(file, export_graph(vault, format, **options))


# XML cannot hold these, not even as entities.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DOT_SHAPES = {"note": "box", "canvas": "tab", "attachment": "note"}


def as_json(selection: Selection) -> str:
    """networkx's node-link form, and `broken`."""
    data = networkx.node_link_data(selection.graph, edges="edges")
    data["broken"] = [link._asdict() for link in selection.broken]
    return json.dumps(data, ensure_ascii=False, indent=2) + "\n"


def as_graphml(selection: Selection) -> str:
    graph: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
    for path, values in selection.graph.nodes(data=True):
        graph.add_node(_xml_text(path), label=_xml_text(values["title"]), **_scalars(values))
    for number, (source, target, values) in enumerate(selection.graph.edges(data=True)):
        # The key becomes the edge's id, and Gephi drops an edge whose id is taken.
        graph.add_edge(_xml_text(source), _xml_text(target), f"e{number}", **_scalars(values))
    lines = ['<?xml version="1.0" encoding="utf-8"?>', *networkx.generate_graphml(graph)]
    return "\n".join(lines) + "\n"


def _scalars(values: dict[str, Any]) -> dict[str, Any]:
    """GraphML has neither lists nor null."""
    flat = {k: ", ".join(v) if isinstance(v, list) else v for k, v in values.items()}
    kept = {k: v for k, v in flat.items() if v not in (None, "")}
    return {k: _xml_text(v) if isinstance(v, str) else v for k, v in kept.items()}


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def as_dot(selection: Selection) -> str:
    lines = ["digraph vault {", "  rankdir=LR;"]
    for path, values in selection.graph.nodes(data=True):
        # Graphviz reads entities in a label.
        label = _quoted(values["title"].replace("&", "&amp;"))
        lines.append(f"  {_quoted(path)} [label={label}, shape={_DOT_SHAPES[values['kind']]}];")
    broken: Counter[tuple[object, ...]] = Counter(selection.broken)
    for source, target, link in selection.graph.edges(data=True):
        key = source, target, link["line"], link["status"]
        style = " [color=red]" if broken[key] > 0 else ""
        broken[key] -= 1
        lines.append(f"  {_quoted(source)} -> {_quoted(target)}{style};")
    return "\n".join([*lines, "}"]) + "\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'
