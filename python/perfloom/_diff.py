"""Comparing runs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Literal, Union

from . import _native
from ._profile import Profile, StrPath, Table, View, load, output_path, warn_caller

Run = Union[Profile, StrPath]


class Diff:
    """What `diff` returns. It prints as the largest changes, and a notebook shows its flame graphs."""

    def __init__(self, comparison: _native.Comparison) -> None:
        self._comparison = comparison
        self._result = comparison.result()
        self._table = Table("diff", self._result.table)

    @property
    def table(self) -> Table:
        """Every row, with the columns of `perfloom diff --format csv`."""
        return self._table

    @property
    def outcome(self) -> Literal["passed", "failed", "undecided"]:
        """What the command tells with its exit statuses 0, 3 and 4."""
        return self._result.outcome

    @property
    def reasons(self) -> tuple[str, ...]:
        """What limits a pass, what made it fail, or why the runs cannot tell."""
        return tuple(self._result.reasons)

    def write_page(self, path: StrPath, *, force: bool = False) -> None:
        """Writes the page of differential flame graphs. It replaces files as `Profile.export` does."""
        warn_caller(self._comparison.write_page(output_path(path), force))

    def __str__(self) -> str:
        lines = [self._result.text.rstrip("\n")]
        if self._result.headline is not None:
            lines.append(f"{self.outcome}: {self._result.headline}")
        if self.outcome != "undecided":
            lines.extend(f"  {reason}" for reason in self.reasons)
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<perfloom.Diff {self.outcome}, {len(self.table)} rows>"

    def _repr_html_(self) -> str:
        return View(self._comparison.page(), 700)._repr_html_()


def _runs(side: Run | Iterable[Run]) -> Iterable[Run]:
    return [side] if isinstance(side, (Profile, str, bytes, os.PathLike)) else side


def diff(
    base: Run | Iterable[Run],
    new: Run | Iterable[Run],
    *,
    fail_above: float | str | None = None,
    fail_on: str | Iterable[str] = (),
    strict: bool = False,
    min_share: float | str = 1,
    metric: str | None = None,
    jobs: int = 0,
) -> Diff:
    """Says what changed from `base` to `new`, each of which is a run or several.

    A run is a profile, or a path that `load` takes. Runs are loaded and summed up one at a time.
    `fail_above` and `min_share` are percentages, such as `10` or `"0.5%"`. A bare number below 1 could be
    meant as a fraction, and is refused. `metric` is the name of a metric of call paths, or the start of it.
    `fail_on` names the only kinds of row that can fail, such as `"wall-time"` or `["mpi", "file"]`. With
    `strict`, a row fails also where its time only moved there, or the job got faster.
    """
    if not jobs >= 0:
        raise ValueError(f"jobs is {jobs}; give 0 or more")
    limit = None if fail_above is None else str(fail_above)
    targets = fail_on.split(",") if isinstance(fail_on, str) else list(fail_on)
    if limit is None and (targets or strict):
        raise ValueError("fail_on and strict need fail_above")
    comparison = _native.compare(limit, targets, strict, str(min_share), metric, jobs)
    for name, side in (("base", base), ("new", new)):
        count = 0
        for run in _runs(side):
            profile = run if isinstance(run, Profile) else load(run, jobs=jobs)
            comparison.add(name == "base", profile._loaded)
            # Otherwise this profile would stay in memory while the next is loaded.
            del profile, run
            count += 1
        if count == 0:
            raise ValueError(f"{name} has no run")
    return Diff(comparison)
