import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import EXAMPLE, PROJECT

import perfloom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_the_viewer_works_in_its_sandbox(tmp_path):
    browser = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not (browser and (PROJECT / "viewer/node_modules").exists()):
        assert "CI" not in os.environ
        pytest.skip("it needs Chromium, and `npm ci` in viewer/")
    notebook = tmp_path / "notebook.html"
    cell = perfloom.load(EXAMPLE)._repr_html_()
    notebook.write_text(f'<!doctype html><meta charset="utf-8">{cell}', encoding="utf-8")
    subprocess.run(["node", Path(__file__).with_name("notebook.mjs"), notebook], check=True, timeout=300)


def test_a_view_keeps_to_its_height_and_budget():
    profile = perfloom.load(EXAMPLE)
    small = profile.view(height=321, budget=0.2)._repr_html_()
    assert "height: 321px" in small
    assert len(small) < len(profile.view()._repr_html_())
    with pytest.raises(ValueError, match="budget"):
        profile.view(budget=0)
