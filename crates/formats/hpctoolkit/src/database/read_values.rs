//! Reads `profile.db` and `trace.db`. `cct.db` holds the same values again, and is not needed.

use foldhash::HashMap;
use perfloom_model::vocabulary::entry;
use perfloom_model::*;
use rayon::prelude::*;

use super::layout::{INDEX_BYTES, VALUE_BYTES, section_of};
use super::read_meta::Meta;
use crate::bytes::Bytes;
use crate::identity::{Element, Identity, ThreadInfo, TrackTree};
use crate::sums::{NodeValue, own_costs};
use crate::trace::{self, Trace};

/// The relative error of a value, which is a sum of up to millions of doubles in an order that is not known.
const ROUNDING: f64 = 1e-11;

const LOST_VALUES: Defect = Defect {
    kind: "unreadable_profile",
    description: "the values of a thread are cut or damaged, and are left out",
};

const LOST_TRACE: Defect = Defect {
    kind: "unreadable_trace",
    description: "the trace of a thread is cut or damaged, and is left out",
};

fn array_of(file: &[u8]) -> Option<impl ExactSizeIterator<Item = Bytes<'_>>> {
    let mut header = section_of(file, 0)?;
    Bytes::at(file, header.le64()?)?.records(header.le32()?.into(), header.u8()?.into())
}

/// Returns the track of each profile that is a thread.
pub fn profiles(
    file: &[u8],
    meta: &Meta,
    builder: &mut Builder,
    losses: &mut Losses,
) -> Option<Vec<Option<TrackId>>> {
    let profiles: Vec<Bytes> = array_of(file)?.collect();
    // Profiles do not overlap. Twice the file leaves room for the others when one claims too much.
    let mut bytes_left = 2 * file.len();
    let fits = |&profile: &Bytes| {
        let Some(block) = Block::of(file, profile) else { return false };
        let Some(left) = bytes_left.checked_sub(block.size()) else { return false };
        bytes_left = left;
        true
    };
    let fitting: Vec<bool> = profiles.iter().map(fits).collect();
    let thread = |(at, &profile): (usize, &Bytes)| {
        let mut tail = Bytes::at(profile.0, 32)?;
        let tuple = tail.le64()?;
        let is_summary = at == 0 || tail.le32().is_some_and(|flags| flags & 1 != 0);
        if is_summary || tuple == 0 {
            return None;
        }
        let costs = if fitting[at] { costs(file, profile, &meta.thread_ids, meta) } else { None };
        Some((identity(file, tuple, meta), costs))
    };
    let threads: Vec<_> = profiles.par_iter().enumerate().map(thread).collect();
    let has_values =
        threads.iter().flatten().any(|(_, costs)| costs.as_ref().is_some_and(|costs| !costs.is_empty()));
    let mut tree = TrackTree::default();
    let mut add = |identity: Option<Identity>, costs: Option<Vec<NodeValue>>| {
        losses.add(LOST_VALUES, costs.is_none().into(), String::new);
        let info = ThreadInfo {
            identity: identity.unwrap_or_default(),
            program: meta.title.clone(),
            ..ThreadInfo::default()
        };
        let track = tree.add(builder, &info);
        for NodeValue { metric, node: id, value } in costs.into_iter().flatten() {
            let context =
                meta.nodes.get(&id).map_or_else(|| builder.entry(entry::UNKNOWN), |node| node.context);
            builder.costs.push(Cost { track, metric, context, value });
        }
        track
    };
    let tracks =
        threads.into_iter().map(|thread| thread.map(|(identity, costs)| add(identity, costs))).collect();
    // The database may have been written without per-thread values.
    let summary = profiles
        .first()
        .filter(|_| !has_values)
        .and_then(|&summary| costs(file, summary, &meta.summary_ids, meta));
    if summary.as_ref().is_some_and(|costs| !costs.is_empty()) {
        add(None, summary);
    }
    Some(tracks)
}

