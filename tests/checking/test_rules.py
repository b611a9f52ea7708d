"""Each rule, its hints, and where it stays silent."""

import json

import pytest

from vault_tools import Vault, VaultError


@pytest.fixture
def findings(make_vault):
    return lambda files: Vault(make_vault(files)).check().findings


@pytest.mark.parametrize(
    ("text", "rule", "hint"),
    [
        ("[[clay]] [[cla]]", "missing-file", "[[clay]]"),
        ("`%%` then [[Gone]]", "missing-file", ""),
        ("[[Oven]]", "missing-file", "[[Kiln|Oven]]"),
        ("[[wrong/Kiln]]", "missing-file", "[[gear/Kiln]]"),
        ("[[clay#Repairs]]", "missing-heading", "no headings"),
        ("[[Kiln#Daily cares]]", "missing-heading", "[[Kiln#Daily care]]"),
        (
            "[k](Kiln.md#daily-care)",
            "missing-heading",
            "slugs; did you mean [[Kiln.md#Daily care]]",
        ),
        ("[[Kiln#^shelve]]", "missing-block", "[[Kiln#^shelves]]"),
        ("[k](./clay.md) | [[Kiln|k]]", "dual-link-mismatch", "same file"),
        ("---\n- a\n---\n", "invalid-properties", ""),
        ("[[Twin]]", "ambiguous-link", "a/Twin.md or b/Twin.md"),
        ("a ^x\n\nb ^X", "duplicate-block-id", "line 1"),
        ("|a|b|\n|-|-|\n|[[Kiln|k]]|", "table-pipe", "[[Kiln\\|k]]"),
        ("[[Kiln#[^1]]] [[Kiln#[^2]]]", "missing-block", ""),
    ],
)
def test_one_finding(findings, text, rule, hint):
    kiln = "---\naliases: [Oven]\n---\n# Daily care\nwash ^shelves\n\n[^1]: a note\n"
    others = dict.fromkeys(("clay.md", "clay-recycling.md", "a/Twin.md", "b/Twin.md"), "")
    (finding,) = findings({"A.md": text, "gear/Kiln.md": kiln, **others})
    assert finding.rule == rule
    assert hint in (finding.hint or "")


def test_a_menu_is_no_dual_link(findings):
    assert findings({"A.md": "[Home](A.md) | [[B]] | [x](A.md) | [[B|y]]", "B.md": ""}) == []


def test_places_without_findings(findings):
    found = findings(
        {
            ".obsidian/app.json": json.dumps({"userIgnoreFilters": ["Old/", "/draft-\\d/"]}),
            ".obsidian/templates.json": json.dumps({"folder": "Templates"}),
            "vault-tools.toml": 'ignore = ["Inbox/", "*.tmp.md"]',
            "Templates/T.md": "---\nd: {{date}} x\n---\n[[Gone]]",
            **dict.fromkeys(
                ("Old/A.md", "x/draft-1.md", "a/Inbox/b/A.md", "x/A.tmp.md"), "[[Gone]]"
            ),
            "Templates2/A.md": "%% [[Gone]] %%\n[[One]] %% vault-tools: ignore %%\n"
            "[[Two]] <!-- vault-tools: ignore table-pipe -->\n\n"
            "%% vault-tools: ignore-next-line missing-file %%\n[[Three]]\n",
        }
    )
    assert [(f.path, f.message) for f in found] == [("Templates2/A.md", 'no file "Two"')]


def test_severities(findings):
    settings = (
        '[severity]\nmissing-file = "warning"\nduplicate-block-id = "error"\nmissing-block = "off"'
    )
    found = findings({"vault-tools.toml": settings, "A.md": "[[Gone]] [[#^y]] ^x\n\nb ^x"})
    assert [f[:2] for f in found] == [("missing-file", "warning"), ("duplicate-block-id", "error")]


def test_fixed_words_in_settings_may_have_any_case(findings):
    settings = (
        '[severity]\nmissing-file = "Warning"\nmissing-block = "OFF"\n'
        '[types.meeting]\npaths = "A.md"\nproperties.on = "Date"'
    )
    found = findings({"vault-tools.toml": settings, "A.md": "---\non: soon\n---\n[[Gone]] [[#^y]]"})
    assert [f.severity for f in found] == ["error", "warning"] and "date" in found[0].hint


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("\nignores = []", r'toml:2: "ignores" .* did you mean "ignore"'),
        ('[severity]\nmissing-fil = "off"', r'toml:2: .* did you mean "missing-file"'),
        ('[severity]\nmissing-file = "loud"', "'error', 'warning' or 'off'"),
        ("[turns]\nresearch_ttl = 1", 'did you mean "research_ttl_hours"'),
        ("ignore = [", "not valid TOML"),
    ],
)
def test_bad_settings(findings, settings, message):
    with pytest.raises(VaultError, match=message):
        findings({"vault-tools.toml": settings})


@pytest.mark.parametrize(
    ("headings", "rules"),
    [
        ("0 1 2 3 4 5 6 3a 4a 5a 6a", []),
        ("0 5 6 5a 6a", []),
        ("1 2", ["section-missing"]),
        ("0 2 1", ["section-order"]),
        ("0 5a 5", ["section-order"]),
        ("0 3 3", ["section-duplicate"]),
        ("0 x 1", ["section-unknown"]),
    ],
)
def test_turn_structure(findings, headings, rules):
    names = "User Query,Reflection Decision,Gathered Context,"
    names += "Task Plan,Tool Execution,Synthesis,Validation"
    titles = {str(n): f"{n}.  {name.upper()}" for n, name in enumerate(names.split(","))}
    lines = [
        f"## {titles.get(h[0], 'Mine')}{' (attempt 2)' * ('a' in h)}" for h in headings.split()
    ]
    head = "---\ndoc_type: turn\nturn_number: 1\nsession_id: a\ncreated_at: 2031-05-09T12:00\n---\n"
    assert [f.rule for f in findings({"t.md": head + "\n".join(lines)})] == rules
