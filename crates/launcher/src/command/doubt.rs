//! Why a launcher's command line must stay as it was typed.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The program has a launcher's name, and is none of those whose options are known.
    UnknownLauncher,
    /// The number of this option's values is not known, so neither is the start of the program.
    UnknownOption(String),
    /// This option names a file that lists the programs.
    ProgramsInFile(String),
    /// This option, variable or program makes the launcher treat the program in a way of its own: it copies
    /// it, searches for it, debugs it, or runs it in a container.
    SpecialStart(String),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::UnknownLauncher => f.write_str("perfloom does not know this launcher's options"),
            Self::UnknownOption(option) => write!(f, "perfloom does not know the option {option}"),
            Self::ProgramsInFile(option) => write!(f, "{option} takes the programs from a file"),
            Self::SpecialStart(cause) => write!(f, "{cause} changes how the program is started"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Doubt {
    /// The launcher, as it was typed.
    pub launcher: String,
    pub reason: Reason,
    /// Whether the ranks on this host descend from the launcher. Slurm's are children of its daemon.
    pub are_ranks_descendants: bool,
}
