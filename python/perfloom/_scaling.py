"""Runs at several sizes."""

from __future__ import annotations

import os
from collections.abc import Iterable

from . import _native
from ._diff import Run
from ._profile import Profile, StrPath, Table, View, load, output_path, warn_caller


class Scaling:
    """What `scaling` returns. It prints as the command's text, and a notebook shows its plots."""

    def __init__(self, study: _native.Study) -> None:
        self._study = study
        self._result = study.result()
        self._table = Table("scaling", self._result.sizes)
        self._functions = Table("scaling-functions", self._result.functions)

    @property
    def table(self) -> Table:
        """A row for each size, with the columns of `perfloom scaling --format csv`."""
        return self._table

    @property
    def functions(self) -> Table:
        """A row for each function and size, with the columns of `perfloom scaling --by function`."""
        return self._functions

    def write_page(self, path: StrPath, *, force: bool = False) -> None:
        """Writes the page with the plots. It replaces files as `Profile.export` does."""
        warn_caller(self._study.write_page(output_path(path), force))

    def __str__(self) -> str:
        return self._result.text.rstrip("\n")

    def __repr__(self) -> str:
        return f"<perfloom.Scaling of {len(self.table)} sizes>"

    def _repr_html_(self) -> str:
        return View(self._result.page, 700)._repr_html_()


def scaling(
    runs: Iterable[Run], *, weak: bool = False, sizes: Iterable[int] | None = None, jobs: int = 0
) -> Scaling:
    """Gives the speed-up over `runs` of different sizes, and the functions that stop scaling.

    A run is a profile, or a path that `load` takes. Runs are loaded and summed up one at a time.
    With `weak`, the problem grows in proportion to the size. `sizes` has a number for each run; without it,
    a run's size is its number of working threads over all its ranks.
    """
    if isinstance(runs, (Profile, str, bytes, os.PathLike)):
        raise TypeError("runs is one run; give a list of two or more")
    if not jobs >= 0:
        raise ValueError(f"jobs is {jobs}; give 0 or more")
    given = None if sizes is None else list(sizes)
    if given is not None and not all(1 <= size < 2**32 for size in given):
        raise ValueError(f"sizes is {given}; give whole numbers of 1 or more")
    study = _native.study(weak, jobs)
    count = 0
    for run in runs:
        profile = run if isinstance(run, Profile) else load(run, jobs=jobs)
        if given is not None and count == len(given):
            raise ValueError("there are more runs than sizes; give one size for each")
        study.add(profile._loaded, None if given is None else given[count])
        # Otherwise this profile would stay in memory while the next is loaded.
        del profile, run
        count += 1
    if given is not None and count < len(given):
        raise ValueError("there are more sizes than runs; give one size for each")
    if count < 2:
        raise ValueError("give two runs or more")
    result = Scaling(study)
    warn_caller(result._result.warnings)
    return result
