"""Making `hub`'s page with an empty cache, against a cold check."""

import os
import shutil

from tests.benchmarks.harness import command, medians, public_vault, report, scratch
from tests.support import COMMAND

with scratch() as folder:
    hub, page = public_vault("hub", folder), folder / "hub.html"
    actions = {
        "check": command(COMMAND, "check", "--no-cache", hub),
        "page": command(COMMAND, "graph", "--vault", hub, "--output", page, codes=(0,)),
    }
    forget = {"page": lambda: shutil.rmtree(os.environ["VAULT_TOOLS_CACHE"], ignore_errors=True)}
    times = medians(actions, 3, forget)
    report("the page, against a cold check", times["page"], times["check"], 10)
    report("its size, against the limit", page.stat().st_size / 1e6, 15, 1, "MB")
