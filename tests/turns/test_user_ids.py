import unicodedata

import pytest
from hypothesis import given, settings, strategies as st

from tests.support import read_files, run, run_json
from vault_tools import Asker, Scope, TurnManager, Vault, VaultError
from vault_tools.core.paths import name_of, name_problem, user_folder, user_id_of


def tools_of(root, user):
    return {tool.__name__: tool for tool in Vault(root, scope=Scope(user)).tools()}


@settings(max_examples=150)
@given(st.text(min_size=1, max_size=9) | st.text("aB|=7C~.% é", min_size=1, max_size=9))
def test_no_spelling_of_a_mapped_name_claims_its_folder(user):
    name = name_of(user_folder(user))
    assert (name_problem(name), user_id_of(name)) == (None, user)
    assert (name == user) == (name_problem(user) is None)
    if name != user:
        for other in (name, name.upper(), unicodedata.normalize("NFD", name), name + "\u200c"):
            assert name_of(user_folder(other)).casefold() not in (other.casefold(), name.casefold())


def test_the_folders_never_change():
    assert user_folder("auth0%7C123") == "users/auth0%7C123"
    assert user_folder("auth0|123") == "users/auth0=7C123~9d5f950a8a72"


@pytest.mark.parametrize("user", ["auth0|123", "../x", "NUL.txt", " ", "a\n[[b]]", "x|" * 200])
def test_any_text_is_an_id(root, user):
    twin = name_of(user_folder(user))
    for name, query in ((user, "Which kiln?"), (twin, "Whose kiln?")):
        assert TurnManager(name, root).create_turn(query)[0] == 1
    own = user_folder(user) + "/"
    assert [turn.session_id for turn in TurnManager(user, root).get_recent_turns()] == [user]
    assert {hit.path[: len(own)] for hit in Vault(root).search("kiln", user=user)} == {own}
    tools = tools_of(root, user)
    assert tools["create_turn"]("And the glaze?").path.startswith(own)
    tools["create_note"](own + "Kiln.md", "The kiln is gas fired.")
    assert Asker(root, user=user).ask("Is the kiln gas fired?").citations[0].path.startswith(own)
    with pytest.raises(VaultError, match="out of bounds"):
        tools["list_turns"](user=twin)
    assert Vault(root).check().findings == []
    rows = run_json("turns", "--vault", root)
    assert sorted(row["session_id"] for row in rows) == sorted([user, user, twin])


@pytest.mark.parametrize(("first", "second"), [("bob", "Bob"), ("auth0|é", "Auth0|É")])
def test_every_writer_refuses_another_case(root, first, second):
    TurnManager(first, root).create_turn("Which kiln?")
    before = read_files(root)
    for write in (
        lambda: TurnManager(second, root).create_turn("q"),
        lambda: Asker(root, user=second).ask("Which kiln?"),
        lambda: tools_of(root, second)["create_note"](f"{user_folder(second)}/A.md", "text"),
        lambda: tools_of(root, second)["create_note"]("Inbox/A.md", "text"),
    ):
        with pytest.raises(VaultError, match="only in case"):
            write()
    assert "only in case" in run("ask", "q", "--user", second, "--vault", root, code=2).stderr
    assert read_files(root) == before
