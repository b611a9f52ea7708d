import subprocess
import sys

import pytest

from tests.support import read_files, run, run_json
from vault_tools import AmbiguousError, ConflictError, Scope, Vault, VaultError

TURN = "users/alice/turns/turn_000001/context.md"
CLAY, CLOSE = "## Clay\nIt shrinks.[^1]\n\n## Outlook\n", "[^1]: Ten bars.\n\n#pottery"
BOARD = '%% kanban:settings\n```\n{"kanban-plugin":"board"}\n```\n%%'


@pytest.mark.parametrize(
    ("before", "heading", "text", "after"),
    [
        ("# Firing\n## Result\nold", "Result", "new\n", "# Firing\n## Result\nnew"),
        ("## Mix\n### Dry\na\n## Fire", "Mix", "### Dry\nb", "## Mix\n### Dry\nb\n## Fire"),
        ("# A\r\n\r\nold\r\n\r\n# B", "a", "x\ny\n", "# A\r\n\r\nx\r\ny\r\n\r\n# B"),
        ("# A\n\nold\n\n# B\n", "A", "", "# A\n\n# B\n"),
        ("# A\n# B\n", "A", "x", "# A\n\nx\n\n# B\n"),
        ("# A\nold\n", "# A", "# A\n\n  \\1 $& 🔥  ", "# A\n  \\1 $& 🔥  \n"),
        ("# A\nold\n# B\n", "A", "<div>", "# A\n<div>\n\n# B\n"),
        ("# Task  plan:\nold\n", "taskplan", "x", "# Task  plan:\nx\n"),
        ("# C\nold\n# C++\nold\n", "C++", "x", "# C\nold\n# C++\nx\n"),
        ("# A\n```\nopen\n", "A", "x", "# A\nx\n"),
        (f"{CLAY}Open.\n\n{CLOSE}", "Outlook", "Shut.", f"{CLAY}Shut.\n\n{CLOSE}"),
        (f"{CLAY}Open.\n\n{CLOSE}", "Outlook", f"Shut.\n\n{CLOSE}", f"{CLAY}Shut.\n\n{CLOSE}"),
        (f"{CLAY}a\n\n{CLOSE}", "Outlook", "b\n\n[^1]: c", f"{CLAY}b\n\n[^1]: c\n\n#pottery"),
        (f"{CLAY}a\n\n[^1]: c\n\nmore\n", "Outlook", "b", f"{CLAY}b\n\n[^1]: c\n"),
        (f"## Done\n\n- a\n\n{BOARD}", "Done", "- b", f"## Done\n\n- b\n\n{BOARD}"),
        (f"## Done\n\n{BOARD}", "Done", "- b", f"## Done\n\n- b\n\n{BOARD}"),
        ("# A\n- a\n---\n# B\n", "A", "b", "# A\nb\n\n---\n# B\n"),
        ("# A\r\na\r\n\r\n[g]: G.md 'g'\r\n", "A", "b", "# A\r\nb\r\n\r\n[g]: G.md 'g'\r\n"),
        ("# A\na\n\n[^n]: b\nc\n\n    d\n", "A", "", "# A\n\n[^n]: b\nc\n\n    d\n"),
        ("# A\n```\n\n[^1]: code\n```\n", "A", "b", "# A\nb\n"),
        ("# A\na\n\n#own\n\n# B\n", "A", "b", "# A\nb\n\n# B\n"),
        ("# Tags\n#a #b\n", "Tags", "#c", "# Tags\n#c\n"),
        ("# A\n# B\n## Notes\n", "A", "## Notes", "# A\n\n## Notes\n\n# B\n## Notes\n"),
    ],
)
def test_replace(make_vault, before, heading, text, after):
    vault = Vault(root := make_vault({"N.md": before}))
    vault.replace_section("N", heading, text)
    assert read_files(root) == {"N.md": after.encode()}
    assert vault.replace_section("N", heading, text).changed == []


