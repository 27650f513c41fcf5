//! Writes small files of perf's, as `perf.data-file-format.txt` and `perf_event_open(2)` lay them out.

use std::io::Write;

pub const IN_KERNEL: u16 = 1;
pub const IN_PROGRAM: u16 = 2;

/// IP, TID, TIME, CALLCHAIN, ID and PERIOD.
const FIELDS: u64 = 0x167;

/// With READ too, which gives the ids and totals of the whole group.
const GROUP_FIELDS: u64 = FIELDS | 0x10;

/// The name, type and number of each event, whose id is its position. Only the last has `GROUP_FIELDS`.
const EVENTS: [(&str, u64, u64); 3] = [("cpu-clock:ppp", 1, 0), ("page-faults", 1, 2), ("cycles:u", 0, 0)];

const KERNEL_MARKER: u64 = -128i64 as u64;
const USER_MARKER: u64 = -512i64 as u64;

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

fn padded(text: &str) -> Vec<u8> {
    let mut padded = text.as_bytes().to_vec();
    padded.resize((text.len() + 1).next_multiple_of(8), 0);
    padded
}

fn counted(text: &str) -> Vec<u8> {
    [&(padded(text).len() as u32).to_le_bytes()[..], &padded(text)].concat()
}

pub fn record(kind: u32, flags: u16, body: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &flags.to_le_bytes(), &(body.len() as u16 + 8).to_le_bytes(), body].concat()
}

fn attributes(position: usize) -> Vec<u8> {
    let (_, kind, number) = EVENTS[position];
    let fields = if position == 2 { GROUP_FIELDS } else { FIELDS };
    bytes(&[kind | 64 << 32, number, 1_000_000, fields, 0b1100, 1 << 18, 0, 0])
}

/// The host, and the events' names.
fn features() -> [(u64, Vec<u8>); 2] {
    let named = |position: usize| [attributes(position), vec![0; 4], counted(EVENTS[position].0)].concat();
    [(3, counted("node7")), (12, [bytes(&[pair(3, 64)]), named(0), named(1), named(2)].concat())]
}

/// Times are milliseconds, and each process has one thread.
#[derive(Default)]
pub struct PerfFile {
    pub records: Vec<u8>,
}

impl PerfFile {
    fn news(&mut self, kind: u32, flags: u16, time: u64, pid: u32, body: &[u8]) -> &mut Self {
        let trailer = bytes(&[pair(pid, pid), time * 1_000_000, 0]);
        self.records.extend(record(kind, flags, &[body, &trailer].concat()));
        self
    }

    pub fn exec(&mut self, time: u64, pid: u32, name: &str) -> &mut Self {
        self.news(3, 1 << 13, time, pid, &[bytes(&[pair(pid, pid)]), padded(name)].concat())
    }

    pub fn fork(&mut self, time: u64, pid: u32, parent: u32) -> &mut Self {
        self.news(7, 0, time, pid, &bytes(&[pair(pid, parent), pair(pid, parent), time * 1_000_000]))
    }

    /// A page from the start of the file.
    pub fn map(&mut self, time: u64, pid: u32, start: u64, path: &str) -> &mut Self {
        let fields = bytes(&[pair(pid, pid), start, 0x1000, 0, 0, 0, 0, 5]);
        self.news(10, IN_PROGRAM, time, pid, &[fields, padded(path)].concat())
    }

    /// `chain` is innermost first, and may start in the kernel. The sample counts a million.
    pub fn sample(&mut self, event: u64, time: u64, pid: u32, chain: &[u64]) -> &mut Self {
        self.sample_with(&[], event, time, pid, chain)
    }

    /// A sample of cycles, which has the totals of cycles and of page faults.
    pub fn group_sample(
        &mut self,
        time: u64,
        pid: u32,
        chain: &[u64],
        [cycles, faults]: [u64; 2],
    ) -> &mut Self {
        self.sample_with(&[2, cycles, 2, faults, 1], 2, time, pid, chain)
    }

