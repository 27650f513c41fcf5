import gc
import gzip
import multiprocessing
import re
import shutil
from importlib.metadata import distribution

import pyarrow
import pytest
from conftest import COMMAND, EXAMPLE, PROJECT, corpus, run, table
from polars import CompatLevel, Series, String

import perfloom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def rows(profile, name):
    return profile[name].to_arrow().to_pylist()


def test_the_wheel_is_abi3_and_typed_and_has_the_program_itself():
    wheel = distribution("perfloom")
    assert "-abi3-" in wheel.read_text("WHEEL")
    assert {"py.typed", "_native.pyi"} <= {file.name for file in wheel.files}
    assert COMMAND.read_bytes().startswith(b"\x7fELF")
    assert run("--version").stdout == f"perfloom {perfloom.__version__}\n"


def test_counts_are_legion_profs():
    statistics = (PROJECT / "tests/data/legion-stencil-2n/statistics.txt").read_text()
    expected = re.findall(r"Task (\w+) Variant cpu\s+Invocations: (\d+)", statistics)
    spans = perfloom.load(EXAMPLE)["spans"].to_pandas()
    counts = spans[spans.category == "task"].name.value_counts()
    assert len(expected) == 3
    assert [(name, str(counts[name])) for name, _ in expected] == expected


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"start_trim": 2.2e6, "stop_trim": 2_300_000.5}, "--start-trim 2200000 --stop-trim 2300000.5"),
        ({"nodes": [1], "call_threshold": 20, "jobs": 1}, "--nodes 1 --call-threshold 20"),
        ({"nodes": "0-1", "align": False, "message_threshold": 50}, "--no-align --message-threshold 50"),
    ],
)
def test_every_table_is_the_commands(options, flags):
    profile = perfloom.load(EXAMPLE, **options)
    assert list(profile) == [line.split()[0] for line in run("table").stdout.splitlines()]
    assert len(profile["spans"]) > 0
    for name in profile.tables:
        assert rows(profile, name) == table(name, EXAMPLE, *flags.split()), name


def test_ranges_come_from_a_file():
    stamps, ranges = PROJECT / "examples/sprof/SProf.txt", PROJECT / "examples/sprof/ranges.txt"
    found = rows(perfloom.load(stamps, ranges=ranges), "ranges")
    assert found == table("ranges", stamps, "--ranges", ranges) != table("ranges", stamps)


def test_junctures_and_the_unit_of_a_disk_log_are_the_commands():
    stamps, names = PROJECT / "examples/sprof/SProf.txt", ["CSGOptiX__Create_HEAD", "SEvt__BeginOfRun"]
    found = rows(perfloom.load(stamps, junctures=names), "junctures")
    assert [row["name"] for row in found] == names
    disk = PROJECT / "examples/mantid/mantiddisk.txt"
    found = rows(perfloom.load(disk, disk_log_in_bytes=True), "counters")
    assert found == table("counters", disk, "--bytes")


def test_names_and_sources_are_found_as_the_command_finds_them(tmp_path):
    case = corpus("hpctoolkit/v4-nest")
    measurements, structure = case / "measurements", case / "nest.hpcstruct"
    moved = shutil.copytree(case / "program", tmp_path / "a=b\\c")
    plain = table("contexts", measurements)
    for options, flags in [
        ({"structure": structure}, ["-S", structure]),
        ({"include": [moved]}, ["-I", moved]),
        ({"replace_path": {"/home/demo/hpctk/prog": moved}}, ["-R", f"/home/demo/hpctk/prog={moved}"]),
        ({"include": moved, "foreign": True}, ["-I", moved, "--foreign"]),
    ]:
        found = rows(perfloom.load(measurements, **options), "contexts")
        assert found == table("contexts", measurements, *flags), options
        assert (found == plain) == ("foreign" in options), options


def test_no_library_copies_a_number_and_each_keeps_it_alive():
    spans = perfloom.load(EXAMPLE)["spans"]
    arrow, pandas, polars = spans.to_arrow(), spans.to_pandas(), spans.to_polars()

    def address(column):
        return (column.chunk(0) if isinstance(column, pyarrow.ChunkedArray) else column).buffers()[-1].address

    for name in ("start_ns", "parent"):
        assert address(arrow[name]) == address(pyarrow.table(spans)[name])
        assert address(arrow[name]) == address(pyarrow.array(pandas[name].array))
    assert address(arrow["start_ns"]) == address(polars["start_ns"].to_arrow())

    del spans, arrow
    gc.collect()
    total = sum(row["self_ns"] for row in table("spans", EXAMPLE))
    assert pandas.self_ns.sum() == polars["self_ns"].sum() == total


