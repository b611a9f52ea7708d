"""Runs every command that prints JSON, on a vault of format 1 with some faults added."""

import json
import os
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

from tests.support import DATA, PROJECT, git, run, write_files
from tests.watch.process import WatchProcess

FAULTS = {
    "Shed.md": "---\ntags: [craft]\nsee: '[[Runbook]]'\n---\n# Shed\n\n## Kiln\n\n"
    "It is small. ^size\n\n[[Runbok]] [[Runbook#TimeoutError from a shoe]] [[Loft#^gone]]\n",
    "Loft.md": "[[Shed#Kiln]] ![[Shed#^size]] [shed](Shed.md)\n",
    "Alone.md": "No links.\n",
}
TEA = "brewing-green-tea"
READS = [
    "check",
    "check --fix --dry-run",
    "links Shed",
    "backlinks Shed",
    "orphans",
    "deadends",
    "search 'gooseneck kettle' --limit 3",
    "follow Loft",
    "graph --around Loft",
    "stats --top 2",
    "rules",
    "plugins",
    "outline Shed",
    "read Shed --grep small",
    "recover",
    "turns",
    "turns alice 2",
    "trace --repo ../code",
    "context list",
    "move Shed Yard/Hut.md --dry-run",
    "rename-heading Shed Kiln Oven --dry-run",
    "rename-block Shed size bulk --dry-run",
    "section append Shed Kiln --dry-run",
    "section replace Shed Shed --dry-run",
    "property set Shed cone 6 --dry-run",
    "property remove Shed tags --dry-run",
    "investigation list",
    f"investigation claims {TEA} SQ-1",
    f"investigation read {TEA} SQ-1",
    f"investigation resume {TEA}",
    f"investigation checkpoint-due {TEA}",
]
# Each list runs in order, in its own copy of the vault.
WRITES = [
    [
        "investigation create Clay",
        "investigation add-question clay 'Does it warp?' --owner ana --perspective maker",
        "investigation record clay SQ-1 --url https://a.example --date 2020 --tier 1"
        " --claim M maker Yes --claim L user No",
        "investigation conflict clay claim-001 claim-002 Differ",
        "investigation brief clay ana",
        "investigation gate clay",
        "investigation advance clay --override Hurry",
        "investigation report clay",
    ],
    ["ask 'How long to wait after a TimeoutError from a shop?' --session pinned"],
    ["context run Overview --var topic=tea", "context cache list", "context cache clear"],
    ["new context-template Brief", "init ../fresh"],
]
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)")


def prepare(folder):
    git(PROJECT, "init", "-q", folder / "code")
    return write_files(shutil.copytree(DATA / "format-1", folder / "vault"), FAULTS)


def observe(folder):
    """The exit code and the JSON of each command line, without this run's folder and times."""
    started = datetime.now(UTC).replace(microsecond=0)

    def timeless(match):
        return "<now>" if 0 <= (datetime.fromisoformat(match[0]) - started).days < 1 else match[0]

    def neutral(value, root):
        if isinstance(value, dict):
            if "chain" in value:  # a digest of the time
                value["chain"] = re.sub("[0-9a-f]", "x", value["chain"])
            # Retuning the ranking changes scores, and is no break.
            return {
                key: type(item).__name__ if key == "score" else neutral(item, root)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [neutral(item, root) for item in value]
        if isinstance(value, str):
            if value.startswith((str(root.parent), root.parent.as_posix())):
                value = "<folder>" + value[len(str(root.parent)) :].replace(os.sep, "/")
            return TIME.sub(timeless, value)
        return round(value, 6) if isinstance(value, float) else value

    def run_all(root, lines):
        seen, env = {}, {"VAULT_TOOLS_CACHE": str(root.with_name("cache")), "TZ": "UTC"}
        for line in lines:
            words = [*shlex.split(line), "--format", "json"]
            result = run(*words, code=None, stdin="New text.\n", env=env, cwd=root)
            assert result.returncode < 2, (line, result.stderr)
            seen[line] = [result.returncode, neutral(json.loads(result.stdout), root)]
        return seen

    groups = [READS[::2], READS[1::2], *WRITES]
    roots = [prepare(folder.resolve() / str(number)) for number in range(len(groups))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(run_all, roots, groups))
    with closing(WatchProcess(roots[0])) as watcher:
        watcher.expect("ready")
        results.append({"watch": watcher.seen})
    return dict(sorted(item for seen in results for item in seen.items()))
