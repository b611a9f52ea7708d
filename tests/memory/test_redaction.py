"""Secrets stay out of conversations and questions. The fake ones are put together at run time."""

import base64
import json

import pytest

from tests.memory.test_conversations import assistant, tool_round, user
from tests.memory.test_forget import traces
from tests.support import run
from vault_tools import AgentError, Asker, Memory
from vault_tools.core.redaction import redact


def fake(prefix, length, letters="Zq7x"):
    return prefix + (letters * length)[:length]


BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
BODY = [fake("", 64), fake("", 64), fake("", 18) + "=="]
SECRETS = [
    ("Anthropic key", fake("sk-ant-api03-", 95)),
    ("OpenAI key", fake("sk-proj-", 120, "Zq7_x-")),
    ("OpenAI key", fake("sk-", 48)),
    ("GitHub token", fake("ghp_", 36)),
    ("GitHub token", fake("github_pat_", 82)),
    ("GitLab token", fake("glpat-", 20)),
    ("AWS key", fake("AKIA", 16, "ZQ7X")),
    ("Google key", fake("AIza", 35)),
    ("Slack token", fake("xoxb-" + "1234567890-" * 2, 24)),
    ("Stripe key", fake("sk_live_", 24)),
    ("Hugging Face token", fake("hf_", 34)),
    ("npm token", fake("npm_", 36)),
    ("SendGrid key", fake("SG.", 22) + fake(".", 43)),
    ("Telegram token", fake("123456789:AA", 33)),
    ("JWT", ".".join((fake("eyJ", 17), fake("eyJ", 200), fake("", 43)))),
    ("private key", "\n".join((BEGIN, *BODY, END))),
    ("private key", "\\n".join((BEGIN, "Proc-Type: 4,ENCRYPTED", *BODY, END))),
    ("private key", "\n    12\t".join((BEGIN, *BODY, END))),
    ("private key", "\n".join((BEGIN, *BODY))),
]
KEY = fake("ghp_", 36)


@pytest.mark.parametrize(("kind", "secret"), SECRETS, ids=[kind for kind, _ in SECRETS])
def test_a_secret_becomes_its_kind(kind, secret):
    for around in ("{}", "é 中{}, then", 'KEY="{}"', '"a\\n{}"', "?k%3D{}&b", "\x1b[1m{}"):
        assert redact(around.format(secret)) == (around.format(f"[redacted {kind}]"), 1)


@pytest.mark.parametrize(
    ("kind", "around", "secret"),
    [
        ("password", "postgres://ann:{}@db.example/kiln", "hunter2"),
        ("password", "redis://:{}@localhost", "p@ss#w0rd"),
        ("password", "https://ann@example.org:{}@example.org", "1234"),
        ("AWS secret", "AWS_SECRET_ACCESS_KEY = {}", fake("", 40, "Zq/7+")),
        ("token", 'curl -H "Authorization: Bearer {}"', fake("", 30)),
        ("GitHub token", "Authorization: Bearer {}", KEY),
    ],
)
def test_what_labels_a_secret_stays(kind, around, secret):
    clean = around.format(f"[redacted {kind}]")
    assert redact(around.format(secret)) == (clean, 1) and redact(clean) == (clean, 0)


@pytest.mark.parametrize(
    "text",
    [
        "3f786850e387550fdab836ed7e6dc881de23001b 123e4567-e89b-12d3-a456-426614174000",
        "sk-learn-is-a-library-for-machine-learning, and task-" + "a1" * 20,
        "http://localhost:8080/a@b.c http://host:80?to=a@b.c ssh://git@host:22/x",
        '["http://host:80","ann@example.org"] postgres://u:${PASSWORD}@db postgres://u:***@db',
        f'if text.startswith("{BEGIN}") and text.endswith("{END}"):',
        "docker://alpine:3.8@sha256:9a83 http://localhost:3000\\nann@example.org",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
        base64.b64encode(bytes(range(256)) * 3).decode(),
    ],
    ids=range(8),
)
def test_other_text_stays(text):
    assert redact(text) == (text, 0)


def test_no_part_of_a_conversation_keeps_a_secret(root):
    data = "data:text/plain;base64," + base64.b64encode(f"é {KEY}".encode()).decode()
    file = {"type": "file", "file": {"filename": f"{KEY}.txt", "file_data": data}}
    arguments = json.dumps({"pem": "\n".join((BEGIN, *BODY, END))})
    messages = [
        user([{"type": "text", "text": "x " * 22 + KEY}, file]),
        *tool_round(arguments, KEY),
        assistant(KEY),
    ]
    memory = Memory("ann", root)
    assert memory.record(messages, thread=KEY) == memory.record(messages, thread=KEY)
    memory.record(messages, thread="other", title=f"About {KEY}")
    assert memory.recall("github token") and not traces(root, "zq7x")
    call = memory.messages(KEY)[1]["tool_calls"][0]["function"]
    assert json.loads(call["arguments"]) == {"pem": "[redacted private key]"}
    Memory("bob", root, redact=False).record(messages, thread="t")
    assert Memory("bob", root).messages("t")[-1]["content"] == KEY


def test_a_question_keeps_no_secret_unless_told_to(root):
    Asker(root).ask(f"Is {KEY} valid?", goal=f"Use {KEY}")
    error = f'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: bad {KEY}'
    Asker(root).ask(AgentError.from_traceback(error, attempted_fixes=[f"export K={KEY}"]))
    assert not traces(root, "zq7x") and traces(root, "redacted github token")
    run("ask", f"And {KEY}?", "--no-redact", "--vault", root)
    assert traces(root, KEY.lower())
