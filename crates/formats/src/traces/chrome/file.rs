//! Walks a file through a window of its bytes, and finds its way back after damage.

use std::io::Read;
use std::path::Path;

use super::FORMAT;
use super::event::Event;
use super::json::{Fault, Scanner};
use super::recorder::Recorder;
use super::stretches::{self, STRETCH_BYTES};
use crate::stream::Stream;
use crate::text::BYTE_ORDER_MARK;
use crate::traces::capture::Capture;
use crate::traces::defects;
use crate::{ReadError, ReadOptions};

/// The window starts small enough for the processor's cache, and grows until each thread has a stretch.
const WINDOW_BYTES: usize = 1 << 18;
/// One thread appends all stretches, so more would gain nothing.
const MOST_STRETCHES: usize = 8;
const LONGEST_VALUE: usize = 1 << 30;
/// How far an event with a stray quote may reach.
const LONGEST_REPAIR: usize = 1 << 16;

struct Window {
    stream: Stream,
    /// Its unread bytes lie from `at` to `end`.
    bytes: Vec<u8>,
    at: usize,
    end: usize,
    /// The position in the file of `bytes`.
    offset: u64,
    is_last: bool,
    /// It was filled since threads last worked on it. They get one try, as damage wastes their work.
    is_fresh: bool,
}

impl Window {
    #[inline]
    fn unread(&self) -> &[u8] {
        &self.bytes[self.at..self.end]
    }

    /// Holds at least `wanted` unread bytes afterwards, if the file has them.
    #[inline]
    fn hold(&mut self, wanted: usize) {
        if self.end - self.at < wanted && !self.is_last {
            self.refill(wanted);
        }
    }

    fn refill(&mut self, wanted: usize) {
        self.bytes.copy_within(self.at..self.end, 0);
        (self.offset, self.at, self.end) = (self.offset + self.at as u64, 0, self.end - self.at);
        let threads = rayon::current_num_threads().min(MOST_STRETCHES);
        let grown = if threads > 1 { (2 * self.bytes.len()).min(threads * STRETCH_BYTES) } else { 0 };
        self.bytes.resize(WINDOW_BYTES.max(grown).max(wanted), 0);
        self.is_fresh = threads > 1;
        while self.end < self.bytes.len() && !self.is_last {
            // Its only error is an interruption. It keeps any other for `report`.
            let Ok(count) = self.stream.read(&mut self.bytes[self.end..]) else { continue };
            (self.end, self.is_last) = (self.end + count, count == 0);
        }
    }

    /// Runs `scan` until it has had enough bytes, and moves on if it succeeds.
    #[inline]
    fn scan<T>(&mut self, mut scan: impl FnMut(&mut Scanner) -> Result<T, Fault>) -> Result<T, Fault> {
        loop {
            let held = self.unread().len();
            let mut scanner = Scanner::new(&self.bytes[self.at..self.end], false);
            match scan(&mut scanner) {
                Err(Fault::Short) if held >= LONGEST_VALUE => return Err(Fault::Bad),
                Err(Fault::Short) if !self.is_last => self.hold(2 * held + 1),
                result => return result.inspect(|_| self.at += scanner.at),
            }
        }
    }

    fn scan_leniently<T>(&mut self, scan: impl FnOnce(&mut Scanner) -> Result<T, Fault>) -> Result<T, Fault> {
        self.hold(LONGEST_REPAIR);
        let rest = &self.bytes[self.at..self.end];
        let mut scanner = Scanner::new(&rest[..rest.len().min(LONGEST_REPAIR)], true);
        scan(&mut scanner).inspect(|_| self.at += scanner.at)
    }