LONG_NAMES = ["a" * 20_000, "é" * 10_000]


@pytest.fixture
def long_names(tmp_path):
    """A table of 10,000 spans whose two names would take 200 MB as plain strings."""
    path = tmp_path / "trace.json.gz"
    with gzip.open(path, "wt", compresslevel=1) as trace:
        trace.write("[")
        for row in range(10_000):
            name = LONG_NAMES[row % 2]
            trace.write(f'{{"ph": "X", "pid": 1, "tid": 1, "ts": {2 * row}, "dur": 1, "name": "{name}"}},\n')
    return perfloom.load(path)["spans"]


def test_polars_and_categories_hold_each_name_once(long_names):
    polars = long_names.to_polars()["name"]
    views = polars.to_arrow(compat_level=CompatLevel.newest())
    assert polars.dtype == String
    assert views.get_total_buffer_size() < 40_000 + 17 * 10_000
    assert polars.equals(Series("name", LONG_NAMES).gather([row % 2 for row in range(10_000)]))

    assert long_names.to_arrow(categorical=True)["name"].get_total_buffer_size() < 40_000 + 5 * 10_000
    pandas = long_names.to_pandas(categorical=True)
    assert list(pandas["name"].cat.categories) == LONG_NAMES
    assert list(pandas["name"].cat.codes) == [0, 1] * 5_000
    assert pandas.self_ns.sum() == 10_000 * 1_000


def test_plain_strings_come_in_batches_of_64_mib(long_names):
    batches = list(pyarrow.RecordBatchReader.from_stream(long_names))
    assert [batch["name"].nbytes <= (64 << 20) + 20_008 for batch in batches] == [True] * 3
    whole = pyarrow.Table.from_batches(batches)
    assert whole.schema.field("name").type == pyarrow.large_string()
    assert whole["name"].to_pylist() == LONG_NAMES * 5_000
    assert whole["start_ns"].to_pylist() == list(range(0, 20_000_000, 2_000))
    assert whole["parent"].null_count == 10_000


def test_paths_may_be_lists_patterns_or_odd(tmp_path, monkeypatch):
    odd = tmp_path / "it's [a] \udcff"
    shutil.copytree(EXAMPLE, odd)
    monkeypatch.setenv("HOME", str(EXAMPLE))
    expected = table("names", EXAMPLE)
    for paths in (odd, odd.glob("*.gz"), f"{EXAMPLE}/prof_*.gz", ["~/prof_0.gz", EXAMPLE / "prof_1.gz"]):
        assert rows(perfloom.load(paths), "names") == expected
    assert "iframe" in perfloom.load(odd)._repr_html_()


@pytest.mark.parametrize(
    ("paths", "options", "error", "words"),
    [
        ("absent*", {}, FileNotFoundError, "absent"),
        (PROJECT / "LICENSE-MIT", {}, ValueError, "LICENSE-MIT: not a profile"),
        ([], {}, ValueError, "no paths"),
        (EXAMPLE, {"start_trim": 2, "stop_trim": 1}, ValueError, "after stop_trim"),
        (EXAMPLE, {"call_threshold": float("nan")}, ValueError, "call_threshold"),
        (EXAMPLE, {"structure": "absent.hpcstruct"}, FileNotFoundError, "absent.hpcstruct"),
        (EXAMPLE, {"nodes": "3-1"}, ValueError, "3-1"),
        (EXAMPLE, {"ranges": "/dev/null"}, ValueError, "names a range"),
    ],
)
def test_a_mistake_is_named(paths, options, error, words):
    with pytest.raises(error, match=words):
        perfloom.load(paths, **options)


def test_an_unknown_table_is_a_key_error():
    with pytest.raises(KeyError, match="no table nope"):
        perfloom.load(EXAMPLE)["nope"]


def test_a_damaged_input_loads_with_a_warning(tmp_path):
    (tmp_path / "cut.gz").write_bytes((EXAMPLE / "prof_0.gz").read_bytes()[:20_000])
    with pytest.warns(UserWarning, match="health"):
        assert len(perfloom.load(tmp_path)["health"]) > 0


def span_count():
    return len(perfloom.load(EXAMPLE)["spans"])


def test_a_forked_child_can_load_too():
    expected = span_count()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(span_count).get(timeout=120) == expected
