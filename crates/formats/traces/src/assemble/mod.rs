//! From the captures of a run's files to one profile.

mod asynchronous;
mod backward;
mod brackets;
mod device;
mod flows;
mod frames;
mod lanes;
mod messages;
mod named_devices;
mod own_rows;
mod ranks;
mod restore;
mod times;
mod tracks;

use std::collections::{BTreeMap, BTreeSet};

use perfloom_model::*;
use perfloom_team::Team;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::capture::{Capture, DISCARDED, ProcessRank};
use flows::{LooseEnd, SpanKey};
pub use frames::sampled_thread;
use times::EPOCH_SIZED;
use tracks::Place;
pub use tracks::number_after;

/// What the places of all captures depend on.
#[derive(Serialize, Deserialize)]
struct CaptureSummary {
    epoch: Option<Nanos>,
    /// The capture's first time, if that counts from some boot. Such times compare within a host.
    since_boot: Option<Nanos>,
    /// The origin that one of our exports states.
    stated: Option<Nanos>,
    host: Option<String>,
    /// The ranks that the capture states, its own first.
    ranks: Vec<u32>,
    /// How many of its processes are ranks of their own, and have no number.
    unnumbered: usize,
}

impl CaptureSummary {
    fn of(capture: &mut Capture) -> Self {
        let first = times::to_wall_clock(capture);
        let epoch = match &capture.restored {
            Some(restored) => restored.epoch_ns,
            None => first.filter(|&first| capture.base.is_some() || first >= EPOCH_SIZED),
        };
        capture.builder.frame.epoch_ns = epoch;
        let stated = capture.restored.as_ref().map(|restored| restored.zero);
        let since_boot = first.filter(|_| epoch.is_none() && stated.is_none());
        if capture.restored.is_none() {
            ranks::tell_apart(capture);
        }
        let of_processes = || capture.processes.iter().map(|process| process.rank);
        let number = |rank| if let ProcessRank::Stated(number) = rank { Some(number) } else { None };
        let ranks = capture.rank.into_iter().chain(of_processes().filter_map(number)).collect();
        let unnumbered = of_processes().filter(|&rank| rank == ProcessRank::Unnumbered).count();
        Self { epoch, since_boot, stated, host: capture.host.clone(), ranks, unnumbered }
    }
}

/// The place of each capture, and whether their times compare.
fn places(summaries: &[CaptureSummary]) -> (Vec<Place>, bool) {
    let mut origins: BTreeMap<&Option<String>, Nanos> = BTreeMap::new();
    for (host, first) in summaries.iter().filter_map(|summary| Some((&summary.host, summary.since_boot?))) {
        let origin = origins.entry(host).or_insert(first);
        *origin = first.min(*origin);
    }
    let stated_ranks: BTreeSet<u32> = summaries.iter().flat_map(|summary| summary.ranks.clone()).collect();
    let mut free = (0..).filter(|rank| !stated_ranks.contains(rank));
    let place = |summary: &CaptureSummary| {
        let new_ranks: Vec<Rank> = free.by_ref().take(summary.unnumbered).map(Rank).collect();
        let rank = summary.ranks.first().copied().map(Rank).or(new_ranks.first().copied());
        Place {
            origin: summary.stated.or(summary.epoch).or(origins.get(&summary.host).copied()).unwrap_or(0),
            rank: rank.or_else(|| free.next().map(Rank)).unwrap_or_default(),
            new_ranks,
        }
    };
    let timelines = origins.len() + usize::from(summaries.iter().any(|summary| summary.epoch.is_some()));
    (summaries.iter().map(place).collect(), timelines < 2)
}

/// Each rank of `team` brings its own captures. The first rank gets the profile, as flows may join any two.
pub fn run(mut captures: Vec<Capture>, team: &Team) -> Result<Profile, TooManyRows> {
    let summaries = team.concatenate(captures.par_iter_mut().map(CaptureSummary::of).collect());
    let (places, do_times_compare) = places(&summaries);
    let earlier = team.prefix_sum(captures.len() as u64);
    if let Some(first) = captures.first_mut().filter(|_| earlier == 0 && !do_times_compare) {
        let note =
            "some of these traces have no wall-clock time, so they are shown as starting with the others";
        first.builder.frame.notes.push(note.to_owned());
    }
    let own = captures.into_par_iter().zip(&places[earlier as usize..]);
    let parts = own.map(|(capture, place)| assemble_one(capture, place)).collect::<Result<_, _>>()?;
    flows::join(team.gather(parts))
}

fn assemble_one(mut capture: Capture, place: &Place) -> Result<(Profile, flows::Outstanding), TooManyRows> {
    let is_our_export = capture.restored.is_some();
    let last = times::count_from(&mut capture, place.origin);
    let closed = brackets::pair(&mut capture, last);
    if !is_our_export {
        ranks::number(&mut capture, &place.new_ranks);
        named_devices::classify(&mut capture);
        asynchronous::set_aside(&mut capture);
    }
    let streams = lanes::set_aside(&mut capture);
    let mut nested = lanes::nest(&mut capture, &streams);
    lanes::cut_overruns(&mut capture, &mut nested, &streams);
    device::link(&mut capture, &streams);
    backward::link(&mut capture, &nested, &streams);
    let mut outstanding = flows::resolve(&mut capture, &nested, &closed);
    let tracks = tracks::arrange(&mut capture, &nested, &streams, place);
    frames::sample(&mut capture, &nested, &tracks);
    let mut order: Vec<SpanId> = nested.concat();
    drop(nested);
    restore::connect(&mut capture);
    flows::add_messages(&mut capture.builder, &tracks, std::mem::take(&mut outstanding.between_processes));

    let Capture { mut builder, losses, source, message_ends, .. } = capture;
    let key_of = |span: SpanId| {
        let mut key = SpanKey::of(&builder.spans, span);
        (key.track != DISCARDED).then(|| {
            key.track = tracks[key.track.index()];
            key
        })
    };
    outstanding.message_ends = message_ends.into_iter().filter_map(|end| end.map(key_of)).collect();
    let on_track = |end: &mut LooseEnd| end.span.track = tracks[end.span.track.index()];
    outstanding.ends.iter_mut().for_each(on_track);
    if builder.spans.track.contains(&DISCARDED) {
        let new_ids = builder.drop_spans_of(DISCARDED);
        order = order.into_iter().filter_map(|span| new_ids.get(span)).collect();
    }
    for lane in builder.spans.track.iter_mut().chain(&mut builder.marks.track) {
        *lane = tracks[lane.index()];
    }
    builder.report(&source, &losses);
    let mut profile = builder.finish_from(&order)?;
    if is_our_export {
        upgrade::presentation(&mut profile)?;
    }
    Ok((profile, outstanding))
}
