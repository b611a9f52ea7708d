import pytest

from tests.support import read_files, run, run_json, write_files
from vault_tools import Vault, VaultError

MEETING = """
[types.meeting]
paths = ["Meetings/"]
allow_other_sections = false
sections = [
  "## Attendees",
  { heading = "Item 1", pattern = 'Item \\d+', required = false, repeatable = true },
  { heading = "Decisions", word_budget = 5 },
]
[types.meeting.properties]
date = { type = "date", required = true }
room = { allowed = ["1", "attic"] }
people = { type = "integer", minimum = 2 }
"""
DATE = "---\ndate: 2031-05-09\n---\n"
BODY = "## Attendees\n## Decisions\n"


def findings(root):
    return [(finding.rule, finding.line) for finding in Vault(root).check().findings]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (DATE + BODY, []),
        (DATE + "## attendees:\n## Item 1\n### Aside\n## item 22\n## Decisions\n", []),
        ("---\nDate: 2031-05-09\nroom: 1\npeople:\nmore: x\n---\n" + BODY, []),
        (BODY, [("invalid-properties", 1)]),
        ("---\ndate: 2031-02-30\n---\n" + BODY, [("invalid-properties", 2)]),
        ("---\ndate: 2031-W19-5\n---\n" + BODY, [("invalid-properties", 2)]),
        ("---\ndate: 2031-05-09\nroom: cellar\n---\n" + BODY, [("invalid-properties", 3)]),
        ("---\ndate: 2031-05-09\npeople: 1\n---\n" + BODY, [("invalid-properties", 3)]),
        (DATE + "## Decisions\n", [("section-missing", 4)]),
        (DATE + "## Decisions\n## Attendees\n", [("section-order", 5)]),
        (DATE + BODY + "## Decisions\n", [("section-duplicate", 6)]),
        (DATE + BODY + "## Gossip\n", [("section-unknown", 6)]),
        (DATE + BODY + "one two three four five six\n", [("word-budget", 5)]),
        (DATE + BODY + "> [!note]- Detail\n> one two three four five six\n", []),
    ],
)
def test_a_meeting_note(make_vault, text, expected):
    assert findings(make_vault({"vault-tools.toml": MEETING, "Meetings/M.md": text})) == expected


@pytest.mark.parametrize(
    "paths",
    ['["Log"]', '"Log/"', '["./log/**"]', '["/Log/*.md"]', "['Log\\*']", '["**/????-??"]'],
)
def test_ways_to_write_a_path(make_vault, paths):
    settings = f'[types.log]\npaths = {paths}\nsections = ["Done"]\n'
    notes = {"Log/2031-05.md": "", "Logbook/A.md": "", "Z.md": "---\ndoc_type: log\n---\n"}
    root = make_vault({"vault-tools.toml": settings, **notes})
    assert [finding.path for finding in Vault(root).check().findings] == ["Log/2031-05.md", "Z.md"]


def test_new_makes_a_valid_note_and_never_overwrites(make_vault, clock):
    root = make_vault({"vault-tools.toml": MEETING})
    path = Vault(root, clock=clock).new_note("meeting", "Glaze: matte | gloss?")
    assert path == "Meetings/Glaze matte gloss.md"
    assert (root / path).read_text(encoding="utf-8") == (
        "---\ndoc_type: meeting\ndate: 2031-05-09\nroom:\npeople:\n"
        'title: "Glaze: matte | gloss?"\n---\n\n'
        "# Glaze: matte | gloss?\n\n## Attendees\n\n## Item 1\n\n## Decisions\n"
    )
    assert run_json("new", "meeting", "Old/Cone 6.5", cwd=root) == {"path": "Old/Cone 6.5.md"}
    assert findings(root) == []
    before = read_files(root)
    for kind, name, reason in [
        ("meeting", "glaze matte gloss", "already exists"),
        ("meetng", "A", 'did you mean "meeting"'),
        ("vault-health", "A", "are made by"),
        ("meeting", " ", "needs a name"),
        ("meeting", "../A", "outside the vault"),
    ]:
        with pytest.raises(VaultError, match=reason):
            Vault(root).new_note(kind, name)
    assert read_files(root) == before


@pytest.mark.parametrize(
    ("name", "declaration", "written"),
    [
        ("a", 'type = "integer", minimum = 0.5', "1"),
        ("a", 'type = "integer", maximum = -0.5', "-1"),
        ("a", 'type = "number", minimum = -5, maximum = 5', "0"),
        ("a", 'type = "number", minimum = 0.25', "0.25"),
        ("a", 'type = "list", allowed = ["x", "y"]', "- x"),
        ("a", 'type = "checkbox"', "false"),
        ("a", 'type = "datetime"', "2031-05-09T12:00:00+02:00"),
        ("a", 'allowed = ["007"]', '"007"'),
        ("Title", 'type = "text"', "Note"),
        ("doc_type", 'type = "text"', "t"),
    ],
)
def test_required_properties_start_with_a_valid_value(root, clock, name, declaration, written):
    settings = f"[types.t.properties]\n{name} = {{ {declaration}, required = true }}\n"
    write_files(root, {"vault-tools.toml": settings})
    path = Vault(root, clock=clock).new_note("t", "Note")
    assert f" {name}: {written} " in " ".join((root / path).read_text(encoding="utf-8").split())
    assert findings(root) == []


def test_a_pattern_is_never_written_as_a_heading(make_vault):
    settings = "[[types.t.sections]]\npattern = 'Day \\d+'\n"
    root = make_vault({"vault-tools.toml": settings})
    with pytest.raises(VaultError, match="give it a heading that fits"):
        Vault(root).new_note("t", "A")
    write_files(root, {"vault-tools.toml": settings + "required = false\n"})
    assert "Day" not in (root / Vault(root).new_note("t", "A")).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("path = 'x'", 'did you mean "paths"'),
        ("properties.a = { requierd = true }", 'did you mean "required"'),
        ("sections = [{ headng = 'A' }]", 'did you mean "heading"'),
        ("properties.a = 'string'", "'text', 'number'"),
        ("properties = ['date']", "should be a table"),
        ("properties.a = { minimum = 1 }", "minimum and maximum need type"),
        ("properties.a = { type = 'number', minimum = 2, maximum = 1 }", "no value lies between"),
        ("properties.a = { type = 'integer', allowed = ['one'] }", "'one' is not a whole number"),
        ("sections = [{ level = 2 }]", "needs a heading or a pattern"),
        ("sections = [{ pattern = '(' }]", "not a regular expression"),
        ("sections = [{ pattern = 'A+', heading = 'B' }]", "an example that fits"),
        ("sections = ['A', '## a']", "listed twice"),
    ],
)
def test_a_mistake_in_a_type_is_named_with_its_line(make_vault, line, reason):
    root = make_vault({"vault-tools.toml": f"# Mine\n[types.t]\n{line}\n"})
    with pytest.raises(VaultError, match=r'^vault-tools\.toml:3: "types\.t\.') as raised:
        Vault(root).check()
    assert reason in str(raised.value)


def test_rules_are_listed_and_explained_with_this_vaults_severity(make_vault):
    root = make_vault({"vault-tools.toml": '[severity]\nword-budget = "off"\n'})
    rules = {rule["name"]: rule for rule in run_json("rules", cwd=root)}
    assert rules["word-budget"]["severity"] == "off"
    assert all(rule["summary"] for rule in rules.values())
    assert rules["section-order"]["explanation"] in run("rules", "section-order", cwd=root).stdout
    assert '"section-order"?' in run("rules", "section-ordre", cwd=root, code=2).stderr
