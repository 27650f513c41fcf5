//! The memory of a Python 3.12 with one thread, made by hand, and what is read from it when it is whole and damaged.

use crate::snapshot::{self, Item};
use crate::{Interpreter, Memory, Reader, ThreadIdentity, Torn};

const BASE: u64 = 0x1000;
const HANDLE: u64 = 77;

#[derive(Clone)]
struct Process {
    bytes: Vec<u8>,
    interpreter: Interpreter,
    /// Innermost first.
    frames: Vec<u64>,
}

impl Memory for Vec<u8> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Torn> {
        let from = self.get(address.wrapping_sub(BASE) as usize..).and_then(|rest| rest.get(..into.len()));
        from.map(|from| into.copy_from_slice(from)).ok_or(Torn)
    }
}

impl Process {
    fn set(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[(address - BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Adds a structure that has these words at these offsets, and zeros elsewhere.
    fn add(&mut self, words: &[(u64, u64)]) -> u64 {
        let address = BASE + self.bytes.len() as u64;
        self.bytes.resize(self.bytes.len() + 208, 0);
        words.iter().for_each(|&(offset, word)| self.set(address + offset, &word.to_ne_bytes()));
        address
    }

    fn text(&mut self, text: &str) -> u64 {
        let layout = self.interpreter.layout;
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_ne_bytes).collect();
        let (state, offset, data) = match text.is_ascii() {
            true => (0b110_0100, layout.ascii_data, text.as_bytes()),
            false => (0b010_1000, layout.wide_data, &wide[..]),
        };
        let address =
            self.add(&[(layout.object_length, text.chars().count() as u64), (layout.text_state, state)]);
        self.set(address + offset, data);
        address
    }

    /// Each function starts on line 10 and is on line 12. `names` are outermost first.
    fn running(names: &[&str]) -> Self {
        let interpreter = Interpreter::at(BASE, 12, &mut Vec::new()).unwrap();
        let (layout, mut process) =
            (interpreter.layout, Self { bytes: Vec::new(), interpreter, frames: Vec::new() });
        let runtime = process.add(&[]);
        let type_name = process.add(&[(0, u64::from_ne_bytes(*b"code\0\0\0\0"))]);
        let (code_type, file) = (process.add(&[(layout.type_name, type_name)]), process.text("/job.py"));
        // Two instructions, each one line further.
        let lines = process.add(&[(layout.object_length, 6), (layout.bytes_data, 0xd8 | 0xd8 << 24)]);
        let mut frame = process.add(&[(layout.frame_entry_mark, 3)]);
        for name in names {
            let name = process.text(name);
            let code = process.add(&[
                (layout.object_type, code_type),
                (layout.object_length, 2),
                (layout.code_first_line, 10),
                (layout.code_name, name),
                (layout.code_file, file),
                (layout.code_lines, lines),
            ]);
            let instruction = code + layout.code_bytecode + 2;
            frame = process.add(&[
                (layout.frame_caller, frame),
                (layout.frame_code, code),
                (layout.frame_instruction, instruction),
            ]);
            process.frames.insert(0, frame);
        }
        let call = process.add(&[(layout.call_frame, frame)]);
        let thread = process.add(&[(layout.thread_handle, HANDLE), (layout.thread_frame, call)]);
        let first = process.add(&[(layout.first_thread, thread)]);
        process.set(runtime + layout.first_interpreter, &first.to_ne_bytes());
        process
    }

    fn snapshot(&mut self, room: usize) -> Vec<u8> {
        let (mut reader, mut out) = (Reader::new(&self.interpreter, &mut self.bytes), vec![0; room]);
        let state = reader.find_thread(ThreadIdentity::Handle(HANDLE), 0);
        let length = snapshot::write(&mut reader, state, &mut out);
        out[..length].to_vec()
    }

    /// The frames, and whether they are all.
    fn stack(&mut self, room: usize) -> Result<(Vec<String>, bool), Torn> {
        let mut frames = Vec::new();
        let is_whole = snapshot::read(&self.snapshot(room), |item| {
            if let Item::Frame { name, file, line, .. } = item {
                frames.push(format!("{} {}:{line}", String::from_utf8_lossy(name), file.escape_ascii()));
            }
        })?;
        Ok((frames, is_whole))
    }
}

#[test]
fn a_whole_chain_gives_names_and_lines_and_one_that_does_not_fit_keeps_its_inner_frames() {
    let (frames, is_whole) = Process::running(&["<module>", "Σ.step"]).stack(4096).unwrap();
    assert_eq!((frames.join(", "), is_whole), ("Σ.step /job.py:12, <module> /job.py:12".to_owned(), true));
    let (frames, is_whole) = Process::running(&["deep"; 500]).stack(4096).unwrap();
    assert!(!is_whole && (50..500).contains(&frames.len()), "{}", frames.len());
}

#[test]
fn an_impossible_chain_is_torn() {
    let whole = Process::running(&["a", "b", "c", "d"]);
    let (layout, frames) = (whole.interpreter.layout, &whole.frames);
    let damages = [
        ("a cycle", frames[3] + layout.frame_caller, frames[1]),
        ("an early end", frames[1] + layout.frame_caller, 0),
        ("a wild caller", frames[1] + layout.frame_caller, u64::MAX - 7),
        ("an object that is no code", frames[2] + layout.frame_code, frames[0]),
        ("an instruction outside its code", frames[0] + layout.frame_instruction, 8),
    ];
    for (what, address, word) in damages {
        let mut process = whole.clone();
        process.set(address, &word.to_ne_bytes());
        assert_eq!(process.stack(4096), Err(Torn), "{what}");
    }
}

#[test]
fn no_damage_to_one_word_keeps_the_walk_from_ending_with_a_snapshot() {
    let whole = Process::running(&["<module>", "Σ.step"]);
    for address in (BASE..BASE + whole.bytes.len() as u64).step_by(8) {
        for word in [0, 1, BASE, address & !0xf, whole.frames[0], 1 << 19, 1 << 63, u64::MAX] {
            let mut process = whole.clone();
            process.set(address, &word.to_ne_bytes());
            assert!(
                process.stack(4096).map_or(true, |(frames, _)| frames.len() <= 2),
                "{word:#x} at {address:#x}"
            );
        }
    }
}

#[test]
fn a_snapshot_that_is_cut_short_is_torn() {
    let snapshot = Process::running(&["<module>", "step"]).snapshot(4096);
    assert!((0..snapshot.len()).all(|length| snapshot::read(&snapshot[..length], |_| {}) == Err(Torn)));
}
