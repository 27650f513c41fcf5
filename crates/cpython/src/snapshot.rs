//! A thread's frames as bytes, with their names and lines, which the agent sends to the recorder.
//!
//! It refers to nothing outside itself, since code objects and whole processes are often gone by the time that it
//! is read. Each item is a tag and its fields, innermost frame first.

use crate::chain::{Frame, Link, MOST_FRAMES};
use crate::reader::{LONGEST_TEXT, Memory, Reader, Torn};

/// A length of two bytes, and the text. Later items refer to it by the position of that length.
const TEXT: u8 = 1;
/// The line, the function's first line, and references to its name and its file.
const FRAME: u8 = 2;
const ENTRY: u8 = 3;
const ENTRY_WITHOUT_ANCHOR: u8 = 4;
/// A reference to the name.
const THREAD_NAME: u8 = 5;
/// One of these is the last item.
const WHOLE: u8 = 6;
const CUT: u8 = 7;
const TORN: u8 = 8;

/// No link takes more, with its texts and the last item.
const LONGEST_LINK: usize = 2 * (3 + LONGEST_TEXT) + 16;

/// References have two bytes.
const MOST_BYTES: usize = u16::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    Frame {
        name: &'a [u8],
        file: &'a [u8],
        first_line: u32,
        line: u32,
    },
    /// As [`Link::Entry`].
    Entry {
        anchor: u64,
    },
    ThreadName(&'a [u8]),
}

struct Writer<'a> {
    out: &'a mut [u8],
    length: usize,
    /// The addresses of the last strings that were written, each with its position. A deep recursion fits only
    /// because it repeats these.
    written: [(u64, u16); 32],
    texts: usize,
}

impl Writer<'_> {
    fn put(&mut self, fields: &[&[u8]]) {
        for field in fields {
            self.out[self.length..][..field.len()].copy_from_slice(field);
            self.length += field.len();
        }
    }

    fn has_room(&self) -> bool {
        self.out.len() - self.length >= LONGEST_LINK
    }

    /// Returns the reference to the string at `address`.
    fn text<M: Memory>(&mut self, reader: &mut Reader<M>, address: u64) -> Result<[u8; 2], Torn> {
        if let Some(&(_, position)) = self.written.iter().find(|&&(known, _)| known == address && known != 0)
        {
            return Ok(position.to_le_bytes());
        }
        let length = reader.text(address, &mut self.out[self.length + 3..][..LONGEST_TEXT])?.len();
        let position = self.length as u16 + 1;
        self.written[self.texts % self.written.len()] = (address, position);
        self.texts += 1;
        self.put(&[&[TEXT], &(length as u16).to_le_bytes()]);
        self.length += length;
        Ok(position.to_le_bytes())
    }

    fn frame<M: Memory>(&mut self, reader: &mut Reader<M>, frame: &Frame) -> Result<(), Torn> {
        let Some(code) = reader.code(frame)? else { return Ok(()) };
        let line = reader.line(frame, &code)?;
        let (name, file) = (self.text(reader, code.name)?, self.text(reader, code.file)?);
        self.put(&[&[FRAME], &line.to_le_bytes(), &code.first_line.to_le_bytes(), &name, &file]);
        Ok(())
    }

    /// Returns the last item's tag.
    fn links<M: Memory>(&mut self, reader: &mut Reader<M>, state: u64) -> Result<u8, Torn> {
        let (mut chain, mut outermost) = (reader.chain(state)?, None);
        for _ in 0..MOST_FRAMES {
            if !self.has_room() {
                break;
            }
            match chain.next(reader)? {
                Some(Link::Frame(frame)) => self.frame(reader, outermost.insert(frame))?,
                Some(Link::Entry { anchor: 0 }) => self.put(&[&[ENTRY_WITHOUT_ANCHOR]]),
                Some(Link::Entry { anchor }) => self.put(&[&[ENTRY], &anchor.to_le_bytes()]),
                None => {
                    let name = outermost.and_then(|frame| reader.thread_name(&frame));
                    if let Some(name) = name.and_then(|name| self.text(reader, name).ok()) {
                        self.put(&[&[THREAD_NAME], &name]);
                    }
                    return Ok(WHOLE);
                }
            }
        }
        Ok(CUT)
    }
}

/// Writes the frames of the thread that has `state`, or that it has none. Returns how many bytes that took, which
/// is 0 if `out` is too small for a frame. Outer frames that do not fit are left out.
pub fn write<M: Memory>(reader: &mut Reader<M>, state: Option<u64>, out: &mut [u8]) -> usize {
    let room = out.len().min(MOST_BYTES);
    let mut writer = Writer { out: &mut out[..room], length: 0, written: [(0, 0); 32], texts: 0 };
    if !writer.has_room() {
        return 0;
    }
    let last = state.map_or(Ok(WHOLE), |state| writer.links(reader, state)).unwrap_or_else(|Torn| {
        writer.length = 0;
        TORN
    });
    writer.put(&[&[last]]);
    writer.length
}

/// Hands `take` each item, and returns whether the frames reach the thread's start. The job may have written
/// anything over `snapshot`.
pub fn read<'a>(snapshot: &'a [u8], mut take: impl FnMut(Item<'a>)) -> Result<bool, Torn> {
    fn field<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], Torn> {
        let (field, after) = rest.split_first_chunk().ok_or(Torn)?;
        *rest = after;
        Ok(*field)
    }
    fn text<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Torn> {
        let length = usize::from(u16::from_le_bytes(field(rest)?));
        rest.split_off(..length).filter(|_| length <= LONGEST_TEXT).ok_or(Torn)
    }
    let referred =
        |rest: &mut &[u8]| text(&mut snapshot.get(u16::from_le_bytes(field(rest)?).into()..).ok_or(Torn)?);
    let rest = &mut { snapshot };
    loop {
        match field(rest)? {
            [TEXT] => _ = text(rest)?,
            [FRAME] => {
                let (line, first_line) = (u32::from_le_bytes(field(rest)?), u32::from_le_bytes(field(rest)?));
                take(Item::Frame { name: referred(rest)?, file: referred(rest)?, first_line, line });
            }
            [ENTRY] => take(Item::Entry { anchor: u64::from_le_bytes(field(rest)?) }),
            [ENTRY_WITHOUT_ANCHOR] => take(Item::Entry { anchor: 0 }),
            [THREAD_NAME] => take(Item::ThreadName(referred(rest)?)),
            [WHOLE] => return Ok(true),
            [CUT] => return Ok(false),
            _ => return Err(Torn),
        }
    }
}
