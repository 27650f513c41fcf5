//! The fast way through well-formed events: one thread scans a batch while another records the last.

use super::event::Event;
use super::json::{Member, Scanner};
use super::recorder::Recorder;

/// Long enough to repay a hand-over, and short enough to stay in the processor's cache.
const BATCH_BYTES: usize = 1 << 17;

#[derive(Default)]
struct Batch<'a> {
    events: Vec<Event<'a>>,
    /// For each event, where its arguments end in `arguments`. Empty if those are not listed.
    ends: Vec<usize>,
    arguments: Vec<Member<'a>>,
}

impl<'a> Batch<'a> {
    /// Leaves `scanner` after the last whole event. Returns whether more may follow at once.
    fn scan(&mut self, scanner: &mut Scanner<'a>, lists_arguments: bool) -> bool {
        self.events.clear();
        self.ends.clear();
        self.arguments.clear();
        let limit = scanner.at + BATCH_BYTES;
        while scanner.at < limit {
            let mut next = *scanner;
            next.at += usize::from(next.peek() == Ok(b','));
            let last = self.events.len();
            self.events.push(Event::default());
            if self.events[last].scan(&mut next, lists_arguments.then_some(&mut self.arguments)).is_err() {
                self.events.pop();
                return false;
            }
            self.ends.extend(lists_arguments.then_some(self.arguments.len()));
            scanner.at = next.at;
        }
        true
    }

    fn record(&self, recorder: &mut Recorder) {
        let mut start = 0;
        for (at, event) in self.events.iter().enumerate() {
            match self.ends.get(at).filter(|&&end| end > start) {
                Some(&end) => {
                    recorder.event(&Event { listed_args: Some(&self.arguments[start..end]), ..*event });
                    start = end;
                }
                None => recorder.event(event),
            }
        }
    }
}

/// Records the events at the start of `bytes`, up to the first that is cut or damaged. Returns their length.
pub fn record_whole_events(bytes: &[u8], recorder: &mut Recorder) -> usize {
    let (mut scanner, lists_arguments) = (Scanner::new(bytes, false), recorder.capture.is_full);
    let (mut scanned, mut next) = (Batch::default(), Batch::default());
    let mut has_more = scanned.scan(&mut scanner, lists_arguments);
    while has_more {
        // The first stays on this thread, and so keeps the recorder's tables in one cache.
        ((), has_more) =
            rayon::join(|| scanned.record(recorder), || next.scan(&mut scanner, lists_arguments));
        std::mem::swap(&mut scanned, &mut next);
    }
    scanned.record(recorder);
    scanner.at
}
