//! What each rank sent to each other one: its messages, and the copies of a runtime that moves data itself.

use std::cmp::Reverse;

use foldhash::HashMap;
use perfloom_model::*;
use serde::Serialize;

/// How many of the heaviest pairs are listed.
const LISTED_PAIRS: usize = 12;

/// Where pairs must be summed, the matrix is first tried with this many blocks along a side.
const BLOCKS_PER_SIDE: usize = 256;

/// `from` and `to` are positions in the list of ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Flow {
    pub from: usize,
    pub to: usize,
    pub count: u64,
    pub bytes: u64,
}

/// A square of the matrix, by positions in the list of ranks.
#[derive(Clone, Copy)]
pub struct Square {
    pub from: usize,
    pub to: usize,
    pub side: usize,
}

impl Square {
    pub const WHOLE: Self = Self { from: 0, to: 0, side: usize::MAX };

    fn holds(self, flow: &Flow) -> bool {
        let is_within = |position: usize, first| position.checked_sub(first).is_some_and(|at| at < self.side);
        is_within(flow.from, self.from) && is_within(flow.to, self.to)
    }
}

/// A cell sums the pairs of a block with `step` ranks along each side, and is known by its first pair. The
/// cells are columns, in which `from` is the difference from the cell before, and `to` that from its own `from`.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    pub ranks: Vec<u32>,
    pub step: usize,
    pub from: Vec<usize>,
    pub to: Vec<i64>,
    pub count: Vec<u64>,
    pub bytes: Vec<u64>,
    pub heaviest: Vec<Flow>,
    pub pairs: usize,
    pub without_sender: u64,
    pub without_size: u64,
    pub collective_bytes: u64,
    pub share_not_kept: f64,
}

/// One message or copy. The sender may not be known, and nor may the size.
struct Transfer {
    from: Option<Rank>,
    to: Rank,
    bytes: Option<u64>,
}

fn channels_between_ranks(profile: &Profile) -> impl Iterator<Item = (TrackId, Rank, Rank)> {
    profile.shown_tracks().filter_map(|track| {
        let (from, to) = (profile.tracks.peer[track].get()?, profile.tracks.rank[track].get()?);
        (from != to).then_some((track, from, to))
    })
}

fn transfers(profile: &Profile) -> impl Iterator<Item = Transfer> {
    let rank_of = |clock: ClockId| profile.clocks.rank[clock];
    let messages = profile.messages.rows().map(move |message| Transfer {
        from: message.sender.get().map(rank_of),
        to: rank_of(profile.clock_of(message.span)),
        bytes: message.bytes.get(),
    });
    let copies = channels_between_ranks(profile).flat_map(move |(track, from, to)| {
        profile.spans_of(track).map(move |span| Transfer {
            from: Some(from),
            to,
            bytes: profile.size_of(span),
        })
    });
    messages.chain(copies)
}

/// Whether any rank is known to have sent anything to another.
pub fn exists(profile: &Profile) -> bool {
    transfers(profile).any(|transfer| transfer.from.is_some_and(|from| from != transfer.to))
}

/// The share of the run in which MPI calls were only counted. All threads have the same gaps.
fn share_not_kept(profile: &Profile) -> f64 {
    let Some(first) = profile.call_gaps.rows().next() else { return 0.0 };
    let gaps = profile.call_gaps.rows().take_while(|gap| gap.track == first.track);
    (gaps.map(|gap| (gap.end - gap.start) as f64).sum::<f64>() / profile.duration().max(1) as f64).min(1.0)
}

/// In order of sender and receiver.
fn in_blocks(flows: &[Flow], step: usize) -> Vec<Flow> {
    let mut blocks: HashMap<(usize, usize), Flow> = HashMap::default();
    for flow in flows {
        let (from, to) = (flow.from / step * step, flow.to / step * step);
        let block = blocks.entry((from, to)).or_insert(Flow { from, to, ..Flow::default() });
        block.count += flow.count;
        block.bytes = block.bytes.saturating_add(flow.bytes);
    }
    let mut blocks = Vec::from_iter(blocks.into_values());
    blocks.sort_unstable_by_key(|block| (block.from, block.to));
    blocks
}

/// The pairs within `square`, summed in blocks if there are more than `most_cells`. Steps are powers of two, so the
/// page can sum the cells further.
pub fn of(profile: &Profile, square: Square, most_cells: usize) -> Traffic {
    let (mut without_sender, mut without_size) = (0, 0);
    let mut by_ranks: HashMap<(Rank, Rank), (u64, u64)> = HashMap::default();
    for Transfer { from, to, bytes } in transfers(profile) {
        let Some(from) = from else {
            without_sender += 1;
            continue;
        };
        without_size += u64::from(bytes.is_none());
        let (count, sum) = by_ranks.entry((from, to)).or_default();
        *count += 1;
        *sum = sum.saturating_add(bytes.unwrap_or(0));
    }
    let mut ranks = profile.ranks();
    ranks.extend(by_ranks.keys().flat_map(|&(from, to)| [from, to]));
    ranks.sort_unstable();
    ranks.dedup();

    let position = |rank| ranks.partition_point(|&known| known < rank);
    let flow = |((from, to), (count, bytes))| Flow { from: position(from), to: position(to), count, bytes };
    let mut flows = Vec::from_iter(by_ranks.into_iter().map(flow).filter(|flow| square.holds(flow)));
    let (mut step, side) = (1, square.side.min(ranks.len()));
    if flows.len() > most_cells {
        step = side.div_ceil(BLOCKS_PER_SIDE).next_power_of_two();
    }
    let mut cells = in_blocks(&flows, step);
    while cells.len() > most_cells.max(1) {
        step *= 2;
        cells = in_blocks(&cells, step);
    }
    flows.sort_unstable_by_key(|flow| (Reverse((flow.bytes, flow.count)), flow.from, flow.to));

    let senders_before = std::iter::once(0).chain(cells.iter().map(|cell| cell.from));
    let collective_bytes = profile.collectives.rows().filter_map(|part| part.bytes.get());
    Traffic {
        step,
        from: cells.iter().zip(senders_before).map(|(cell, before)| cell.from - before).collect(),
        to: cells.iter().map(|cell| cell.to as i64 - cell.from as i64).collect(),
        count: cells.iter().map(|cell| cell.count).collect(),
        bytes: cells.iter().map(|cell| cell.bytes).collect(),
        pairs: flows.len(),
        heaviest: flows.into_iter().take(LISTED_PAIRS).collect(),
        ranks: ranks.iter().map(|rank| rank.0).collect(),
        without_sender,
        without_size,
        collective_bytes: collective_bytes.fold(0, u64::saturating_add),
        share_not_kept: share_not_kept(profile),
    }
}
