"""What no format of the graph holds unless it is asked for."""

import json

import pytest

from tests.support import commit_all, run, write_files
from tests.views.test_contents import data_of
from vault_tools import Memory, VaultError, export_graph
from vault_tools.views.export import FORMATS

every_format = pytest.mark.parametrize("kind", FORMATS)
LINKS = (
    "views: [{type: table, order: [file.name, file.links, file.embeds, file.tags, formula.t]}]\n"
)
BASE = 'formulas: {t: \'file.links.join("+") + file.tags.join("+")\'}\n' + LINKS


def found(words, text):
    return [word for word in words.split() if word in text]


@every_format
def test_several_users_need_a_choice(make_vault, kind):
    root = make_vault({"Home.md": "", "users/al/Diary.md": ""})
    assert "users/al" in export_graph(root, kind)
    write_files(root, {"users/bo/Diary.md": ""})
    with pytest.raises(VaultError, match=r"several users.*--user ID.*--all-users"):
        export_graph(root, kind, around="Home")
    assert "users/bo" in export_graph(root, kind, all_users=True)
    assert "users/bo" not in export_graph(root, kind, user="al")
    with pytest.raises(VaultError, match="contradict"):
        export_graph(root, kind, user="al", all_users=True)


def test_the_command_writes_nothing_until_it_knows_whose_notes(make_vault, tmp_path):
    root, page = make_vault({"users/al/A.md": "", "users/bo/B.md": ""}), tmp_path / "page.html"
    assert "--all-users" in run("graph", "-o", page, cwd=root, code=2).stderr and not page.exists()
    run("graph", "-o", page, "--all-users", cwd=root)
    assert "users/bo/B.md" in page.read_text("utf-8")


@pytest.fixture
def private(make_vault):
    root = make_vault(
        {
            ".obsidian/app.json": '{"userIgnoreFilters": ["Attic/"]}',
            ".gitignore": "drafts/\n",
            "Home.md": "![[Old]] ![[pic.svg]] [[Old#Attic-headin]] [[Resignatio]] ![[All.base]]",
            "All.base": BASE,
            "Attic/Old.md": "# Attic-heading\nattic-text #attic-tag [[Home]] [[attic-link]]",
            "drafts/Resignation.md": "---\naliases: [draft-alias]\n---\ndraft-text [[Home]]",
            "drafts/pic.svg": "<svg/>",
        }
    )
    commit_all(root)
    return root


@every_format
def test_excluded_and_ignored_files_are_left_out(private, kind):
    words = (
        "Attic/ drafts/ Resignation Attic-heading attic-t attic-link draft-text draft-alias PHN2"
    )
    assert found(words, export_graph(private, kind)) == []
    asked = run("graph", "--format", kind, "--include-excluded", cwd=private).stdout
    assert found(words, asked)[:3] == words.split()[:3]
    if kind == "html":
        assert found(words, asked) == words.split()


def test_they_are_counted_and_links_to_them_are_not_broken(private):
    index, _ = data_of(export_graph(private, "html"))
    assert index["withheld"]["files"] == 3 and index["missing"] == ["Resignatio"]
    with pytest.raises(VaultError, match="--include-excluded"):
        export_graph(private, around="Old")


def test_a_vault_that_a_project_ignores_whole_is_exported(tmp_path):
    project = write_files(tmp_path / "project", {".gitignore": "vault/", "vault/A.md": ""})
    commit_all(project)
    assert "A.md" in export_graph(project / "vault")


@every_format
def test_system_prompts_are_left_out(make_vault, kind):
    chat = (
        "> [!user]\n> Hello\n\n> [!System]- Setup\n> callout-text #callout-tag\n> [[A#callout-h]]"
    )
    root = make_vault({"Chat.md": f"{chat}\n\nafter [[Gone]]", "A.md": "", "All.base": BASE})
    said = [("system", "system-text\n\n## More"), ("developer", "developer-text"), ("user", "Hi")]
    messages = [{"role": role, "content": text} for role, text in said]
    Memory("al", root).record([*messages, {"role": "user", "content": [{"type": "user-file"}]}])
    words = "callout-tag callout-h callout-text system-text developer-text"
    text = export_graph(root, kind)
    assert found(words, text) == []
    asked = run("graph", "--format", kind, "--include-system-prompts", cwd=root).stdout
    assert len(found(words, asked)) == {"html": 5, "dot": 0}.get(kind, 2)
    if kind == "html":
        assert data_of(text)[0]["withheld"]["systemPrompts"] == 3
        assert found("Hello user-file", text) == ["Hello", "user-file"]
        assert '<p data-line=\\"8\\">after' in text


@pytest.mark.parametrize(
    "typed",
    [
        "> [!system]\n> one\nhushed\n> hushed\n\nshown",
        "> [!system]\n> hushed\n## shown",
        "> [!note]\n> > [!system]\n> > hushed\n>\n> shown",
        "- item\n\t> [!system]\n\t> hushed\n- shown",
    ],
)
def test_a_system_prompt_is_left_out_however_it_is_quoted(make_vault, typed):
    text = export_graph(make_vault({"A.md": typed}), "html")
    assert "hushed" not in text and "shown" in data_of(text)[1][0]["html"]


@every_format
@pytest.mark.parametrize("comment", ["%%\n{}\n%%", "<!--\n{}\n-->", "> %%\n> {}\n> %%", "%%\n{}"])
def test_no_text_of_a_comment_is_in_the_file(make_vault, kind, comment):
    hushed = "## Hushed\n[[hushed]] ![[hushed.png]] #hushed [[B#hushed]] ^hushed\n\nagain ^hushed"
    card = {"id": "a", "type": "text", "text": comment.format("[[hushed]] [[B#hushed]]")}
    notes = {
        "A.md": "shown\n\n" + comment.format(hushed),
        "B.md": "[[A#Hushe]] [[A#^hushe]] ![[All.base]]",
        "Board.canvas": json.dumps({"nodes": [card]}),
    }
    text = export_graph(make_vault({**notes, "All.base": BASE}), kind)
    assert "hushed" not in text.lower() and "A.md" in text


def test_a_comment_neither_widens_a_part_nor_loses_its_effect(make_vault):
    notes = {"A.md": "%% [[B]] %%\n[[Gone]] %% vault-tools: ignore %%\n[[Bee]]", "B.md": ""}
    index, _ = data_of(export_graph(make_vault(notes), "html", around="A"))
    assert [file["path"] for file in index["files"]] == ["A.md"]
    assert [finding["message"] for finding in index["findings"]] == ['no file "Bee"']


def test_no_finding_names_a_note_outside_the_part(make_vault):
    notes = {
        "Near.md": "[[Faraway pla]] [[nickname]] [[Next#Moved]] [[Nextt]] [[wrong/Plans]]",
        "Next.md": "",
        "Faraway plan.md": "",
        "Aliased.md": "---\naliases: [nickname]\n---\n",
        "Holder.md": "# Moved",
        "elsewhere/Plans.md": "",
    }
    root, words = make_vault(notes), ["Faraway plan", "Aliased", "Holder", "elsewhere"]
    whole, part = (
        data_of(export_graph(root, "html", around=each))[0]["findings"] for each in (None, "Near")
    )
    assert [word for word in words if word in str(whole)] == words
    assert [word for word in words if word in str(part)] == []
    assert len(part) == len(whole) == 5 and part[3]["hint"] == "did you mean [[Next]]?"
