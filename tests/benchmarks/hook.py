"""What hooks cost in a large memory, each as a new process: `python -m tests.benchmarks.hook`.

It needs RHELM in VAULT_TOOLS_TEST_CONVERSATIONS, and compares processor times. POSIX only.
"""

import json
import os
import statistics
import subprocess
from functools import partial
from itertools import count

from tests.benchmarks.harness import report, scratch, settle
from tests.benchmarks.importing import EXCHANGES, processor_seconds, rhelm_days, transcript_lines
from tests.support import COMMAND

PROJECTS = 10


def main(folder):
    os.environ["HOME"] = os.environ["XDG_CONFIG_HOME"] = str(folder)
    sessions, vault, left = folder / "sessions", folder / "vault", EXCHANGES
    sessions.mkdir(), vault.mkdir()
    for number, day in enumerate(rhelm_days()):
        about = {"sessionId": f"s{number}", "cwd": f"/project{number % PROJECTS}"}
        lines = (json.dumps(json.loads(line) | about) for line in transcript_lines([day[:left]], 0))
        (sessions / f"{number}.jsonl").write_text("\n".join(lines))
        if number == 0:
            question = day[0][1][:100]
        if (left := left - len(day)) <= 0:
            break

    def run(*args, given=b""):
        options = ["--user", "me", "--vault", vault] * (len(args) > 1)
        return subprocess.check_output([COMMAND, *args, *options], input=given)

    def hook(event, **fields):
        given = {"session_id": "now", "cwd": "/project0", "hook_event_name": event} | fields
        return run("hook", "claude-code", given=json.dumps(given).encode())

    run("memory", "import", sessions)
    settle()
    run("memory", "recall", question)
    assert hook("UserPromptSubmit", prompt=question)
    replies = map("Reply {}".format, count())
    actions = {
        "--help": partial(run, "--help"),
        "a prompt's hook": partial(hook, "UserPromptSubmit", prompt=question),
        "memory recall": partial(run, "memory", "recall", question),
        "a reply's hook": lambda: hook("Stop", last_assistant_message=next(replies)),
    }
    rounds = [[*map(processor_seconds, actions.values())] for _ in range(15)]
    base, *times = map(statistics.median, zip(*rounds, strict=True))
    for name, value, target in zip([*actions][1:], times, (5, 5, None), strict=True):
        report(f"{name} / vault-tools --help", value, base, target)


if __name__ == "__main__":
    with scratch() as scratch_folder:
        main(scratch_folder)
