import json

import pytest
from conftest import run

import perfloom


@pytest.fixture
def traces(tmp_path):
    """Runs on 1, 2 and 8 threads, which share 8 seconds of work after a serial second."""

    def span(name, tid, start, length):
        return {"ph": "X", "name": name, "pid": 1, "tid": tid, "ts": start * 1e6, "dur": length * 1e6}

    def trace(threads):
        events = [span("setup", 1, 0, 1), *(span("solve", 1 + tid, 1, 8 / threads) for tid in range(threads))]
        (tmp_path / f"{threads}.json").write_text(json.dumps({"traceEvents": events}))
        return tmp_path / f"{threads}.json"

    return [trace(threads) for threads in (1, 2, 8)]


def test_the_tables_the_text_and_the_page_are_the_commands(traces, tmp_path):
    result = perfloom.scaling(traces)
    assert result.table.to_arrow()["speedup"].to_pylist() == [1, 1.8, 4.5]
    functions = json.loads(run("scaling", *traces, "--by", "function", "--format", "json").stdout)
    assert result.functions.to_arrow().to_pylist() == functions
    assert f"{result}\n" == run("scaling", *traces, "-o", tmp_path / "command.html").stdout
    result.write_page(tmp_path / "ours.html")
    assert (tmp_path / "ours.html").read_text() == (tmp_path / "command.html").read_text()
    assert "setup" in result._repr_html_()
    with pytest.raises(FileExistsError, match="one of the inputs"):
        result.write_page(traces[0], force=True)


def test_sizes_may_be_given_and_a_doubt_is_a_warning(traces):
    with pytest.warns(UserWarning, match="strong scaling"):
        result = perfloom.scaling(map(perfloom.load, traces), weak=True, sizes=[10, 20, 80])
    assert result.table.to_arrow()["size"].to_pylist() == [10, 20, 80]


@pytest.mark.parametrize(
    ("sizes", "words"),
    [([1, 2], "more runs"), ([1, 2, 3, 4], "more sizes"), ([0, 1, 2], "1 or more"), ([2, 2, 2], "two sizes")],
)
def test_a_mistake_is_named(sizes, words, traces):
    with pytest.raises(ValueError, match=words):
        perfloom.scaling(traces, sizes=sizes)
