//! Hands a profile to an NVTXW back end, such as the one that writes reports for Nsight Systems:
//! a stream for each slot, and a range for each state segment.

mod abi;
mod backend;

use std::ffi::{CString, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use perfloom_model::Profile;

use crate::listing::{Listed, UniqueNames};
use crate::slot::{Slot, realm_id};
use crate::{Presentation, color, fields};
pub use backend::Backend;
use backend::{Session, Stream};

/// The name in Nsight Systems, and the one that NVIDIA's loader looks for.
const LIBRARY_NAMES: [&str; 2] = ["libNvtxwBackend.so", "libnvtxw3.so"];

/// NVIDIA's loader takes a library from here too.
const LIBRARY_VARIABLE: &str = "NVTXW3_LIBRARY";

impl Backend {
    /// `place` is the library or its directory. Without it, the loader's search path is tried.
    pub fn find(place: Option<&Path>) -> io::Result<Self> {
        let from_variable = std::env::var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty());
        let names: Vec<OsString> = match place.or(from_variable.as_deref().map(Path::new)) {
            Some(directory) if directory.is_dir() => {
                LIBRARY_NAMES.map(|name| directory.join(name).into()).into()
            }
            // `dlopen` does not look for a bare name in the working directory.
            Some(file) if file.exists() => vec![std::path::absolute(file)?.into()],
            Some(name) => vec![name.into()],
            None => LIBRARY_NAMES.map(Into::into).into(),
        };
        let mut causes = Vec::new();
        let found = names
            .iter()
            .find_map(|name| Self::open(name).map_err(|cause| causes.push(cause.to_string())).ok());
        found.ok_or_else(|| io::Error::other(causes.join("; ")))
    }
}

/// The setting that has a session merged with an existing report.
pub struct Merge(CString);

impl Merge {
    /// `None` if `report` holds what would end the setting, or be trimmed from it.
    pub fn with(report: &Path) -> Option<Self> {
        let path = report.as_os_str().as_bytes();
        let is_intact = path.trim_ascii() == path && !path.iter().any(|byte| b"|\n\r".contains(byte));
        CString::new([b"ReportMerge=", path].concat()).ok().filter(|_| is_intact).map(Self)
    }
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

fn write_slot(profile: &Profile, slot: &Slot, stream: &Stream) -> io::Result<()> {
    let epoch = profile.epoch_ns().unwrap_or(0);
    for span in slot.spans(profile) {
        let (title, color) = (c_text(&fields::title(profile, span)), color::of_span(profile, span));
        for segment in slot.listed_segments(profile, span) {
            let argb = u32::from_be_bytes(color::faded(color, segment.state.opacity())).rotate_right(8);
            stream.write_range(
                &title,
                epoch.saturating_add(segment.start),
                epoch.saturating_add(segment.end),
                argb,
            )?;
        }
    }
    Ok(())
}

fn write_streams(profile: &Profile, session: &Session) -> io::Result<()> {
    let presentation = Presentation::new(profile);
    let is_legion = profile.tracks.ids().any(|track| realm_id(profile, track).is_some());
    let source = if is_legion { "Legion" } else { "perfloom" };
    let (mut names, mut domains) = (UniqueNames::default(), UniqueNames::default());
    // A channel between ranks is listed under both, and is written under the first.
    let mut unwritten: Vec<Option<&Slot>> = presentation.slots.iter().map(Some).collect();
    for Listed { path, long_name, slot, .. } in presentation.listing() {
        let Some(slot) = slot.and_then(|slot| unwritten[slot].take()) else { continue };
        let name = names.take(format!("{source} {long_name}"));
        let domain = domains.take(format!("{source}/{}", path.join("/")));
        let stream = session.open_stream(&c_text(&name), &c_text(&domain))?;
        write_slot(profile, slot, &stream)?;
        stream.close()?;
    }
    Ok(())
}

/// Nsight Systems' back end writes the report to `stem` with `.nsys-rep` added.
pub fn write(profile: &Profile, backend: Backend, stem: &Path, merge: Option<&Merge>) -> io::Result<()> {
    let name = CString::new(stem.as_os_str().as_bytes())?;
    backend.run(&name, merge.map(|merge| merge.0.as_c_str()), |session| write_streams(profile, session))
}
