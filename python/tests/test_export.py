import json
import re
import shutil

import pytest
from conftest import EXAMPLE, PROJECT, run

import perfloom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STAMPS = PROJECT / "examples/sprof/SProf.txt"


def contents(path):
    if path.is_dir():
        return {entry.name: contents(entry) for entry in path.iterdir()}
    return path.read_bytes()


@pytest.mark.parametrize("format", ["perfetto", "chrome", "rocpd", "otf2", "parquet"])
def test_an_export_has_the_commands_bytes(format, tmp_path):
    perfloom.load(EXAMPLE, start_trim=2.2e6).export(tmp_path / "ours", format)
    run("export", EXAMPLE, "--start-trim", "2200000", "--format", format, "-o", tmp_path / "command")
    assert contents(tmp_path / "ours") == contents(tmp_path / "command")


@pytest.mark.parametrize("format", ["folded", "pprof"])
def test_call_stacks_are_the_commands(format, record, tmp_path):
    recording = record("sum(number * number for number in range(3_000_000))")
    perfloom.load(recording).export(tmp_path / "ours", format, metric="CPU")
    run("export", recording, "--format", format, "--metric", "CPU", "-o", tmp_path / "command")
    assert contents(tmp_path / "ours") == contents(tmp_path / "command") != b""


def test_stamps_come_back_as_they_were(tmp_path):
    perfloom.load(STAMPS).export(tmp_path / "again.txt", "sprof")
    assert (tmp_path / "again.txt").read_text().split() == STAMPS.read_text().split()


def test_a_trace_has_the_tasks_that_legion_prof_counts(tmp_path):
    statistics = (PROJECT / "tests/data/legion-stencil-2n/statistics.txt").read_text()
    expected = re.findall(r"Task (\w+) Variant cpu\s+Invocations: (\d+)", statistics)
    perfloom.load(EXAMPLE).export(tmp_path / "trace.json", "chrome")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = [event["name"] for event in events if event.get("cat") == "task"]
    assert [(name, str(names.count(name))) for name, _ in expected] == expected != []


def test_a_file_is_replaced_only_by_force(tmp_path):
    profile, path = perfloom.load(STAMPS), tmp_path / "out"
    path.write_text("mine")
    with pytest.raises(FileExistsError, match="force=True"):
        profile.export(path, "chrome")
    assert path.read_text() == "mine"
    profile.export(path, "chrome", force=True)
    assert "traceEvents" in json.loads(path.read_text())
    assert list(tmp_path.iterdir()) == [path]


def test_force_deletes_only_an_earlier_export(tmp_path):
    profile, tables = perfloom.load(STAMPS), tmp_path / "tables"
    profile.export(tables, "parquet")
    profile.export(tables, "parquet", force=True)
    (tables / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match=r"notes\.txt"):
        profile.export(tables, "parquet", force=True)
    assert (tables / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["SProf.txt", "ranges.txt", "run.loom/spans.arrow"])
def test_no_input_is_replaced_even_from_another_directory(name, tmp_path, monkeypatch):
    inputs = shutil.copytree(STAMPS.parent, tmp_path / "inputs")
    run("import", EXAMPLE, "-o", inputs / "run.loom")
    monkeypatch.chdir(inputs)
    profile = perfloom.load(["SProf.txt", "run.loom"], ranges="ranges.txt")
    monkeypatch.chdir(tmp_path)
    before = (inputs / name).read_bytes()
    with pytest.raises(FileExistsError, match="one of the inputs"):
        profile.export(f"inputs/{name}", "chrome", force=True)
    assert (inputs / name).read_bytes() == before


@pytest.mark.parametrize(
    ("path", "format", "options", "error", "words"),
    [
        ("out", "nope", {}, ValueError, "no format nope; give one of perfetto"),
        ("out", "chrome", {"metric": "CPU"}, ValueError, "folded and pprof"),
        ("out", "folded", {}, ValueError, "call paths"),
        ("out", "sprof", {}, ValueError, "no stamps or marks"),
        ("-", "chrome", {}, ValueError, "stdout"),
        ("absent/out", "chrome", {}, FileNotFoundError, "absent/out: cannot write there"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(path, format, options, error, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=words):
        perfloom.load(EXAMPLE).export(path, format, **options)
    assert list(tmp_path.iterdir()) == []
