"""Reading profiles, and handing their tables and their viewer to other tools."""

from __future__ import annotations

import glob
import html
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Union

from . import _native

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

StrPath = Union[str, "os.PathLike[str]"]

# A sandboxed frame may not change its address, and the browser's Back belongs to the notebook.
_NO_HISTORY = "<script>history.pushState = history.replaceState = () => {}</script>"


def warn_caller(texts: list[str]) -> None:
    """Warns as from the line that called the function that calls this."""
    for text in texts:
        warnings.warn(text, stacklevel=3)


def output_path(path: StrPath) -> str:
    return os.path.expanduser(os.fsdecode(path))


class _Stream:
    """A table whose texts have one of Arrow's layouts, for a library that takes the PyCapsule interface."""

    def __init__(self, table: _native.Table, texts: Literal["plain", "views", "dictionary"]) -> None:
        self._table = table
        self._texts = texts

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.stream(self._texts)


class Table:
    """One table of a profile. Any library that takes Arrow's PyCapsule interface takes it as it is."""

    def __init__(self, name: str, table: _native.Table) -> None:
        self._name = name
        self._table = table

    def __len__(self) -> int:
        return self._table.rows

    def __repr__(self) -> str:
        return f"<perfloom.Table {self._name}, {len(self)} rows: {' '.join(self._table.columns)}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # The interface lets a producer keep its own schema, which the consumer then casts.
        return self._table.stream("plain")

    def to_arrow(self, *, categorical: bool = False) -> pyarrow.Table:
        """A pyarrow table over the same numbers. Texts are strings, or with `categorical` dictionaries."""
        import pyarrow

        return pyarrow.table(_Stream(self._table, "dictionary" if categorical else "plain"))

    def to_pandas(self, *, categorical: bool = False) -> pandas.DataFrame:
        """A pandas frame with Arrow's types, or with `categorical` categories for texts. It needs pyarrow."""
        import pandas
        import pyarrow

        def dtype_of(kind: pyarrow.DataType) -> pandas.ArrowDtype | None:
            return None if pyarrow.types.is_dictionary(kind) else pandas.ArrowDtype(kind)

        return self.to_arrow(categorical=categorical).to_pandas(types_mapper=dtype_of)

    def to_polars(self) -> polars.DataFrame:
        """A Polars frame over the same numbers and texts."""
        import polars

        return polars.DataFrame(_Stream(self._table, "views"))


class View:
    """The viewer with its data, which a notebook shows when this is a cell's result or is displayed."""

    def __init__(self, page: str, height: int) -> None:
        self._page = page
        self._height = height

    def __repr__(self) -> str:
        return "<perfloom.View: it shows in a trusted notebook; elsewhere, run `perfloom view`>"

    def _repr_html_(self) -> str:
        page = html.escape(self._page.replace("<body>", "<body>" + _NO_HISTORY, 1))
        # Without allow-same-origin, the page cannot reach the notebook or its server.
        return (
            '<iframe title="perfloom" sandbox="allow-scripts allow-downloads allow-popups" '
            f'style="width: 100%; height: {self._height:d}px; border: 0" srcdoc="{page}"></iframe>'
        )


class Profile:
    """What `load` returns. `profile["spans"]` is a table, and a notebook shows the profile as its viewer."""

    def __init__(self, loaded: _native.Loaded) -> None:
        self._loaded = loaded
        self._made: dict[str, Table] = {}

    @property
    def tables(self) -> tuple[str, ...]:
        """The names of all tables."""
        return tuple(_native.TABLES)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __getitem__(self, name: str) -> Table:
        """The table is made when it is first asked for, and is then kept."""
        if name not in self._made:
            self._made[name] = Table(name, self._loaded.table(name))
        return self._made[name]

    def view(self, *, height: int = 700, budget: float = 5) -> View:
        """The viewer, `height` pixels high. It keeps to `budget` MiB with a coarser timeline."""
        if not 0.1 <= budget <= 400:
            raise ValueError(f"budget is {budget}; give a number of MiB from 0.1 to 400")
        return View(self._loaded.page(int(budget * 2**20)), int(height))

    def export(self, path: StrPath, format: str, *, metric: str | None = None, force: bool = False) -> None:
        """Writes the profile as `perfloom export` does, in one of that command's formats.

        `metric` is for `folded` and `pprof`. The output appears whole or not at all. If something is in its
        place, `FileExistsError` is raised, unless `force` is set and that is a file or an earlier export.
        An input is never replaced.
        """
        warn_caller(self._loaded.export(output_path(path), format, metric, force))

    def __repr__(self) -> str:
        return f"<perfloom.Profile {self._loaded.title!r}>"

    def _repr_html_(self) -> str:
        return self.view()._repr_html_()


