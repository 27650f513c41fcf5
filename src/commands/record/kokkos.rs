//! Which variable names a tool to the job's Kokkos.
//!
//! Up to 3.6 it reads only [`OLD_VARIABLE`]. Later versions warn of that one, and abort if the two differ.
//! So exactly one is set, and the job's own files say which: its programs, their Kokkos libraries, and the
//! scripts that lead to them.

use std::collections::{HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem::find;
use perfloom_symbols::Binary;

pub const VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
pub const OLD_VARIABLE: &str = "KOKKOS_PROFILE_LIBRARY";

/// The start of both spellings of the flag that names a tool. Old versions abort if a variable names another.
const TOOL_FLAG: &str = "--kokkos-tools-lib";

/// Every rank looks, on a file system that they share.
const MOST_FILES: usize = 16;
const MOST_NAMES: usize = 256;
const MOST_SCRIPT_BYTES: u64 = 1 << 16;

fn has(bytes: &[u8], text: &str) -> bool {
    find(bytes, text.as_bytes()).is_some()
}

/// The words of a script or of a shell's command that may be paths.
fn paths_in(text: &[u8]) -> impl Iterator<Item = PathBuf> {
    let words = text.split(|byte| byte.is_ascii_whitespace() || b"\"';&|()=".contains(byte));
    words
        .filter(|word| word.contains(&b'/') || word.ends_with(b".sh"))
        .map(|word| OsStr::from_bytes(word).into())
}

fn is_old_kokkos(binary: &Binary) -> bool {
    let constants = binary.constants();
    has(constants, OLD_VARIABLE) && !has(constants, VARIABLE)
}

/// The variable to set for the job whose program is at `program`. `None` if the job names a tool of its own.
pub fn variable_for(program: &Path, command: &[OsString]) -> Option<&'static str> {
    let names_a_tool = |text: &[u8]| has(text, OLD_VARIABLE) || has(text, TOOL_FLAG);
    if command.iter().any(|word| names_a_tool(word.as_bytes())) {
        return None;
    }
    let mut waiting = VecDeque::from([program.to_owned()]);
    waiting.extend(command.iter().skip(1).flat_map(|word| paths_in(word.as_bytes())));
    let (mut seen, mut files, mut variable) = (HashSet::new(), 0, VARIABLE);
    while let Some(path) = waiting.pop_front().filter(|_| files < MOST_FILES && seen.len() < MOST_NAMES) {
        if !seen.insert(path.clone()) || !path.is_file() {
            continue;
        }
        files += 1;
        let mut start = Vec::new();
        let _ = File::open(&path).and_then(|file| file.take(MOST_SCRIPT_BYTES).read_to_end(&mut start));
        if start.starts_with(b"\x7fELF") {
            let Ok(binary) = Binary::open(&path) else { continue };
            if is_old_kokkos(&binary) {
                variable = OLD_VARIABLE;
            }
            waiting.extend(binary.needed_libraries(|name| name.contains("kokkoscore")));
        } else if start.starts_with(b"#!") || path.extension().is_some_and(|ending| ending == "sh") {
            if names_a_tool(&start) {
                return None;
            }
            waiting.extend(paths_in(&start));
        }
    }
    Some(variable)
}
