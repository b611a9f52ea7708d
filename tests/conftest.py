import os
import shutil
import site
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import DATA, VAULTS_VARIABLE, FakeClock, run, unpack_public_vault, write_files

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The test files that need optional packages throughout.
OPTIONAL = {
    "test_anthropic.py": ["anthropic"],
    "test_examples.py": ["agents", "pydantic_ai"],
    "test_langgraph.py": ["langgraph"],
}


class _OptionalModule(pytest.Module):
    def collect(self):
        for package in OPTIONAL[self.path.name]:
            if not find_spec(package):
                pytest.skip(f"needs {package}, which the test extra installs")
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    if module_path.parent.name == "adapters" and module_path.name in OPTIONAL:
        return _OptionalModule.from_parent(parent, path=module_path)
    return None


# What leads a program to a person's settings and transcripts, and where it is below a home.
HOME_FOLDERS = {
    "HOME": "",
    "USERPROFILE": "",
    "APPDATA": "AppData/Roaming",
    "LOCALAPPDATA": "AppData/Local",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}
CLIENT_VARIABLES = ("CLAUDE", "CODEX_", "GEMINI_", "CURSOR_", "HOMEDRIVE", "HOMEPATH")


def _move_home(monkeypatch, folder):
    for name in list(os.environ):
        if name.startswith(CLIENT_VARIABLES):
            monkeypatch.delenv(name)
    for name, below in HOME_FOLDERS.items():
        monkeypatch.setenv(name, str(folder / below))
    return folder


@pytest.fixture(scope="session", autouse=True)
def _shared_home(tmp_path_factory):
    """The home of fixtures that outlive a test. Downloaded models and packages stay in reach."""
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME") or str(Path(cache, "huggingface")))
        patch.setenv("PYTHONUSERBASE", site.getuserbase())
        yield _move_home(patch, tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder for the test and every process that it starts."""
    return _move_home(monkeypatch, tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def _own_environment(tmp_path_factory, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("VAULT_TOOLS_", "OPENAI_", "NOTEBOOKLM_")) and name != VAULTS_VARIABLE:
            monkeypatch.delenv(name)
    monkeypatch.setenv("VAULT_TOOLS_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def root(tmp_path):
    """An empty vault."""
    (tmp_path / "vault").mkdir()
    return tmp_path / "vault"


@pytest.fixture
def make_vault(root):
    """Writes `{path: text or bytes}` into `root`, and returns `root`."""
    return lambda files: write_files(root, files)


@pytest.fixture
def legacy_vault(tmp_path):
    return shutil.copytree(DATA / "legacy-vault", tmp_path / "legacy")


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture(scope="session")
def public_vault(tmp_path_factory):
    """Gives a public vault by name. It is shared between tests, so copy it before changing it."""
    unpacked = {}

    def get(name):
        if name not in unpacked:
            unpacked[name] = unpack_public_vault(name, tmp_path_factory.mktemp(name))
        if unpacked[name] is None:
            pytest.skip(f"set {VAULTS_VARIABLE} to the folder of public vault archives")
        return unpacked[name]

    return get


@pytest.fixture(scope="session")
def _demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "demo-vault"
    run("demo", folder, env={"VAULT_TOOLS_CACHE": str(folder.with_name("cache"))})
    return folder


@pytest.fixture
def demo_vault(_demo, tmp_path):
    """A copy of what `vault-tools demo` makes."""
    return shutil.copytree(_demo, tmp_path / "demo-vault")
