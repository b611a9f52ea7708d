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


def test_ci_formats_give_paths_from_the_repository(tmp_path):
    vault = write_files(tmp_path, {".git/HEAD": "", "notes/a, b.md": "[[100%]]"}) / "notes"
    assert run("check", vault, "--format", "github", code=1).stdout.startswith(
        '::error file=notes/a%2C b.md,line=1,col=1,title=missing-file::no file "100%25"\n'
    )
    (sarif,) = json.loads(run("check", vault, "--format", "sarif", code=1).stdout)["runs"]
    (result,) = sarif["results"]
    assert result["ruleId"] in {rule["id"] for rule in sarif["tool"]["driver"]["rules"]}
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
    assert read_files(vault).keys() == BROKEN.keys()
