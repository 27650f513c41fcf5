//! Following a thread's frames from the innermost outwards.

use crate::reader::{Memory, Reader, Torn};

/// A chain is followed no further than this many links.
pub const MOST_FRAMES: usize = 1 << 13;

/// From 3.12 on, a frame with this owner or a later one runs no code, and marks a call of the evaluator.
const FIRST_MARKER_OWNER: u8 = 3;

/// From 3.14 on, these bits of a reference are no part of the address.
pub(crate) const REFERENCE_TAGS: u64 = 3;

/// A call of a Python function. Nothing has been checked of what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub address: u64,
    pub code: u64,
    /// The address of its instruction, or before 3.11 the position of that in the code.
    pub instruction: u64,
    /// Which copy of the bytecode it runs. Only a free-threaded interpreter has any but the first.
    pub copy: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Frame(Frame),
    /// The frames since the last entry are run by one call of the evaluator. `anchor` lies in that call's part of
    /// the native stack. It is 0 before 3.11, where each frame has a call to itself.
    Entry {
        anchor: u64,
    },
}

pub struct Chain {
    frame: u64,
    /// In 3.11, the record of the evaluator's call that runs `frame`.
    call: u64,
    /// An entry that comes before `frame`.
    pending_entry: Option<u64>,
    /// Whether there have been frames since the last entry.
    is_open: bool,
    /// A frame that has been passed. It moves up whenever `steps` doubles, and meeting it again shows a cycle.
    landmark: u64,
    steps: usize,
}

impl<M: Memory> Reader<'_, M> {
    /// `state` is a thread's.
    pub fn chain(&mut self, state: u64) -> Result<Chain, Torn> {
        let top = self.memory.word(state, self.layout.thread_frame)?;
        let frame = match self.layout.minor {
            11 | 12 if top != 0 => self.memory.word(top, self.layout.call_frame)?,
            _ => top,
        };
        Ok(Chain { frame, call: top, pending_entry: None, is_open: false, landmark: 0, steps: 0 })
    }
}

impl Chain {
    /// `None` at the thread's start. An entry always follows at least one frame.
    pub fn next<M: Memory>(&mut self, reader: &mut Reader<M>) -> Result<Option<Link>, Torn> {
        let (layout, memory) = (reader.layout, &mut *reader.memory);
        loop {
            if let Some(anchor) = self.pending_entry.take()
                && core::mem::take(&mut self.is_open)
            {
                return Ok(Some(Link::Entry { anchor }));
            }
            let address = self.frame;
            if address == 0 {
                // A generator that has just yielded is unlinked from its caller.
                return if self.is_open { Err(Torn) } else { Ok(None) };
            }
            self.steps += 1;
            if address == self.landmark || !address.is_multiple_of(8) || self.steps > 4 * MOST_FRAMES {
                return Err(Torn);
            }
            if self.steps.is_power_of_two() {
                self.landmark = address;
            }
            self.frame = memory.word(address, layout.frame_caller)?;
            match layout.minor {
                ..=10 => self.pending_entry = Some(0),
                11 if memory.byte(address, layout.frame_entry_mark)? != 0 => {
                    self.pending_entry = Some(self.call);
                    self.call = memory.word(self.call, layout.call_caller)?;
                }
                12.. if memory.byte(address, layout.frame_entry_mark)? >= FIRST_MARKER_OWNER => {
                    self.pending_entry = Some(address);
                    continue;
                }
                _ => {}
            }
            let instruction = match layout.minor {
                ..=10 => memory.int(address, layout.frame_instruction)? as u64,
                _ => memory.word(address, layout.frame_instruction)?,
            };
            let copy =
                if layout.is_free_threaded { memory.int(address, layout.frame_copy)? as u32 } else { 0 };
            let code = memory.word(address, layout.frame_code)? & !REFERENCE_TAGS;
            self.is_open = true;
            return Ok(Some(Link::Frame(Frame { address, code, instruction, copy })));
        }
    }
}
