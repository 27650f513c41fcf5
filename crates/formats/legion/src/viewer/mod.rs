//! Legion Prof's archives and servers: their values, and reading one back into a profile.

mod assemble;
mod fetch;
mod own_files;
pub mod packed;
pub mod schema;
mod slot;
mod tarball;
mod titles;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use memchr::memmem;
use perfloom_input::stream::source_name;
use perfloom_input::{Format, ReadError, ReadOptions};
use perfloom_model::limits::Limit;
use perfloom_model::{Defect, Detail, Losses, Profile, merge};
use perfloom_resources::memory::{self, Checked};

use assemble::FORMAT_NAME;
pub use fetch::Fetch;
use fetch::fetch_value;
pub use own_files::own_files;
use schema::Info;

pub struct Archive;

impl Format for Archive {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        // This is an archive's `info`.
        memmem::find(head, b"\x6aentry_info\xa1\x65Panel").is_some()
    }

    fn recognises_packed(&self, head: &[u8]) -> bool {
        [&b"slot_meta_tile/"[..], b"slot_tile/", b"summary_tile/"]
            .iter()
            .any(|name| memmem::find(head, name).is_some())
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read(files, options)
    }

    fn owns(&self, directory: &Path, inside: &Path) -> bool {
        own_files(directory).is_some_and(|is_own| is_own(inside))
    }

    fn has_final_times(&self) -> bool {
        // An archive holds times as its viewer showed them, aligned or not.
        true
    }
}

const INFO: &str = "info";

const UNREADABLE_STORE: Defect = Defect {
    kind: "unreadable_archive_store",
    description: "the archive's copy of the whole profile could not be read; its tiles were read instead",
};

fn inflated_head(head: impl Read) -> Vec<u8> {
    let mut plain = Vec::new();
    // The head ends inside the stream, so an error is the usual end.
    let _ = zstd::Decoder::new(head).and_then(|stream| Checked(stream).take(1 << 20).read_to_end(&mut plain));
    plain
}

fn is_tar(plain: &[u8]) -> bool {
    plain.get(257..262) == Some(b"ustar")
}

fn read(files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let profiles = files.iter().map(|path| {
        read_file(path, options.detail).map_err(|cause| {
            let problem = format!("this archive cannot be read ({cause})");
            ReadError::invalid(path, problem, "copy it again, whole and in binary mode")
        })
    });
    Ok(merge(profiles.collect::<Result<_, _>>()?)?)
}

fn read_file(path: &Path, detail: Detail) -> io::Result<Profile> {
    if !is_tar(&inflated_head(File::open(path)?)) {
        let beside = |name: &str| if name == INFO { path.to_owned() } else { path.with_file_name(name) };
        return read_from(&source_name(path), &|name| Ok(Box::new(File::open(beside(name))?)), detail);
    }
    let mut members = HashMap::new();
    let outcome = tarball::for_files(File::open(path)?, |name, member| {
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes)?;
        members.insert(name, bytes);
        Ok(())
    });
    // Only a limit is fatal. If the archive is merely cut, the tiles that it lacks are counted later.
    if let Err(cause) = outcome
        && Limit::behind(&cause).is_some()
    {
        return Err(cause);
    }
    let info = members.keys().filter(|member| member.ends_with(INFO)).min();
    let info = info.ok_or_else(|| io::Error::other("it holds no file named info"))?;
    let fetch = |name: &str| -> io::Result<Box<dyn Read>> {
        Ok(Box::new(members.get(&info.with_file_name(name)).ok_or(io::ErrorKind::NotFound)?.as_slice()))
    };
    read_from(&source_name(path), &fetch, detail)
}

/// Fails only if `info` cannot be had. `source` names the archive or server in `health`.
pub fn read_from(source: &str, fetch: Fetch, detail: Detail) -> io::Result<Profile> {
    let info: Info = fetch_value(fetch, INFO)?;
    let mut losses = Losses::default();
    if info.perfloom_store {
        match fetch(packed::NAME).and_then(|store| packed::open(store, detail)).inspect_err(memory::check) {
            Ok(profile) => return Ok(profile),
            Err(cause) => losses.add(UNREADABLE_STORE, 1, || cause.to_string()),
        }
    }
    assemble::profile(source, &info, fetch, losses).map_err(io::Error::other)
}
