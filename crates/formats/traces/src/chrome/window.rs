//! The part of a file that is in memory while it is scanned.

use std::io::Read;

use perfloom_input::stream::Stream;
use perfloom_model::limits::JSON_REPAIRS;

use super::json::{Fault, Scanner};

/// The window starts small enough for the processor's cache, and grows if threads share it.
const WINDOW_BYTES: usize = 1 << 18;
/// Threads wait for each other once a window, so it is large however few they are. It has room for
/// eight stretches; one thread appends them all, so more would gain nothing.
const SHARED_WINDOW_BYTES: usize = 8 << 20;
/// How far an event with a stray quote may reach.
const LONGEST_REPAIR: usize = 1 << 16;
/// This much searching by failed repairs does not count towards [`JSON_REPAIRS`].
const FREE_REPAIR_BYTES: u64 = 64 << 20;

pub struct Window {
    pub stream: Stream,
    /// The most that is held for one scan.
    longest: usize,
    /// The window's unread bytes lie from `at` to `end`.
    bytes: Vec<u8>,
    pub at: usize,
    end: usize,
    /// The position in the file of `bytes`.
    offset: u64,
    is_last: bool,
    /// The window was filled since threads last worked on it. They get one try, as damage wastes their work.
    pub is_fresh: bool,
    /// How many bytes failed repairs may have searched.
    searched_in_vain: u64,
    /// A repair was not tried, as those before it had searched too much.
    pub has_skipped_repair: bool,
}

impl Window {
    pub fn new(stream: Stream, longest: usize) -> Self {
        Self {
            stream,
            longest,
            bytes: Vec::new(),
            at: 0,
            end: 0,
            offset: 0,
            is_last: false,
            is_fresh: false,
            searched_in_vain: 0,
            has_skipped_repair: false,
        }
    }

    /// The position in the file of the next byte.
    pub fn position(&self) -> u64 {
        self.offset + self.at as u64
    }

    /// Passes over one byte, if there is one.
    pub fn skip_byte(&mut self) {
        self.at = self.end.min(self.at + 1);
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.at..self.end]
    }

    /// Holds at least `wanted` unread bytes afterwards, if the file has them.
    #[inline]
    pub fn hold(&mut self, wanted: usize) {
        if self.end - self.at < wanted && !self.is_last {
            self.refill(wanted);
        }
    }

    fn refill(&mut self, wanted: usize) {
        self.bytes.copy_within(self.at..self.end, 0);
        self.offset += self.at as u64;
        self.end -= self.at;
        self.at = 0;
        let is_shared = rayon::current_num_threads() > 1;
        let grown = if is_shared { (8 * self.bytes.len()).min(SHARED_WINDOW_BYTES) } else { 0 };
        self.bytes.resize(WINDOW_BYTES.max(grown).max(wanted), 0);
        self.is_fresh = is_shared;
        while self.end < self.bytes.len() && !self.is_last {
            // The stream's only error is an interruption. It keeps any other for `report`.
            let Ok(count) = self.stream.read(&mut self.bytes[self.end..]) else { continue };
            self.end += count;
            self.is_last = count == 0;
        }
    }

    /// Runs `scan` until it has had enough bytes, and moves on if it succeeds.
    #[inline]
    pub fn scan<T>(&mut self, mut scan: impl FnMut(&mut Scanner) -> Result<T, Fault>) -> Result<T, Fault> {
        loop {
            let held = self.unread().len();
            let mut scanner = Scanner::new(&self.bytes[self.at..self.end], false);
            match scan(&mut scanner) {
                Err(Fault::Short) if held >= self.longest => return Err(Fault::TooLong),
                Err(Fault::Short) if !self.is_last => self.hold(self.longest.min(2 * held + 1)),
                result => return result.inspect(|_| self.at += scanner.at),
            }
        }
    }

    pub fn scan_leniently<T>(
        &mut self,
        scan: impl FnOnce(&mut Scanner) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if self.searched_in_vain > FREE_REPAIR_BYTES + JSON_REPAIRS.most as u64 * self.position() {
            self.has_skipped_repair = true;
            return Err(Fault::Bad);
        }
        self.hold(LONGEST_REPAIR);
        let rest = &self.bytes[self.at..self.end];
        let length = rest.len().min(LONGEST_REPAIR);
        let mut scanner = Scanner::new(&rest[..length], true);
        let outcome = scan(&mut scanner);
        match outcome {
            Ok(_) => self.at += scanner.at,
            Err(_) => self.searched_in_vain += length as u64,
        }
        outcome
    }

    /// Moves to the next byte that is `wanted`.
    #[inline]
    pub fn seek(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        loop {
            self.hold(1);
            match *self.unread().first()? {
                byte if wanted(byte) => return Some(byte),
                _ => self.at += 1,
            }
        }
    }

    /// Moves past white space and commas. Some tracers leave commas out, and others add one.
    #[inline]
    pub fn next(&mut self) -> Option<u8> {
        self.seek(|byte| byte > b' ' && byte != b',')
    }
}

#[test]
fn a_value_may_be_as_long_as_the_limit_and_no_longer() {
    const LONGEST: usize = 9 << 20;
    let file = tempfile::NamedTempFile::new().unwrap();
    for (length, expected) in [(LONGEST, Ok(())), (LONGEST + 1, Err(Fault::TooLong))] {
        std::fs::write(&file, format!("\"{}\",", "x".repeat(length - 2))).unwrap();
        let mut window = Window::new(Stream::open(file.path(), &Default::default()).unwrap(), LONGEST);
        assert_eq!(window.scan(|scanner| scanner.value().map(drop)), expected);
    }
}
