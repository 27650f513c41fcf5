//! What a frame's code object says: its function, and the line that the frame is at.

use core::ops::Range;

use crate::chain::Frame;
use crate::line_table::line_at;
use crate::reader::{Memory, Reader, Torn};

const INSTRUCTION_BYTES: u64 = 2;

/// No function has more bytes of bytecode, or of lines.
const ABSURD_BYTES: u64 = 1 << 28;

/// A table of lines is read no further than this. What lies beyond gets the last line that was reached.
const MOST_TABLE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// These two are the addresses of strings.
    pub name: u64,
    pub file: u64,
    pub first_line: u32,
    /// The addresses of the instructions that the frame runs.
    pub bytecode: Range<u64>,
    lines: u64,
}

impl<M: Memory> Reader<'_, M> {
    fn check_is_code(&mut self, object: u64) -> Result<(), Torn> {
        let of_object = self.memory.word(object, self.layout.object_type)?;
        if self.code_type != Some(of_object) {
            let name = self.memory.word(of_object, self.layout.type_name)?;
            if self.memory.array(name, 0)? != *b"code\0" {
                return Err(Torn);
            }
            self.code_type = Some(of_object);
        }
        Ok(())
    }

    /// `None` for the frame that the interpreter puts around an `__init__`, which Python does not show either.
    pub fn code(&mut self, frame: &Frame) -> Result<Option<Code>, Torn> {
        self.check_is_code(frame.code)?;
        let (layout, memory, code) = (self.layout, &mut *self.memory, frame.code);
        let (name, file) = (memory.word(code, layout.code_name)?, memory.word(code, layout.code_file)?);
        if name == file && layout.minor >= 13 {
            return Ok(None);
        }
        let (start, bytes) = if layout.minor <= 10 {
            let object = memory.word(code, layout.code_bytecode)?;
            (object.wrapping_add(layout.bytes_data), memory.word(object, layout.object_length)?)
        } else {
            let start = match frame.copy {
                0 => code.wrapping_add(layout.code_bytecode),
                // The copies' addresses follow their count.
                copy => memory
                    .word(code, layout.code_copies)
                    .and_then(|it| memory.word(it, 8 + 8 * u64::from(copy)))?,
            };
            (start, memory.word(code, layout.object_length)?.saturating_mul(INSTRUCTION_BYTES))
        };
        let end = start.checked_add(bytes).filter(|_| bytes <= ABSURD_BYTES).ok_or(Torn)?;
        let first_line = memory.int(code, layout.code_first_line)?.max(0) as u32;
        Ok(Some(Code {
            name,
            file,
            first_line,
            bytecode: start..end,
            lines: memory.word(code, layout.code_lines)?,
        }))
    }

    /// How many bytes into `code` the instruction of `frame` lies. It may be any number.
    pub fn offset(&self, frame: &Frame, code: &Code) -> u64 {
        match self.layout.minor {
            9 => frame.instruction,
            10 => frame.instruction.wrapping_mul(INSTRUCTION_BYTES),
            _ => frame.instruction.wrapping_sub(code.bytecode.start),
        }
    }

    /// The line that `frame`, which runs `code`, is at.
    pub fn line(&mut self, frame: &Frame, code: &Code) -> Result<u32, Torn> {
        let offset = self.offset(frame, code);
        // A frame that has not started is just before its first instruction.
        if offset.wrapping_neg() <= INSTRUCTION_BYTES && offset != 0 {
            return Ok(code.first_line);
        }
        self.line_of_offset(code, offset)
    }

    /// The line of the instruction that lies `offset` bytes into `code`.
    pub fn line_of_offset(&mut self, code: &Code, offset: u64) -> Result<u32, Torn> {
        let (layout, memory) = (self.layout, &mut *self.memory);
        let length = memory.word(code.lines, layout.object_length)?;
        if offset > code.bytecode.end - code.bytecode.start || length > ABSURD_BYTES {
            return Err(Torn);
        }
        const BLOCK: usize = 128;
        let (start, mut block, mut outcome) =
            (code.lines.wrapping_add(layout.bytes_data), [0; BLOCK], Ok(()));
        let bytes = (0..length.min(MOST_TABLE_BYTES)).map_while(|position| {
            let in_block = position as usize % BLOCK;
            if in_block == 0 {
                let wanted = BLOCK.min((length - position) as usize);
                outcome = memory.read(start.wrapping_add(position), &mut block[..wanted]);
            }
            outcome.ok().map(|()| block[in_block])
        });
        let line = line_at(layout.minor, bytes, code.first_line, offset);
        outcome.map(|()| line)
    }
}
