"""These tests run against the installed wheel; scripts/test-python builds and installs it."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
EXAMPLE = PROJECT / "examples/legion-stencil-2n"
COMMAND = Path(sys.executable).with_name("perfloom")


def run(*words, **options):
    outcome = subprocess.run([COMMAND, *words], capture_output=True, text=True, **options)
    assert outcome.returncode == 0, outcome.stderr
    return outcome


def corpus(path):
    """Only the absence of all of ../shared skips a test, so that a wrong path cannot."""
    shared = PROJECT.parent / "shared"
    if not shared.exists():
        pytest.skip("../shared is absent")
    found = shared / "corpus" / path
    assert found.exists(), f"../shared is there, but {found} is not"
    return found


def table(name, *words):
    return json.loads(run("table", name, "--format", "json", *words).stdout)


@pytest.fixture
def record(tmp_path):
    """Records a program's source, and returns the recording."""

    def record(source, status=0):
        (tmp_path / "job.py").write_text("import perfloom\n" + textwrap.dedent(source))
        outcome = subprocess.run(
            [COMMAND, "record", "-o", "out", "--", sys.executable, "job.py"],
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"], "HOME": tmp_path},
            capture_output=True,
            text=True,
        )
        assert outcome.returncode == status, outcome.stderr
        return tmp_path / "out"

    return record