    /// Moves to the next byte that is `wanted`.
    #[inline]
    fn seek(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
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
    fn next(&mut self) -> Option<u8> {
        self.seek(|byte| byte > b' ' && byte != b',')
    }
}

struct Reader {
    window: Window,
    recorder: Recorder,
}

pub fn read(path: &Path, options: &ReadOptions) -> Result<Vec<Capture>, ReadError> {
    let mut stream = Stream::open(path, &options.progress).map_err(ReadError::unreadable(path))?;
    if stream.is_compressed && rayon::current_num_threads() > 1 {
        stream = stream.with_read_ahead();
    }
    let window =
        Window { stream, bytes: Vec::new(), at: 0, end: 0, offset: 0, is_last: false, is_fresh: false };
    let mut reader = Reader { window, recorder: Recorder::new(Capture::new(FORMAT.name, path, options)) };
    let mut captures = Vec::new();
    reader.window.hold(BYTE_ORDER_MARK.len());
    if reader.window.unread().starts_with(BYTE_ORDER_MARK.as_bytes()) {
        reader.window.at = BYTE_ORDER_MARK.len();
    }
    while let Some(opener) = reader.window.next() {
        // Files that were put end to end are traces of their own.
        if matches!(opener, b'[' | b'{') && !reader.recorder.capture.is_empty() {
            let next = Recorder::new(Capture::new(FORMAT.name, path, options));
            captures.push(std::mem::replace(&mut reader.recorder, next).finish());
        }
        reader.window.at += 1;
        match opener {
            b'[' => drop(reader.events()),
            b'{' => reader.object(),
            _ => {
                reader.note_damage(Fault::Bad);
                reader.events();
            }
        }
    }
    reader.window.stream.report(&mut reader.recorder.capture.losses);
    captures.push(reader.recorder.finish());
    Ok(captures)
}

fn scan_event(scanner: &mut Scanner, recorder: &mut Recorder) -> Result<(), Fault> {
    let mut event = Event::default();
    event.scan(scanner, None)?;
    if !event.phase.is_present() && !event.time.is_present() && scanner.is_lenient {
        return Err(Fault::Bad);
    }
    recorder.event(&event, None);
    Ok(())
}

impl Reader {
    /// From after the opening bracket. Returns whether the array was closed.
    fn events(&mut self) -> bool {
        loop {
            let Self { window, recorder } = self;
            window.at += match std::mem::take(&mut window.is_fresh) {
                true => stretches::record_in_parallel(window.unread(), recorder),
                false => stretches::record(window.unread(), recorder),
            };
            match window.next() {
                None => return false,
                Some(b']') => {
                    window.at += 1;
                    return true;
                }
                Some(_) => {}
            }
            let Err(fault) = window.scan(|scanner| scan_event(scanner, recorder)) else { continue };
            match window.scan_leniently(|scanner| scan_event(scanner, recorder)) {
                Ok(()) => recorder.capture.losses.note(defects::REPAIRED_JSON),
                Err(_) => {
                    self.window.at += 1;
                    self.note_damage(fault);
                }
            }
        }
    }

    /// Counts the damage just before the window's position, and moves on to the next event.
    fn note_damage(&mut self, fault: Fault) {
        let position = (self.window.offset + self.window.at as u64).saturating_sub(1);
        let is_event = |scanner: &mut Scanner| {
            let mut event = Event::default();
            event.scan(scanner, None)?;
            scanner.at = 0;
            Ok(event.phase.is_present())
        };
        let mut next = self.window.seek(|byte| byte == b'{');
        while next.is_some() && self.window.scan(is_event) != Ok(true) {
            self.window.at += 1;
            next = self.window.seek(|byte| byte == b'{');
        }
        let defect = if fault == Fault::Short && next.is_none() { defects::CUT } else { defects::BAD_RECORD };
        self.recorder.capture.losses.add(defect, 1, || format!("first at byte {position}"));
    }

    /// From after the opening brace.
    fn object(&mut self) {
        while let Some(next) = self.window.next() {
            if next == b'}' {
                return self.window.at += 1;
            }
            let Self { window, recorder } = self;
            let member = window.scan(|scanner| Ok(scanner.key()?.text().into_owned())).and_then(|key| {
                if key == "traceEvents" {
                    return window.scan(|scanner| scanner.expect(b'[')).map(|()| true);
                }
                let mut take = |scanner: &mut Scanner| {
                    let value = scanner.value()?;
                    // A path with a stray quote would pass for a shorter one.
                    if !matches!(scanner.peek(), Ok(b',' | b'}') | Err(_)) {
                        return Err(Fault::Bad);
                    }
                    recorder.header(&key, value);
                    Ok(false)
                };
                window.scan(&mut take).or_else(|fault| window.scan_leniently(take).or(Err(fault)))
            });
            if let Err(fault) = member {
                self.window.at = self.window.end.min(self.window.at + 1);
                self.note_damage(fault);
            }
            let has_ended = match member {
                Ok(false) => false,
                Ok(true) => !self.events(),
                Err(_) if self.events() => false,
                Err(_) => return,
            };
            if has_ended {
                break;
            }
        }
        // Unlike an array, an object must be closed. Its base time may have been in what is missing.
        if !self.recorder.capture.losses.has(defects::CUT) {
            self.recorder.capture.losses.note(defects::CUT);
        }
    }
}
