//! Version 4 databases: `meta.db`, `profile.db`, `cct.db` and `trace.db`.

mod formula;
mod layout;
mod metric_ids;
mod portion;
mod read_meta;
mod read_values;
mod sparse;
mod transpose;
mod write_meta;
mod write_threads;
mod yaml;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use perfloom_input::stream::{self, source_name};
use perfloom_input::{CallPaths, ReadError, ReadOptions};
use perfloom_model::{Builder, Losses, Profile, merge};

use crate::bytes::Bytes;
use crate::options::WriteOptions;
use crate::source_copies::SourceReport;
use layout::{FileKind, MAGIC};
use metric_ids::MetricIds;

pub const META: &str = layout::META.name;

pub const FORMAT_NAME: &str = "HPCToolkit database";

/// Linux opens no longer path.
const LONGEST_PATH: usize = 4096;

pub fn recognises(head: &[u8]) -> bool {
    layout::FILES.iter().any(|kind| head.strip_prefix(MAGIC).is_some_and(|rest| rest.starts_with(kind.tag)))
}

/// Any file of a database stands for the whole of it.
pub fn read(paths: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let directories: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
    let databases = directories.into_iter().map(|directory| {
        let locate = |kind: FileKind| {
            let by_name = directory.join(kind.name);
            if by_name.is_file() {
                return Some(by_name);
            }
            let has_tag = |path: &&PathBuf| {
                path.parent() == Some(directory)
                    && stream::head(path, 14).is_ok_and(|head| head.ends_with(kind.tag))
            };
            paths.iter().find(has_tag).cloned()
        };
        read_one(directory, [layout::META, layout::PROFILES, layout::TRACES].map(locate), options)
    });
    Ok(merge(databases.collect::<Result<_, _>>()?)?)
}

fn read_one(
    directory: &Path,
    [meta, profiles, traces]: [Option<PathBuf>; 3],
    options: &ReadOptions,
) -> Result<Profile, ReadError> {
    let advice = "copy the whole database again, or make it anew from the measurements";
    let needed = |path: Option<PathBuf>, kind: FileKind| {
        let path = path.ok_or_else(|| {
            ReadError::invalid(&directory.join(kind.name), "the database lacks this file", advice)
        })?;
        let bytes = stream::whole(&path, &options.progress, &mut Losses::default())?;
        match bytes.get(MAGIC.len() + kind.tag.len()).filter(|_| bytes.starts_with(MAGIC)) {
            Some(&major) if major != layout::MAJOR_VERSION => Err(ReadError::invalid(
                &path,
                format!("it has version {major}, and perfloom reads 4"),
                "give the measurements instead",
            )),
            _ => Ok((path, bytes)),
        }
    };
    let damaged = |path: &Path| ReadError::invalid(path, "it is cut or damaged", advice);
    let mut builder = Builder::new(FORMAT_NAME);
    let (path, bytes) = needed(meta, layout::META)?;
    let meta = read_meta::read(&bytes, directory, &mut builder).map_err(|limit| match limit {
        Some(limit) => ReadError::invalid(&path, limit, "give the measurements instead"),
        None => damaged(&path),
    })?;

    let (path, bytes) = needed(profiles, layout::PROFILES)?;
    let mut losses = Losses::default();
    let tracks =
        read_values::profiles(&bytes, &meta, &mut builder, &mut losses).ok_or_else(|| damaged(&path))?;
    builder.report(&source_name(&path), &losses);

    if let Some(path) = traces {
        let mut losses = Losses::default();
        let bytes = stream::whole(&path, &options.progress, &mut losses).unwrap_or_default();
        read_values::traces(&bytes, &meta, &tracks, &mut builder, &mut losses);
        builder.report(&source_name(&path), &losses);
    }
    Ok(builder.finish()?)
}

/// The paths, within the database, of the source files that its `meta.db` marks as copied.
pub fn source_copies(directory: &Path) -> Option<Vec<String>> {
    const IS_COPIED: u64 = 1;
    let meta = fs::read(directory.join(META)).ok()?;
    let mut section = layout::section_of(&meta, layout::section::FILES)?;
    let files = Bytes::at(&meta, section.le64()?)?.records(section.le32()?.into(), section.le16()?.into())?;
    let copy = |mut file: Bytes| {
        let flags = file.le64()?;
        let path = Bytes::at(&meta, file.le64()?).filter(|_| flags & IS_COPIED != 0)?.0;
        let length = path.iter().take(LONGEST_PATH).position(|&byte| byte == 0)?;
        Some(String::from_utf8_lossy(&path[..length]).into_owned())
    };
    Some(files.filter_map(copy).collect())
}

/// Returns whether any thread had a value.
pub fn write(
    paths: &CallPaths,
    title: &str,
    options: &WriteOptions,
    sources: &SourceReport,
    directory: &Path,
) -> io::Result<bool> {
    let ids = MetricIds::new(&paths.metrics, options.statistics)?;
    let kinds = write_threads::Tuples::of(paths)?;
    let meta = || {
        if !paths.team.is_first() {
            return Ok(());
        }
        fs::create_dir(directory.join("metrics"))?;
        fs::write(
            directory.join("metrics/default.yaml"),
            yaml::text(&paths.metrics, &ids, options.statistics),
        )?;
        fs::write(
            directory.join(META),
            write_meta::bytes(paths, title, &ids, &kinds.names, sources, options.merge_names),
        )
    };
    let (has_values, meta) =
        rayon::join(|| write_threads::write(paths, &ids, &kinds, options, directory), meta);
    meta.and(has_values)
}
