"""Prints a line of JSON for each HPCToolkit database: what Hatchet finds in it, and the values that
hpcviewer would work out at the root. It also checks that cct.db is the transpose of profile.db."""

import json
import math
import operator
import re
import struct
import sys
from pathlib import Path
from xml.etree import ElementTree

import hatchet
import yaml

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "sqrt": math.sqrt,
    "min": min,
    "max": max,
}


def at(data, offset, layout):
    return struct.unpack_from("<" + layout, data, offset)


def text(data, pointer):
    return data[pointer : data.index(0, pointer)].decode()


def array(data, section):
    pointer, count, size = at(data, at(data, 24 + 16 * section, "Q")[0], "QIB")
    return range(pointer, pointer + count * size, size)


def block(data, offset, count_layout, index_layout, value_layout):
    """Yields the key of the index, the key of the value, and the value."""
    value_count, values, index_count = at(data, offset, "QQ" + count_layout)
    (index,) = at(data, offset + 24, "Q")
    index_size, value_size = (struct.calcsize("<" + layout) for layout in (index_layout, value_layout))
    entries = [at(data, index + index_size * n, index_layout) for n in range(index_count)]
    assert entries == sorted(entries)
    for (key, first), (_, end) in zip(entries, [*entries[1:], (0, value_count)]):
        for position in range(first, end):
            yield (key, *at(data, values + value_size * position, value_layout))


def version_4(path):
    meta, profiles, contexts = ((path / name).read_bytes() for name in ("meta.db", "profile.db", "cct.db"))
    assert (meta[-8:], profiles[-8:], contexts[-8:]) == (b"_meta.db", b"_prof.db", b"__ctx.db")
    by_profile = [list(block(profiles, offset, "I", "IQ", "Hd")) for offset in array(profiles, 0)]
    assert sorted((c, m, p, v) for p, values in enumerate(by_profile) if p for c, m, v in values) == [
        (context, *value)
        for context, offset in enumerate(array(contexts, 0))
        for value in block(contexts, offset, "H", "HQ", "Id")
    ]

    at_root = {metric: value for context, metric, value in by_profile[0] if context == 0}
    partials = {}
    for offset in array(meta, 2):
        name, _, summaries, _, count = at(meta, offset, "QQQHH")
        for n in range(count):
            scope, formula, combiner, number = at(meta, summaries + 24 * n, "QQBxH")
            key = (
                text(meta, name),
                text(meta, at(meta, scope, "Q")[0]),
                text(meta, formula),
                ("sum", "min", "max")[combiner],
            )
            assert key not in partials
            partials[key] = at_root.get(number, 0)

    def evaluate(expression):
        if not isinstance(expression, dict):
            return expression
        if "metric" in expression:
            return partials[tuple(str(expression[key]) for key in ("metric", "scope", "formula", "combine"))]
        ((name, operands),) = expression.items()
        assert len(operands) <= 2
        return OPERATORS[name](*map(evaluate, operands))

    def inclusive(variant):
        try:
            return evaluate(variant["formula"]["inclusive"]["standard"])
        except (ZeroDivisionError, KeyError):
            return None

    presentation = yaml.safe_load((path / "metrics/default.yaml").read_text())
    for one_input in presentation["inputs"]:
        evaluate(one_input)
    root = {
        metric["name"]: {name: inclusive(variant) for name, variant in metric["variants"].items()}
        for metric in presentation["roots"]
    }
    found = {"format": "metadb", "root": root}
    if any(name.startswith("CPUTIME") for name in root):
        frames = hatchet.GraphFrame.from_hpctoolkit_latest(str(path)).dataframe
        is_function = frames["name"].str.startswith("function")
        found["hatchet_inclusive"] = frames["time (inc)"].max()
        found["hatchet_exclusive"] = frames["time"][is_function].sum()
        found["hatchet_nodes"] = len(frames)
    return found


def experiment(path):
    document = ElementTree.parse(path / "experiment.xml")
    at_root = {m.get("n"): m.get("v") for m in document.find(".//SecCallPathProfileData").findall("M")}
    root = {}
    for metric in document.iter("Metric"):
        if name := re.fullmatch(r"(.*):(\w+) \(I\)", metric.get("n")):
            formula = metric.find("MetricFormula[@t='finalize']").get("frm")
            formula = re.sub(r"\$(\d+)", lambda number: at_root.get(number[1], "0"), formula)
            root.setdefault(name[1], {})[name[2]] = eval(formula, {"sqrt": math.sqrt})
    graph = hatchet.GraphFrame.from_hpctoolkit(str(path))
    frames = graph.dataframe
    return {
        "format": "xml",
        "root": root,
        "hatchet_inclusive": sum(frames.loc[node, "time (inc)"].sum() for node in graph.graph.roots),
        "hatchet_exclusive": frames["time"].sum(),
    }


if __name__ == "__main__":
    for database in map(Path, sys.argv[1:]):
        print(json.dumps((version_4 if (database / "meta.db").exists() else experiment)(database)))
