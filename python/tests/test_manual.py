"""The manual's Python examples. tests/cli/manual.rs runs the others."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import COMMAND, EXAMPLE, PROJECT, run, table


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


PAGES = [
    page for page in [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))] if blocks(page, "python")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    run("import", EXAMPLE, "-o", tmp_path / "run.loom")
    run("export", EXAMPLE, "--format", "parquet", "-o", tmp_path / "tables")
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, check=True)


def test_the_job_records_its_spans(tmp_path):
    page = PROJECT / "docs/python.md"
    [source] = [block for block in blocks(page, "python") if block.startswith("# job.py")]
    [commands] = [block for block in blocks(page, "sh") if "job.py" in block]
    (tmp_path / "job.py").write_text(source)
    environment = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}", "HOME": tmp_path}
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=environment, check=True)
    assert [span["name"] for span in table("spans", tmp_path / "perfloom-python-output")] == ["solve", "step"]
