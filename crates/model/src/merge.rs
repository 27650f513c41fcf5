//! Joins several profiles on one timeline.

use crate::codes::{ClockMethod, TrackKind};
use crate::copy::{Destination, Filter};
use crate::ids::TooManyRows;
use crate::profile::{Frame, Profile};
use crate::time::{Nanos, TIME_LIMIT};

/// Joins profiles on one timeline, whose zero is the earliest of their epochs.
/// A profile that has no epoch starts at zero.
pub fn merge(mut profiles: Vec<Profile>) -> Result<Profile, TooManyRows> {
    if profiles.len() == 1 {
        return Ok(profiles.remove(0));
    }
    let mut merged = Destination::default();
    let first_epoch = profiles.iter().filter_map(Profile::epoch_ns).min();
    merged.builder.frame.epoch_ns = first_epoch;
    merged.builder.frame.notes.extend(note_on_unrelated_runs(&profiles));
    let first_with_clocks = profiles.iter().find(|profile| !profile.clocks.is_empty());
    let first_host = first_with_clocks.and_then(anchoring_host).map(str::to_owned);
    let with_epochs = profiles.iter().filter(|profile| profile.epoch_ns().is_some()).count();

    for profile in profiles {
        let first_clock = merged.builder.clocks.len();
        merged.copy(&profile, &Filter::everything(&profile));
        add_frame(&mut merged.builder.frame, &profile.frame);

        let delay = profile.epoch_ns().zip(first_epoch).map_or(0, |(own, first)| own.saturating_sub(first));
        let trimmed = profile.frame.window_ns.map_or(0, |(start, _)| start);
        let moved = |time: Nanos| (time - trimmed).saturating_add(delay).clamp(-TIME_LIMIT, TIME_LIMIT);
        let is_placed_by_epoch = with_epochs > 1 && profile.epoch_ns().is_some();
        // One host has one wall clock. How well two hosts agree is not known.
        let shares_first_clock = first_clock == 0
            || first_host.as_deref().is_some_and(|host| anchoring_host(&profile) == Some(host));
        let clocks = &mut merged.builder.clocks;
        for clock in first_clock..clocks.len() {
            clocks.offset[clock] = moved(clocks.offset[clock]);
            clocks.origin[clock] = moved(clocks.origin[clock]);
            if is_placed_by_epoch && clocks.method[clock] == ClockMethod::AS_LOGGED {
                clocks.method[clock] = ClockMethod::WALL_CLOCK;
            }
            if !shares_first_clock {
                clocks.error[clock] = -1;
            }
        }
    }
    merged.builder.finish()
}

fn add_frame(merged: &mut Frame, added: &Frame) {
    if merged.no_causes.is_none() {
        merged.no_causes.clone_from(&added.no_causes);
    }
    for format in &added.formats {
        if !merged.formats.contains(format) {
            merged.formats.push(format.clone());
        }
    }
    merged.source_access = added.source_access.clone();
    merged.add_notes(&added.notes);
}

/// Clocks of one job's hosts and tools agree far better than this.
const UNRELATED_GAP: Nanos = 60_000_000_000;

/// A note if one profile began long after all earlier ones had ended.
fn note_on_unrelated_runs(profiles: &[Profile]) -> Option<String> {
    let mut anchored: Vec<_> =
        profiles.iter().filter_map(|profile| Some((profile.epoch_ns()?, profile))).collect();
    anchored.sort_by_key(|&(epoch, _)| epoch);
    let mut reached = anchored.first()?.0;
    anchored.into_iter().find_map(|(epoch, profile)| {
        let gap = epoch.saturating_sub(reached);
        reached = reached.max(epoch.saturating_add(profile.duration()));
        let (format, seconds) = (profile.frame.formats.join(" + "), gap / 1_000_000_000);
        (gap > UNRELATED_GAP).then(|| {
            format!("one input ({format}) began {seconds} s after the others ended; if it is another run, name each alone")
        })
    })
}

/// The host whose wall clock gave the profile's epoch, by the name that it has without its domain.
fn anchoring_host(profile: &Profile) -> Option<&str> {
    profile.epoch_ns()?;
    let host = profile.tracks.ids().find(|&track| profile.tracks.kind[track] == TrackKind::HOST)?;
    profile.track_name(host).split('.').next()
}
