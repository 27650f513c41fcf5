//! The three ways in which JIT compilers describe their code: perf maps, jitdump files, and the objects that they
//! hand to debuggers. The job wrote all of these, so nothing in them is trusted.

mod debugger_object;
pub mod jitdump;
mod names;
pub mod perf_map;

use std::ops::Range;
use std::sync::Arc;

pub use debugger_object::DebuggerObject;

use crate::{Chain, Link};

/// A longer name or path is cut.
const LONGEST_TEXT: usize = 1024;

/// One piece of compiled code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JitFunction {
    /// Its addresses in the process.
    pub code: Range<u64>,
    /// As the runtime wrote it.
    symbol: Box<str>,
    /// Ordered by their offsets.
    lines: Box<[SourceLine]>,
}

/// The line of a function's code from `offset` on.
#[derive(Clone, Debug, PartialEq, Eq)]
struct SourceLine {
    offset: u64,
    file: Arc<str>,
    line: u32,
}

/// What was found in the next bytes of a file that may still be growing.
#[derive(Debug, Default)]
pub struct Parsed {
    pub functions: Vec<JitFunction>,
    /// How many bytes were whole entries. The rest is to be parsed again, with what follows it.
    pub consumed: usize,
    /// How many entries made no sense.
    pub damaged: u64,
}

fn text(bytes: &[u8]) -> Box<str> {
    String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_TEXT)]).into()
}

impl JitFunction {
    /// `None` unless the code has a name, and a size that a function can have.
    pub fn new(start: u64, size: u64, symbol: &[u8]) -> Option<Self> {
        let end = start.checked_add(size).filter(|_| u32::try_from(size).is_ok() && !symbol.is_empty())?;
        Some(Self { code: start..end, symbol: text(symbol), lines: Box::default() })
    }

    /// Whether it is one of the stubs through which `python -X perf` calls its interpreter.
    pub fn is_python_stub(&self) -> bool {
        self.symbol.starts_with(names::PYTHON_STUB)
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.symbol.len() + size_of_val(&*self.lines)
    }

    /// The function, and the line of the instruction at `offset` if the runtime gave lines.
    pub fn chain(&self, offset: u64) -> Chain {
        let mut function = names::function(&self.symbol);
        if let Some(first) = self.lines.first().filter(|_| function.file.is_empty()) {
            function.file = first.file.clone();
        }
        let earlier_lines = &self.lines[..self.lines.partition_point(|line| line.offset <= offset)];
        let line = earlier_lines.last().map(|line| Link::line(line.file.clone(), line.line));
        [function].into_iter().chain(line).collect()
    }
}
