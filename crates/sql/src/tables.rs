//! The rows of the catalog's tables, whole or a batch at a time.

use arrow_array::RecordBatch;
use perfloom_analysis::{Analysis, Options};
use perfloom_model::Profile;

const ROWS_PER_BATCH: usize = 8192;

pub struct Tables {
    pub profile: Profile,
    /// For the tables that are as logged, if the selection cuts another window for them.
    pub unaligned: Option<Profile>,
    pub options: Options,
}

impl Tables {
    fn profile_for(&self, table: &Analysis) -> &Profile {
        self.unaligned.as_ref().filter(|_| table.as_logged).unwrap_or(&self.profile)
    }

    pub fn whole(&self, table: &Analysis) -> RecordBatch {
        (table.run)(self.profile_for(table), &self.options)
    }

    /// There is at least one batch.
    pub(crate) fn batches(&self, table: &Analysis) -> Box<dyn Iterator<Item = RecordBatch> + '_> {
        match table.batches {
            Some(batches) => batches(self.profile_for(table), ROWS_PER_BATCH),
            None => Box::new(std::iter::once(self.whole(table))),
        }
    }
}
