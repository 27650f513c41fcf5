import json

import pytest
from conftest import run

import perfloom


@pytest.fixture
def trace(tmp_path):
    """Writes a trace of spans that follow each other, given their seconds by name."""

    def trace(file, **seconds):
        events, start = [], 0
        for name, length in seconds.items():
            events.append({"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": start, "dur": length * 1e6})
            start += length * 1e6
        (tmp_path / file).write_text(json.dumps({"traceEvents": events}))
        return tmp_path / file

    return trace


def rows(result):
    return result.table.to_arrow().to_pylist()


def self_time(result, name):
    [row] = [row for row in rows(result) if (row["kind"], row["name"], row["part"]) == ("span", name, "self")]
    return row["base"], row["new"], row["verdict"]


def test_a_slower_span_is_found_and_fails_only_a_lower_gate(trace):
    before, after = trace("a.json", setup=10, solve=20), trace("b.json", setup=10, solve=30)
    result = perfloom.diff(before, after)
    assert self_time(result, "solve") == (20, 30, "slower")
    assert self_time(result, "setup") == (10, 10, "same")
    assert result.outcome == "passed"
    assert perfloom.diff(before, after, fail_above=60).outcome == "passed"

    failed = perfloom.diff(before, after, fail_above="40%")
    assert failed.outcome == "failed"
    assert any("solve" in reason for reason in failed.reasons)
    assert "failed: these grew by more than 40%" in str(failed)


def test_time_that_moved_fails_only_a_strict_gate_and_kinds_can_be_chosen(trace):
    before, moved = trace("a.json", setup=10, solve=20), trace("b.json", setup=20, solve=10)
    assert perfloom.diff(before, moved, fail_above=10).outcome == "passed"
    assert perfloom.diff(before, moved, fail_above=10, strict=True).outcome == "failed"

    slower = trace("c.json", setup=12, solve=20)
    assert perfloom.diff(before, slower, fail_above=10, fail_on="wall-time").outcome == "passed"
    assert perfloom.diff(before, slower, fail_above=10, fail_on=["wall-time", "span"]).outcome == "failed"


def test_a_small_change_is_minor_below_the_least_share(trace):
    before, after = trace("a.json", setup=1, solve=99), trace("b.json", setup=3, solve=99)
    assert self_time(perfloom.diff(before, after), "setup") == (1, 3, "slower")
    assert self_time(perfloom.diff(before, after, min_share=5), "setup") == (1, 3, "minor")


def test_a_side_is_the_mean_of_its_runs_which_may_be_profiles(trace):
    base = [trace("a1.json", solve=19), perfloom.load(trace("a2.json", solve=21))]
    new = (perfloom.load(trace(f"b{run}.json", solve=100), stop_trim=40e6) for run in range(2))
    assert self_time(perfloom.diff(base, new), "solve") == (20, 40, "slower")


def test_unrelated_runs_are_undecided(trace):
    result = perfloom.diff(trace("a.json", solve=20), trace("b.json", render=20))
    assert result.outcome == "undecided"
    assert "nothing in common" in result.reasons[0]


def test_the_table_the_text_and_the_page_are_the_commands(trace, tmp_path):
    before, after = trace("a.json", setup=10, solve=20), trace("b.json", setup=10, solve=30)
    result = perfloom.diff(before, after)
    assert rows(result) == json.loads(run("diff", before, after, "--format", "json").stdout)
    assert f"{result}\n" == run("diff", before, after, "-o", tmp_path / "command.html").stdout
    result.write_page(tmp_path / "ours.html")
    assert (tmp_path / "ours.html").read_text() == (tmp_path / "command.html").read_text()
    assert "solve" in result._repr_html_()

    with pytest.raises(FileExistsError, match="force=True"):
        result.write_page(tmp_path / "ours.html")
    result.write_page(tmp_path / "ours.html", force=True)
    with pytest.raises(FileExistsError, match="one of the inputs"):
        result.write_page(after, force=True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fail_above": 0.1}, "fail_above: this could be 0.1% or 10%"),
        ({"fail_above": 0}, "more than 0%"),
        ({"min_share": float("nan")}, "min_share: give a percentage"),
        ({"metric": "CPU"}, r"a\.json: .*call paths"),
        ({"fail_above": 10, "fail_on": "time"}, "fail_on: choose from wall-time"),
        ({"strict": True}, "need fail_above"),
        ({"jobs": -1}, "jobs"),
        ({"new": []}, "new has no run"),
    ],
)
def test_a_mistake_is_named(options, words, trace):
    path = trace("a.json", solve=1)
    with pytest.raises(ValueError, match=words):
        perfloom.diff(**{"base": path, "new": path, **options})