    fn sample_with(&mut self, counters: &[u64], event: u64, time: u64, pid: u32, chain: &[u64]) -> &mut Self {
        let (kernel, user) = chain.split_at(chain.partition_point(|address| address >> 63 == 1));
        let marked = [&[KERNEL_MARKER], kernel, &[USER_MARKER], user].concat();
        let fixed = [chain[0], pair(pid, pid), time * 1_000_000, event, 1_000_000];
        let body = bytes(&[&fixed, counters, &[marked.len() as u64], &marked].concat());
        self.records.extend(record(9, if kernel.is_empty() { IN_PROGRAM } else { IN_KERNEL }, &body));
        self
    }

    pub fn lost(&mut self, samples: u64) -> &mut Self {
        self.news(2, 0, 0, 0, &bytes(&[0, samples]))
    }

    pub fn round(&mut self) -> &mut Self {
        self.records.extend(record(68, 0, &[]));
        self
    }

    /// The same records as `perf record -z` packs them, in pieces of a few bytes. Newer perfs add each piece's size.
    pub fn packed(&self, has_sizes: bool) -> Self {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.write_all(&self.records).and_then(|()| encoder.flush()).unwrap();
        let piece = |piece: &[u8]| match has_sizes {
            true => record(83, 0, &[&bytes(&[piece.len() as u64]), piece, &[0; 3]].concat()),
            false => record(81, 0, piece),
        };
        Self { records: encoder.get_ref().chunks(61).flat_map(piece).collect() }
    }

    pub fn as_file(&self) -> Vec<u8> {
        let (ids_at, events_at, data_at) = (104, 128, 128 + 3 * 80);
        let size = self.records.len() as u64;
        let header = bytes(&[104, 80, events_at, 3 * 80, data_at, size, 0, 0, 1 << 3 | 1 << 12, 0, 0, 0]);
        let events =
            (0..3).flat_map(|at| [attributes(at), bytes(&[ids_at + 8 * at as u64, 8])].concat()).collect();
        let [(_, host), (_, names)] = features();
        let (host_at, [host_bytes, name_bytes]) =
            (data_at + size + 32, [&host, &names].map(|it| it.len() as u64));
        let sections = bytes(&[host_at, host_bytes, host_at + host_bytes, name_bytes]);
        [b"PERFILE2".to_vec(), header, bytes(&[0, 1, 2]), events, self.records.clone(), sections, host, names]
            .concat()
    }

    pub fn as_stream(&self) -> Vec<u8> {
        let events =
            (0..3).flat_map(|at| record(64, 0, &[attributes(at), bytes(&[at as u64])].concat())).collect();
        let features =
            features().map(|(number, body)| record(80, 0, &[bytes(&[number]), body].concat())).concat();
        [b"PERFILE2".to_vec(), bytes(&[16]), events, features, self.records.clone()].concat()
    }

    /// A shell forks a child, which executes another program. No binary exists. The second round has a sample that
    /// is newer than a mapping in the third.
    pub fn shell_and_child() -> Self {
        let mut file = Self::default();
        file.exec(1, 7, "sh").map(1, 7, 0x1000, "/gone/sh").sample(0, 10, 7, &[0x1010, 0x1021]).round();
        file.fork(11, 8, 7).sample(0, 12, 8, &[0x1030, 0x1021]).sample(0, 20, 8, &[0x1010, 0x1041]).round();
        file.exec(14, 8, "app").map(15, 8, 0x1000, "/gone/app").lost(5);
        file.sample(1, 21, 8, &[0xffff_ffff_8100_0100, 0x1050, 0x1041, 0xdead]);
        file.group_sample(22, 8, &[0x1060, 0x1041], [300, 4])
            .group_sample(23, 8, &[0x1070, 0x1041], [500, 4])
            .round();
        file
    }
}
