//! The runs that have been added, and what they come to.

use perfloom_model::Profile;

use super::functions::{Function, functions};
use super::run::{Occupation, Run};
use super::sizes::{Mode, Size};

pub struct Study {
    mode: Mode,
    /// These are sorted by size.
    runs: Vec<Run>,
}

pub struct Scaling<'a> {
    pub(super) mode: Mode,
    /// There are two or more, and the smallest comes first.
    pub(super) sizes: Vec<Size<'a>>,
    pub(super) functions: Vec<Function<'a>>,
}

impl Study {
    pub fn new(mode: Mode) -> Self {
        Self { mode, runs: Vec::new() }
    }

    /// Without a `size`, that is the number of the run's workers over all its ranks. An error says what the run lacks.
    pub fn add(&mut self, name: &str, profile: &Profile, size: Option<u32>) -> Result<(), String> {
        let run = Run::of(name, profile, size)?;
        self.runs.insert(self.runs.partition_point(|other| other.size <= run.size), run);
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().map(|run| run.name.as_str())
    }

    /// Runs of the same size count as their mean. An error says why there is nothing to compare.
    pub fn scaling(&self) -> Result<Scaling<'_>, String> {
        let by_size: Vec<&[Run]> = self.runs.chunk_by(|a, b| a.size == b.size).collect();
        match by_size[..] {
            [] => Err("there is no run".to_owned()),
            [only] => Err(format!(
                "every run has a size of {}, and it takes two sizes to show scaling; add a run of another size, or \
                 give the size of each run",
                only[0].size
            )),
            [base, ..] => {
                let sizes = Vec::from_iter(by_size.iter().map(|runs| Size::of(self.mode, base, runs)));
                Ok(Scaling { mode: self.mode, functions: functions(self.mode, &sizes), sizes })
            }
        }
    }
}

impl<'a> Scaling<'a> {
    pub(super) fn largest(&self) -> &Size<'a> {
        self.sizes.last().expect("there are several sizes")
    }

    /// The functions that do not scale at the largest size. Waiting comes last, as it mostly follows from the others.
    pub(super) fn stopped(&self) -> Vec<&Function<'a>> {
        let mut stopped = Vec::from_iter(self.functions.iter().filter(|it| it.at_largest().cause.is_some()));
        stopped.sort_by_key(|function| function.occupation == Occupation::Waiting);
        stopped
    }
}
