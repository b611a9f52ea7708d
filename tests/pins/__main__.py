import json
import os
import tempfile
from pathlib import Path

from tests.pins import commands, tools, writers
from tests.support import DATA

for module in (writers, commands, tools):
    name = module.__name__.rpartition(".")[2]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VAULT_TOOLS_CACHE"] = str(Path(folder, "cache"))
        seen = module.observe(Path(folder))
    # A line for each line of a stored file, and otherwise a line for each command or tool.
    indent = 0 if module is writers else None
    entries = (f"{json.dumps(key)}: {json.dumps(seen[key], indent=indent)}" for key in seen)
    (DATA / "pins" / f"{name}.json").write_bytes(("{\n" + ",\n".join(entries) + "\n}\n").encode())
