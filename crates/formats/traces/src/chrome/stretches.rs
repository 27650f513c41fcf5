//! The fast way through whole events, on one thread or on several.

use rayon::prelude::*;

use super::event::Event;
use super::json::Scanner;
use super::recorder::Recorder;

/// A shorter stretch does not repay the start of another recorder.
const STRETCH_BYTES: usize = 1 << 20;

/// Records the events at the start of `bytes`, up to the first that is cut or damaged. Returns their length.
pub fn record(bytes: &[u8], recorder: &mut Recorder) -> usize {
    record_while(bytes, recorder, |_| true)
}

fn record_while(bytes: &[u8], recorder: &mut Recorder, is_wanted: impl Fn(&Event) -> bool) -> usize {
    let (mut scanner, mut arguments) = (Scanner::new(bytes, false), Vec::new());
    let lists_arguments = recorder.capture.is_full;
    loop {
        let (done, mut event) = (scanner.at, Event::default());
        if scanner.peek() == Ok(b',') {
            scanner.at += 1;
        }
        arguments.clear();
        if event.scan(&mut scanner, lists_arguments.then_some(&mut arguments)).is_err() || !is_wanted(&event)
        {
            return done;
        }
        recorder.event(&event, lists_arguments.then_some(&arguments));
    }
}

/// The first position from `from` on that looks like the end of an event.
fn likely_end(bytes: &[u8], from: usize) -> Option<usize> {
    let is_before_event = |&end: &usize| {
        let (mut scanner, mut event) = (Scanner::new(&bytes[end..], false), Event::default());
        scanner.expect(b',').and_then(|()| event.scan(&mut scanner, None)).is_ok() && event.phase.is_present()
    };
    let near = bytes.get(from..)?;
    memchr::memchr_iter(b'}', &near[..near.len().min(1 << 14)])
        .map(|brace| from + brace + 1)
        .find(is_before_event)
}

/// As [`record`], with a thread for each stretch. Where a stretch begins is a guess, which counts only
/// if the one before it ends exactly there. The recorders that are returned must be appended to `recorder`.
pub fn record_in_parallel(bytes: &[u8], recorder: &mut Recorder) -> (usize, Vec<Recorder>) {
    let count = ((bytes.len() + STRETCH_BYTES / 2) / STRETCH_BYTES).min(rayon::current_num_threads());
    let mut starts: Vec<usize> =
        (1..count).filter_map(|at| likely_end(bytes, at * (bytes.len() / count))).collect();
    if starts.is_empty() || recorder.capture.restored.is_some() {
        return (record(bytes, recorder), Vec::new());
    }
    starts.push(bytes.len());
    let is_full = recorder.capture.is_full;
    // Metadata renames what came before, so it is left to the first recorder.
    let apart = |stretch: &[usize]| {
        let mut own = Recorder::for_stretch(is_full);
        let length =
            record_while(&bytes[stretch[0]..stretch[1]], &mut own, |event| event.phase.bytes != b"M");
        (length, own)
    };
    let (mut done, later): (usize, Vec<(usize, Recorder)>) =
        rayon::join(|| record(&bytes[..starts[0]], recorder), || starts.par_windows(2).map(apart).collect());
    let mut kept = Vec::new();
    for (start, (length, own)) in starts.into_iter().zip(later) {
        if done == start {
            kept.push(own);
            done += length;
        }
    }
    (done, kept)
}
