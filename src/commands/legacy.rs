use std::io;

use clap::Args;
use perfloom_format_legion as legion;
use perfloom_legion_prof::{legacy, outputs};

use crate::sharing_flags::SharingFlags;

/// Write the TSV and JSON files of Legion Prof's old viewer, with our own page as their index.html
///
/// It prints the directory's name.
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom legacy prof_*.gz -o run1")]
pub struct Legacy {
    #[command(flatten)]
    sharing: SharingFlags,
}

impl Legacy {
    pub fn run(self) -> anyhow::Result<()> {
        self.sharing.write(outputs::LEGACY, |inputs, profile, directory| {
            let operations =
                inputs.originals().and_then(|logs| legion::operations(&logs.unwrap_or_default()));
            legacy::write(profile, &operations.map_err(io::Error::other)?, directory)
        })
    }
}
