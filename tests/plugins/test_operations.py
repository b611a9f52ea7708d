"""A stranger's plugin, installed by pip, served to the real MCP client."""

import json
import os
import subprocess
import sys

import pytest

from tests.mcp_server.client import connect
from tests.support import pip_install, run, write_files

PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "pottery"
version = "1.0"
[project.entry-points."vault_tools.plugins"]
pottery = "pottery:PLUGIN"
"""

PLUGIN = """\
from functools import partial
from pathlib import Path

from pottery import tools
from vault_tools import Operation, Plugin, StarterFile

NAMED = "raises refuses exits lies opaque prints peek sneak".split()
BAD = "no_vault is_async starred unknown_hint no_schema no_result_schema absent NOT_CALLABLE"
PLUGIN = Plugin(
    "pottery",
    operations=(
        *(Operation(name, f) for name, f in vars(tools).items() if name.startswith("give_")),
        *(Operation(name, f"pottery.tools:{name}") for name in NAMED + BAD.split()),
        Operation("fire", "pottery.tools:fire", writes=True),
        Operation("doubled", partial(tools.times, by=2)),
        Operation("count_up", "pottery.tools:Counter.up"),
        Operation("bad_class", "pottery.tools:Pot.up"),
        Operation("bad_module", "pottery.nowhere:f"),
        Operation("no_colon", "pottery.tools.peek"),
        Operation("two words", tools.peek),
        Operation("search", tools.peek),
        Operation("undeclared", tools.peek, destructive=True),
        tools.times,
    ),
    files=(
        StarterFile("Pots/Kiln.md", "# Kiln\\n"),
        StarterFile("Pots/mark.bin", b"\\0\\1"),
        StarterFile("Pots/Glaze.md", Path(__file__).with_name("glaze.md")),
    ),
)
"""

TOOLS = '''\
from __future__ import annotations

import collections, datetime, sys, threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypedDict

from pydantic import BaseModel, Field

from vault_tools import VaultError

if TYPE_CHECKING:
    from vault_tools import Vault

class Size(NamedTuple):
    width: int
    height: int

class Tree(NamedTuple):
    branches: list[Tree]

@dataclass
class Pot:
    name: str
    made: datetime.date
    tags: list[str] = field(default_factory=list)

class Glaze(BaseModel):
    cone_number: int = Field(alias="cone")

class Shelf(TypedDict):
    size: Size

Bare = collections.namedtuple("Bare", "a")
POT = Pot("jug", datetime.date(2020, 1, 2))

def give_str(vault: Vault) -> str: return "é\\udc80"
def give_int(vault) -> int: return 0
def give_none(vault) -> None: return None
def give_list(vault) -> list: return [1, "a"]
def give_empty(vault) -> list[str]: return []
def give_dict(vault) -> dict: return {"a": Size(1, 2)}
def give_numbered(vault) -> dict[int, str]: return {1: "a"}
def give_dataclass(vault) -> Pot: return POT
def give_dataclasses(vault) -> list[Pot]: return [POT]
def give_model(vault) -> Glaze: return Glaze(cone=6)
def give_tuple(vault) -> Size: return Size(1, 2)
def give_tuples(vault) -> tuple[Size, ...]: return (Size(1, 2),)
def give_sequence(vault) -> Sequence[Size]: return [Size(1, 2)]
def give_optional(vault) -> Size | None: return None
def give_bare(vault) -> Bare: return Bare(1)
def give_tree(vault) -> Tree: return Tree([Tree([])])
def give_typed_dict(vault) -> Shelf: return {"size": Size(1, 2)}
def give_generator(vault) -> Iterator[int]: yield 1
def give_unannotated(vault, word="a"): return [word, Size(1, 2), POT]

def times(vault, n: Annotated[int, Field(ge=1)], by: int, glaze: Glaze | None = None) -> int:
    """Multiply
    a number."""
    return n * by * (glaze.cone_number if glaze else 1)

def raises(vault) -> int: return Glaze(cone="hot")
def refuses(vault) -> int: raise VaultError("the kiln is cold; light it")
def exits(vault) -> int: sys.exit(3)
def lies(vault) -> int: return "many"
def opaque(vault): return object()
def prints(vault) -> int: return print("chatter", flush=True) or 1
def peek(vault: Vault) -> list[str]: return vault.files()
def fire(vault: Vault, path: str) -> str: return vault.create_note(path, "Fired.\\n")
def sneak(vault: Vault) -> str: return vault.create_note("Sneaked", "")

class Counter:
    def __init__(self, vault: Vault): self.n = 0
    def up(self) -> int:
        self.n += 1
        return self.n

def no_vault() -> int: ...
async def is_async(vault) -> int: ...
def starred(vault, **options) -> int: ...
def unknown_hint(vault, pot: Nowhere) -> int: ...
def no_schema(vault, thread: threading.Thread) -> int: ...
def no_result_schema(vault) -> threading.Thread: ...
NOT_CALLABLE = 3
'''

SIZE = {"width": 1, "height": 2}
POT = {"name": "jug", "made": "2020-01-02", "tags": []}
RESULTS = {
    "str": {"result": "é\\udc80"},
    "int": {"result": 0},
    "none": {"result": None},
    "list": {"result": [1, "a"]},
    "empty": {"result": []},
    "dict": {"a": SIZE},
    "numbered": {"result": {"1": "a"}},
    "dataclass": POT,
    "dataclasses": {"result": [POT]},
    "model": {"cone": 6},
    "tuple": SIZE,
    "tuples": {"result": [SIZE]},
    "sequence": {"result": [SIZE]},
    "optional": {"result": None},
    "bare": {"a": 1},
    "tree": {"result": {"branches": [{"branches": []}]}},
    "typed_dict": {"size": SIZE},
    "generator": {"result": [1]},
    "unannotated": {"result": ["a", SIZE, POT]},
}
MALFORMED = {
    "no_vault": "must take the vault",
    "is_async": "must not be async",
    "starred": 'parameter "options"',
    "unknown_hint": "'Nowhere' is not defined",
    "no_schema": "threading.Thread",
    "no_result_schema": "threading.Thread",
    "absent": "has no attribute",
    "NOT_CALLABLE": "must be a function",
    "bad_class": "missing 1 required",
    "bad_module": "No module named",
    "no_colon": '"module:function"',
    "two words": "named like a function",
    "undeclared": "writes=True",
}
NOTES = {"Home.md": "clay\n", "users/ann/A.md": "", "users/bo/B.md": ""}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pottery")
    package = {"__init__.py": PLUGIN, "tools.py": TOOLS, "glaze.md": "Ash"}
    files = {f"pottery/{name}": text for name, text in package.items()}
    write_files(folder / "source", {"pyproject.toml": PROJECT, **files})
    pip_install(folder, "./source")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder / "site"))
        yield


@pytest.fixture(scope="module")
def agent(site, tmp_path_factory):
    root = write_files(tmp_path_factory.mktemp("served") / "vault", NOTES)
    with connect(root, "--user", "ann", "--allow-write", "Pots") as agent:
        yield agent


@pytest.mark.parametrize("kind", RESULTS)
def test_any_result_is_sent_as_an_object_with_a_schema(agent, kind):
    assert agent(f"give_{kind}") == RESULTS[kind]
    assert agent.tools[f"give_{kind}"].output_schema["type"] == "object"


def test_arguments_are_described_checked_and_converted(agent):
    assert agent.tools["doubled"].description == "Multiply a number."
    assert agent.tools["doubled"].input_schema["required"] == ["n"]
    assert agent("doubled", n=2, glaze={"cone": 3}) == {"result": 12}
    assert "greater than or equal to 1" in agent.error("doubled", n=0)
    assert [agent("count_up")["result"] for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        ("raises", "unexpected ValidationError: 1 validation error for Glaze"),
        ("refuses", "the kiln is cold; light it"),
        ("exits", "unexpected SystemExit: 3"),
        ("lies", "it ran, but its result cannot be sent (result: Input should be a valid integer"),
        ("opaque", "it ran, but its result cannot be sent"),
    ],
)
def test_a_failure_is_explained_and_the_server_goes_on(agent, tool, message):
    assert message in agent.error(tool)
    assert agent("prints") == {"result": 1}


def test_a_malformed_operation_is_named_and_costs_only_itself(agent, make_vault):
    assert not MALFORMED.keys() & agent.tools.keys()
    assert agent("search", query="clay")["items"][0]["path"] == "Home.md"
    assert agent("create_note", path="Pots/New", text="")["message"] == "Created."
    root = make_vault(NOTES)
    warnings = run("mcp", "--all-users", cwd=root, stdin="").stderr.splitlines()
    assert all(line.startswith("warning: ") for line in warnings)
    reasons = {**MALFORMED, "search": "already among"}
    for name, reason in reasons.items():
        assert any(f'"{name}"' in line and reason in line for line in warnings), name
    assert any("must be given as Operation(" in line for line in warnings)
    assert "already among" in run("plugins", cwd=root).stderr
    run("check", cwd=root)


def test_the_scope_binds_an_operation(agent):
    assert [p for p in agent("peek")["result"] if p.startswith("users/")] == ["users/ann/A.md"]
    assert agent("fire", path="Pots/Jug") == {"result": "Pots/Jug.md"}
    assert "writing is allowed in: Pots/**" in agent.error("fire", path="Jug")
    assert not agent.tools["fire"].annotations.read_only_hint


def test_read_only_hides_a_writer_and_stops_one_that_is_not_declared(site, make_vault):
    root = make_vault(NOTES)
    with connect(root, "--read-only", "--all-users") as agent:
        assert "fire" not in agent.tools
        assert "read-only" in agent.error("sneak")
    assert not (root / "Sneaked.md").exists()


def test_init_lays_down_the_files_and_keeps_what_is_there(site, make_vault):
    root = make_vault({"Pots/Kiln.md": "mine"})
    run("init", cwd=root)
    files = {file.name: file.read_bytes() for file in (root / "Pots").iterdir()}
    assert files == {"Kiln.md": b"mine", "mark.bin": b"\0\1", "Glaze.md": b"Ash"}


AS_FUNCTIONS = """
import inspect, json, sys, typing
import pydantic
from vault_tools import Scope, Vault, VaultError

