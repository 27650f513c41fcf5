"""scripts/check-cycles, on sources whose cycles are plain to see."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check-cycles"

FACADE = "mod a; mod b; pub use a::A; pub use b::*;"

CYCLES = {
    "siblings": {"lib.rs": FACADE, "a.rs": "use crate::b::B; struct A;", "b.rs": "struct B(super::a::A);"},
    "through re-exports": {
        "lib.rs": FACADE,
        "a.rs": "use crate::B; struct A;",
        "b.rs": "use crate::*; struct B(A);",
    },
    "parent and child": {
        "main.rs": "mod a; const N: u8 = 1; fn main() { a::f() }",
        "a/mod.rs": "use super::N; fn f() {}",
    },
    "a ring of three": {
        "lib.rs": "mod a; mod b; mod c;",
        "a.rs": "use crate::{b::{self as other}}; fn f() { other::f() }",
        "b.rs": "fn f() { crate::c::f() }",
        "c.rs": "use super::a; fn f() { a::f() }",
    },
    "types in TypeScript": {"a.ts": 'import type { B } from "./b";', "b.ts": 'import {\nA } from "./a.js";'},
}

NO_CYCLES = {
    "a facade": {"lib.rs": FACADE, "a.rs": "use crate::*; struct A(B);", "b.rs": "use crate::*; struct B;"},
    "comments, strings and tests": {
        "lib.rs": FACADE,
        "a.rs": "use crate::B; struct A;",
        "b.rs": 'struct B; // crate::A\nconst S: &str = "crate::A"; #[cfg(test)] mod tests { use crate::A; }',
    },
    "a chain in TypeScript": {"a.ts": 'import { B } from "./b";', "b.ts": "export class B {}"},
}


def check(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    return subprocess.run([sys.executable, SCRIPT, directory], capture_output=True, text=True)


@pytest.mark.parametrize("case", CYCLES)
def test_a_cycle_fails_and_names_its_files(tmp_path, case):
    result = check(tmp_path, CYCLES[case])
    assert result.returncode == 1
    assert all(f"{name} takes" in result.stdout for name in CYCLES[case] if name != "lib.rs")


@pytest.mark.parametrize("case", NO_CYCLES)
def test_other_imports_pass(tmp_path, case):
    result = check(tmp_path, NO_CYCLES[case])
    assert (result.returncode, result.stdout) == (
        0,
        f"0 of {len(NO_CYCLES[case])} files are in import cycles\n",
    )


def test_a_directory_without_source_is_refused(tmp_path):
    assert check(tmp_path, {}).returncode == 2
