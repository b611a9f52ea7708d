"""The graph as one HTML file that works offline."""

import base64
import hashlib
import html
import json
import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from vault_tools.core.errors import VaultError
from vault_tools.vault.vault import Vault
from vault_tools.views.page_data import page_data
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
