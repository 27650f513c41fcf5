//! Programs such as `env` and `time`, which run the rest of their command line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::doubt::Reason;
use super::family::file_name;
use super::options::SRUN;
use super::syntax::{Style, Syntax, Takes};

struct Wrapper {
    name: &'static str,
    /// Those of `env` that change the search for the program are left out.
    options: &'static [(Takes, &'static str)],
    /// How many words stand between its options and the command.
    operands: usize,
}

const WRAPPERS: [Wrapper; 9] = [
    Wrapper { name: "env", options: &[(Takes::Value, "u unset")], operands: 0 },
    Wrapper { name: "nice", options: &[(Takes::Value, "n adjustment")], operands: 0 },
    Wrapper { name: "nohup", options: &[], operands: 0 },
    Wrapper {
        name: "numactl",
        options: &[
            (Takes::Nothing, "l localalloc"),
            (Takes::Value, "C N i m p cpunodebind interleave membind physcpubind preferred"),
        ],
        operands: 0,
    },
    Wrapper { name: "salloc", options: SRUN.options, operands: 0 },
    Wrapper { name: "stdbuf", options: &[(Takes::Value, "e i o error input output")], operands: 0 },
    Wrapper { name: "taskset", options: &[(Takes::Nothing, "c cpu-list")], operands: 1 },
    Wrapper {
        name: "time",
        options: &[
            (Takes::Nothing, "a p q v append portability quiet verbose"),
            (Takes::Value, "f o format output"),
        ],
        operands: 0,
    },
    Wrapper {
        name: "timeout",
        options: &[
            (Takes::Nothing, "v foreground preserve-status verbose"),
            (Takes::Value, "k s kill-after signal"),
        ],
        operands: 1,
    },
];

/// A command without its wrappers.
pub struct Unwrapped<'a> {
    /// The position of its program, or the number of words if it has none.
    pub start: usize,
    /// Whether it runs in a new job of a scheduler's.
    pub makes_allocation: bool,
    /// The words `NAME=VALUE` that `env` was given.
    assignments: Vec<&'a OsStr>,
}

impl<'a> Unwrapped<'a> {
    pub fn of(words: &'a [OsString]) -> Result<Self, Reason> {
        let wrapper_at = |at: usize| {
            let name = file_name(words.get(at)?);
            WRAPPERS.iter().find(|wrapper| wrapper.name == name)
        };
        let (mut start, mut makes_allocation, mut assignments) = (0, false, Vec::new());
        while let Some(wrapper) = wrapper_at(start) {
            let syntax = Syntax { style: Style::Getopt, options: wrapper.options };
            start = words.len().min(syntax.skip_options(words, start + 1)? + wrapper.operands);
            makes_allocation |= wrapper.name == "salloc";
            if wrapper.name == "env" {
                for word in words[start..].iter().take_while(|word| word.as_bytes().contains(&b'=')) {
                    assignments.push(word.as_os_str());
                    start += 1;
                }
            }
        }
        Ok(Self { start, makes_allocation, assignments })
    }

    /// The value that the wrappers give to a variable.
    pub fn variable(&self, name: &str) -> Option<&'a OsStr> {
        let value = |word: &&'a OsStr| word.as_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=");
        self.assignments.iter().rev().find_map(value).map(OsStr::from_bytes)
    }
}
