//! A profile that lies in parts on the ranks of a [`Team`].
//!
//! Every rank has the tables that are declared to hold names. Of the others, which grow with the run, each
//! rank has the rows of a stretch of tracks, and the stretches follow each other in the order of the ranks.
//!
//! A row may refer to a span of another part, as a message does to its send. Such an id lies beyond the
//! part's own spans; see [`Numbering`]. So only code that is written for parts may follow those references.

mod borrowed;
mod numbering;
mod partners;

use perfloom_team::Team;

use crate::builder::Builder;
use crate::copy::{Destination, Filter, JOINED_BY_CONTENT};
use crate::ids::{Id, Maybe, TooManyRows};
use crate::profile::{Frame, Profile};
use crate::remap::{Mapping, Remap};
use crate::table::{Content, Table};
use crate::tables::for_each_table;
pub use numbering::Numbering;
pub use partners::WithPartners;

fn is_divided<T: Table>(_: &T) -> bool {
    T::CONTENT != Content::Names
}

/// Says in `map` that this rank's rows of `table` come after those of the earlier ranks.
/// It returns how many those are.
fn follow_earlier_ranks<T: Table>(table: &T, team: &Team, map: &mut Remap) -> u64 {
    let Some(target) = T::Id::TARGET else { return 0 };
    let counts = team.concatenate(vec![table.row_count()]);
    let earlier_rows = counts[..team.rank()].iter().sum();
    map.replace(target, Mapping::Rotated { by: earlier_rows, count: counts.iter().sum() });
    earlier_rows as u64
}

fn remapped<T: Table>(table: &T, map: &Remap) -> T {
    (0..table.row_count()).filter_map(|index| T::remap(table.row(index), map)).collect()
}

/// Copies all of `profiles` into one builder, and returns it with the new ids of the last one's rows.
fn copy_all(profiles: &[&Profile]) -> (Builder, Remap) {
    let mut destination = Destination::default();
    destination.builder.frame = profiles[0].frame.clone();
    let mut map = Remap::empty();
    for profile in profiles {
        map = destination.copy(profile, &Filter::everything(profile));
    }
    (destination.builder, map)
}

/// What [`Profile::join_names`] gives each rank.
pub struct JoinedNames {
    /// On the first rank, the names of all ranks, in a builder to which it may add.
    pub names: Option<Builder>,
    /// This rank's rows of the divided tables, with the ids of the joined names.
    pub rows: Profile,
    /// From the ids that this rank had to those of the joined names.
    pub map: Remap,
}

impl Profile {
    /// These names with the divided tables of `rows`, which must use their ids.
    pub fn with_rows_of(mut self, rows: Self) -> Self {
        macro_rules! take {
            ($table:ident) => {
                if is_divided(&rows.$table) {
                    self.$table = rows.$table;
                }
            };
        }
        for_each_table!(take);
        self
    }

    /// Only the divided tables, with the ids that `map` gives.
    fn remapped_rows(&self, map: &Remap) -> Self {
        let mut rows = Self::default();
        macro_rules! remap {
            ($table:ident) => {
                if is_divided(&self.$table) {
                    rows.$table = remapped(&self.$table, map);
                }
            };
        }
        for_each_table!(remap);
        rows
    }

    /// Makes parts of profiles that the ranks read apart. Their names are joined as merging joins them.
    pub fn join_names(self, team: &Team) -> Result<JoinedNames, TooManyRows> {
        let own_names = self.clone().with_rows_of(Self::default());
        own_names.check_rows_of_all_ranks(team, |content| content == Content::Names)?;
        let all_names = team.combine(own_names.clone(), |earlier, later| {
            let (joined, _) = copy_all(&[&earlier, &later]);
            joined.finish().expect("the rows of all ranks together were found to fit")
        });

        let mut map = Remap::unchanged();
        macro_rules! append_names {
            ($table:ident) => {
                if !is_divided(&self.$table) {
                    follow_earlier_ranks(&self.$table, team, &mut map);
                }
            };
        }
        for_each_table!(append_names);
        let (_, mut by_content) = copy_all(&[&all_names, &own_names]);
        for target in JOINED_BY_CONTENT {
            map.replace(target, by_content.replace(target, Mapping::Shifted(0)));
        }
        let names = team.is_first().then(|| copy_all(&[&all_names]).0);
        Ok(JoinedNames { names, rows: self.remapped_rows(&map), map })
    }