@pytest.mark.parametrize(
    ("before", "text", "after"),
    [
        ("\\# of pots: 4\n\n## Log", "x\n", "\\# of pots: 4\n\n## Log\n\nx"),
        ("## Log\na\n\n## B\n", "x", "## Log\na\n\nx\n\n## B\n"),
        ("## Log\n- a\n\n## B\n", "- x", "## Log\n- a\n- x\n\n## B\n"),
        ("## Log\r\n|a|\r\n|-|\r\n", "|x|\n", "## Log\r\n|a|\r\n|-|\r\n|x|\r\n"),
        ("## Log\n|a|\n|-|\n", "|x|\n|-|", "## Log\n|a|\n|-|\n\n|x|\n|-|\n"),
        (f"## Log\n- a\n\n\n{BOARD}", "- x", f"## Log\n- a\n- x\n\n\n{BOARD}"),
        ("## Log\n\n- [ ] a\n\n---\n\n## B", "- x", "## Log\n\n- [ ] a\n- x\n\n---\n\n## B"),
        ("## Log\n- a\n***\n", "x", "## Log\n- a\n\nx\n\n***\n"),
        (f"## Log\n- a\n\n<!-- c -->\n{CLOSE}", "- x", f"## Log\n- a\n- x\n\n<!-- c -->\n{CLOSE}"),
        ("## Log\na\n%% End Waypoint %%\n", "x", "## Log\na\n%% End Waypoint %%\n\nx\n"),
        ("## Log\n- a\n  b\n", "- x", "## Log\n- a\n  b\n- x\n"),
        ("## Log\n- a\n\n  b\nc\n", "- x", "## Log\n- a\n\n  b\nc\n- x\n"),
        ("## Log\n- a\n\nb\n", "- x", "## Log\n- a\n\nb\n\n- x\n"),
        ("## Log\n- a\n### Sub\n", "- x", "## Log\n- a\n### Sub\n\n- x\n"),
        ("## Log\n- a\n", "## log\n\n- x", "## Log\n- a\n- x\n"),
        ("## Log\n### Sub\n## B", "x\r\ny", "## Log\n### Sub\n\nx\ny\n\n## B"),
        ("\ufeff## Log\n```\n## Log\n```\n", "x", "\ufeff## Log\n```\n## Log\n```\n\nx\n"),
    ],
)
def test_append(make_vault, before, text, after):
    root = make_vault({"N.md": before})
    Vault(root).append_section("N.md", "Log", text)
    assert read_files(root) == {"N.md": after.encode()}


def test_appending_above_the_subsections(make_vault):
    root = make_vault({"N.md": "## Times\n- 09:00\n\n### Totals\n"})
    run("section", "append", "N", "Times", "--above-subsections", stdin="- 10:00", cwd=root)
    assert read_files(root) == {"N.md": b"## Times\n- 09:00\n- 10:00\n\n### Totals\n"}


@pytest.mark.parametrize("text", ["x\n\n# B\ny", "### b", "## Notes"])
def test_text_cannot_take_the_links_of_a_later_heading(make_vault, text):
    vault = Vault(make_vault({"N.md": "# A\n# B\n## Notes\n", "L.md": "[[N#Notes]]"}))
    for edit in (vault.replace_section, vault.append_section):
        with pytest.raises(VaultError, match="would change their place"):
            edit("N", "A", text)


def test_what_an_error_offers_can_be_pasted(make_vault):
    vault = Vault(root := make_vault({"N.md": "# Log\n# A: b\n## Log\n# Log\n"}))
    for number in range(3):
        with pytest.raises(AmbiguousError) as error:
            vault.append_section("N", "Log", "x")
        vault.append_section("N", error.value.candidates[number], f"n{number}", digest="")
    assert (
        " ".join((root / "N.md").read_text("utf-8").split()) == "# Log n0 # A: b ## Log n1 # Log n2"
    )


def test_writing_back_what_was_read_changes_nothing(make_vault):
    head, body = "---\r\nat: 12:30 # c\r\n---\r\n", "# A\r\n\r\n\r\n x\n\ny \r\n\r\n"
    vault = Vault(make_vault({"N.md": head + body}))
    assert vault.replace_section("N", "A", body).changed == []
    assert vault.replace_section("N", "A", body.removeprefix("# A")).changed == []
    assert vault.set_property("N", "at", "12:30").changed == []


