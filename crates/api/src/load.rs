//! From inputs to a profile: reading, narrowing, and the warnings that are due.

use std::path::{Path, PathBuf};
use std::time::Instant;

use perfloom_analysis::{Analysis, Options, calls, printable, warnings};
use perfloom_input::{Progress, ReadError, ReadOptions};
use perfloom_model::{Detail, Profile, Selection};

use crate::found::STANDARD_INPUT;
use crate::front_end::FrontEnd;
use crate::inputs::Inputs;
use crate::tables::Tables;

/// What a command needs of its input.
#[derive(Clone, Copy)]
pub struct Needs {
    pub detail: Detail,
    /// The command shows only durations as logged, so a trim applies to each rank's own clock.
    pub as_logged: bool,
    /// The command runs for hours, in which a store may be overwritten.
    pub copies_stores: bool,
}

impl Needs {
    pub const EVERYTHING: Self = Self { detail: Detail::Full, as_logged: false, copies_stores: false };

    fn of_tables(tables: &[&Analysis]) -> Self {
        let is_full = tables.iter().any(|table| table.detail == Detail::Full);
        Self {
            detail: if is_full { Detail::Full } else { Detail::Times },
            as_logged: !tables.is_empty() && tables.iter().all(|table| table.as_logged),
            ..Self::EVERYTHING
        }
    }
}

/// All that are online, and not only those that this process may use: the job had its own share.
fn cores_of_this_machine() -> Option<u32> {
    // SAFETY: `sysconf` only reads a setting of the system.
    u32::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).ok()
}

/// Loads inputs in the way that the user asked for.
pub struct Loader<'a> {
    pub selection: Selection,
    pub options: Options,
    /// What readers are told. The loader adds what follows from the [`Needs`] and the selection.
    pub reading: ReadOptions,
    pub front_end: &'a dyn FrontEnd,
}

impl Loader<'_> {
    fn read_options(&self, needs: Needs) -> ReadOptions {
        // Aligning clocks takes every rank's messages, so only as-logged commands skip ranks.
        let may_skip_ranks = needs.as_logged && !self.selection.keep_other_ranks;
        ReadOptions {
            detail: needs.detail,
            only_ranks: self.selection.ranks.clone().filter(|_| may_skip_ranks),
            as_logged: needs.as_logged,
            copies_stores: needs.copies_stores,
            assumed_cores: self.reading.assumed_cores.or_else(cores_of_this_machine),
            progress: Progress::default(),
            ..self.reading.clone()
        }
    }

    /// The profile of `inputs`, or this rank's part of it.
    pub fn profile(&self, inputs: &Inputs, needs: Needs) -> Result<Profile, ReadError> {
        Ok(self.load(inputs, needs, false)?.profile)
    }

    /// Reads as much as the `wanted` tables need. Each has the same rows however many others are wanted.
    pub fn tables(&self, inputs: &Inputs, wanted: &[&Analysis]) -> Result<Tables, ReadError> {
        let has_as_logged_table = wanted.iter().any(|table| table.as_logged);
        self.load(inputs, Needs::of_tables(wanted), has_as_logged_table)
    }

    /// Reads for one table, and says why it will be empty if that is known.
    pub fn table(&self, inputs: &Inputs, table: &Analysis) -> Result<Tables, ReadError> {
        let tables = self.tables(inputs, &[table])?;
        let profile = &tables.profile;
        if let Some(reason) = profile.frame.no_causes.as_ref().filter(|_| table.needs_causes) {
            self.front_end.warn(&format!("this table is empty, because {}", printable(reason)));
        }
        if let Some(absence) = table.needs_costs.then(|| calls::absence(profile)).flatten() {
            self.front_end.warn(&printable(&absence));
        }
        if let Some(warning) =
            table.needs_mpi_calls.then(|| warnings::of_missing_mpi_calls(profile, inputs.team())).flatten()
        {
            self.front_end.warn(warning);
        }
        let lists_spans = ["spans", "names"].contains(&table.name);
        if let Some(warning) =
            lists_spans.then(|| warnings::of_missing_spans(profile, inputs.team())).flatten()
        {
            self.front_end.warn(warning);
        }
        Ok(tables)
    }

    fn load(&self, inputs: &Inputs, needs: Needs, has_as_logged_table: bool) -> Result<Tables, ReadError> {
        let unaligned = Selection { unaligned: true, ..self.selection.clone() };
        let selection = if needs.as_logged { &unaligned } else { &self.selection };
        // A trim cuts another window from each rank's own clock than from the shared one.
        let is_trimmed = selection.start.is_some() || selection.stop.is_some();
        let needs_both_windows = has_as_logged_table && is_trimmed && !selection.unaligned;
        let narrow = |whole: Profile| {
            let unaligned = needs_both_windows.then(|| unaligned.apply(whole.clone())).transpose()?;
            let (profile, note) = selection.apply_to_part(whole, inputs.team())?;
            Ok((Tables { unaligned, profile, options: self.options.clone() }, note))
        };

        let started = Instant::now();
        let read_options = self.read_options(needs);
        let mut outcome = None;
        self.front_end.watch_reading(inputs, &read_options.progress, &mut || {
            outcome = Some(inputs.read(&read_options).and_then(narrow));
        });
        let (tables, note) = outcome.expect("the front end has run the reading")?;
        note.into_iter().for_each(|note| self.front_end.note(note));
        self.front_end.has_read(inputs, &tables.profile, started.elapsed());
        self.tell_of(inputs, &tables.profile);
        Ok(tables)
    }

    fn tell_of(&self, inputs: &Inputs, profile: &Profile) {
        let front_end = self.front_end;
        let rank_option = front_end.rank_option();
        if let Some(warning) = warnings::of_selection(profile, &self.selection, inputs.team(), rank_option) {
            front_end.warn(&warning);
        }
        if let Some(option) = front_end.given_symbol_option().filter(|_| profile.contexts.is_empty()) {
            front_end.warn(&format!("{option} has no effect, as this input has no call paths"));
        }
        for note in &profile.frame.notes {
            front_end.note(&printable(note));
        }
        for warning in warnings::of_content(profile, &self.options, inputs.team()) {
            front_end.warn(&warning);
        }
    }
}

/// A run is titled after its one input, or after the directory of the first of several.
pub fn title_of(paths: &[PathBuf]) -> String {
    let (dash, name) = STANDARD_INPUT;
    let Some(first) = paths.first().filter(|path| path.as_os_str() != dash) else { return name.to_owned() };
    let first = first.canonicalize().unwrap_or_else(|_| first.clone());
    let named: &Path = first.parent().filter(|_| paths.len() > 1 && first.is_file()).unwrap_or(&first);
    named.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
