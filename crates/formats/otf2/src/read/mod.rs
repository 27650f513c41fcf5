//! Reading an archive: its definitions, then the events of each process, and then the messages between them.

mod archive;
mod assemble;
mod attributes;
mod call_stack;
mod causes;
mod clock;
mod communicators;
mod definitions;
mod events;
mod labels;
mod local_definitions;
mod matching;
mod metrics;
mod mpi_events;
mod process_files;
mod processes;
mod regions;
mod requests;
mod signals;

use std::path::{Path, PathBuf};

use perfloom_input::{Claim, Companion, Format, ReadError, ReadOptions, stream};
use perfloom_model::{Losses, Profile, merge};

use crate::anchor::{self, ANCHOR_BYTES, Anchor, ArchivePaths, location_of_file};
use crate::defects;
use crate::wire::CHUNK_START;
use crate::wire::chunk_reader::{ChunkReader, Content};
use archive::Archive;
use definitions::Definitions;

const NOT_THE_ANCHOR: Companion = Companion {
    advice: "name the trace's .otf2 file, or the directory that holds it",
    is_found_by_reader: true,
};

/// An OTF2 archive, which is given by its anchor file.
pub struct Otf2Trace;

impl Format for Otf2Trace {
    fn name(&self) -> &'static str {
        crate::FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        anchor::is_anchor(head)
    }

    /// Each anchor is a whole run.
    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        let profiles = files.iter().map(|anchor| read_archive(anchor, options)).collect::<Result<_, _>>()?;
        Ok(merge(profiles)?)
    }

    /// An anchor that is damaged at its very start is still known by the definitions beside it.
    fn claim_by_name(&self, path: &Path) -> Option<Claim> {
        let is_anchor = path.extension()? == "otf2" && ArchivePaths::named_after(path).definitions.is_file();
        is_anchor.then_some(Claim::Profile)
    }

    /// The first chunk of every other file says that its first event is number 1.
    fn companion(&self, head: &[u8]) -> Option<Companion> {
        head.strip_prefix(&CHUNK_START)?.starts_with(&1u64.to_le_bytes()).then_some(NOT_THE_ANCHOR)
    }

    fn bytes_to_read(&self, file: &Path) -> u64 {
        let paths = ArchivePaths::find(file);
        let all = location_files(&paths).chain([paths.definitions.clone()]);
        all.filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum()
    }
}

fn location_files(paths: &ArchivePaths) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = paths.locations.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| location_of_file(entry.file_name().as_ref()).is_some()).map(|entry| entry.path())
}

/// How many event files there are that no location in `definitions` has.
fn stray_event_files(paths: &ArchivePaths, definitions: &Definitions) -> u64 {
    let event_files = location_files(paths).filter(|path| path.extension() == Some("evt".as_ref()));
    let locations = event_files.filter_map(|path| location_of_file(path.file_name()?.as_ref()));
    locations.filter(|location| !definitions.locations.contains_key(location)).count() as u64
}

fn read_archive(path: &Path, options: &ReadOptions) -> Result<Profile, ReadError> {
    let head = stream::head(path, ANCHOR_BYTES).map_err(ReadError::unreadable(path))?;
    let anchor =
        Anchor::decode(&head).map_err(|refusal| ReadError::invalid(path, refusal.problem, refusal.advice))?;
    let paths = ArchivePaths::find(path);

    let progress = &options.progress;
    let chunks =
        ChunkReader { content: Content::Definitions, chunk_bytes: anchor.definition_chunk_bytes, progress };
    let definitions = Definitions::read(&paths.definitions, &chunks).map_err(|cause| {
        let problem = format!("cannot read the definitions of this OTF2 trace: {cause}");
        ReadError::invalid(
            &paths.definitions,
            problem,
            "copy the trace's whole directory, not only its .otf2 file",
        )
    })?;
    if definitions.locations.is_empty() {
        let problem = "these OTF2 definitions have no locations, so the file is cut or damaged";
        return Err(ReadError::invalid(
            &paths.definitions,
            problem,
            "check that the job and the copy ran to their end",
        ));
    }

    let archive = Archive::new(&anchor, &paths, &definitions, options);
    let mut losses = Losses::default();
    losses.add(defects::NO_CLOCK, archive.timer.is_none().into(), String::new);
    losses.add(defects::UNDEFINED_LOCATION, stray_event_files(&paths, &definitions), String::new);
    Ok(assemble::assemble(&archive, path, losses)?)
}
