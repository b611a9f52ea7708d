"""`vault-tools check` as CI runs it."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import COMMAND, read_files, run, run_json, write_files

BROKEN = {"Kiln.md": "# Repairs\n", "Notes/Glazes.md": "a\n    [[Kiln#Repair]]\n"}


def test_text_and_json(make_vault):
    vault = make_vault(BROKEN)
    assert run("check", vault, code=1).stdout == (
        'Notes/Glazes.md:2:5: error missing-heading: "Kiln" has no heading "Repair"\n'
        "  did you mean [[Kiln#Repairs]]?\n"
        "Checked 2 notes and 1 link: 1 error, 0 warnings\n"
    )
    report = run_json("check", "--vault", vault, code=1)
    assert (report["notes"], report["links"]) == (2, 1)
    assert " ".join(report["findings"][0]) == "rule severity path line column message hint"
    assert sorted(p.name for p in vault.rglob("*")) == ["Glazes.md", "Kiln.md", "Notes"]


def test_finding_the_vault(make_vault, tmp_path):
    vault = make_vault({**BROKEN, "vault-tools.toml": ""})
    elsewhere = write_files(tmp_path / "other", {"A.md": ""})
    named = {"VAULT_TOOLS_VAULT": str(vault)}
    run("check", cwd=vault / "Notes", code=1)
    run("check", "vault", cwd=tmp_path, code=1)
    run("check", cwd=elsewhere, env=named, code=1)
    run("check", elsewhere, env=named)
    run("check", "Kiln.md", cwd=vault)
    run("check", "Kiln.md", "--vault", vault, cwd=elsewhere)
    found = run_json("check", "Notes", cwd=vault, code=1)
    assert (found["notes"], found["findings"][0]["rule"]) == (1, "missing-heading")
    assert "does not exist" in run("check", "Nope.md", cwd=vault, code=2).stderr
    assert "no vault at" in run("check", "--vault", tmp_path / "nope", code=2).stderr
    assert "outside the vault" in run("check", elsewhere, "--vault", vault, code=2).stderr


def test_strict(make_vault):
    vault = make_vault({"A.md": "a ^x\n\nb ^x"})
    run("check", vault)
    run("check", vault, "--strict", code=1)


def test_a_baseline_survives_shifted_lines(make_vault, tmp_path):
    vault, baseline = make_vault({"A.md": "[[Gone]]\n"}), tmp_path / "baseline.json"
    assert "--write-baseline" in run("check", vault, "--baseline", baseline, code=2).stderr
    run("check", vault, "--write-baseline", baseline)
    make_vault({"A.md": "new\n\nlines [[Gone]]\n"})
    run("check", vault, "--baseline", baseline)
    make_vault({"A.md": "[[Gone]]\n[[Gone]] [[Other]]\n"})
    assert len(run_json("check", vault, "--baseline", baseline, code=1)["findings"]) == 2


def test_statistics(make_vault):
    links = "![[pics/a.png]] ![[pics/2030/b.png]] [[gone]] [[Gone.md]] [[#No]]"
    vault = make_vault({"A.md": links, "Notes/B.md": "![](../pics/a.png) [[Notes/C]]"})
    assert run_json("check", vault, "--statistics", code=1)["statistics"] == {
        "rule": {"missing-file": 6, "missing-heading": 1},
        "target": {"gone": 2, "pics/a.png": 2, "Notes/C": 1, "pics/2030/b.png": 1},
        "target_folder": {"pics": 3, "Notes": 1},
        "folder": {".": 5, "Notes": 2},
    }
    text = run("check", vault, "--statistics", code=1).stdout
    assert text.startswith("By rule\n      6  missing-file\n") and "A.md:1" not in text
    assert json.loads(run("check", vault, "--statistics", "--format", "sarif", code=1).stdout)


def test_links_are_ignored_by_their_target(make_vault):
    ignored = "![[Pics/x/a.png]] ![](../pics/b.png) [[b.pdf#page=2]] [[Someday]] [[Log#No]]"
    patterns = r"['/pics/', '*.pdf', '[[Someday.md]]', 'old\Log']"
    files = {"n/A.md": f"{ignored}\n[[n/pics/c.png]] [[Somedays]] [[#No]]", "old/Log.md": ""}
    vault = make_vault(files)
    assert len(run_json("check", vault, code=1)["findings"]) == 8
    make_vault({"vault-tools.toml": f"ignore_links = {patterns}"})
    assert [each["line"] for each in run_json("check", vault, code=1)["findings"]] == [2, 2, 2]


def test_the_summary_says_what_was_passed_over(make_vault):
    settings = {
        "vault-tools.toml": 'ignore = ["Old", "T"]',
        ".obsidian/app.json": '{"userIgnoreFilters": ["X/"]}',
        ".obsidian/templates.json": '{"folder": "T"}',
    }
    names = ["A.md", "Old/B.md", "Old/C.md", "Old/d.png", "T/E.md", "X/F.md"]
    vault = make_vault(settings | dict.fromkeys(names, ""))
    assert run("check", vault).stdout == (
        "Checked 5 notes and 0 links: no findings; passed over 4 files (1 excluded in Obsidian, "
        "2 ignored in vault-tools.toml, 1 in the templates folder)\n"
    )
    assert run_json("check", "T", cwd=vault)["passed_over"] == {"in the templates folder": 1}


def test_hints_for_a_heading_that_was_renamed_or_moved(make_vault):
    def hints():
        warm, cold = (run_json("check", vault, *more, code=1) for more in ([], ["--no-cache"]))
        assert warm == cold
        return [finding["hint"] for finding in warm["findings"]]

    vault = make_vault({"A.md": "[[Pipes#Valve]]", "Pipes.md": "# Valve sizes", "B.md": ""})
    assert hints() == ["did you mean [[Pipes#Valve sizes]]?"]
    make_vault({"Pipes.md": "# Bends"})
    assert hints() == [None]
    make_vault({"B.md": "# Valve"})
    assert hints() == ["another note has that heading; did you mean [[B#Valve]]?"]
    make_vault({"C.md": "# Valve"})
    assert hints() == [None]


def test_ci_formats_give_paths_from_the_repository(tmp_path):
    vault = write_files(tmp_path, {".git/HEAD": "", "notes/a, b.md": "[[100%]]"}) / "notes"
    assert run("check", vault, "--format", "github", code=1).stdout.startswith(
        "::error file=notes/a%2C b.md,line=1,col=1,title=missing-file::"
        'notes/a, b.md:1: no file "100%25"\n'
    )
    (sarif,) = json.loads(run("check", vault, "--format", "sarif", code=1).stdout)["runs"]
    (result,) = sarif["results"]
    assert result["ruleId"] in {rule["id"] for rule in sarif["tool"]["driver"]["rules"]}
    write_files(vault, {"a, b.md": "\n\n[[100%]] [[100%]]"})
    shifted = json.loads(run("check", vault, "--format", "sarif", code=1).stdout)["runs"][0]
    old, same, other = (
        each["partialFingerprints"]["vaultToolsFinding/v1"]
        for each in (result, *shifted["results"])
    )
    assert old == same != other
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "notes/a%2C%20b.md"},
        "region": {"startLine": 1, "startColumn": 1},
    }


def test_text_from_a_note_cannot_steer_the_terminal(make_vault):
    vault = make_vault({"é.md": "[[a\x1b[2Jé]]"})
    output = run("check", vault, code=1, env={"LANG": "C", "LC_ALL": "C"}).stdout
    assert output.startswith('é.md:1:1: error missing-file: no file "a\\x1b[2Jé"')


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal(make_vault, no_color, coloured):
    ours, theirs = os.openpty()
    command = [COMMAND, "check", make_vault(BROKEN)]
    subprocess.run(command, stdout=theirs, env={**os.environ, "NO_COLOR": no_color})
    assert (b"\x1b[" in os.read(ours, 1000)) is coloured
    os.close(ours)
    os.close(theirs)


def test_a_closed_pipe(make_vault):
    command = [COMMAND, "links", "--vault", make_vault({"A.md": "[[A]]\n" * 5000})]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("arguments", [["--help"], ["check"]])
def test_start_up_loads_nothing_heavy(make_vault, arguments):
    vault = make_vault(BROKEN)
    run("check", vault, code=1)
    command = [sys.executable, "-X", "importtime", "-m", "vault_tools", *arguments]
    result = subprocess.run(command, cwd=vault, capture_output=True, text=True)
    assert result.returncode == (arguments == ["check"]) and result.stdout, result.stderr
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.split("\n")}
    heavy = "pydantic networkx rich yaml mistune filelock watchdog rapidfuzz importlib.metadata"
    assert "click" in loaded
    assert loaded.isdisjoint(heavy.split())
    assert loaded.isdisjoint({"vault_tools.storage.git", "vault_tools.checks.reports"})
    assert read_files(vault).keys() == BROKEN.keys()
