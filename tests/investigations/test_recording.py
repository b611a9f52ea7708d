import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from datetime import date

import pytest
from hypothesis import example, given, settings, strategies as st

from tests.investigations.steps import claim, edit, record, text_of
from tests.support import write_files
from vault_tools import ConflictError, Investigation, NotFoundError, Scope, Vault, VaultError
from vault_tools.features.investigations.models import SourceClaim
from vault_tools.markdown.scanner import parse

URL = "https://shop.example/kiln"

WORKER = """
import sys
from vault_tools import Investigation
path, n = sys.argv[1:]
agent = Investigation(path, agent=f"agent-{n}")
print(flush=True)
sys.stdin.readline()
for source in range(5):
    claims = [dict(statement=f"{n} {source} {c}", confidence="M", perspective="p") for c in "abc"]
    receipt = agent.record_source(f"SQ-{n}", f"https://s{source}.example", None, 2, claims)
    for made, given in zip(receipt.claims, claims):
        print(made, given["statement"])
"""


def test_four_processes_record_at_once(root):
    lead = Investigation.create(root, "Parallel")
    questions = [lead.add_question(f"Question {n}", f"agent-{n}") for n in range(1, 5)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, lead.path, n], **pipes) for n in "1234"
    ]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    told = [worker.communicate(timeout=100)[0].splitlines() for worker in workers]
    stored = [[f"{c.id} {c.statement}" for c in lead.claims(question)] for question in questions]
    assert stored == told
    assert len({line.split()[0] for lines in stored for line in lines}) == 60
    assert len(lead.state().sources) == 5
    assert Vault(root).check().findings == []


def test_create_and_open(root, lead, monkeypatch):
    assert lead.path == root.resolve() / "investigations/which-kiln/research-state.md"
    with pytest.raises(ConflictError, match="already; open it"):
        Investigation.create(root, "which  kiln?")
    assert Investigation.create(root, "Which kiln!").path.parent.name == "which-kiln-2"
    assert Investigation.create(root, "../CON").path.parent.name == "_con"
    assert Investigation(lead.path.parent).path == lead.path
    monkeypatch.chdir(root)
    assert Investigation("which-kiln").path == lead.path
    with pytest.raises(NotFoundError, match='did you mean "which-kiln"'):
        Investigation("wich-kiln")
    write_files(root, {"Plain.md": "## Gaps\n"})
    with pytest.raises(VaultError, match="is no investigation"):
        Investigation("Plain.md").add_gap("x")


def test_a_claim_reads_back_with_its_source(ana):
    given = SourceClaim(statement="It costs $900", confidence="high", perspective="maker")
    receipt = ana.record_source("sq-1", URL, date(2031, 5, 1), 2, [given])
    assert (receipt.source, receipt.claims) == ("source-001", ["claim-001"])
    [stored] = ana.claims("SQ-1")
    assert (stored.statement, stored.confidence, stored.url, stored.tier) == (
        "It costs $900",
        "H",
        URL,
        2,
    )
    assert ana.state().questions[0].status == "Investigating"
    text = ana.read_question("SQ-1")
    assert "- It costs $900 ^claim-001\n" in text
    assert f"{URL} (tier 2, 2031-05-01)" in text
    assert "SQ-2" not in text


def test_a_repeat_is_stored_once_and_shared_between_questions(lead):
    claims = [claim("It is small"), claim("it is  small."), claim("Cheap", question="SQ-1")]
    first = lead.record_source(["SQ-1", "SQ-2"], URL, None, 1, claims)
    assert first.claims == ["claim-001", "claim-001", "claim-002"]
    before = text_of(lead)
    again = lead.record_source("SQ-1", URL + "/?utm_source=x#top", None, 3, claims)
    assert (again.claims, text_of(lead)) == (first.claims, before)
    assert "as tier 1, which stays" in again.advice[0]
    lead.record_source("SQ-3", URL, None, 1, claims[:1])
    assert text_of(lead).count("It is small") == 1
    assert [[c.id for c in lead.claims(q)] for q in ("SQ-2", "SQ-3")] == [["claim-001"]] * 2
    assert "It is small" in lead.read_question("SQ-3")
    assert lead.state().sources[0].questions == ["SQ-1", "SQ-2", "SQ-3"]
    assert record(lead, "SQ-1", "It is small", "other.example") == "claim-003"


