//! The rows of the catalog's tables, a batch at a time.

use arrow_array::RecordBatch;
use perfloom_analysis::{Analysis, Options, TABLES};
use perfloom_model::Profile;
use perfloom_sql::TableRows;

/// A loaded profile, with all else that its tables depend on.
pub struct Tables {
    pub profile: Profile,
    /// For the tables that are as logged, if the selection cuts another window for them.
    pub(crate) unaligned: Option<Profile>,
    pub options: Options,
}

impl Tables {
    /// The tables of a profile that serves for all of them.
    pub fn of(profile: Profile, options: Options) -> Self {
        Self { profile, unaligned: None, options }
    }

    fn profile_for(&self, table: &Analysis) -> &Profile {
        self.unaligned.as_ref().filter(|_| table.as_logged).unwrap_or(&self.profile)
    }
}

impl TableRows for Tables {
    fn batches(&self, table: &Analysis) -> Box<dyn Iterator<Item = RecordBatch> + '_> {
        table.in_batches(self.profile_for(table), &self.options)
    }
}

pub fn table_named(name: &str) -> Option<&'static Analysis> {
    TABLES.iter().find(|table| table.name == name)
}
