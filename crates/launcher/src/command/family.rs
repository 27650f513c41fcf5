//! Which launcher a program is. Every MPI calls its own `mpirun` and `mpiexec`, so the file must tell.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    /// The launcher of MPICH, MVAPICH and Intel MPI.
    Hydra,
    Slurm,
}

pub const SRUN: &str = "srun";

/// Distributions add suffixes to these, as in `mpirun.openmpi` and `mpiexec-mpich-mp`.
const MPI_NAMES: [&str; 6] = ["mpirun", "mpiexec", "orterun", "prterun", "oshrun", "shmemrun"];

/// Launchers whose options are not known.
const OTHER_NAMES: [&str; 5] = ["aprun", "ibrun", "jsrun", "mpiexec_mpt", "mpirun_rsh"];

/// Texts that only one family's executables have.
const MARKS: [(&str, Family); 4] = [
    ("HYDRA build details", Family::Hydra),
    ("libopen-rte.so", Family::OpenMpi),
    ("orterun", Family::OpenMpi),
    ("prterun", Family::OpenMpi),
];

/// Intel's `mpirun` is a script with this line, and passes its arguments on to Hydra. A site's own script
/// may do anything with them.
const INTEL_SCRIPT_MARK: &str = "export I_MPI_MPIRUN=";

const MOST_BYTES: u64 = 32 << 20;

pub fn file_name(program: &OsStr) -> &str {
    Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or_default()
}

pub fn has_launchers_name(program: &OsStr) -> bool {
    let name = file_name(program);
    let stem = name.split(['.', '-']).next().unwrap_or(name);
    name == SRUN || MPI_NAMES.contains(&stem) || OTHER_NAMES.contains(&name)
}

impl Family {
    /// `path` is where a program with a launcher's name was found.
    pub fn of(path: &Path) -> Option<Self> {
        match file_name(path.as_os_str()) {
            SRUN => return Some(Self::Slurm),
            name if OTHER_NAMES.contains(&name) => return None,
            _ => {}
        }
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        if !bytes.starts_with(b"\x7fELF") {
            return text.contains(INTEL_SCRIPT_MARK).then_some(Self::Hydra);
        }
        MARKS.iter().find(|(mark, _)| text.contains(mark)).map(|&(_, family)| family)
    }
}
