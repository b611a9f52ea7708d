import pytest

from tests.support import run_json, write_files
from vault_tools import AgentError, Asker, VaultError
from vault_tools.markdown.front_matter import load_properties

PYTHON = """Traceback (most recent call last):
  File "/app/fire.py", line 12, in main
    peak = schedule["cone"]
           ~~~~~~~~^^^^^^^^
  File "/usr/lib/python3.11/collections/__init__.py", line 1124, in __getitem__
    raise KeyError(key)
KeyError: 'cone'
"""
CHAINED = f"""Traceback (most recent call last):
  File "x.py", line 1, in <module>
OSError: first

During handling of the above exception, another exception occurred:

{PYTHON}"""
NODE = """TypeError: x is not a function
    at load (/app/node_modules/a/index.js:1:2)
    at run (/app/src/fire.js:3:9)"""
JAVA = "java.lang.IllegalStateException: cold\n\tat Kiln.fire(Kiln.java:7)"
RUST = "error[E0382]: borrow of moved value\n --> src/main.rs:5:20"
FOUND = ("KeyError: 'cone'", "/app/fire.py", 12)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PYTHON, FOUND),
        (CHAINED, FOUND),
        (PYTHON.replace(" ", "\u00a0"), FOUND),
        (PYTHON.replace("\n", "  \r\n").replace("KeyError:", "\x1b[1;35mKeyError\x1b[0m:"), FOUND),
        ("".join(f"    {line}\n" for line in PYTHON.splitlines()), FOUND),
        (PYTHON + "  of 2\n\nExit 1", ("KeyError: 'cone'\n  of 2", *FOUND[1:])),
        (
            '  File "a.py", line 3\n    x = (\n        ^\nSyntaxError: no',
            ("SyntaxError: no", "a.py", 3),
        ),
        (NODE, ("TypeError: x is not a function", "/app/src/fire.js", 3)),
        (JAVA, ("java.lang.IllegalStateException: cold", "Kiln.java", 7)),
        (RUST, ("error[E0382]: borrow of moved value", "src/main.rs", 5)),
        (r"C:\k\main.c:4:1: error: no ';'", ("error: no ';'", r"C:\k\main.c", 4)),
        ("Segmentation fault", ("Segmentation fault", None, None)),
    ],
    ids=range(12),
)
def test_a_traceback_gives_its_message_and_place(text, expected):
    error = AgentError.from_traceback(text)
    assert (error.message, error.file, error.line) == expected


def test_the_command_reads_an_error_from_standard_input(studio):
    arguments = ("ask", "--error", "-", "--goal", "Load it", "--tried", "A default")
    answer = run_json(*arguments, "--vault", studio, stdin=PYTHON.encode("utf-16"))
    assert answer["citations"][0]["path"] == "Code.md"
    note = (studio / answer["note"]).read_text(encoding="utf-8")
    assert load_properties(note)["source"] == "error-bridge"
    for part in (
        "Goal: Load it",
        "/app/fire.py:12",
        'Code:\npeak = schedule["cone"]',
        "- A default",
    ):
        assert part in note


@pytest.mark.parametrize(
    ("limit", "kept"),
    [
        (10_000, (400, 400, 400, 4000)),
        (None, (400, 400, 400, 753)),
        (1000, (400, 400, 167, 0)),
        (600, (400, 185, 0, 0)),
        (200, (192, 0, 0, 0)),
    ],
)
def test_the_query_gives_up_trace_then_fixes_then_code_then_message(studio, limit, kept):
    if limit:
        write_files(studio, {"vault-tools.toml": f"[answers]\nmax_query_chars = {limit}"})
    error = AgentError(
        message="1" * 400,
        code_snippet="2" * 400,
        attempted_fixes=["3" * 400],
        stack_trace="4" * 4000,
    )
    note = (studio / Asker(studio).ask(error).note).read_text(encoding="utf-8")
    query = note.split("```text\n")[1].split("\n```")[0]
    assert tuple(map(query.count, "1234")) == kept
    assert len(query) <= (limit or 2000)


def test_a_huge_python_trace_keeps_its_end(studio):
    frames = '  File "a.py", line 1, in f\n    f()\n' * 20_000
    error = AgentError.from_traceback(PYTHON.replace("\n", "\n" + frames, 1))
    markdown = Asker(studio).ask(error).markdown
    assert "raise KeyError(key)" in markdown and len(markdown) < 3000


def test_accents_survive_an_ascii_locale_and_decomposition(studio):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    first, second = (
        run_json("ask", "--error", "-", cwd=studio, stdin=f"{o}.c:1: error: c{o}ne", env=ascii_only)
        for o in ("\u00f4", "o\u0302")
    )
    assert first["question"] == "error: c\u00f4ne"
    assert second["duplicate_of"] == first["note"]


def test_an_error_needs_a_message():
    with pytest.raises(VaultError, match="message"):
        AgentError(message=" ")
