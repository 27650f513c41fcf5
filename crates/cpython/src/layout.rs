//! Where each version of CPython has the fields that are read, on 64-bit Linux.
//!
//! From 3.13 on an interpreter publishes most of that at the start of its runtime's state. The rest is taken from
//! the headers, to which `tests/cli/sampling/python.rs` holds every number here.

use core::ops::RangeInclusive;

/// The versions of Python 3 that can be read.
pub const MINOR_VERSIONS: RangeInclusive<u8> = 9..=15;

/// How many words of the published offsets are read. Every version's runtime state is far larger.
pub(crate) const PUBLISHED_WORDS: usize = 96;

const COOKIE: u64 = u64::from_le_bytes(*b"xdebugpy");

/// No field that is read lies further into its structure.
const LARGEST_OFFSET: u64 = 1 << 20;

/// Offsets in bytes. A field that a version lacks is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub minor: u8,
    pub is_free_threaded: bool,

    pub(crate) first_interpreter: u64,
    pub(crate) next_interpreter: u64,
    pub(crate) first_thread: u64,
    pub(crate) next_thread: u64,
    /// The thread's `pthread_t`.
    pub(crate) thread_handle: u64,
    /// The kernel's id of the thread.
    pub(crate) thread_id: u64,
    /// The innermost frame. In 3.11 and 3.12 it is the record of the evaluator's innermost call, which has the frame.
    pub(crate) thread_frame: u64,
    pub(crate) call_frame: u64,
    pub(crate) call_caller: u64,

    pub(crate) frame_caller: u64,
    pub(crate) frame_code: u64,
    pub(crate) frame_instruction: u64,
    /// The byte that tells where native code has called the evaluator.
    pub(crate) frame_entry_mark: u64,
    pub(crate) frame_locals: u64,
    /// Which of the code's copies of its bytecode the frame runs.
    pub(crate) frame_copy: u64,

    /// The qualified name, from 3.11 on.
    pub(crate) code_name: u64,
    pub(crate) code_file: u64,
    pub(crate) code_first_line: u64,
    pub(crate) code_lines: u64,
    /// The bytecode itself, or before 3.11 the object that has it.
    pub(crate) code_bytecode: u64,
    pub(crate) code_copies: u64,

    pub(crate) object_type: u64,
    pub(crate) object_length: u64,
    pub(crate) bytes_data: u64,
    pub(crate) text_state: u64,
    pub(crate) ascii_data: u64,
    pub(crate) wide_data: u64,
    pub(crate) type_name: u64,
    pub(crate) type_flags: u64,
    pub(crate) type_shared_keys: u64,
    pub(crate) dict_keys: u64,
    pub(crate) dict_values: u64,
}

/// At which word each group of `_Py_DebugOffsets` starts that has moved between versions.
struct Groups {
    thread: usize,
    /// Later fields of the thread's group have moved within it.
    thread_handle: usize,
    frame: usize,
    code: usize,
    object: usize,
    dict: usize,
    bytes: usize,
}

impl Layout {
    pub fn has_qualified_names(&self) -> bool {
        self.minor >= 11
    }

    /// For the versions that publish nothing.
    pub(crate) fn tabled(minor: u8) -> Option<Self> {
        let python_3_9 = Self {
            minor,
            first_interpreter: 32,
            first_thread: 8,
            next_thread: 8,
            thread_handle: 176,
            thread_frame: 24,
            frame_caller: 24,
            frame_code: 32,
            frame_instruction: 104,
            frame_locals: 360,
            code_name: 112,
            code_file: 104,
            code_first_line: 40,
            code_lines: 120,
            code_bytecode: 48,
            object_type: 8,
            object_length: 16,
            bytes_data: 32,
            text_state: 32,
            ascii_data: 48,
            wide_data: 72,
            type_name: 24,
            type_flags: 168,
            type_shared_keys: 864,
            dict_keys: 32,
            dict_values: 40,
            ..Self::default()
        };
        let python_3_10 =
            Self { frame_instruction: 96, frame_locals: 352, type_shared_keys: 872, ..python_3_9 };
        let python_3_11 = Self {
            first_interpreter: 40,
            first_thread: 16,
            thread_handle: 152,
            thread_id: 160,
            thread_frame: 56,
            call_frame: 8,
            call_caller: 16,
            frame_caller: 48,
            frame_instruction: 56,
            frame_entry_mark: 68,
            frame_locals: 72,
            code_name: 128,
            code_file: 112,
            code_first_line: 72,
            code_lines: 136,
            code_bytecode: 184,
            ..python_3_10
        };
        let python_3_12 = Self {
            first_thread: 72,
            thread_handle: 136,
            thread_id: 144,
            call_frame: 0,
            call_caller: 8,
            frame_caller: 8,
            frame_code: 0,
            frame_entry_mark: 70,
            code_first_line: 68,
            code_bytecode: 192,
            ascii_data: 40,
            wide_data: 56,
            type_shared_keys: 880,
            ..python_3_11
        };
        [python_3_9, python_3_10, python_3_11, python_3_12].into_iter().nth(minor.checked_sub(9)?.into())
    }

