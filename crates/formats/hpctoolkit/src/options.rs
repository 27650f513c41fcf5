//! What a caller asks of a database that is to be written.

/// Which statistics over threads a database holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub sum: bool,
    /// Mean, standard deviation and coefficient of variation.
    pub normal: bool,
    /// Minimum and maximum.
    pub extrema: bool,
    /// Whether `experiment.xml` has columns for each thread.
    pub threads: bool,
}

impl Statistics {
    /// The names of the statistics, as hpcviewer knows them.
    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        let groups = [
            (self.sum, &["Sum"][..]),
            (self.normal, &["Mean", "StdDev", "CfVar"]),
            (self.extrema, &["Min", "Max"]),
        ];
        groups.into_iter().filter(|&(is_wanted, _)| is_wanted).flat_map(|(_, names)| names.iter().copied())
    }
}

#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The default title is the name of the program.
    pub title: Option<String>,
    /// Write `experiment.xml` and not a version 4 database.
    pub xml: bool,
    pub statistics: Statistics,
    pub thread_values: bool,
    pub traces: bool,
    pub sources: bool,
    /// Functions of one name, file and module share one entry.
    pub merge_names: bool,
    /// Whether the nodes of `experiment.xml` carry the ids of the structure files.
    pub structure_ids: bool,
    /// Whether the nodes of `experiment.xml` carry addresses.
    pub addresses: bool,
    /// Whether the lines of `experiment.xml` are indented.
    pub indent: bool,
}