    /// Fails on every rank if the rows of all ranks together are too many for one of the tables whose
    /// content `is_counted`.
    fn check_rows_of_all_ranks(
        &self,
        team: &Team,
        is_counted: fn(Content) -> bool,
    ) -> Result<(), TooManyRows> {
        fn count<T: Table>(table: &T) -> (&'static str, Content, u64) {
            (T::NAME, T::CONTENT, table.row_count() as u64)
        }
        let mut tables = vec![("strings", Content::Names, self.strings.len() as u64)];
        macro_rules! count {
            ($table:ident) => {
                tables.push(count(&self.$table))
            };
        }
        for_each_table!(count);
        tables.retain(|&(_, content, _)| is_counted(content));

        let own_rows: Vec<u64> = tables.iter().map(|&(_, _, rows)| rows).collect();
        let all_rows = team.combine(own_rows, |earlier, later| {
            earlier.iter().zip(later).map(|(earlier, later)| earlier + later).collect()
        });
        tables.iter().zip(all_rows).try_for_each(|(&(name, ..), rows)| TooManyRows::check(name, rows))
    }

    /// What this rank adds to each table of the whole. Ids count in the whole, so it is only for writing.
    pub(crate) fn contribution(&self, team: &Team) -> Result<Self, TooManyRows> {
        self.check_rows_of_all_ranks(team, |content| content != Content::Names)?;
        let mut map = Remap::unchanged();
        let mut earlier_rows = 0;
        macro_rules! append_rows {
            ($table:ident) => {
                if is_divided(&self.$table) {
                    earlier_rows += follow_earlier_ranks(&self.$table, team, &mut map);
                }
            };
        }
        for_each_table!(append_rows);
        Ok(if team.is_first() {
            self.clone()
        } else if earlier_rows == 0 {
            Self::default().with_rows_of(self.clone())
        } else {
            self.remapped_rows(&map)
        })
    }

    /// Whether any row refers to a span of another part.
    pub(crate) fn refers_to_other_parts(&self) -> bool {
        let Self { messages, edges, attributes, .. } = self;
        let columns = [&messages.source, &messages.send_completed_in, &edges.source, &attributes.link];
        let mut spans = columns.into_iter().flat_map(|column| column.iter()).filter_map(|span| span.get());
        spans.any(|span| span.index() >= self.spans.len())
    }

    /// For a command that does not ask which span sent a message. Its parts can then be narrowed apart.
    pub fn forget_sending_spans(&mut self) {
        self.messages.source = vec![Maybe::none(); self.messages.len()].into();
        self.messages.send_completed_in = self.messages.source.clone();
    }

    /// Moves the rows of all parts into that of the first rank.
    pub(crate) fn gathered(self, team: &Team) -> Result<Self, TooManyRows> {
        let mut rows = self.contribution(team)?;
        let mut whole = self.with_rows_of(Self::default());
        macro_rules! gather {
            ($table:ident) => {
                if is_divided(&whole.$table) {
                    let parts = team.gather(vec![std::mem::take(&mut rows.$table)]);
                    whole.$table = parts.iter().flat_map(|part| part.rows()).collect();
                }
            };
        }
        for_each_table!(gather);
        Ok(whole)
    }
}

impl Frame {
    /// Joins the frames of two parts that were narrowed apart. Each ends its window with its own rows.
    pub fn join(mut self, later: Self) -> Self {
        self.window_ns = self.window_ns.max(later.window_ns);
        self.add_notes(&later.notes);
        self
    }

    /// Adds those of `notes` that it does not have yet.
    pub(crate) fn add_notes(&mut self, notes: &[String]) {
        let new_notes: Vec<String> =
            notes.iter().filter(|note| !self.notes.contains(note)).cloned().collect();
        self.notes.extend(new_notes);
    }
}
