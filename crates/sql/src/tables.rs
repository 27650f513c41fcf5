//! Where the rows of the catalog's tables come from.

use arrow_array::RecordBatch;
use perfloom_analysis::Analysis;

/// The tables of one profile.
pub trait TableRows: Sync {
    /// There is at least one batch, even for a table without rows.
    fn batches(&self, table: &Analysis) -> Box<dyn Iterator<Item = RecordBatch> + '_>;
}