@pytest.mark.parametrize(("number", "advised"), [(0, 1), (2, 1), (3, 0), (10, 0), (11, 1)])
def test_an_unusual_number_of_claims_gives_advice(ana, number, advised):
    receipt = ana.record_source("SQ-1", URL, None, 1, [claim(f"c{n}") for n in range(number)])
    assert (len(receipt.advice), len(ana.claims("SQ-1"))) == (advised, number)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"claims": [claim("page " * 1000)]}, "page cache"),
        ({"claims": [claim("x" * 900)] * 30}, "page cache"),
        ({"claims": "<html>"}, "page cache"),
        ({"claims": [claim("ok"), claim("x", "sure")]}, "confidence cannot be 'sure'"),
        ({"claims": [claim(" ")]}, "give some text"),
        ({"claims": [{"statement": "x"}]}, "confidence: Field required"),
        ({"claims": [claim("x", supports="claim-009")]}, "no claim 'claim-009'"),
        ({"claims": [claim("x", question="SQ-2")]}, "among the source's questions"),
        ({"tier": 4}, "tier cannot be 4"),
        ({"tier": 1.5}, "tier cannot be 1.5"),
        ({"url": "my notes"}, "not a URL"),
        ({"question": "SQ-9"}, "SQ-1, SQ-2, SQ-3"),
        ({"question": []}, "needs a question"),
        ({"question": ["SQ-1", "SQ-2"]}, 'may not write to SQ-2, which "bo" owns'),
        ({"question": "SQ-3"}, "may not write to SQ-3"),
        ({"page": "Nowhere.md"}, "no file"),
    ],
)
def test_a_refused_source_writes_nothing(ana, change, message):
    before = text_of(ana)
    call = {"question": "SQ-1", "url": URL, "date": None, "tier": 1, "claims": [claim("x")]}
    with pytest.raises(VaultError, match=message):
        ana.record_source(**call | change)
    assert text_of(ana) == before


def test_a_sub_agent_stays_within_its_questions(lead, ana, bo):
    mine, theirs = record(ana, "SQ-1", "a"), record(bo, "SQ-2", "b")
    other = record(bo, "SQ-2", "c")
    across, within = ana.record_conflict(mine, theirs), bo.record_conflict(theirs, other)
    before = text_of(lead)
    for refused in (
        lambda: ana.set_status("SQ-2", "Confirmed"),
        lambda: ana.set_confidence(theirs, "L"),
        lambda: ana.add_gap("x", "SQ-2"),
        lambda: ana.add_question("x", owner="bo"),
        lambda: ana.update_question("SQ-2", primary_tool="x"),
        lambda: ana.update_question("SQ-1", owner="bo"),
        lambda: ana.record_conflict(theirs, other),
        lambda: ana.resolve_conflict(across, "mine"),
        lambda: ana.resolve_conflict(within, "mine"),
        lambda: ana.advance("because"),
        ana.report,
    ):
        with pytest.raises(VaultError, match=r"may not write|only the lead"):
            refused()
    assert text_of(lead) == before
    bo.resolve_conflict(within, "b is newer", prefer=theirs)
    lead.resolve_conflict(across, "both hold")
    assert [(c.resolved, c.preferred) for c in lead.state().conflicts] == [
        (True, None),
        (True, theirs),
    ]
    assert ana.add_question("More?") == "SQ-4"
    lead.update_question("SQ-2", owner="ana")
    assert [q.owner for q in lead.state().questions] == ["ana", "ana", None, "ana"]


def test_the_creator_is_the_lead(root):
    path = Investigation.create(root, "Topic", agent="boss").path
    with pytest.raises(VaultError, match='only the lead \\("boss"\\)'):
        Investigation(path, agent="lead").advance("why not")
    assert Investigation(path, agent="boss").advance("short") == "Investigation"
    assert Investigation(path).advance() == "Cross-Validation"


@pytest.fixture(params=[False, True], ids=["walking", "live"])
def open_vault(request, root):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Vault(root, live=request.param, **options))


