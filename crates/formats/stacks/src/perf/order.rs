//! Putting records in order of time, so that a sample comes after the mappings that it lies in.
//!
//! perf empties the rings of the processors in turn, and marks the end of each round. No later record can be older
//! than the newest of the round before the last.

use std::collections::BTreeMap;

use perfloom_model::limits::PERF_QUEUE;

use super::records::Record;

/// About what a record takes in the queue besides its body.
const OVERHEAD_BYTES: usize = 96;

pub struct Queued {
    pub time: u64,
    kind: u32,
    flags: u16,
    body: Box<[u8]>,
}

impl Queued {
    pub fn record(&self) -> Record<'_> {
        Record { kind: self.kind, flags: self.flags, body: &self.body }
    }
}

#[derive(Default)]
pub struct Queue {
    /// By time, and then by position in the file.
    records: BTreeMap<(u64, u64), Queued>,
    count: u64,
    bytes: usize,
    newest: u64,
    newest_of_last_round: u64,
    /// No record up to this time is still to come.
    pub complete_until: u64,
}

impl Queue {
    pub fn push(&mut self, time: u64, Record { kind, flags, body }: Record) {
        self.records.insert((time, self.count), Queued { time, kind, flags, body: body.into() });
        self.count += 1;
        self.bytes += body.len() + OVERHEAD_BYTES;
        self.newest = self.newest.max(time);
    }

    pub fn end_round(&mut self) {
        self.complete_until = std::mem::replace(&mut self.newest_of_last_round, self.newest);
    }

    /// The oldest record, if its turn has come or the queue is full.
    pub fn pop(&mut self) -> Option<Queued> {
        let oldest = self.records.first_entry()?;
        let is_due = oldest.key().0 <= self.complete_until || self.bytes > PERF_QUEUE.most;
        let queued = is_due.then(|| oldest.remove())?;
        self.bytes -= queued.body.len() + OVERHEAD_BYTES;
        Some(queued)
    }
}

#[test]
fn a_record_waits_for_a_whole_round_unless_the_queue_is_full() {
    let (mut queue, record) = (Queue::default(), |body| Record { kind: 9, flags: 0, body });
    let mut round = |times: &[u64]| {
        times.iter().for_each(|&time| queue.push(time, record(&[])));
        queue.end_round();
        Vec::from_iter(std::iter::from_fn(|| queue.pop()).map(|queued| queued.time))
    };
    assert_eq!(
        [round(&[30, 10]), round(&[20, 50]), round(&[40, 60])],
        [vec![], vec![10, 20, 30], vec![40, 50]]
    );

    let large = vec![0; PERF_QUEUE.most];
    queue.push(70, record(&large));
    assert_eq!(queue.pop().map(|queued| queued.time), Some(60));
}
