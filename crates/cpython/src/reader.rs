//! Finding an interpreter, and reading its words and strings.

use core::ffi::CStr;

use crate::layout::{Layout, PUBLISHED_WORDS};

/// The symbol of the runtime's state, from which all else is reached.
pub const RUNTIME_SYMBOL: &CStr = c"_PyRuntime";

/// Longer names and paths are cut to this many bytes.
pub const LONGEST_TEXT: usize = 1024;

/// A longer string is no name and no path.
const ABSURD_LENGTH: u64 = 1 << 20;

/// What was read cannot be a stack: it changed meanwhile, or the memory is not what it was taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Torn;

/// The memory of the process that has the interpreter.
pub trait Memory {
    /// Fills all of `into`, or fails. Any address may be asked for.
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Torn>;

    fn array<const N: usize>(&mut self, base: u64, offset: u64) -> Result<[u8; N], Torn> {
        let mut bytes = [0; N];
        self.read(base.wrapping_add(offset), &mut bytes).map(|()| bytes)
    }

    fn word(&mut self, base: u64, offset: u64) -> Result<u64, Torn> {
        self.array(base, offset).map(u64::from_ne_bytes)
    }

    fn int(&mut self, base: u64, offset: u64) -> Result<i32, Torn> {
        self.array(base, offset).map(i32::from_ne_bytes)
    }

    fn byte(&mut self, base: u64, offset: u64) -> Result<u8, Torn> {
        self.array(base, offset).map(u8::from_ne_bytes)
    }
}

/// The minor version of a Python 3, if it is 9 or more. `symbol` gives the address of one of its symbols.
pub fn minor_version(symbol: impl Fn(&CStr) -> Option<u64>, memory: &mut impl Memory) -> Option<u8> {
    match symbol(c"Py_Version") {
        Some(address) => memory.word(address, 0).ok().filter(|it| it >> 24 == 3).map(|it| (it >> 16) as u8),
        // Earlier versions are told by a function that each brought, and that the interpreter itself needs.
        None if symbol(c"PyIter_Send").is_some() => Some(10),
        None => symbol(c"PyFrame_GetCode").map(|_| 9),
    }
}

/// The CPython in one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interpreter {
    /// The address of [`RUNTIME_SYMBOL`].
    pub runtime: u64,
    pub layout: Layout,
}

impl Interpreter {
    /// `None` if it is of a version or a kind that is not known.
    pub fn at(runtime: u64, minor: u8, memory: &mut impl Memory) -> Option<Self> {
        let layout = Layout::tabled(minor).or_else(|| {
            let mut words = [[0; 8]; PUBLISHED_WORDS];
            memory.read(runtime, words.as_flattened_mut()).ok()?;
            Layout::published(&words.map(u64::from_ne_bytes))
        })?;
        Some(Self { runtime, layout })
    }
}

/// One look at an interpreter.
pub struct Reader<'a, M> {
    pub(crate) runtime: u64,
    pub(crate) layout: &'a Layout,
    pub memory: &'a mut M,
    /// The type of code objects, once one has been met.
    pub(crate) code_type: Option<u64>,
}

impl<'a, M: Memory> Reader<'a, M> {
    pub fn new(interpreter: &'a Interpreter, memory: &'a mut M) -> Self {
        Self { runtime: interpreter.runtime, layout: &interpreter.layout, memory, code_type: None }
    }

    /// Writes the string at `address` as UTF-8, as far as it fits.
    pub fn text<'out>(&mut self, address: u64, out: &'out mut [u8]) -> Result<&'out [u8], Torn> {
        let (layout, memory) = (self.layout, &mut *self.memory);
        let length = memory.word(address, layout.object_length)?;
        // The state's bits follow those that say whether the string is interned, which may have a byte to themselves.
        let state = memory.int(address, layout.text_state)? >> if layout.is_free_threaded { 8 } else { 2 };
        let (width, is_compact, is_ascii) = (state as usize & 7, state & 8 != 0, state & 16 != 0);
        if length > ABSURD_LENGTH || ![1, 2, 4].contains(&width) {
            return Err(Torn);
        }
        let data = match (is_compact, is_ascii) {
            (true, true) => address.wrapping_add(layout.ascii_data),
            (true, false) => address.wrapping_add(layout.wide_data),
            (false, _) => memory.word(address, layout.wide_data)?,
        };
        if is_ascii {
            let length = out.len().min(length as usize);
            return memory.read(data, &mut out[..length]).map(|()| &out[..length]);
        }
        let mut written = 0;
        for index in 0..length {
            let mut unit = [0; 4];
            memory.read(data.wrapping_add(index * width as u64), &mut unit[..width])?;
            let character = char::from_u32(u32::from_le_bytes(unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
            let Some(room) = out.get_mut(written..written + character.len_utf8()) else { break };
            written += character.encode_utf8(room).len();
        }
        Ok(&out[..written])
    }

    /// Whether the object at `address` is the string `expected`, which is short.
    pub(crate) fn is_text(&mut self, address: u64, expected: &str) -> bool {
        self.text(address, &mut [0; 32]).is_ok_and(|text| text == expected.as_bytes())
    }
}
