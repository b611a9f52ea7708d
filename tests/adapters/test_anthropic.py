import random
import re

import pytest
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from tests.adapters import STEPS
from tests.support import symlink, write_files
from vault_tools import Memory, Scope, Vault
from vault_tools.adapters.anthropic import VaultMemoryTool

NAMES = ["a.md", "b.md", "c.txt", "plain", "dir", "dir/a.md", "dir/deep/é.xml", "other/b.md"]
TEXTS = ["", "one", "one\ntwo\n", "two two\n\n", "# Head\n```\none\n", "é" * 700, "\nthree"]


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    names = {path.relative_to(folder).as_posix(): path for path in found}
    return {name: path.read_bytes() for name, path in names.items() if not name.startswith(".")}


def random_command(rng, existing):
    path, other = (f"/memories/{rng.choice(NAMES)}" for _ in range(2))
    text, line = rng.choice(TEXTS), rng.randrange(-1, 4)
    create = {"command": "create", "path": path, "file_text": text}
    if existing and rng.random() < 0.7:
        path = f"/memories/{rng.choice(sorted(existing))}"
    old = rng.choice(["one", "two", "\n", ""])
    return rng.choice(
        [
            create,
            create,
            {"command": "view", "path": rng.choice([path, "/memories"])},
            {"command": "view", "path": path, "view_range": [line, rng.choice([-1, 2, 9])]},
            {"command": "str_replace", "path": path, "old_str": old, "new_str": text},
            {"command": "insert", "path": path, "insert_line": line, "insert_text": text},
            {"command": "delete", "path": path},
            {"command": "rename", "old_path": path, "new_path": other},
        ]
    )


def reply(tool, command, exact_sizes):
    try:
        text = tool.call(command)
    except ToolError:
        return None
    if not text.startswith("Here're"):
        return text
    # A folder's size is the file system's own affair.
    sized = r"(?m)^\S+\t(?=.*/$)|(?<=:\n)\S+\t" if exact_sizes else r"(?m)^\S+\t"
    return sorted(re.sub(sized, "", text).split("\n"))


@pytest.mark.parametrize(("seed", "folder"), [(0, "Claude"), (2, "users/ann/claude")])
def test_it_agrees_with_the_sdks_own_tool_and_all_can_be_undone(root, tmp_path, seed, folder):
    rng, theirs = random.Random(seed), BetaLocalFilesystemMemoryTool(str(tmp_path / "theirs"))
    is_shared, done = folder == "Claude", set()
    with Vault(root, live=True) as vault:
        ours = VaultMemoryTool(vault, folder)
        assert ours.to_dict() == theirs.to_dict()
        for _ in range(STEPS):
            command = random_command(rng, files(theirs.memory_root))
            expected = reply(theirs, command, is_shared)
            assert reply(ours, command, is_shared) == expected, command
            done.add(expected and command["command"])
            assert not is_shared or files(root / folder) == files(theirs.memory_root)
        assert len(done) == 7
        for _ in vault.history():
            vault.undo()
    assert files(root) == {}


def run(tool, command, path, **more):
    return tool.call({"command": command, "path": f"/memories/{path}", **more})


def test_a_rename_keeps_links_and_a_delete_breaks_none(make_vault):
    root = make_vault({"Claude/tea.md": "Green\r\nor black\r\n", "Home.md": "[[tea]]"})
    tool, before = VaultMemoryTool(root, "Claude"), files(root)
    tool.call(
        {"command": "rename", "old_path": "/memories/tea.md", "new_path": "/memories/x/cha.md"}
    )
    run(tool, "str_replace", "x/cha.md", old_str="Green\nor", new_str="White\nor")
    assert files(root) == {"Claude/x/cha.md": b"White\r\nor black\r\n", "Home.md": b"[[cha]]"}
    with pytest.raises(ToolError, match=r"to /memories/x; notes outside .* ask the user$"):
        run(tool, "delete", "x")
    tool.clear_all_memory()
    assert list(files(root)) == ["Home.md"]
    for _ in range(3):
        tool.vault.undo()
    assert files(root) == before


