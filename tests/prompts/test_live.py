import pytest

from tests.support import write_files
from vault_tools import AmbiguousError, ResourceManager, Vault
from vault_tools.index.view import View

INPUTS = ("Notes/*.md", "**/kiln-*.md", "Stoneware", "Shelf", "[[Clay]]", "Clay")
TEMPLATE = "".join(f"## S{n}\n@input {name}\n" for n, name in enumerate(INPUTS))


@pytest.fixture
def vault(make_vault):
    with Vault(make_vault({"Contexts/T.md": TEMPLATE, "a/Clay.md": "wet\n"}), live=True) as vault:
        yield vault


def test_a_name_is_resolved_against_the_present_files(vault, root):
    manager = ResourceManager(vault)
    assert manager.read("Clay").text == "wet\n"
    write_files(root, {"b/Clay.md": "dry\n"})
    with pytest.raises(AmbiguousError):
        manager.read("Clay")


def test_a_templates_findings_follow_files_that_come_and_go(vault, root):
    paths = ["Notes/A.md", "x/kiln-1.md", "Stonewares.md", "y/Stoneware.md", "Shelf/Top.md"]
    seen = [vault.check().findings]
    for path in paths * 2:
        if (root / path).exists():
            (root / path).unlink()
        else:
            write_files(root, {path: ""})
        seen.append(vault.check().findings)
        assert seen[-1] == Vault(root, use_cache=False).check().findings
    assert len({tuple(findings) for findings in seen}) > len(paths)


def test_a_new_file_does_not_make_a_template_list_the_vault(vault, monkeypatch):
    before = vault.check().findings
    vault.create_note("First", "")
    vault.check()
    monkeypatch.setattr(View, "files", property(lambda view: pytest.fail("listed every file")))
    vault.create_note("Second", "")
    assert vault.check().findings == before != []
