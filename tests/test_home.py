"""No test reaches the settings or transcripts of whoever runs the suite."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def home_of_a_shared_fixture():
    return Path.home()


def test_every_test_process_and_fixture_has_a_temporary_home(
    home, home_of_a_shared_fixture, tmp_path_factory
):
    child = subprocess.check_output(
        [sys.executable, "-c", "import pathlib; print(pathlib.Path.home())"], text=True
    )
    assert Path(child.strip()) == Path.home() == home
    assert not list(home.iterdir())
    assert home.parent == home_of_a_shared_fixture.parent == tmp_path_factory.getbasetemp()
    assert not {"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} & set(os.environ)
