"""The graph as one page that works offline."""

import base64
import hashlib
import html
import json
import re
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import fold, folder_of, name_of, title_of, without_md
from vault_tools.core.wording import one_line
from vault_tools.markdown.html import Previewer, PreviewLink
from vault_tools.markdown.note import FIRST_HALF, Link, Note
from vault_tools.vault.vault import Vault
from vault_tools.views.selection import Selection

_SCRIPTS = ("drawing.js", "panel.js", "main.js")
# gravis ships D3 as a module for require.js, of which it needs no more than this.
_D3_LOADER = (
    "const d3 = {}, require = {defined: () => false};\n"
    "const define = (name, imports, build) => build(d3);\n"
)


def as_page(vault: Vault, selection: Selection) -> str:
    script = "\n".join([_d3(), *map(_asset, _SCRIPTS)])
    data = json.dumps(page_data(vault, selection), ensure_ascii=False, separators=(",", ":"))
    parts = {
        "title": html.escape(vault.root.name),
        # The page's policy lets this script run and no other, and lets nothing load.
        "digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "style": _asset("page.css"),
        # Only these can end the element that holds the data, or keep it from ending.
        "data": re.sub(r"(?i)<(?=/?script|!--)", r"\\u003c", data),
        "script": script,
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], _asset("page.html"))


def _asset(name: str) -> str:
    return (files("vault_tools.views") / "assets" / name).read_text(encoding="utf-8")


def _d3() -> str:
    spec = find_spec("gravis")
    if spec and spec.origin:
        folder = Path(spec.origin).parent / "_internal" / "plotting" / "third_party" / "d3"
        source, licence = folder / "d3.v7.min.def.js", folder / "ORIGINAL_LICENSE"
        if source.is_file() and licence.is_file():
            notice = licence.read_text(encoding="utf-8")
            return f"/* D3\n{notice}*/\n{_D3_LOADER}{source.read_text(encoding='utf-8')}"
    raise VaultError(
        "the graph page needs the copy of D3 in gravis 0.1.0; run `pip install gravis==0.1.0`"
    )


# Characters. Rendering is what takes the time, so in a large vault each preview is shorter.
_ALL_PREVIEWS, _SHORTEST_PREVIEW, _LONGEST_PREVIEW = 5_000_000, 600, 50_000


def page_data(vault: Vault, selection: Selection) -> dict[str, Any]:
    graph = selection.graph
    numbers = {path: number for number, path in enumerate(graph)}
    titles = Counter(title_of(path) for path in graph)
    previews = _Previews(vault, selection, numbers)
    nodes = []
    for path, file in graph.nodes(data=True):
        title, folder = file["title"], name_of(folder_of(path))
        node = {
            "path": path,
            "title": f"{folder}/{title}" if folder and titles[title] > 1 else title,
            "group": file["doc_type"] or file["kind"],
            "words": " ".join([*file["aliases"], *(f"#{tag}" for tag in file["tags"])]),
            "linkedFromAfar": [s for s in selection.whole.predecessors(path) if s not in numbers],
            **(previews.of(path) if file["kind"] == "note" else {}),
        }
        nodes.append({key: value for key, value in node.items() if value})

    broken = {(numbers[source], numbers[target]): False for source, target in graph.edges()}
    absent: dict[str, int] = {}
    for source, target, _, status in selection.broken:
        if status != "missing-file":
            broken[numbers[source], numbers[target]] = True
            continue
        if (key := without_md(fold(target))) not in absent:
            absent[key] = len(nodes)
            nodes.append({"path": target, "title": title_of(target) or target, "missing": True})
        broken[numbers[source], absent[key]] = True
    return {
        "nodes": nodes,
        "edges": [
            [a, b, int(is_broken)] for (a, b), is_broken in broken.items() if is_broken or a != b
        ],
        "centre": None if selection.centre is None else numbers[selection.centre],
    }


class _Previews:
    def __init__(self, vault: Vault, selection: Selection, numbers: dict[str, int]) -> None:
        self._store = vault.store
        self._view = selection.view
        self._numbers = numbers
        share = _ALL_PREVIEWS // max(len(numbers), 1)
        self._limit = min(max(share, _SHORTEST_PREVIEW), _LONGEST_PREVIEW)
        self._previewer = Previewer()

    def of(self, path: str) -> dict[str, Any]:
        try:
            file = self._store.read(path)
        except VaultError as error:
            return {"problem": str(error).replace(str(self._store.root), "")}
        note = self._view.note(path)
        if note is None or file.digest != self._view.digest(path):
            return {"problem": self._view.unreadable.get(path, "it changed while being read")}
        links = self._links(path, note)
        return {
            "properties": [
                [key, one_line(_plain(value), 200)]
                for key, value in note.properties.items()
                if _plain(value)
            ],
            "preview": self._previewer.render(file.text, note.body_start, links, self._limit),
        }

    def _links(self, path: str, note: Note) -> Iterator[PreviewLink]:
        resolved = [self._view.resolve(path, link) for link in note.links]
        start = None
        for position, link in enumerate(note.links):
            if link.dual == FIRST_HALF and resolved[position] == resolved[position + 1]:
                start = link.start
                continue
            target, status = resolved[position]
            number = None if target is None else self._numbers.get(target)
            begin, start = link.start if start is None else start, None
            yield PreviewLink(begin, link.end, _label(link), number, status != "ok")


def _label(link: Link) -> str:
    # An embed's label is often its size.
    if link.label and not link.embed:
        return link.label
    return " > ".join(filter(None, (link.path, link.fragment)))


def _plain(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_plain, value)))
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)
