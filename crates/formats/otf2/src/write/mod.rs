//! Writing a profile as an archive: the events of each location, then the definitions, and last the anchor.

mod definition_list;
mod definitions;
mod event_file;
mod events;
mod lanes;
mod layout;
mod mpi_events;
mod names;
mod region_definitions;
mod traffic;

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::path::Path;

use perfloom_input::stream;
use perfloom_model::Profile;
use rayon::prelude::*;

use crate::anchor::{ANCHOR_BYTES, Anchor, ArchivePaths, location_of_file};
use crate::wire::SMALLEST_CHUNK;
use crate::wire::chunk_writer::ChunkWriter;
use event_file::{EVENT_CHUNK_BYTES, Written};
use events::EventWriter;
use layout::{Layout, Location};
use names::Names;
use traffic::Traffic;

/// Score-P's name for the anchor, which users and their scripts expect.
const ANCHOR: &str = "traces.otf2";

/// Fills the empty `directory`. No byte depends on the number of threads.
pub fn write(profile: &Profile, directory: &Path) -> io::Result<()> {
    let mut layout = Layout::new(profile);
    traffic::add_sends_without_spans(&mut layout);
    let (names, traffic) = rayon::join(|| Names::new(profile), || Traffic::new(&layout));

    let anchor_path = directory.join(ANCHOR);
    let paths = ArchivePaths::named_after(&anchor_path);
    fs::create_dir(&paths.locations)?;
    let write_location = |(id, location): (usize, &Location)| {
        // Events use the global references and clock, but some tools insist on a local definition file.
        ChunkWriter::create(&paths.definitions_of(id as u64), SMALLEST_CHUNK)?.finish()?;
        EventWriter::create(&paths.events_of(id as u64), &layout, &names, &traffic)?.write(&location.content)
    };
    let written: Vec<Written> =
        layout.locations.par_iter().enumerate().map(write_location).collect::<io::Result<_>>()?;

    let definitions =
        definitions::definitions(&layout, names, &traffic, &written).write(&paths.definitions)?;
    let anchor = Anchor {
        event_chunk_bytes: EVENT_CHUNK_BYTES,
        definition_chunk_bytes: definitions.chunk_bytes,
        locations: written.len() as u64,
        definitions: definitions.definitions,
        creator: Anchor::our_creator(),
    };
    fs::write(anchor_path, anchor.encode(trace_id(&written)))
}

/// OTF2's library draws this at random. Ours follows from the events, so that an export can be repeated.
fn trace_id(written: &[Written]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for file in written {
        hasher.write_u64(file.events);
        hasher.write_u64(file.last_timestamp);
    }
    hasher.finish()
}

/// A sentence on what the profile has and an export leaves out, if that is anything.
pub fn omissions(profile: &Profile) -> Option<String> {
    let parts = [
        ("call paths", profile.contexts.len()),
        ("stamps and marks", profile.marks.len()),
        ("waits inside spans", profile.waits.len()),
        ("dependencies other than messages", profile.edges.len()),
    ];
    let left_out: Vec<&str> = parts.into_iter().filter(|&(_, rows)| rows > 0).map(|(what, _)| what).collect();
    (!left_out.is_empty()).then(|| {
        format!("the OTF2 export leaves out: {}; `--format perfetto` keeps them", left_out.join(", "))
    })
}

/// Tells the files of an earlier export in `directory` from all others. Another tool's trace has the same
/// names, and is never ours to delete.
pub fn own_files(directory: &Path) -> Option<impl Fn(&Path) -> bool + use<>> {
    let anchor_path = Some(directory.join(ANCHOR)).filter(|path| path.is_file())?;
    let anchor =
        Anchor::decode(&stream::head(&anchor_path, ANCHOR_BYTES).ok()?).ok().filter(Anchor::is_ours)?;
    let paths = ArchivePaths::named_after(Path::new(ANCHOR));
    Some(move |path: &Path| {
        let location = path.strip_prefix(&paths.locations).ok().and_then(location_of_file);
        [Path::new(ANCHOR), &paths.definitions, &paths.locations].contains(&path)
            || location.is_some_and(|location| location < anchor.locations)
    })
}
