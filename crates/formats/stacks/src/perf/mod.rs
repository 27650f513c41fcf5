//! Linux perf's `perf.data`: as a file, a pipe's stream or a directory, and compressed or not.
//!
//! `records` gives the records of a file in order of time. `replay` follows the processes through them, and has
//! `code` turn each sample's addresses into frames. All files share one tree of stacks, which is named once.

mod assemble;
mod bytes;
mod code;
mod defects;
mod events;
mod header;
mod kernel;
mod order;
mod processes;
mod records;
mod replay;
mod sample;

use std::path::PathBuf;

use perfloom_input::{Format, ReadError, ReadOptions};
use perfloom_model::Profile;
use perfloom_symbols::Resolver;

pub struct PerfData;

impl Format for PerfData {
    fn name(&self) -> &'static str {
        assemble::FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        [header::MAGIC, header::SWAPPED_MAGIC].iter().any(|magic| head.starts_with(magic))
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        let resolver = Resolver::new(&options.symbols, &crate::homes(files));
        let mut code = code::Code::new(&resolver);
        let runs =
            (0..).zip(files).map(|(at, path)| replay::Run::read(path, at, &mut code, &options.progress));
        let runs = runs.collect::<Result<Vec<_>, _>>()?;
        Ok(assemble::profile(runs, code, options)?)
    }

    fn usual_endings(&self) -> &'static [&'static str] {
        &["perf.data"]
    }

    fn needs_plain_file(&self) -> bool {
        true
    }

    fn names_addresses(&self) -> bool {
        true
    }
}