tools = {f.__name__: f for f in Vault(sys.argv[1], scope=Scope("ann", ())).tools()}
for name, tool in tools.items():
    parameters = inspect.signature(tool).parameters
    assert inspect.isfunction(tool) and "vault" not in parameters
    assert typing.get_type_hints(tool).keys() <= {*parameters, "return"}
    assert [*pydantic.TypeAdapter(tool).json_schema()["properties"]] == [*parameters]
assert typing.get_type_hints(tools["give_tuple"])["return"] is type(tools["give_tuple"]())
assert tools["doubled"]("2", glaze={"cone": 3}) == 12
assert tools["peek"]() == tools["list_files"]().items == ["Home.md", "users/ann/A.md"]
errors = []
for call in (lambda: tools["doubled"](0), tools["raises"], tools["sneak"]):
    try:
        call()
    except Exception as error:
        errors.append(type(error).__name__)
print(json.dumps([list(tools), errors]))
"""


def test_tools_are_plain_functions_within_the_scope(agent, make_vault):
    command = [sys.executable, "-c", AS_FUNCTIONS, os.fspath(make_vault(NOTES))]
    names, errors = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert errors == ["VaultError", "ValidationError", "VaultError"]
    readers = [name for name, tool in agent.tools.items() if tool.annotations.read_only_hint]
    # A result that has no schema troubles only a server.
    assert [name for name in names if name != "no_result_schema"] == readers