    /// `words` are the start of the runtime's state. `None` unless they are of a release that is known.
    pub fn published(words: &[u64; PUBLISHED_WORDS]) -> Option<Self> {
        let (minor, is_free_threaded) = ((words[1] >> 16) as u8, words[2] != 0);
        // Before its first release candidate, a version may still move the groups.
        let is_settled = words[1] >> 4 & 0xf >= 0xc;
        if words[0] != COOKIE || !is_settled || words[3..].iter().take(64).any(|&word| word > LARGEST_OFFSET)
        {
            return None;
        }
        let Groups { thread, thread_handle, frame, code, object, dict, bytes } = match minor {
            13 if !is_free_threaded => {
                Groups { thread: 19, thread_handle: 24, frame: 28, code: 34, object: 44, dict: 56, bytes: 64 }
            }
            14 => {
                Groups { thread: 22, thread_handle: 27, frame: 31, code: 39, object: 50, dict: 66, bytes: 74 }
            }
            15 => {
                Groups { thread: 22, thread_handle: 30, frame: 39, code: 47, object: 58, dict: 78, bytes: 86 }
            }
            _ => return None,
        };
        let at = |word: usize| words[word].min(LARGEST_OFFSET);
        let (of_type, text) = (object + 2, bytes + 3);
        let if_free_threaded = |offset: u64| if is_free_threaded { offset } else { 0 };
        Some(Self {
            minor,
            is_free_threaded,
            first_interpreter: at(5),
            next_interpreter: at(8),
            first_thread: at(9),
            next_thread: at(thread + 2),
            thread_frame: at(thread + 4),
            thread_handle: at(thread_handle),
            thread_id: at(thread_handle + 1),
            call_frame: 0,
            call_caller: 0,
            frame_caller: at(frame + 1),
            frame_code: at(frame + 2),
            frame_instruction: at(frame + 3),
            frame_locals: at(frame + 4),
            frame_entry_mark: at(frame + 5),
            frame_copy: if_free_threaded(at(frame + 7)),
            code_file: at(code + 1),
            code_name: at(code + 3),
            code_lines: at(code + 4),
            code_first_line: at(code + 5),
            code_bytecode: at(code + 9),
            code_copies: if_free_threaded(at(code + 10)),
            object_type: at(object + 1),
            object_length: at(bytes + 1),
            bytes_data: at(bytes + 2),
            text_state: at(text + 1),
            ascii_data: at(text + 3),
            wide_data: at(text + 3) + 16,
            type_name: at(of_type + 1),
            type_flags: at(of_type + 3),
            type_shared_keys: if minor >= 15 { at(of_type + 7) } else { 880 + if_free_threaded(16) },
            dict_keys: at(dict + 1),
            dict_values: at(dict + 2),
        })
    }
}

#[test]
fn offsets_count_only_with_the_cookie_and_a_known_release() {
    let of = |cookie, version, offset| {
        let mut words = [offset; PUBLISHED_WORDS];
        words[..3].copy_from_slice(&[cookie, version, 0]);
        Layout::published(&words).map(|layout| layout.minor)
    };
    assert_eq!(of(COOKIE, 0x030e_02f0, 8), Some(14));
    let (beta, later) = (0x030f_00b1, 0x0310_00f0);
    assert_eq!([of(0, 0x030e_02f0, 8), of(COOKIE, beta, 8), of(COOKIE, later, 8)], [None; 3]);
    assert_eq!(of(COOKIE, 0x030e_02f0, u64::MAX), None);
}
