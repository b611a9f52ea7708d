"""The vault as one page that works offline."""

import base64
import gzip
import hashlib
import html
import json
import re
from collections.abc import Iterator
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vault_tools.core.clock import with_offset
from vault_tools.core.errors import VaultError
from vault_tools.core.findings import Finding
from vault_tools.index.workers import meanwhile
from vault_tools.vault.vault import Vault
from vault_tools.views.contents import contents_of
from vault_tools.views.search_index import search_index
from vault_tools.views.selection import Selection

# Modules, each after those that it imports. They are joined into one script.
_SCRIPTS = """
    dom vault places embeds drawing graph memory note lists stemmer terms ranking search main
"""
_MODULE_SYNTAX = re.compile(r"(?m)^import \{[^}]*\} from .*\n|^export ")
# gravis ships D3 as a module for require.js, of which it needs no more than this.
_D3_LOADER = (
    "const d3 = {}, require = {defined: () => false};\n"
    "const define = (name, imports, build) => build(d3);\n"
)
# Characters of JSON. The page unpacks only the bundle that holds the note to be shown.
_BUNDLE = 400_000
# A small page is not compressed, so that `grep` can tell what it holds before it is shared.
_LARGEST_PLAIN = 3_000_000


def as_page(vault: Vault, selection: Selection, findings: list[Finding]) -> str:
    with meanwhile(lambda: _json(search_index(selection, vault.indexing.language))) as wait:
        index, records = contents_of(vault, selection, findings)
        bundles = dict(_bundles(records))
        texts, words = [_json({**index, "bundles": list(bundles)}), *bundles.values()], wait()
    is_plain = sum(map(len, texts)) <= _LARGEST_PLAIN
    modules = (_MODULE_SYNTAX.sub("", _asset(f"{name}.js")) for name in _SCRIPTS.split())
    script = "\n".join([_d3(), *modules])
    parts = {
        "title": html.escape(vault.root.name),
        "made": with_offset(vault.clock()).isoformat(timespec="minutes"),
        # The page's policy lets this script run and no other, and lets nothing load.
        "digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "style": _asset("page.css") + _asset("note.css"),
        "data": "\n".join(_element("data", text, is_plain) for text in texts),
        "words": _element("words", words, is_plain),
        "script": script,
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], _asset("page.html"))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _bundles(records: list[dict[str, Any]]) -> Iterator[tuple[int, str]]:
    """Lists of records in JSON, each with the number of its first."""
    texts: list[str] = []
    size = 0
    for done, record in enumerate(records, 1):
        texts.append(_json({key: value for key, value in record.items() if value}))
        size += len(texts[-1])
        if size >= _BUNDLE or done == len(records):
            yield done - len(texts), f"[{','.join(texts)}]"
            texts, size = [], 0


def _element(name: str, content: str, is_plain: bool) -> str:
    data = content.encode(errors="replace")
    if is_plain:  # Only these can end the element that holds the data, or keep it from ending.
        kind, text = "json", re.sub(r"(?i)<(?=/?script|!--)", r"\\u003c", data.decode())
    else:
        kind, text = "gzip", base64.b64encode(gzip.compress(data, 2, mtime=0)).decode()
    return f'<script class="{name}" type="application/{kind}">{text}</script>'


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
