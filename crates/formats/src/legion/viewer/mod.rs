//! Legion Prof's archives and servers: their values, and reading one back into a profile.

mod assemble;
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
use perfloom_model::limits::{ARCHIVE_FILE, Limit};
use perfloom_model::{Defect, Detail, Losses, Profile, merge};

use crate::registry::Format;
use crate::stream::source_name;
use crate::{ReadError, ReadOptions};
use schema::Info;

pub(crate) const FORMAT: Format = Format { name: "Legion Prof archive", recognises, read };

const INFO: &str = "info";

const UNREADABLE_STORE: Defect = Defect {
    kind: "unreadable_archive_store",
    description: "the archive's copy of the whole profile could not be read; its tiles were read instead",
};

/// Opens a file of an archive, or a response of a server, by its relative path.
pub type Fetch<'a> = &'a (dyn Fn(&str) -> io::Result<Box<dyn Read + 'a>> + Sync);

fn inflated_head(head: impl Read) -> Vec<u8> {
    let mut plain = Vec::new();
    // The head ends inside the stream, so an error is the usual end.
    let _ = zstd::Decoder::new(head).and_then(|stream| stream.take(1 << 20).read_to_end(&mut plain));
    plain
}

fn is_tar(plain: &[u8]) -> bool {
    plain.get(257..262) == Some(b"ustar")
}

/// An archive's `info`, or a whole archive as `.tar.zst`.
fn recognises(head: &[u8]) -> bool {
    let plain = inflated_head(head);
    let has = |word: &[u8]| memmem::find(&plain, word).is_some();
    if is_tar(&plain) { has(b"_tile/") || has(b"/index.html\0") } else { has(b"\x6aentry_info\xa1\x65Panel") }
}

fn read(files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let profiles = files.iter().map(|path| {
        read_file(path, options.detail).map_err(|cause| {
            let problem = format!("this archive cannot be read ({cause})");
            ReadError::invalid(path, problem, "copy it again, whole and in binary mode")
        })
    });
    Ok(merge(profiles.collect::<Result<_, _>>()?))
}

fn read_file(path: &Path, detail: Detail) -> io::Result<Profile> {
    if !is_tar(&inflated_head(File::open(path)?)) {
        let beside = |name: &str| if name == INFO { path.to_owned() } else { path.with_file_name(name) };
        return read_from(&source_name(path), &|name| Ok(Box::new(File::open(beside(name))?)), detail);
    }
    let mut members = HashMap::new();
    let outcome = tarball::for_files(File::open(path)?, |name, member| {
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes).map(|_| _ = members.insert(name, bytes))
    });
    // If it is only cut, the tiles that are lacking get counted.
    outcome.err().filter(|cause| Limit::behind(cause).is_some()).map_or(Ok(()), Err)?;
    let info = members.keys().filter(|member| member.ends_with(INFO)).min();
    let info = info.ok_or_else(|| io::Error::other("it holds no file named info"))?;
    let fetch = |name: &str| -> io::Result<Box<dyn Read>> {
        Ok(Box::new(members.get(&info.with_file_name(name)).ok_or(io::ErrorKind::NotFound)?.as_slice()))
    };
    read_from(&source_name(path), &fetch, detail)
}

fn fetch_value<T: serde::de::DeserializeOwned>(fetch: Fetch, path: &str) -> io::Result<T> {
    let mut packed = Vec::new();
    ARCHIVE_FILE.guard(fetch(path)?).read_to_end(&mut packed)?;
    schema::decode(&packed)
}

/// Fails only if `info` cannot be had. `source` names the archive or server in `health`.
pub fn read_from(source: &str, fetch: Fetch, detail: Detail) -> io::Result<Profile> {
    let info: Info = fetch_value(fetch, INFO)?;
    let mut losses = Losses::default();
    if info.perfloom_store {
        match fetch(packed::NAME).and_then(|store| packed::open(store, detail)) {
            Ok(profile) => return Ok(profile),
            Err(cause) => losses.add(UNREADABLE_STORE, 1, || cause.to_string()),
        }
    }
    Ok(assemble::profile(source, &info, fetch, losses))
}
