"""What may be quoted, and where answers go."""

from vault_tools import AgentError, Asker, Vault

HEALTH = "---\ndoc_type: vault-health\n---\n- users/bob/Biopsy results, line 1\n"


def test_the_health_note_and_templates_are_not_quoted(make_vault):
    root = make_vault(
        {
            "Health.md": HEALTH,
            ".obsidian/templates.json": '{"folder": "Forms"}',
            "Forms/Visit.md": "Biopsy results: {{date}}\n",
            "Guide.md": "Biopsy results take a week.\n",
        }
    )
    for user in (None, "alice"):
        citations = Asker(root, user=user).ask("biopsy results").citations
        assert [citation.path for citation in citations] == ["Guide.md"]


def test_a_search_for_one_user_leaves_out_the_health_note(make_vault):
    vault = Vault(make_vault({"Health.md": HEALTH}))
    assert [len(vault.search("biopsy", user=user)) for user in (None, "alice")] == [1, 0]


def test_a_session_keeps_its_first_spelling(studio):
    Asker(studio, session="Firing").ask("kiln")
    later = Asker(studio, session="firing")
    assert later.ask("glaze").note == "answers/Firing/002 glaze.md"
    assert later.trailer() == "Research-Session: Firing"


def test_case_counts_where_a_program_reads_it(studio):
    asker = Asker(studio)
    errors = [AgentError(message=f"KeyError: '{key}'") for key in ("Cone", "cone", "Cone")]
    first, other, again = map(asker.ask, errors)
    assert (other.duplicate_of, again.duplicate_of) == (None, first.note)
    asker.ask("What does cp -R do?")
    assert asker.ask("What does cp -r do?").duplicate_of is None
    assert asker.ask("what does CP -R do").duplicate_of
