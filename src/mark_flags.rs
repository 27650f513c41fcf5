//! The flags of the analyses of marks.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use perfloom_analysis::{Options, RangeSpec};

#[derive(Args)]
pub struct MarkFlags {
    /// Which marks bound ranges, as lines of `BEGIN:END ## LABEL` [default: each X_HEAD and X_TAIL]
    #[arg(long, value_name = "FILE", help_heading = crate::help::READING)]
    pub ranges: Option<PathBuf>,
}

impl MarkFlags {
    pub fn apply(&self, options: Options) -> Result<Options> {
        let Some(path) = &self.ranges else { return Ok(options) };
        let bytes =
            std::fs::read(path).with_context(|| format!("{}: cannot read the ranges", path.display()))?;
        let ranges = RangeSpec::parse(&String::from_utf8_lossy(&bytes));
        ensure!(
            !ranges.is_empty(),
            "{}: no line names a range; write them as BEGIN:END ## LABEL",
            path.display()
        );
        Ok(Options { ranges: Some(ranges), ..options })
    }
}
