//! A command that starts ranks, and the same with a tool in front of each rank's program.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::doubt::{Doubt, Reason};
use super::family::{self, Family, file_name, has_launchers_name};
use super::options::*;
use super::syntax::{SEPARATOR, Syntax};
use super::wrappers::Unwrapped;
use crate::scheduler::SLURM_JOB;

/// What the meaning of a command depends on besides its words.
pub trait Surroundings {
    /// A variable of the environment in which the command will run.
    fn variable(&self, name: &str) -> Option<OsString>;
    /// The file that would be run for `program`, if the `PATH` were `search_path`.
    fn locate(&self, program: &OsStr, search_path: Option<&OsStr>) -> Option<PathBuf>;
    /// The program that is to start each rank.
    fn tool(&self) -> &Path;
}

/// How the tool gets in front of the programs.
#[derive(Debug)]
enum Placement {
    /// Its words go before those at these positions, of which there is at least one.
    Before(Vec<usize>),
    /// Open MPI is told to start each rank through it, and the words stay as they are.
    Hook,
}

#[derive(Debug)]
pub struct LaunchCommand<'a> {
    words: &'a [OsString],
    /// The position of the launcher among the words.
    launcher: usize,
    family: Family,
    placement: Placement,
    tool: PathBuf,
    /// Whether the launcher asks a scheduler for a new job, whose id is not yet known.
    pub makes_allocation: bool,
}

/// A command with the tool in it.
pub struct Rewritten {
    pub words: Vec<OsString>,
    /// What its environment needs besides.
    pub variables: Vec<(&'static str, OsString)>,
}

/// The position of the program in each part of a command, whose options begin at `start`.
fn find_programs(syntax: &Syntax, words: &[OsString], start: usize) -> Result<Vec<usize>, Reason> {
    let (mut programs, mut at) = (Vec::new(), start);
    while at < words.len() {
        at = syntax.skip_options(words, at)?;
        let length = words[at..].iter().take_while(|word| *word != SEPARATOR).count();
        // A part of a heterogeneous Slurm job may have no program of its own.
        programs.extend((length > 0).then_some(at));
        at += length + 1;
    }
    Ok(programs)
}

/// Open MPI splits its hook at spaces, and sends it to other hosts through a shell.
fn fits_in_hook(word: &OsStr) -> bool {
    word.as_encoded_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+,:@".contains(byte))
}

/// Any of the words may be an option here, since the start of the program is in doubt.
fn can_use_hook(arguments: &[OsString], is_set: impl Fn(&str) -> bool, tool: &Path) -> bool {
    let is_in_the_way = |word: &OsString| {
        let text = word.to_string_lossy();
        OPEN_MPI.is_special_start(word) || OPEN_MPI_HOOK_NAMES.iter().any(|name| text.contains(name))
    };
    fits_in_hook(tool.as_os_str())
        && !OPEN_MPI_HOOKS.into_iter().any(is_set)
        && !arguments.iter().any(is_in_the_way)
}

/// `None` if the command names no program, as when it asks for the launcher's version.
fn place(
    family: Family,
    words: &[OsString],
    launcher: usize,
    is_set: impl Fn(&str) -> bool,
    tool: &Path,
) -> Result<Option<Placement>, Reason> {
    let (syntax, special_starts) = match family {
        Family::OpenMpi => (&OPEN_MPI, &[][..]),
        Family::Hydra => (&HYDRA, HYDRA_SPECIAL_STARTS),
        Family::Slurm => (&SRUN, SRUN_SPECIAL_STARTS),
    };
    if let Some(variable) = special_starts.iter().find(|name| is_set(name)) {
        return Err(Reason::SpecialStart((*variable).to_owned()));
    }
    let is_java = |&at: &usize| family == Family::OpenMpi && file_name(&words[at]) == JAVA;
    let reason = match find_programs(syntax, words, launcher + 1) {
        Ok(programs) if programs.is_empty() => return Ok(None),
        Ok(programs) if programs.iter().any(is_java) => Reason::SpecialStart(JAVA.to_owned()),
        Ok(programs) => return Ok(Some(Placement::Before(programs))),
        Err(reason) => reason,
    };
    if family == Family::OpenMpi && can_use_hook(&words[launcher + 1..], is_set, tool) {
        return Ok(Some(Placement::Hook));
    }
    Err(reason)
}

impl<'a> LaunchCommand<'a> {
    /// `None` if `words` start no ranks.
    pub fn read(words: &'a [OsString], surroundings: &impl Surroundings) -> Result<Option<Self>, Doubt> {
        let doubt = |launcher: &OsStr, reason| Doubt {
            launcher: launcher.to_string_lossy().into_owned(),
            reason,
            are_ranks_descendants: file_name(launcher) != family::SRUN,
        };
        let unwrapped = match Unwrapped::of(words) {
            Ok(unwrapped) => unwrapped,
            Err(reason) => {
                let launcher = words.iter().find(|word| has_launchers_name(word));
                // The word may be no launcher at all, so the command must still be recorded.
                return launcher.map_or(Ok(None), |launcher| {
                    Err(Doubt { are_ranks_descendants: true, ..doubt(launcher, reason) })
                });
            }
        };
        let variable =
            |name: &str| unwrapped.variable(name).map(Into::into).or_else(|| surroundings.variable(name));
        let is_set = |name: &str| variable(name).is_some_and(|value| !value.is_empty());

        let launcher = unwrapped.start;
        let Some(name) = words.get(launcher).filter(|word| has_launchers_name(word)) else { return Ok(None) };
        let Some(path) = surroundings.locate(name, variable("PATH").as_deref()) else { return Ok(None) };
        let family = Family::of(&path).ok_or_else(|| doubt(name, Reason::UnknownLauncher))?;
        let tool = surroundings.tool();
        let placement = place(family, words, launcher, is_set, tool).map_err(|reason| doubt(name, reason))?;
        let makes_allocation = unwrapped.makes_allocation || (family == Family::Slurm && !is_set(SLURM_JOB));
        Ok(placement.map(|placement| Self {
            words,
            launcher,
            family,
            placement,
            tool: tool.to_owned(),
            makes_allocation,
        }))
    }

    /// The first program and its arguments. Where those are not known, the launcher and its arguments.
    pub fn application(&self) -> &'a [OsString] {
        let start = match &self.placement {
            Placement::Before(programs) => programs[0],
            Placement::Hook => self.launcher,
        };
        self.words[start..].split(|word| word == SEPARATOR).next().unwrap_or_default()
    }

    /// Whether the launcher takes a program from the working directory if it is not on the `PATH`.
    pub fn searches_working_directory(&self) -> bool {
        self.family != Family::Hydra
    }

    /// The command that starts each program as `TOOL ARGUMENTS PROGRAM`. The arguments may hold only letters,
    /// digits and `/._-+,:@`.
    pub fn with_tool(&self, arguments: &[&str]) -> Rewritten {
        debug_assert!(arguments.iter().all(|word| fits_in_hook(word.as_ref())));
        let mut prefix = vec![self.tool.clone().into_os_string()];
        prefix.extend(arguments.iter().map(OsString::from));
        let mut rewritten = Rewritten { words: self.words.to_vec(), variables: Vec::new() };
        match &self.placement {
            Placement::Before(programs) => {
                for &at in programs.iter().rev() {
                    rewritten.words.splice(at..at, prefix.iter().cloned());
                }
            }
            Placement::Hook => {
                let command = prefix.join(OsStr::new(" "));
                rewritten.variables.extend(OPEN_MPI_HOOKS.map(|name| (name, command.clone())));
            }
        }
        rewritten
    }
}
