//! `jit-PID.dump`: a header, and records that each start with their kind, their size and a time. Numbers are in
//! the byte order of the machine. The kernel's `tools/perf/Documentation/jitdump-specification.txt` defines it.

use std::sync::Arc;

use super::{JitFunction, Parsed, SourceLine, text};

const MAGIC: u32 = 0x4a69_5444;
const RECORD_HEADER_BYTES: usize = 16;

const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;

/// `perf inject` puts a function behind an ELF header, so V8 and LLVM add that header's size to their lines' addresses.
const ELF_HEADER_BYTES: u64 = 64;

/// In place of a file's name, this repeats the name before.
const SAME_FILE: &[u8] = b"\xff";

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn half(&mut self) -> Option<u32> {
        Some(u32::from_ne_bytes(self.0.split_off(..4)?.try_into().ok()?))
    }

    fn word(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.0.iter().position(|&byte| byte == 0)?;
        Some(&self.0.split_off(..=length)?[..length])
    }
}

/// Reads one file from its start, in any number of pieces.
#[derive(Default)]
pub struct Parser {
    is_past_header: bool,
    /// Nothing marks the start of a record, so none can be found after one with an impossible size.
    is_lost: bool,
    /// A function's lines come just before the function, with the address that it has.
    lines: Option<(u64, Box<[SourceLine]>)>,
}

impl Parser {
    pub fn parse(&mut self, bytes: &[u8]) -> Parsed {
        let mut parsed = Parsed::default();
        while !self.is_lost {
            let rest = &bytes[parsed.consumed..];
            let mut fields = Fields(rest);
            let (Some(first), Some(second), Some(third)) = (fields.half(), fields.half(), fields.half())
            else {
                return parsed;
            };
            let size = if self.is_past_header { second } else { third } as usize;
            if size < RECORD_HEADER_BYTES || (!self.is_past_header && first != MAGIC) {
                self.is_lost = true;
                parsed.damaged += 1;
                break;
            }
            let Some(body) = rest.get(RECORD_HEADER_BYTES..size) else { return parsed };
            if std::mem::replace(&mut self.is_past_header, true) {
                let outcome = self.record(first, Fields(body), &mut parsed.functions);
                parsed.damaged += u64::from(outcome.is_none());
            }
            parsed.consumed += size;
        }
        Parsed { consumed: bytes.len(), ..parsed }
    }

    /// `None` if the record is damaged.
    fn record(&mut self, kind: u32, mut fields: Fields, functions: &mut Vec<JitFunction>) -> Option<()> {
        match kind {
            CODE_LOAD => {
                let (_process_and_thread, _mapping) = (fields.word()?, fields.word()?);
                let (start, size, _index) = (fields.word()?, fields.word()?, fields.word()?);
                let mut function = JitFunction::new(start, size, fields.text()?)?;
                if let Some((_, lines)) = self.lines.take().filter(|&(address, _)| address == start) {
                    function.lines = lines;
                }
                functions.push(function);
            }
            DEBUG_INFO => {
                let (start, count) = (fields.word()?, fields.word()?);
                // Some versions of V8 write lines that do not parse. Their functions are still right.
                self.lines = lines(start, count, fields).map(|lines| (start, lines));
            }
            _ => {}
        }
        Some(())
    }
}

fn lines(start: u64, count: u64, mut fields: Fields) -> Option<Box<[SourceLine]>> {
    let mut lines = Vec::new();
    let (mut raw_file, mut file): (&[u8], Arc<str>) = (&[], "".into());
    for _ in 0..count {
        let (address, line, _column, name) = (fields.word()?, fields.half()?, fields.half()?, fields.text()?);
        if name != SAME_FILE && name != raw_file {
            // Node 20 writes bytes of its heap in place of the name.
            str::from_utf8(name).ok()?;
            (raw_file, file) = (name, text(name).into());
        }
        lines.push(SourceLine { offset: address.checked_sub(start)?, file: file.clone(), line });
    }
    lines.sort_by_key(|line| line.offset);
    if lines.first()?.offset >= ELF_HEADER_BYTES {
        lines.iter_mut().for_each(|line| line.offset -= ELF_HEADER_BYTES);
    }
    lines.retain(|line| line.line != 0);
    lines.dedup_by(|later, earlier| (&later.file, later.line) == (&earlier.file, earlier.line));
    Some(lines.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u32, words: &[u64], rest: &[u8]) -> Vec<u8> {
        let size = (RECORD_HEADER_BYTES + 8 * words.len() + rest.len()) as u32;
        let words: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        [&kind.to_ne_bytes()[..], &size.to_ne_bytes(), &[0; 8], &words, rest].concat()
    }

    /// `solve` at 0x1000, with lines 7 and 9 of `a.jl`, and then `bare` without lines.
    fn dump() -> Vec<u8> {
        let line = |offset: u64, line: u32, file: &[u8]| {
            [&(0x1040 + offset).to_ne_bytes()[..], &line.to_ne_bytes(), &[0; 4], file, &[0]].concat()
        };
        let header = [MAGIC, 1, 40, 62, 0, 7, 0, 0, 0, 0].map(u32::to_ne_bytes).concat();
        let lines = record(DEBUG_INFO, &[0x1000, 2], &[line(0, 7, b"a.jl"), line(8, 9, SAME_FILE)].concat());
        let solve = record(CODE_LOAD, &[7, 0x1000, 0x1000, 16, 0], b"solve\0code");
        let bare = record(CODE_LOAD, &[7, 0x2000, 0x2000, 16, 1], b"bare\0");
        [header, lines, solve, record(77, &[1], b""), bare].concat()
    }

    #[test]
    fn functions_and_lines_are_the_same_wherever_the_writer_has_got_to() {
        let dump = dump();
        for cut in 0..dump.len() {
            let mut parser = Parser::default();
            let first = parser.parse(&dump[..cut]);
            let second = parser.parse(&dump[first.consumed..]);
            assert_eq!((first.consumed + second.consumed, first.damaged + second.damaged), (dump.len(), 0));
            let [solve, bare] = &[first.functions, second.functions].concat()[..] else { panic!("at {cut}") };
            assert_eq!([7, 8].map(|offset| solve.chain(offset)[1].line), [7, 9]);
            assert_eq!((&*solve.chain(9)[1].file, bare.code.clone()), ("a.jl", 0x2000..0x2010));
        }
    }

    #[test]
    fn no_changed_byte_causes_a_panic_and_another_kind_of_file_is_counted() {
        for (at, byte) in (0..dump().len()).flat_map(|at| [(at, 0), (at, 0xff)]) {
            let mut dump = dump();
            dump[at] = byte;
            assert!(Parser::default().parse(&dump).functions.len() <= 2);
        }
        assert_eq!(Parser::default().parse(&[b'x'; 100]).damaged, 1);
    }
}