fn identity(file: &[u8], pointer: u64, meta: &Meta) -> Option<Identity> {
    let mut tuple = Bytes::at(file, pointer)?;
    let element = |mut bytes: Bytes| {
        let ([kind, _], flags, logical, physical) =
            (bytes.array()?, bytes.le16()?, bytes.le32()?, bytes.le64()?);
        let kind = meta.kinds.get(usize::from(kind)).cloned().unwrap_or_else(|| format!("KIND{kind}"));
        Some(Element {
            kind,
            value: if flags & 1 != 0 { physical } else { logical.into() },
            is_physical: flags & 1 != 0,
        })
    };
    let count = tuple.le64()? & 0xff;
    tuple.records(count, 16)?.map(element).collect::<Option<_>>().map(Identity)
}

/// The bytes of one profile's values, and of their index.
struct Block<'a> {
    values: &'a [u8],
    index: &'a [u8],
}

impl<'a> Block<'a> {
    fn of(file: &'a [u8], mut profile: Bytes) -> Option<Self> {
        let (value_count, values, context_count, index) =
            (profile.le64()?, profile.le64()?, profile.le64()? as u32, profile.le64()?);
        Some(Self {
            values: Bytes::at(file, values)?.take(value_count.checked_mul(VALUE_BYTES as u64)?)?,
            index: Bytes::at(file, index)?.take(u64::from(context_count) * INDEX_BYTES as u64)?,
        })
    }

    fn size(&self) -> usize {
        self.values.len() + self.index.len()
    }
}

fn costs(file: &[u8], profile: Bytes, ids: &HashMap<u16, MetricId>, meta: &Meta) -> Option<Vec<NodeValue>> {
    let block = Block::of(file, profile)?;
    let mut values = block.values.chunks_exact(VALUE_BYTES).map(Bytes);
    let index =
        block.index.chunks_exact(INDEX_BYTES).map(Bytes).map(|mut entry| entry.le32().zip(entry.le64()));
    let index: Vec<(u32, u64)> = index.chain([Some((0, values.len() as u64))]).collect::<Option<_>>()?;
    let mut sums = Vec::new();
    for pair in index.windows(2) {
        let ((id, start), (_, end)) = (pair[0], pair[1]);
        // Values of ids that the tree lacks are those of hidden instructions, which their lines include.
        let is_listed = id == 0 || meta.nodes.contains_key(&id);
        for _ in 0..end.checked_sub(start)? {
            let mut value = values.next()?;
            if let Some(&metric) = ids.get(&value.le16()?).filter(|_| is_listed) {
                sums.push(NodeValue { metric, node: id, value: f64::from_bits(value.le64()?) });
            }
        }
    }
    let parent = |metric: MetricId, id| {
        meta.nodes
            .get(&id)
            .filter(|node| node.is_lexical || meta.is_inclusive[metric.index()])
            .map(|node| node.parent)
    };
    Some(own_costs(sums.into_iter(), parent, ROUNDING))
}

pub fn traces(
    file: &[u8],
    meta: &Meta,
    tracks: &[Option<TrackId>],
    builder: &mut Builder,
    losses: &mut Losses,
) {
    let (mut strays, mut bytes_left) = (0, file.len());
    let mut line = |mut header: Bytes| {
        let (profile, start, end) = (header.le64()? as u32, header.le64()?, header.le64()?);
        let records = Bytes::at(file, start)?.records(end.checked_sub(start)? / 12, 12)?;
        // The traces of a sound file do not overlap, so their sizes add up to no more than the file's.
        bytes_left = bytes_left.checked_sub(12 * records.len())?;
        let count = records.len();
        let record = |mut bytes: Bytes| match (bytes.le64()?, bytes.le32()?) {
            (time, 0) => Some((time, Maybe::none())),
            (time, id) => Some((time, meta.nodes.get(&id)?.context.into())),
        };
        let mut trace: Trace = records.filter_map(record).collect();
        strays += (count - trace.len()) as u64;
        trace::tidy(&mut trace);
        let track = tracks.get(profile as usize).copied().flatten()?;
        Some((track, trace))
    };
    let lines: Vec<Option<(TrackId, Trace)>> =
        array_of(file).map_or(vec![None], |lines| lines.map(&mut line).collect());
    losses.add(LOST_TRACE, lines.iter().filter(|line| line.is_none()).count() as u64, String::new);
    strays += trace::add_all(builder, lines.into_iter().flatten().collect());
    losses.add(trace::STRAY_RECORD, strays, String::new);
}
