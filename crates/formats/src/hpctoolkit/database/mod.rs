//! Version 4 databases: `meta.db`, `profile.db`, `cct.db` and `trace.db`.

mod formula;
mod layout;
mod metric_ids;
mod portion;
mod read_meta;
mod read_values;
mod transpose;
mod write_meta;
mod write_threads;
mod yaml;

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use perfloom_model::{Builder, Losses, Profile, merge};

use super::{SourceReport, WriteOptions};
use crate::registry::Format;
use crate::stream::{self, source_name};
use crate::{CallPaths, ReadError, ReadOptions};
use layout::{FileKind, MAGIC};
use metric_ids::MetricIds;

pub const META: &str = layout::META.name;

pub(crate) const FORMAT: Format = Format {
    name: "HPCToolkit database",
    recognises: |head| {
        layout::FILES
            .iter()
            .any(|kind| head.strip_prefix(MAGIC).is_some_and(|rest| rest.starts_with(kind.tag)))
    },
    read,
};

/// Any of its files stands for the whole database.
fn read(paths: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
    let directories: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
    let databases = directories.into_iter().map(|directory| {
        let locate = |kind: FileKind| {
            let is_it = |path: &&PathBuf| {
                path.parent() == Some(directory)
                    && stream::head(path, 14).is_ok_and(|head| head.ends_with(kind.tag))
            };
            Some(directory.join(kind.name))
                .filter(|path| path.is_file())
                .or_else(|| paths.iter().find(is_it).cloned())
        };
        read_one(directory, [layout::META, layout::PROFILES, layout::TRACES].map(locate), options)
    });
    databases.collect::<Result<_, _>>().map(merge)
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
    let mut builder = Builder::new(FORMAT.name);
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
    Ok(builder.finish())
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
