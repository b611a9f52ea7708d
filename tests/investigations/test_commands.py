import json
import shlex

import yaml

from tests.investigations.steps import claim, text_of
from tests.support import PROJECT, run, run_json
from vault_tools.features.investigations.vocabulary import REPORT, STATE


def test_an_investigation_from_start_to_end(root):
    def do(line, **options):
        command, *rest = shlex.split(line)
        return run("investigation", command, "kilns", *rest, cwd=root, **options)

    assert do("create").stdout == "investigations/kilns/research-state.md\n"
    assert do("add-question Cost? --owner ana --perspective maker").stdout == "SQ-1\n"
    do("update-question SQ-1 --primary-tool search")
    assert "SQ-1 has 1 perspective" in do("gate", code=1).stdout
    assert do("advance --override Small").stdout == "Investigation\n"
    assert "Primary tool: search" in do("brief ana").stdout
    record = "record SQ-1 --url https://a.example --tier 1 --claim H maker Cheap --stdin --agent"
    piped = json.dumps([claim("Dear")]).encode("utf-16")
    assert "may not write to SQ-1" in do(f"{record} bo", stdin=piped, code=2).stderr
    assert "is not JSON" in do(f"{record} ana", stdin="[", code=2).stderr
    recorded = do(f"{record} ana", stdin=piped)
    assert recorded.stdout == "claim-001\nclaim-002\n"
    assert recorded.stderr.startswith("advice: 2 claims")
    assert do("conflict claim-001 claim-002").stdout == "conflict-001\n"
    assert do("checkpoint-due").stdout == "contradiction\n"
    do("checkpoint Halfway")
    do("resolve conflict-001 Sale --prefer claim-001")
    do("set-confidence claim-001 L")
    do("set-status SQ-1 Insufficient --search price")
    do("gap Shipping")
    assert do("claims SQ-1").stdout.startswith("claim-001\tL\tmaker\tCheap\thttps://a.example\n")
    assert "resolved: Sale" in do("read SQ-1").stdout
    assert do("resume").stdout.endswith("> Halfway\n")
    assert do("report").stdout.endswith("synthesis.md\n")
    listed = run_json("investigation", "list", cwd=root)
    assert listed == [{"name": "kilns", "phase": "Investigation", "topic": "kilns"}]
    run("check", "--strict", cwd=root)


def test_the_dashboard_shows_properties_that_are_written(lead):
    base = yaml.safe_load((PROJECT / "vault_template/Dashboards/Investigations.base").read_bytes())
    assert base["filters"]["or"] == [f'note.doc_type == "{t.name}"' for t in (STATE, REPORT)]
    columns = {column for view in base["views"] for column in view["order"] if "." not in column}
    assert columns
    assert all(f"\n{column}: " in text_of(lead) for column in columns)
