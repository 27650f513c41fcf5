//! The lines of Python from which MPI is called through mpi4py. Each is a site of its own.

use perfloom_cpython::{Frame, LONGEST_TEXT, Link, Memory, Reader};

use super::calls::Tracker;
use super::log::{Log, SiteEntry};
use super::number_map::with_room;
use super::serial::with_tracker;
use super::sites::{Site, is_of_mpi4py};
use crate::probes::timer::python;
use crate::system::keeping_errno;

/// Code that is compiled at run time could bring new lines without end. Later ones count as mpi4py's own place.
const MOST_LINES: usize = 1 << 14;

/// The user's code is looked for among this many of the innermost links.
const MOST_LINKS: usize = 64;

/// The files of the import machinery begin so. It is on the stack when importing mpi4py starts MPI.
const FROZEN_FILE: &[u8] = b"<frozen ";

/// The entry for a call from `site`, which lies in mpi4py. `None` if no Python code has made the call.
#[inline(never)]
pub fn entry(site: &Site) -> Option<SiteEntry> {
    keeping_errno(|| {
        python::with_reader(|reader, state| {
            let mut chain = reader.chain(state?).ok()?;
            for _ in 0..MOST_LINKS {
                let Link::Frame(frame) = chain.next(reader).ok()?? else { continue };
                if let Some(entry) =
                    with_tracker(|tracker| of_frame(tracker.as_mut()?, site, &frame, reader))?
                {
                    return Some(entry);
                }
            }
            None
        })?
    })
}

/// The inner `None` says that the frame is not the user's.
fn of_frame<M: Memory>(
    tracker: &mut Tracker,
    site: &Site,
    frame: &Frame,
    reader: &mut Reader<M>,
) -> Option<Option<SiteEntry>> {
    let key = (std::ptr::from_ref(site).addr(), frame.code, frame.instruction);
    if let Some(&known) = tracker.python_sites.get(&key) {
        return Some(known);
    }
    let sites = with_room(&mut tracker.python_sites).filter(|sites| sites.len() < MOST_LINES)?;
    Some(*sites.entry(key).or_insert(add(&mut tracker.log, site, frame, reader)))
}

#[cold]
fn add<M: Memory>(log: &mut Log, site: &Site, frame: &Frame, reader: &mut Reader<M>) -> Option<SiteEntry> {
    let (function, file) = (&mut [0; LONGEST_TEXT], &mut [0; LONGEST_TEXT]);
    let code = reader.code(frame).ok()??;
    let file = reader
        .text(code.file, file)
        .ok()
        .filter(|file| !is_of_mpi4py(file) && !file.starts_with(FROZEN_FILE))?;
    let (function, line) = (reader.text(code.name, function).ok()?, reader.line(frame, &code).ok()?);
    log.add_python_site(site.signature.name(), function, file, line)
}
