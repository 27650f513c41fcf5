//! From the captures of a run's files to one profile.

mod backward;
mod brackets;
mod device;
mod flows;
mod frames;
mod lanes;
mod restore;
mod times;
mod tracks;

use std::collections::{BTreeMap, BTreeSet};

pub use device::Device;
pub use frames::{Frames, sampled_thread};
use perfloom_model::*;
use rayon::prelude::*;
pub use restore::Restored;
use serde::{Deserialize, Serialize};
pub use tracks::number_after;

use super::capture::{Capture, DISCARDED};
use flows::LooseEnd;
use times::EPOCH_SIZED;

/// Where a capture stands in its run.
struct Place {
    /// The time of the file that becomes its logged time 0.
    origin: Nanos,
    rank: Rank,
}

/// What the places of all captures depend on.
#[derive(Serialize, Deserialize)]
struct Head {
    epoch: Option<Nanos>,
    /// Its first time, if that counts from some boot. Such times compare within a host.
    since_boot: Option<Nanos>,
    /// The origin that one of our exports states.
    stated: Option<Nanos>,
    host: Option<String>,
    rank: Option<u32>,
}

impl Head {
    fn of(capture: &mut Capture) -> Self {
        let first = times::settle(capture);
        let epoch = match &capture.restored {
            Some(restored) => restored.epoch_ns,
            None => first.filter(|&first| capture.base.is_some() || first >= EPOCH_SIZED),
        };
        capture.builder.frame.epoch_ns = epoch;
        let stated = capture.restored.as_ref().map(|restored| restored.zero);
        let since_boot = first.filter(|_| epoch.is_none() && stated.is_none());
        Self { epoch, since_boot, stated, host: capture.host.clone(), rank: capture.rank }
    }
}

/// The place of each, and whether their times compare.
fn places(heads: &[Head]) -> (Vec<Place>, bool) {
    let mut origins: BTreeMap<&Option<String>, Nanos> = BTreeMap::new();
    for (host, first) in heads.iter().filter_map(|head| Some((&head.host, head.since_boot?))) {
        let origin = origins.entry(host).or_insert(first);
        *origin = first.min(*origin);
    }
    let told: BTreeSet<u32> = heads.iter().filter_map(|head| head.rank).collect();
    let mut free = (0..).filter(|rank| !told.contains(rank));
    let place = |head: &Head| Place {
        origin: head.stated.or(head.epoch).or(origins.get(&head.host).copied()).unwrap_or(0),
        rank: Rank(head.rank.or_else(|| free.next()).unwrap_or(0)),
    };
    let timelines = origins.len() + usize::from(heads.iter().any(|head| head.epoch.is_some()));
    (heads.iter().map(place).collect(), timelines < 2)
}

/// Each rank of `team` brings its own captures. The first gets the profile, as flows may join any two.
pub fn run(mut captures: Vec<Capture>, team: &Team) -> Profile {
    let heads = team.concatenate(captures.par_iter_mut().map(Head::of).collect());
    let (places, do_times_compare) = places(&heads);
    let (earlier, _) = team.offset(captures.len() as u64);
    if let Some(first) = captures.first_mut().filter(|_| earlier == 0 && !do_times_compare) {
        let note =
            "some of these traces have no wall-clock time, so they are shown as starting with the others";
        first.builder.frame.notes.push(note.to_owned());
    }
    let own = captures.into_par_iter().zip(&places[earlier as usize..]);
    flows::join(team.gather(own.map(|(capture, place)| one(capture, place)).collect()))
}

fn one(mut capture: Capture, place: &Place) -> (Profile, flows::Outstanding) {
    let last = times::count_from(&mut capture, place.origin);
    let closed = brackets::pair(&mut capture, last);
    let streams = lanes::set_aside(&mut capture);
    let nested = lanes::nest(&mut capture, &streams);
    device::link(&mut capture, &streams);
    backward::link(&mut capture, &nested, &streams);
    let mut outstanding = flows::resolve(&mut capture, &nested, &closed);
    let tracks = tracks::arrange(&mut capture, &nested, &streams, place);
    frames::sample(&mut capture, &nested, &tracks);
    let mut order: Vec<SpanId> = nested.concat();
    drop(nested);
    restore::connect(&mut capture);
    flows::add_messages(&mut capture.builder, &tracks, std::mem::take(&mut outstanding.between_processes));

    let Capture { mut builder, losses, source, .. } = capture;
    let on_track = |end: &mut LooseEnd| end.span.track = tracks[end.span.track.index()];
    outstanding.ends.iter_mut().for_each(on_track);
    drop_discarded(&mut builder, &mut order);
    for lane in builder.spans.track.iter_mut().chain(&mut builder.marks.track) {
        *lane = tracks[lane.index()];
    }
    builder.report(&source, &losses);
    (builder.finish_from(&order), outstanding)
}

/// Takes out the spans of the lane [`DISCARDED`], with all that refers to them.
fn drop_discarded(builder: &mut Builder, order: &mut Vec<SpanId>) {
    if !builder.spans.track.contains(&DISCARDED) {
        return;
    }
    let old = std::mem::take(&mut builder.spans);
    let kept: Vec<Maybe<SpanId>> = (0..old.len())
        .map(|row| {
            let is_kept = old.track[row] != DISCARDED;
            is_kept.then(|| builder.span(old.track[row], old.label[row], old.start[row], old.end[row])).into()
        })
        .collect();
    let new = |span: SpanId| kept[span.index()].get();
    *order = order.iter().copied().filter_map(new).collect();
    for (span, parent) in kept.iter().zip(old.parent) {
        if let Some((span, parent)) = span.get().zip(parent.get().and_then(new)) {
            builder.set_parent(span, parent);
        }
    }
    macro_rules! keep_rows {
        ($($table:ident by $owner:ident),*) => {$(
            let rows = std::mem::take(&mut builder.$table);
            for mut row in ids(0..rows.len()).map(|row| rows.get(row)) {
                if let Some(span) = new(row.$owner) {
                    row.$owner = span;
                    builder.$table.push(row);
                }
            }
        )*};
    }
    // No discarded span has waits, so the ids of those hold.
    keep_rows!(attributes by span, sizes by span, launches by span, messages by span, waits by span, edges by target);
    builder.edges.source.iter_mut().for_each(|source| *source = source.get().and_then(new).into());
}
