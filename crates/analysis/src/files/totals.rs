//! The exact totals of each file.

use std::cmp::Reverse;

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::*;

use crate::table::Table;

/// The calls on one path.
pub struct File {
    pub rank: Maybe<Rank>,
    pub path: StrId,
    pub kind: FileKind,
    totals: Vec<FileTotal>,
}

impl File {
    fn sum(&self, is_wanted: impl Fn(&FileTotal) -> bool, amount: fn(&FileTotal) -> u64) -> u64 {
        self.totals.iter().filter(|total| is_wanted(total)).map(amount).fold(0, u64::saturating_add)
    }

    pub fn calls(&self, operation: FileOperation) -> u64 {
        self.sum(|total| total.operation == operation, |total| total.calls)
    }

    pub fn bytes(&self, operation: FileOperation) -> u64 {
        self.sum(|total| total.operation == operation, |total| total.bytes)
    }

    fn time_in(&self, is_wanted: impl Fn(&FileTotal) -> bool) -> Nanos {
        self.sum(is_wanted, |total| total.duration.max(0) as u64).min(TIME_LIMIT as u64) as Nanos
    }

    pub fn time(&self) -> Nanos {
        self.time_in(|_| true)
    }
}

/// Each rank's files, the slowest first. `rank_of` may put all ranks together.
pub fn files(profile: &Profile, rank_of: impl Fn(TrackId) -> Maybe<Rank>) -> Vec<File> {
    let mut files: HashMap<_, File> = HashMap::default();
    for total in profile.file_totals.rows().filter(|total| profile.tracks.hidden[total.track] == 0) {
        let (rank, FileTotal { path, kind, .. }) = (rank_of(total.track), total);
        let new = File { rank, path, kind, totals: Vec::new() };
        files.entry((rank, path, kind)).or_insert(new).totals.push(total);
    }
    let mut files = Vec::from_iter(files.into_values());
    files
        .sort_by_cached_key(|file| (file.rank, Reverse(file.time()), &profile.strings[file.path], file.kind));
    files
}

pub fn table(profile: &Profile) -> RecordBatch {
    use FileOperation as Op;
    let time_in = |file: &File, operation| file.time_in(|total| total.operation == operation);
    Table::of(&files(profile, |track| profile.tracks.rank[track]))
        .int("rank", |file| file.rank)
        .text("path", |file| &profile.strings[file.path])
        .int("opens", |file| file.calls(Op::OPEN))
        .int("reads", |file| file.calls(Op::READ))
        .int("writes", |file| file.calls(Op::WRITE))
        .int("read_bytes", |file| file.bytes(Op::READ))
        .int("write_bytes", |file| file.bytes(Op::WRITE))
        .int("io_ns", File::time)
        .text("kind", |file| file.kind.name())
        .int("syncs", |file| file.calls(Op::SYNC))
        .int("metadata_calls", |file| file.calls(Op::METADATA))
        .int("read_ns", |file| time_in(file, Op::READ))
        .int("write_ns", |file| time_in(file, Op::WRITE))
        .int("sync_ns", |file| time_in(file, Op::SYNC))
        .finish()
}
