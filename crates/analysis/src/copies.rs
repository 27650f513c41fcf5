//! Bytes and bandwidth per channel.

use arrow_array::RecordBatch;
use foldhash::HashMap;
use perfloom_model::*;

use crate::running::{Intervals, covered, placed_interval};
use crate::table::Table;

pub struct Channel {
    /// The first of the tracks that share the channel's name.
    pub track: TrackId,
    pub count: u64,
    pub bytes: u64,
    /// The time in which at least one transfer was in flight.
    pub busy: Nanos,
}

impl Channel {
    pub fn bytes_per_second(&self) -> Option<f64> {
        (self.busy > 0).then(|| self.bytes as f64 * 1e9 / self.busy as f64)
    }
}

/// The channels, with the one that moved most bytes first.
pub fn channels(profile: &Profile) -> Vec<Channel> {
    let mut by_name: HashMap<_, (Channel, Intervals)> = HashMap::default();
    for Size { span, bytes } in
        profile.sizes.rows().filter(|size| profile.span_role(size.span) == Role::TRANSFER)
    {
        let track = profile.spans.track[span];
        if profile.tracks.hidden[track] == 0 {
            let new = || (Channel { track, count: 0, bytes: 0, busy: 0 }, Vec::new());
            // Every device and every rank has its own stream of one name.
            let stream = (profile.tracks.kind[track] == TrackKind::GPU_STREAM).then_some(track);
            let (channel, intervals) =
                by_name.entry((profile.tracks.name[track], stream)).or_insert_with(new);
            channel.count += 1;
            channel.bytes = channel.bytes.saturating_add(bytes);
            intervals.push(placed_interval(profile, span));
        }
    }
    let finish = |(channel, intervals)| Channel { busy: covered(intervals), ..channel };
    let mut channels: Vec<Channel> = by_name.into_values().map(finish).collect();
    channels.sort_by_key(|channel| (std::cmp::Reverse(channel.bytes), channel.track));
    channels
}

pub fn table(profile: &Profile) -> RecordBatch {
    let tracks = &profile.tracks;
    Table::of(&channels(profile))
        .text("channel", |row| profile.track_name(row.track))
        .int("from_rank", |row| Maybe::from(tracks.peer[row.track].get().or(tracks.rank[row.track].get())))
        .int("to_rank", |row| tracks.rank[row.track])
        .int("count", |row| row.count)
        .int("bytes", |row| row.bytes)
        .int("busy_ns", |row| row.busy)
        .float("bytes_per_second", Channel::bytes_per_second)
        .finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::{Sketch, lines};

    #[test]
    fn overlapping_copies_share_their_time() {
        let mut run = Sketch::of("c0: a 0..600, b 400..1000; c1: instant 5..5");
        run.size("a", 3).size("b", 4).size("instant", 1);
        assert_eq!(lines(&table(&run.finish())), ["c0,0,0,2,7,1000,7000000", "c1,0,0,1,1,0,"]);
    }
}
