"""Model-labelled verdicts for small vaults, the app's own output, and the public vaults."""

import json
from collections import Counter

import pytest

from tests.support import DATA
from vault_tools import Vault
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.scanner import parse

CASES = json.loads((DATA / "link-cases.json").read_text(encoding="utf-8"))
CHANGED_SINCE_SAVED = "How To/Find tasks in notes with particular tag.md"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_link_case(case, make_vault):
    rows = Vault(make_vault(case["files"])).links(case["source"])
    assert [{"line": r.line, "target": r.target, "status": r.status} for r in rows] == case["links"]


def test_scans_agree_with_the_app(public_vault):
    tasks = public_vault("tasks")
    resolver = Vault(tasks / "vault").view().resolver
    outputs = [json.loads(f.read_bytes()) for f in sorted((tasks / "app-output").glob("*.json"))]
    assert len(outputs) > 80
    for output in outputs:
        note, app, path = (
            parse(output["fileContents"]),
            output["cachedMetadata"],
            output["filePath"],
        )

        def seen(kinds, key, app=app):
            items = [item for kind in kinds for item in app.get(kind, [])]
            return sorted((item["position"]["start"]["line"] + 1, item[key]) for item in items)

        body_links = [(link.line, link.raw) for link in note.links if link.property is None]
        assert sorted(body_links) == seen(["links", "embeds"], "original"), path
        assert sorted(link.raw for link in note.links if link.property) == sorted(
            link["original"] for link in app.get("frontmatterLinks", [])
        ), path
        assert [(h.line, h.text) for h in note.headings] == seen(["headings"], "heading"), path
        assert {"#" + tag.name for tag in note.tags} == set(output["getAllTags"]), path
        assert {block.id.lower() for block in note.blocks} == set(app.get("blocks", {})), path
        assert note.properties == (app.get("frontmatter") or {}), path
        for text, target in output["resolveLinkToPath"].items():
            assert resolver.resolve(text.partition("#")[0], path) == target, (path, text)


def test_targets_agree_with_the_app(public_vault):
    tasks = public_vault("tasks")
    saved = tasks / "app-output" / "metadataCache"
    resolved = json.loads((saved / "resolvedLinks.json").read_bytes())
    unresolved = json.loads((saved / "unresolvedLinks.json").read_bytes())
    rows = Vault(tasks / "vault").links()
    assert len(resolved) > 100
    for source in resolved.keys() - {CHANGED_SINCE_SAVED}:
        targets = Counter(row.target for row in rows if row.source == source)
        assert targets.pop(None, 0) == sum(unresolved.get(source, {}).values()), source
        assert targets == resolved[source], source


def test_help_has_only_its_six_deliberate_broken_links(public_vault):
    errors = Vault(public_vault("help")).check().errors
    assert [(f.rule, f.path) for f in errors] == [
        ("missing-file", "Linking notes and files/Internal links.md")
    ] * 6


def test_hub_findings(public_vault):
    rules = Counter(finding.rule for finding in Vault(public_vault("hub")).check().errors)
    assert rules == {
        "missing-file": 73,
        "missing-heading": 10,
        "missing-block": 1,
        "invalid-properties": 15,
    }


@pytest.mark.parametrize("name", ["help", "kepano", "tasks"])
def test_properties_alone_equal_the_scan(name, public_vault):
    for file in public_vault(name).rglob("*.md"):
        text = file.read_bytes().decode()
        assert load_properties(text) == parse(text).properties, file
