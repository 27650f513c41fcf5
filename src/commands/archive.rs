use anyhow::Result;
use clap::{Args, value_parser};
use perfloom_legion_prof::archive::{self, Tuning};
use perfloom_legion_prof::outputs;

use crate::sharing_flags::SharingFlags;

/// Write an archive that Legion's prof-viewer opens, with our own page as its index.html
///
/// It prints the directory's name. Every command takes an archive as its input.
#[derive(Args)]
#[command(after_help = "Example:\n  perfloom archive prof_*.gz -o ~/public_html/run1")]
pub struct Archive {
    /// The most levels of zoom
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    levels: u32,
    /// Into how many tiles each is split at the next level
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(2..))]
    branch_factor: u32,
    /// A tile is not split if no slot has more items in it than this
    #[arg(long, value_name = "ITEMS", default_value_t = 1000)]
    min_tile_size: u64,
    /// The level of zstd, up to 22; negative ones are the fastest
    #[arg(long, value_name = "LEVEL", default_value_t = 10, allow_negative_numbers = true, value_parser = value_parser!(i32).range(-100..=22))]
    zstd_compression: i32,
    #[command(flatten)]
    sharing: SharingFlags,
}

impl Archive {
    pub fn run(self) -> Result<()> {
        let Self { levels, branch_factor, min_tile_size, zstd_compression: zstd_level, .. } = self;
        let tuning = Tuning { levels, branch_factor, min_tile_size, zstd_level };
        self.sharing
            .write(outputs::ARCHIVE, |_, profile, directory| archive::write(profile, tuning, directory))
    }
}