def test_a_captured_page_is_linked(root, lead, open_vault):
    lead = Investigation(lead.path, vault=open_vault())
    new = "users/al/turns/turn_000002/webpage_cache/kiln/page_content.md"
    plain = "users/bob/turns/turn_000001/webpage_cache/old/page_content.md"
    properties = f"doc_type: webpage\nurl: {URL}\nvisited_at: 2031-05-09T12:00"
    manifest = json.dumps({"url": "https://old.example"})
    write_files(root, {new: f"---\n{properties}\n---\n", plain: "Page"})
    write_files(root, {plain.replace("page_content.md", "manifest.json"): manifest})

    def page(agent, url, **options):
        return agent.record_source("SQ-1", url, None, 1, [], **options).page

    al, bob = (
        Investigation(lead.path, vault=open_vault(scope=Scope(user))) for user in ("al", "bob")
    )
    assert page(al, "https://old.example") is None
    for unscoped in (lead, Investigation(lead.path, vault=open_vault(scope=Scope()))):
        assert page(unscoped, "https://old.example") is page(unscoped, URL) is None
    assert "users/" not in text_of(lead)
    assert page(bob, "https://old.example/") == plain
    assert page(al, URL + "#specs") == new
    assert page(lead, "https://moved.example", page=(root / new).parent) == new
    targets = [row.target for row in Vault(root).links(lead.path) if row.kind == "wikilink"]
    assert targets == [plain, new, new]


def test_the_newest_capture_is_found_as_captures_come_and_go(root, lead, open_vault):
    lead = Investigation(lead.path, vault=open_vault())
    old, new = (f"users/al/turns/turn_00000{n}/webpage_cache/kiln/" for n in (1, 2))

    def capture(folder, manifest):
        write_files(root, {folder + "page_content.md": "Page", folder + "manifest.json": manifest})

    def found():
        return lead.record_source("SQ-1", "https://a.example/kiln", None, 1, []).page

    capture(old, '{"url": "https://a.example/other"}')
    capture(new, "[damaged")
    assert found() is None
    capture(old, '{"url": "http://ana@WWW.a.example:80/kiln/?utm_source=x#top"}')
    assert found() == old + "page_content.md"
    capture(new, '{"url": "https://a.example/kiln"}')
    assert found() == new + "page_content.md"
    (root / new / "page_content.md").unlink()
    assert found() == old + "page_content.md"


def test_the_id_of_a_deleted_question_is_not_given_again(root, lead):
    text = text_of(lead)
    edit(lead, text[text.index("### SQ-3") : text.index("## Conflicts")], "")
    assert lead.add_question("Next") == "SQ-4"
    shutil.rmtree(lead.path.parent)
    anew = Investigation.create(root, "Which kiln?")
    assert (anew.path, anew.add_question("First")) == (lead.path, "SQ-5")


def test_the_id_of_a_deleted_claim_is_not_given_again_even_in_a_clone(root, ana):
    record(ana, "SQ-1", "Wrong")
    shutil.rmtree(root / ".vault-tools/ids")
    text = text_of(ana)
    edit(ana, text[text.index("- Wrong") : text.index("### SQ-2")], "")
    assert record(ana, "SQ-1", "Right") == "claim-002"


PIECES = [
    *"\n\r\0|,;#`$\\*_<>[]()&^! ",
    *("%%", "<!--", "```", "## Gaps", "[[X]]", " #tag", " ^id", "**Status:** x", "- ", "a", "窑"),
    *("![[#^claim-001]]", "SQ-9", "&#44;", "---", "\u2028", "1. "),
]


def test_outside_text_stays_text(tmp_path_factory):
    @settings(max_examples=25)
    @given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).map(str.strip).filter(bool))
    @example("<!--")
    def write_and_read(text):
        root, line = tmp_path_factory.mktemp("vault"), " ".join(text.split())
        url = "https://a.example/" + "".join(text.split())
        lead = Investigation.create(root, text, agent=text)
        lead.add_question(text, text, [text, "other"], text)
        made = lead.record_source("SQ-1", url, text, 1, [claim(text, "L", text), claim("other")])
        lead.resolve_conflict(lead.record_conflict(*made.claims, text), text)
        lead.set_status("SQ-1", "Insufficient", [text])
        lead.add_gap(text)
        lead.checkpoint(text)
        lead.advance(text)
        report = parse(lead.report().read_bytes().decode())
        state = lead.state()
        [question], [conflict], [source] = state.questions, state.conflicts, state.sources
        assert {state.topic, state.lead, question.text, question.owner, source.date} == {line}
        assert (question.perspectives, question.searches) == ([line, "other"], [line])
        assert [c.statement for c in question.claims] == [text, "other"]
        assert {conflict.description, conflict.resolution, state.log[2].detail} == {text}
        assert (state.gaps, source.url) == ([text], url)
        note = parse(text_of(lead))
        assert (len(note.headings), len(note.blocks), len(note.links), note.tags) == (7, 4, 5, ())
        assert (len(report.headings), len(report.links), report.tags) == (5, 6, ())
        assert Vault(root, use_cache=False).check().findings == []

    write_and_read()
