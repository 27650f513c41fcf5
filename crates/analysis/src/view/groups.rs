//! The groups of tracks that viewers show a utilization for.

use std::collections::BTreeMap;
use std::ops::Range;

use perfloom_model::*;

use super::{Cells, TrackRows, busy};
use crate::memories::{live_bytes, running_totals};

#[derive(Clone)]
pub struct Group {
    pub name: StrId,
    pub kind: TrackKind,
    pub tracks: Vec<TrackId>,
}

/// `tracks` by group, in order of first appearance.
pub fn groups(profile: &Profile, tracks: impl IntoIterator<Item = TrackId>) -> Vec<Group> {
    let mut positions = BTreeMap::new();
    let mut groups: Vec<Group> = Vec::new();
    for track in tracks {
        let Track { group: name, kind, .. } = profile.tracks.get(track);
        let position = *positions.entry((name, kind)).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Group { name, kind, tracks: Vec::new() });
        }
        groups[position].tracks.push(track);
    }
    groups
}

impl Group {
    /// Per cell between `edges`, the time for which the group was wholly busy or its equivalent.
    /// Channels count as one, which is busy while any transfer is under way. `rows` is by track.
    pub fn busy_time(&self, profile: &Profile, rows: &[TrackRows], edges: &[Nanos]) -> Vec<f64> {
        let window: Range<Nanos> = edges[0]..edges[edges.len() - 1];
        let mut cells = Cells::new(edges);
        let members = self.tracks.iter().map(|track| &rows[track.index()]);
        if self.kind != TrackKind::CHANNEL {
            members.for_each(|rows| busy(profile, rows, &window, |start, end| cells.add(start, end, 1.0)));
            return cells.sums().into_iter().map(|sum| sum / self.tracks.len() as f64).collect();
        }
        let mut transfers = Vec::new();
        members.for_each(|rows| busy(profile, rows, &window, |start, end| transfers.push((start, end))));
        transfers.sort();
        let mut reached = window.start;
        for (start, end) in transfers {
            if end > reached {
                cells.add(start.max(reached), end, 1.0);
                reached = end;
            }
        }
        cells.sums()
    }

    /// For memories: the bytes held from each time on, and the room for them. A memory of no fixed
    /// size counts with its peak.
    pub fn bytes_held(&self, profile: &Profile) -> (Vec<(Nanos, f64)>, f64) {
        let (mut changes, mut room) = (Vec::new(), 0.0);
        for &track in &self.tracks {
            let (mut before, mut size) = (0, profile.tracks.capacity[track]);
            let levels = live_bytes(profile, track);
            for &(time, bytes) in &levels {
                changes.push((time.max(0), i128::from(bytes) - i128::from(before)));
                before = bytes;
                size = size.max(bytes);
            }
            room += if levels.is_empty() { 0.0 } else { size as f64 };
        }
        changes.sort_by_key(|&(time, _)| time);
        let levels = running_totals(&changes).map(|(time, held)| (time, held as f64));
        (levels.collect(), room)
    }
}
