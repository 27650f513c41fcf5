from typing import TypedDict, final, type_check_only

__all__ = [
    "TABLES",
    "VERSION",
    "Batch",
    "Loaded",
    "begin",
    "begin_range",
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
    def warnings(self) -> list[str]: ...
    def table(self, name: str) -> Batch: ...
    def page(self, title: str, budget_bytes: int) -> str: ...

def load(paths: list[str], request: Request) -> Loaded: ...
def begin(name: str) -> None: ...
def end() -> None: ...
def begin_range(name: str, on_thread: bool) -> int: ...
def end_range(id: int) -> None: ...
def counter(name: str, value: float) -> None: ...
def stamp(name: str, meta: str) -> None: ...
