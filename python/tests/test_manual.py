"""The Python examples of the manual, today's and each release's. tests/cli runs the others."""

import os
import re
import shutil
import subprocess
import sys
import tarfile

import pytest
from conftest import COMMAND, EXAMPLE, PROJECT, run, table


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


def all_pages():
    """The text of today's pages, and of those of each release, by a name for the test."""
    pages = {path.name: path.read_text() for path in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]}
    frozen = sorted(PROJECT.glob("tests/data/released/manual-*.tar.gz"))
    assert frozen
    for path in frozen:
        with tarfile.open(path) as archive:
            for name in archive.getnames():
                if name.endswith(".md"):
                    pages[f"{path.name}/{os.path.basename(name)}"] = archive.extractfile(name).read().decode()
    return pages


PAGES = {name: page for name, page in sorted(all_pages().items()) if blocks(page, "python")}


@pytest.mark.parametrize("name", PAGES)
def test_a_page_runs_from_top_to_bottom(name, tmp_path):
    page = PAGES[name]
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    run("import", EXAMPLE, "-o", tmp_path / "run.loom")
    run("export", EXAMPLE, "--format", "parquet", "-o", tmp_path / "tables")
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", [name for name in PAGES if name.endswith("python.md")])
def test_the_job_records_its_spans(name, tmp_path):
    page = PAGES[name]
    [source] = [block for block in blocks(page, "python") if block.startswith("# job.py")]
    [commands] = [block for block in blocks(page, "sh") if "job.py" in block]
    (tmp_path / "job.py").write_text(source)
    environment = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}", "HOME": tmp_path}
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=environment, check=True)
    assert [span["name"] for span in table("spans", tmp_path / "perfloom-python-output")] == ["solve", "step"]