def _expanded(path: StrPath) -> list[str]:
    """Does what a shell would. A name that exists is taken as it is."""
    name = os.fsdecode(path)
    if os.path.lexists(name):
        return [name]
    name = os.path.expanduser(name)
    return [name] if os.path.lexists(name) else sorted(glob.glob(name)) or [name]


def _all_expanded(paths: StrPath | Iterable[StrPath]) -> list[str]:
    given = [paths] if isinstance(paths, (str, bytes, os.PathLike)) else paths
    return [name for path in given for name in _expanded(path)]


def _replacement(old: StrPath, new: StrPath) -> str:
    """The pair as `--replace-path` takes it."""
    return "=".join(os.fspath(side).replace("\\", "\\\\").replace("=", "\\=") for side in (old, new))


def _rank_list(nodes: int | str | Iterable[int]) -> str:
    return (
        str(nodes) if isinstance(nodes, str) or not isinstance(nodes, Iterable) else ",".join(map(str, nodes))
    )


def load(
    paths: StrPath | Iterable[StrPath],
    *,
    start_trim: float | None = None,
    stop_trim: float | None = None,
    nodes: int | str | Iterable[int] | None = None,
    call_threshold: float = 0,
    message_threshold: float | None = None,
    align: bool = True,
    ranges: StrPath | None = None,
    junctures: str | Iterable[str] = (),
    disk_log_in_bytes: bool = False,
    structure: StrPath | Iterable[StrPath] = (),
    include: StrPath | Iterable[StrPath] = (),
    replace_path: Mapping[str, StrPath] | None = None,
    foreign: bool = False,
    jobs: int = 0,
) -> Profile:
    """Reads files, directories, recordings, stores and archives of any format into one profile.

    The options are the command's flags of the same names, with times in microseconds. `align=False`
    is `--no-align`, `disk_log_in_bytes` is `--bytes`, `replace_path` maps old to new, and `jobs=0` uses
    all cores. `~` and wildcards in a path are expanded.

    What had to be skipped or repaired is told with `warnings.warn`, and listed in the table `health`.
    A path that cannot be read raises `OSError`; one that holds no profile, `ValueError`.
    """
    found, structure_files = _all_expanded(paths), _all_expanded(structure)
    if not found:
        raise ValueError("no paths were given")
    for name in structure_files:
        # This raises the error that names a file that cannot be read.
        Path(name).open("rb").close()
    for name, number in (
        ("start_trim", start_trim),
        ("stop_trim", stop_trim),
        ("call_threshold", call_threshold),
        ("message_threshold", message_threshold),
        ("jobs", jobs),
    ):
        if number is not None and not number >= 0:
            raise ValueError(f"{name} is {number}; give 0 or more")
    if start_trim is not None and stop_trim is not None and start_trim > stop_trim:
        raise ValueError("start_trim is after stop_trim; both count from the run's start")

    ranges_path = None if ranges is None else Path(ranges).expanduser()
    loaded = _native.load(
        found,
        {
            "start_trim": start_trim,
            "stop_trim": stop_trim,
            "nodes": None if nodes is None else _rank_list(nodes),
            "call_threshold": call_threshold,
            "message_threshold": message_threshold,
            "align": align,
            "ranges": None if ranges_path is None else ranges_path.read_text("utf-8", "replace"),
            "ranges_path": ranges_path,
            "junctures": junctures.split(",") if isinstance(junctures, str) else list(junctures),
            "disk_log_in_bytes": disk_log_in_bytes,
            "structure": structure_files,
            "include": _all_expanded(include),
            "replace_path": [_replacement(old, new) for old, new in (replace_path or {}).items()],
            "foreign": foreign,
            "jobs": jobs,
        },
    )
    warn_caller(loaded.warnings)
    return Profile(loaded)
