"""Prints what pyarrow reads from a directory of Parquet files, as JSON: the rows of each by its name."""

import json
import sys
from pathlib import Path

import pyarrow.parquet


def rows(path: Path) -> list[dict[str, object]]:
    with path.open("rb") as file:
        table = pyarrow.parquet.ParquetFile(file).read()
    table.validate(full=True)
    return table.to_pylist()


json.dump({path.stem: rows(path) for path in Path(sys.argv[1]).iterdir()}, sys.stdout)
