//! Walks a file, and finds its way back after damage.

use std::path::Path;

use perfloom_input::stream::Stream;
use perfloom_input::text::BYTE_ORDER_MARK;
use perfloom_input::{ReadError, ReadOptions};
use perfloom_model::limits;

use super::event::Event;
use super::json::{Fault, Scanner};
use super::recorder::Recorder;
use super::stretches;
use super::window::Window;
use crate::capture::Capture;
use crate::defects;

pub const FORMAT_NAME: &str = "Chrome trace";

/// So few unread bytes are taken for an event that the window's end has cut.
const CUT_EVENT_BYTES: usize = 1 << 16;

struct Reader {
    window: Window,
    recorder: Recorder,
}

pub fn read(path: &Path, options: &ReadOptions) -> Result<Vec<Capture>, ReadError> {
    let mut stream = Stream::open(path, &options.progress).map_err(ReadError::unreadable(path))?;
    if stream.compression.is_some() && rayon::current_num_threads() > 1 {
        stream = stream.with_read_ahead();
    }
    let window = Window::new(stream, limits::JSON_VALUE.most);
    let mut reader = Reader { window, recorder: Recorder::new(Capture::new(FORMAT_NAME, path, options)) };
    let mut captures = Vec::new();
    reader.window.hold(BYTE_ORDER_MARK.len());
    if reader.window.unread().starts_with(BYTE_ORDER_MARK.as_bytes()) {
        reader.window.at = BYTE_ORDER_MARK.len();
    }
    while let Some(opener) = reader.window.next() {
        // Files that were put end to end are traces of their own.
        if matches!(opener, b'[' | b'{') && !reader.recorder.capture.is_empty() {
            let next = Recorder::new(Capture::new(FORMAT_NAME, path, options));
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
    if reader.window.has_skipped_repair {
        reader.recorder.capture.losses.beyond(limits::JSON_REPAIRS);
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
    /// Reads an array of events, from after its opening bracket. Returns whether the array was closed.
    fn events(&mut self) -> bool {
        loop {
            let Self { window, recorder } = self;
            let (length, later) = match std::mem::take(&mut window.is_fresh) {
                true => stretches::record_in_parallel(window.unread(), recorder),
                false => (stretches::record(window.unread(), recorder), Vec::new()),
            };
            window.at += length;
            if !later.is_empty() {
                // Appending and reading on are each work for one thread.
                let append = || later.into_iter().for_each(|stretch| recorder.append(stretch));
                rayon::join(append, || window.hold(CUT_EVENT_BYTES));
            }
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
        let position = self.window.position().saturating_sub(1);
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
        let (losses, place) = (&mut self.recorder.capture.losses, || format!("first at byte {position}"));
        match fault {
            Fault::TooDeep => losses.beyond(limits::NESTING),
            Fault::TooLong => losses.beyond(limits::JSON_VALUE),
            Fault::Short if next.is_none() => losses.add(defects::CUT, 1, place),
            _ => losses.add(defects::BAD_RECORD, 1, place),
        }
    }

    /// Reads the file's outer object, from after its opening brace.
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
                self.window.skip_byte();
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
