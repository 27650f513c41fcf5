//! Decoding one profile of `hpcrun`'s, of whichever version it is.

use std::path::Path;

use perfloom_input::{Progress, stream};
use perfloom_model::*;

use super::dense;
use super::sparse::{self, GpuValues};
use super::thread_profile::{self, ThreadProfile};

pub fn decode(path: &Path, progress: &Progress) -> Result<(ThreadProfile, GpuValues), String> {
    let mut losses = Losses::default();
    let file = stream::whole(path, progress, &mut losses).map_err(|error| error.to_string())?;
    let (mut profile, gpu) = match file.strip_prefix(thread_profile::MAGIC).and_then(<[u8]>::first_chunk::<5>)
    {
        Some([b'0', b'4', ..]) => sparse::read(&file)?,
        Some([b'0', major @ (b'2' | b'3'), ..]) => {
            (dense::read(&file, *major == b'2')?, GpuValues::default())
        }
        Some(version) => {
            return Err(format!("it has version {}, and perfloom reads 2 to 4", version.escape_ascii()));
        }
        None if file.is_empty() => return Err("it is empty, as when a job is killed".to_owned()),
        None => return Err("it is not a profile that hpcrun wrote".to_owned()),
    };
    profile.thread.stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok((profile, gpu))
}