@pytest.mark.parametrize(
    "path",
    [
        *("/memories/../Home.md", "/memoriesHome.md", "Home.md", "/memories/..\\Home.md"),
        *("/memories/out/Home.md", "/memories/link.md", "/memories/.x", "/memories/a\0"),
    ],
)
def test_no_path_leaves_the_folder(make_vault, path):
    root = make_vault({"Home.md": "Secret", "Claude/own.md": "Own"})
    if path.startswith(("/memories/out", "/memories/link")):
        symlink(root / "Claude/out", root)
        symlink(root / "Claude/link.md", root / "Home.md")
    tool = VaultMemoryTool(root, "Claude")
    texts = {"file_text": "x", "old_str": "Secret", "new_str": "", "insert_text": "x"}
    for command in [
        *({"command": name, "path": path} for name in ("view", "create", "str_replace", "delete")),
        {"command": "insert", "path": path, "insert_line": 0},
        {"command": "rename", "old_path": path, "new_path": "/memories/got.md"},
        {"command": "rename", "old_path": "/memories/own.md", "new_path": path},
    ]:
        with pytest.raises(ToolError):
            tool.call(command | texts)
    assert run(tool, "view", "").endswith("/memories/\n3B\t/memories/own.md")
    assert (root / "Home.md").read_bytes() == b"Secret" and tool.vault.history() == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ({"command": "create", "path": "/memories/b.md"}, "create.file_text: Field required"),
        ({"command": "shred"}, "'shred' .* does not match any .* 'view', 'create'"),
        ({"command": "delete", "path": "/memories"}, "itself"),
        ({"command": "delete", "path": "/memories/a"}, "does not exist"),
        ({"command": "create", "path": "/memories/A.md", "file_text": ""}, "too like|exists"),
        ({"command": "create", "path": "/memories/a#b.txt", "file_text": ""}, "holds '#'"),
        ({"command": "create", "path": "/memories/b.txt", "file_text": "\ud800"}, "half a"),
        ({"command": "view", "path": "/memories/a.md", "view_range": [1]}, "view_range"),
        (
            {"command": "insert", "path": "/memories/a.md", "insert_line": 0, "insert_text": "x"},
            "lose its properties",
        ),
    ],
)
def test_a_bad_command_is_told_why(make_vault, command, cause):
    tool = VaultMemoryTool(make_vault({"Claude/a.md": "---\ntags: [x]\n---\n"}), "Claude")
    with pytest.raises(ToolError, match=cause):
        tool.call(command)


@pytest.mark.parametrize("folder", ["Claude", "users/ann/claude"])
def test_a_refused_delete_has_a_way_out_and_no_new_text_deletes_the_old(root, folder):
    tool = VaultMemoryTool(root, folder)
    run(tool, "create", "tea.md", file_text="Green")
    run(tool, "create", "index.md", file_text="See [[tea]].")
    with pytest.raises(ToolError, match=r"to /memories/tea.md; remove .* in /memories/index.md$"):
        run(tool, "delete", "tea.md")
    assert run(tool, "str_replace", "index.md", old_str=" [[tea]]").endswith("1\tSee.")
    assert run(tool, "delete", "tea.md") == "Successfully deleted /memories/tea.md"


def test_a_long_file_is_viewed_in_parts(make_vault):
    lines = [f"{number} " + "tea " * 20 for number in range(1000)]
    root = make_vault({"Claude/a.txt": "\n".join(lines), "Claude/b.txt": "x" * 500_000})
    tool, seen, more = VaultMemoryTool(root, "Claude"), [], [None, 1]
    while more:
        page = run(tool, "view", "a.txt", view_range=[int(more[1]), -1])
        assert len(page) <= 16_000
        seen += re.findall(r"\t(.*)", page)
        more = re.search(r"view_range \[(\d+), -1\]", page)
    assert seen == lines
    page = run(tool, "view", "b.txt")
    assert 15_000 < len(page) <= 16_000 and "This line is cut" in page


def test_forget_covers_what_the_model_wrote_in_the_users_folder(root):
    write_files(root, {"users/ann/claude/mine.md": "Zanzibar, by hand"})
    tool = VaultMemoryTool(Vault(root, scope=Scope("ann")), "users/ann/claude")
    texts = {"a.md": "Zanzibar", "b.txt": "Zanzibar", "c.md": "---\nplace: Zanzibar\n---\n"}
    for name, text in {**texts, "d.md": "Zanzibar", "e.md": "Zanzibar"}.items():
        run(tool, "create", name, file_text=text)
        assert run(tool, "view", name).split("\n")[1] == "     1\t" + text.split("\n")[0]
    assert tool.vault.properties("c") == {"doc_type": "memory-file", "place": "Zanzibar"}
    run(tool, "str_replace", "d.md", old_str="Zanzibar", new_str="Porto")
    run(tool, "delete", "e.md")
    assert Memory("ann", root).forget("zanzibar").kept == ("users/ann/claude/mine.md",)
    holders = [p.name for p in root.rglob("*") if p.is_file() and b"Zanzibar" in p.read_bytes()]
    assert holders == ["mine.md"] and run(tool, "view", "d.md").endswith("1\tPorto")
