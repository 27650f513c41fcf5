//! The collective operations of each rank, summed by kind and communicator.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use perfloom_model::*;

use crate::table::Table;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group<'a> {
    rank: Maybe<Rank>,
    communicator: &'a str,
    kind: CollectiveKind,
}

#[derive(Default)]
struct Sums {
    count: u64,
    /// `None` if the size of no operation is known.
    bytes: Option<u64>,
    time: Nanos,
}

pub fn table(profile: &Profile) -> RecordBatch {
    let mut groups: BTreeMap<Group, Sums> = BTreeMap::new();
    for Collective { span, kind, communicator, bytes, .. } in profile.collectives.rows() {
        let Track { rank, hidden, .. } = profile.tracks.get(profile.spans.track[span]);
        if hidden != 0 {
            continue;
        }
        let group = Group { rank, communicator: &profile.strings[communicator], kind };
        let sums = groups.entry(group).or_default();
        let (start, end) = profile.placed(span);
        sums.count += 1;
        sums.time = sums.time.saturating_add(end - start);
        if let Some(bytes) = bytes.get() {
            sums.bytes = Some(sums.bytes.unwrap_or(0).saturating_add(bytes));
        }
    }
    let rows: Vec<(Group, Sums)> = groups.into_iter().collect();
    Table::of(&rows)
        .int("rank", |(group, _)| group.rank)
        .text("communicator", |(group, _)| group.communicator)
        .text("operation", |(group, _)| group.kind.name())
        .int("count", |(_, sums)| sums.count)
        .int("bytes", |(_, sums)| sums.bytes)
        .int("total_ns", |(_, sums)| sums.time)
        .finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::{Sketch, lines};

    #[test]
    fn a_wrapped_call_counts_once_also_after_a_trim() {
        let mut run =
            Sketch::of("t0: MPI_Barrier 0..30, PMPI_Barrier 5..25, MPI_Send 30..40; t1@1: MPI_Bcast 0..8");
        run.nest("PMPI_Barrier", "MPI_Barrier");
        let whole = run.finish();
        assert_eq!(lines(&table(&whole)), ["0,,barrier,1,,30", "1,,broadcast,1,,8"]);
        let trimmed = Selection { start: Some(10), ..Selection::default() }.apply(whole).unwrap();
        assert_eq!(lines(&table(&trimmed)), ["0,,barrier,1,,20"]);
    }
}
