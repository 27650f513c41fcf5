from pathlib import Path
from typing import Literal, TypedDict, final, type_check_only

__all__ = [
    "TABLES",
    "VERSION",
    "Batch",
    "Compared",
    "Comparison",
    "Loaded",
    "begin",
    "begin_range",
    "compare",
    "counter",
    "end",
    "end_range",
    "load",
    "stamp",
]

VERSION: str
TABLES: list[str]

@type_check_only
class Request(TypedDict):
    start_trim: float | None
    stop_trim: float | None
    nodes: str | None
    call_threshold: float
    message_threshold: float | None
    align: bool
    ranges: str | None
    ranges_path: Path | None
    junctures: list[str]
    disk_log_in_bytes: bool
    structure: list[str]
    include: list[str]
    replace_path: list[str]
    foreign: bool
    jobs: int

@final
class Batch:
    @property
    def rows(self) -> int: ...
    @property
    def columns(self) -> list[str]: ...
    def stream(self) -> object: ...

@final
class Loaded:
    @property
    def title(self) -> str: ...
    @property
    def warnings(self) -> list[str]: ...
    def table(self, name: str) -> Batch: ...
    def export(self, path: str, format: str, metric: str | None, force: bool) -> list[str]: ...
    def page(self, budget_bytes: int) -> str: ...

@final
class Compared:
    @property
    def outcome(self) -> Literal["passed", "failed", "undecided"]: ...
    @property
    def headline(self) -> str | None: ...
    @property
    def reasons(self) -> list[str]: ...
    @property
    def text(self) -> str: ...
    @property
    def batch(self) -> Batch: ...

@final
class Comparison:
    def add(self, is_base: bool, run: Loaded) -> None: ...
    def result(self) -> Compared: ...
    def page(self) -> str: ...
    def write_page(self, path: str, force: bool) -> list[str]: ...

def load(paths: list[str], request: Request) -> Loaded: ...
def compare(
    fail_above: str | None, fail_on: list[str], strict: bool, min_share: str, metric: str | None, jobs: int
) -> Comparison: ...
def begin(name: str) -> None: ...
def end() -> None: ...
def begin_range(name: str, on_thread: bool) -> int: ...
def end_range(id: int) -> None: ...
def counter(name: str, value: float) -> None: ...
def stamp(name: str, meta: str) -> None: ...