@pytest.mark.parametrize(
    ("note", "heading", "text", "message"),
    [
        ("N", "Result", "x", r"A#Result \(line:2\)\n  B#Result \(line:4\)"),
        ("N", "Nowhere", "x", "no heading"),
        ("N", "A", "```\ncode", "never closed"),
        ("N", "A", "%%\nhidden", "never closed"),
        ("N", "A", " \n", "no text"),
        ("N", "A", "\0", "NUL"),
        ("N", "A", "\ud800", "cannot hold"),
        ("N#A", "A", "x", "note alone"),
        ("Open", "A", "x", "Open.md:2: a code fence is never closed"),
        ("Old", "A", "窑", "cp1252"),
        ("Old", "A", "Ã©", "Windows-1252"),
        ("p.png", "A", "x", "not a Markdown note"),
        ("../N.md", "A", "x", "outside the vault"),
    ],
)
def test_refusals(make_vault, note, heading, text, message):
    files = {"N.md": "# A\n## Result\n# B\n## Result\n", "Open.md": "# A\n```\n"}
    root = make_vault({**files, "Old.md": b"# A\n\xe9", "p.png": "# A"})
    before = read_files(root)
    with pytest.raises(VaultError, match=message):
        Vault(root).append_section(note, heading, text)
    assert read_files(root) == before


def test_a_stale_digest_is_refused(make_vault):
    vault = Vault(root := make_vault({"N.md": "# A\n"}))
    digest = vault.append_section("N", "A", "x", digest=vault.outline("N").digest).digest
    digest = vault.set_property("N", "a", 1, digest=digest).digest
    make_vault({"N.md": "# A\nedited\n"})
    for edit, arguments in [
        (vault.append_section, ("A", "x")),
        (vault.replace_section, ("A", "x")),
        (vault.set_property, ("a", 2)),
        (vault.remove_property, ("a",)),
    ]:
        with pytest.raises(ConflictError, match="read it again"):
            edit("N", *arguments, digest=digest)
    assert (root / "N.md").read_text("utf-8") == "# A\nedited\n"


def test_a_typed_note_keeps_its_structure_and_its_query(legacy_vault):
    vault, before = Vault(legacy_vault), read_files(legacy_vault)
    with pytest.raises(VaultError, match="section-duplicate"):
        vault.append_section(TURN, "2. Gathered Context", "x\n\n## 2. Gathered Context")
    with pytest.raises(VaultError, match="original query"):
        vault.replace_section(TURN, "0. User Query", "**Original:** Something else")
    with pytest.raises(VaultError, match="not written"):
        vault.rename_heading(TURN, "0. User Query", "Question")
    assert read_files(legacy_vault) == before
    assert vault.append_section(TURN, "0. User Query", "A remark.").changed == [TURN]


def test_a_scope_hides_and_protects(make_vault):
    root = make_vault({"N.md": "# A\n", "users/bo/S.md": "# A\n"})
    vault = Vault(root, scope=Scope("al", ()))
    with pytest.raises(VaultError, match="no file"):
        vault.outline("users/bo/S.md")
    with pytest.raises(VaultError, match="cannot be written"):
        vault.append_section("N", "A", "x", dry_run=True)


def test_two_processes_append_at_once(make_vault):
    root = make_vault({"N.md": "# A\n# B\n"})
    script = (
        "import sys; from vault_tools import Vault; v = Vault(sys.argv[1])\n"
        "for n in range(20): v.append_section('N.md', sys.argv[2], f'- {n}')"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, root, name]) for name in "AB"]
    assert [writer.wait() for writer in writers] == [0, 0]
    items = "".join(f"- {n}\n" for n in range(20))
    assert (root / "N.md").read_text("utf-8") == f"# A\n\n{items}\n# B\n\n{items}"


def test_the_commands(make_vault):
    root = make_vault({"N.md": "# A\nold\n"})
    digest = run_json("outline", "N", cwd=root)["digest"]
    run("section", "replace", "N", "A", "--digest", digest, stdin="é".encode("utf-16"), cwd=root)
    run("section", "append", "N", "A", "--digest", digest, stdin="x", cwd=root, code=2)
    run("section", "append", "N", "A", stdin="窑 $HOME\n", cwd=root, env={"LANG": "C"})
    assert read_files(root) == {"N.md": "# A\né\n\n窑 $HOME\n".encode()}


def test_oversized_input(make_vault):
    vault = Vault(root := make_vault({"N.md": "## A\n" * 20_000 + "# B\n## A\n"}))
    vault.append_section("N.md", "B#A", "[" * 40_000)
    assert (root / "N.md").read_text("utf-8").endswith("# B\n## A\n\n" + "[" * 40_000 + "\n")


def test_lines_that_end_in_cr_alone_stay_so(make_vault):
    root = make_vault({"Mac.md": "---\ra: 1\r---\r# A\rx\r"})
    Vault(root).append_section("Mac", "A", "y\nz")
    assert (root / "Mac.md").read_bytes() == b"---\ra: 1\r---\r# A\rx\r\ry\rz\r"
