"""Against values that the Obsidian app gave, from callumalpass/obsidian-bases-expression."""

import json
import lzma
import os
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.support import VAULTS_VARIABLE, write_files
from vault_tools import Vault


def _property(value):
    if isinstance(value, list):
        return [*map(_property, value)]
    if not isinstance(value, dict):
        return value
    link = value["value"]
    return f"[[{link['path']}{'|' + link['display']['value'] if 'display' in link else ''}]]"


def _text(file):
    """The data describes each note, and does not hold its text."""
    properties = {key: _property(value) for key, value in file["properties"].items()}
    links = [f"[[{link['path']}|{link['display']}]]" for link in file["links"]]
    in_properties = json.dumps(properties).count('"[[') + json.dumps(properties).count("](")
    first_embed = len(links) - len(file["embeds"])
    body = [*links[in_properties:first_embed], *("!" + link for link in links[first_embed:])]
    body += [f"#{tag}" for tag in file["tags"] if tag not in properties.get("tags", ())]
    head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in properties.items())
    return (f"---\n{head}---\n" + "\n".join(body) + "\n").encode().ljust(file["size"])


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be set")
def test_expressions_agree_with_the_app(root, monkeypatch):
    data = Path(os.environ.get(VAULTS_VARIABLE, "")).parent / "bases-app-output.json.xz"
    if not data.exists():
        pytest.skip(f"needs {data.name} beside the folder in {VAULTS_VARIABLE}")
    saved = json.loads(lzma.decompress(data.read_bytes()))
    context, cases = saved["context"], saved["cases"]
    row = context["file"]["path"]
    write_files(root, {file["path"]: _text(file) for file in context["files"]})
    write_files(root, {"All.base": json.dumps({"formulas": context["formulas"]})})
    vault = Vault(root, clock=lambda: datetime.fromisoformat(context["now"]))
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", context["timezone"])
            time.tzset()
            select = [case["expression"] for case in cases]
            result = vault.query("All.base", where=f'file.path == "{row}"', select=select, this=row)
    finally:
        time.tzset()

    def agrees(case, value):
        if case.get("assertion") == "range01":
            return 0 <= value < 1
        if isinstance(case["expected"], dict):
            return "error" in value
        return "knownDivergence" in case or json.dumps(value) == json.dumps(case["expected"])

    pairs = zip(cases, result.rows[0].values, strict=True)
    assert len(cases) == 247
    assert {case["expression"]: value for case, value in pairs if not agrees(case, value)} == {}
