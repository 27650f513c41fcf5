//! Running a command as one of several MPI ranks. The first rank speaks for all, and owns the output.

mod launch;
mod library;
mod mpi;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use perfloom_analysis::units::bytes;
use perfloom_api::Inputs;
use perfloom_input::Division;
use perfloom_model::Detail;
use perfloom_team::Team;

use crate::console;
use crate::input::InputFlags;
use crate::staging::{Destination, while_writing_into};

#[derive(Args)]
pub struct RankFlags {
    /// Work alone, even if started as one of several ranks
    #[arg(long, help_heading = crate::help::READING)]
    pub no_mpi: bool,
    /// The MPI library to load as one of several ranks [default: that of the launcher]
    #[arg(long, value_name = "FILE", help_heading = "Input", conflicts_with = "no_mpi")]
    pub mpi_library: Option<PathBuf>,
}

impl RankFlags {
    /// Runs `work` with the ranks that the launcher started, or else alone. Call it before any thread starts.
    pub fn run(&self, work: impl FnOnce(&Team) -> Result<()>) -> Result<()> {
        match launch::of_several().filter(|_| !self.no_mpi) {
            None => work(&Team::default()),
            Some(launch) => mpi::run(&launch, self.mpi_library.as_deref(), work),
        }
    }
}

impl InputFlags {
    /// The first rank sorts the paths by what they hold, and tells the others.
    pub fn find_together(&self, paths: &[PathBuf], team: &Team, detail: Detail) -> Result<Option<Inputs>> {
        let found = match team.is_first() {
            true => Some(self.find(paths)?),
            false => self.prepare().map(|()| None)?,
        };
        let inputs = Inputs::shared(found, team);
        let division = inputs.division(detail);
        Ok(divide(inputs, division))
    }
}

/// Says so if the work falls to the first rank. `None` on a rank that then has nothing to do.
pub fn divide(inputs: Inputs, division: Division) -> Option<Inputs> {
    match division {
        _ if inputs.team().is_alone() => {}
        Division::Parts => {}
        Division::Gathered => console::note(
            "the ranks divide the reading, but rank 0 joins these files, as causes lead from each into the others",
        ),
        Division::None(why) => {
            console::note(&format!("{why}, so rank 0 does all the work"));
            return inputs.team().is_first().then(|| inputs.undivided());
        }
    }
    Some(inputs)
}

/// Whether `directory` is on a file system whose clients may write back stale bytes beside their own.
fn is_cached_by_each_host(directory: &Path) -> bool {
    const NFS_SMB_CIFS_SMB2: [u32; 4] = [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42];
    nix::sys::statfs::statfs(directory)
        .is_ok_and(|it| NFS_SMB_CIFS_SMB2.contains(&(it.filesystem_type().0 as u32)))
}

/// Every rank's `write` adds to one new directory. Once all have succeeded, it takes the place of the
/// `destination` that the first rank brings.
pub fn write_together(
    team: &Team,
    destination: Option<Destination>,
    write: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<()> {
    let host = perfloom_recording_codec::host::name();
    let are_hosts_several = team.any(team.broadcast(Some(host.clone())) != host);
    if let Some(destination) = destination {
        return destination.write_directory(|new| {
            if are_hosts_several && is_cached_by_each_host(new) {
                return Err(io::Error::other(
                    "on NFS and SMB, hosts that write one file overwrite each other; write to a parallel file \
                     system such as Lustre or GPFS, or start all ranks on one host",
                ));
            }
            team.broadcast(Some(new.as_os_str().to_owned()));
            write(new).map(|()| team.barrier())
        });
    }
    let new = PathBuf::from(team.broadcast::<OsString>(None));
    let place = new.ancestors().nth(2).unwrap_or(&new).display();
    if !new.is_dir() {
        bail!(
            "{place}: this is not the directory that rank 0 sees; write to a file system that all hosts share"
        );
    }
    while_writing_into(&new, || write(&new))
        .with_context(|| format!("{place}: cannot write the output there, so nothing was changed"))?;
    team.barrier();
    Ok(())
}

/// Says how much memory the ranks needed, so that a larger job can be sized.
pub fn tell_memory(team: &Team) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes = |line: &str| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok();
    let peaks = team.gather(vec![status.lines().find_map(kibibytes).unwrap_or(0.0) * 1024.0]);
    if let Some(others) = peaks.iter().skip(1).copied().reduce(f64::max) {
        console::note(&format!(
            "peak memory: {} on rank 0, at most {} on the others",
            bytes(peaks[0]),
            bytes(others)
        ));
    }
}
