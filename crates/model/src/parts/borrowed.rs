//! Makes parts of profiles that were built side by side, each with some spans that it borrowed from the others.

use std::ops::Range;

use perfloom_team::Team;

use super::{Numbering, is_divided, remapped};
use crate::ids::{Id, SpanId, StrId, Target, TooManyRows, TrackId, ids};
use crate::profile::Profile;
use crate::remap::{Mapping, Remap};
use crate::strings::{Interner, Strings};
use crate::table::Table;
use crate::tables::for_each_table;

/// Adds `strings` to `all`, and returns their ids there.
fn intern_all(all: &mut Interner, strings: &Strings) -> Vec<StrId> {
    strings.iter().map(|(text, _)| all.intern(text)).collect()
}

/// The texts of all ranks, with the ids of this rank's among them.
fn joined_strings(own: &Strings, team: &Team) -> Result<(Strings, Mapping), TooManyRows> {
    let joined = team.combine(own.clone(), |earlier, later| {
        let mut both = Interner::default();
        [earlier, later].iter().for_each(|strings| drop(intern_all(&mut both, strings)));
        both.finish()
    });
    TooManyRows::check("strings", joined.len() as u64)?;
    let mut all = Interner::default();
    intern_all(&mut all, &joined);
    Ok((joined, Mapping::listing(intern_all(&mut all, own).into_iter().map(Some))))
}

impl Profile {
    /// The spans of a stretch of tracks.
    pub fn spans_of_tracks(&self, tracks: Range<TrackId>) -> Range<usize> {
        let first_of = |track: TrackId| self.spans.track.partition_point(|&other| other < track);
        first_of(tracks.start)..first_of(tracks.end)
    }

    /// Keeps only the `own` spans, and their rows in other tables. All ranks must have the same tracks and labels,
    /// and only own spans may have waits. Other names are taken from the first rank.
    ///
    /// `find_borrowed` gets a function from an own span to its id in the whole. It returns that id for each of
    /// the other spans, in order.
    pub fn into_part(
        mut self,
        own: Range<usize>,
        team: &Team,
        find_borrowed: impl FnOnce(&dyn Fn(SpanId) -> SpanId) -> Vec<SpanId>,
    ) -> Result<Self, TooManyRows> {
        let numbering = Numbering::of(own.len(), team)?;
        let borrowed = find_borrowed(&|span| numbering.in_whole(SpanId::new(span.index() - own.start)));
        let (before, after) = borrowed.split_at(own.start);
        let in_part = |&span: &SpanId| numbering.in_part(span);
        let new_ids = before.iter().map(in_part).chain(ids(0..own.len())).chain(after.iter().map(in_part));

        let (mut only_own, mut map) = (Remap::unchanged(), Remap::unchanged());
        only_own.replace(Target::SpanId, Mapping::Moved { rows: own.clone(), to: 0 });
        map.replace(Target::SpanId, Mapping::listing(new_ids.map(Some)));
        let (strings, string_ids) = joined_strings(&self.strings, team)?;
        map.replace(Target::StrId, string_ids);
        fn own_rows<T: Table>(table: &T, only_own: &Remap, map: &Remap) -> T {
            let kept = (0..table.row_count()).filter(|&index| only_own.get(T::Id::new(index)).is_some());
            let rows = kept.map(|index| table.row(index));
            rows.filter(|&row| T::remap(row, only_own).is_some())
                .filter_map(|row| T::remap(row, map))
                .collect()
        }
        macro_rules! remap {
            ($table:ident) => {
                self.$table = match is_divided(&self.$table) {
                    true => own_rows(&self.$table, &only_own, &map),
                    false => remapped(&self.$table, &map),
                }
            };
        }
        for_each_table!(remap);

        // A label gets its key from its spans, which a rank may have none of.
        let id_keys = team.combine(self.labels.id_key.to_vec(), |earlier, later| {
            earlier.into_iter().zip(later).map(|(one, other)| one.max(other)).collect()
        });
        let names = Self { strings: Strings::default(), ..self.clone() }.with_rows_of(Self::default());
        let mut part = Self { strings, ..team.broadcast(Some(names)) }.with_rows_of(self);
        part.labels.id_key = id_keys.into();
        Ok(part)
    }
}
