//! The environment that makes a launched job's stamps, NVTX ranges and Kokkos kernels reach us.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use perfloom_launcher::Launch;
use perfloom_recorder::Schedule;
use perfloom_recording_codec::handover::{self, Handover};
use perfloom_recording_codec::host::Identity;
use perfloom_settings::*;

use super::kokkos;
use crate::console;

const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// The agent's library, which is unpacked when it is first needed.
pub struct Agent {
    sees_mpi: bool,
    path: OnceCell<Result<PathBuf, String>>,
}

impl Agent {
    pub fn new(settings: &Settings) -> Self {
        Self { sees_mpi: settings.get(USE_MPI) && Launch::of_this_process().is_some(), path: OnceCell::new() }
    }

    pub fn path(&self) -> Result<PathBuf, String> {
        let explain = |faults| {
            format!(
                "the agent cannot be unpacked ({faults}); set XDG_CACHE_HOME to a directory where programs may run"
            )
        };
        let build = if self.sees_mpi { &perfloom_sdk::MPI_AGENT } else { &perfloom_sdk::AGENT };
        self.path.get_or_init(|| perfloom_sdk::cached_agent(build).map_err(explain)).clone()
    }
}

/// Names the agent as the job's tool for NVTX and Kokkos. The error says why it cannot be.
pub fn name_as_tool(
    command: &mut Command,
    agent: &Agent,
    settings: &Settings,
    program: &Path,
    words: &[OsString],
) -> Result<(), String> {
    if !settings.get(PRELOAD) {
        return Ok(());
    }
    // A tool that the user has chosen stays.
    let is_free = |name: &str| {
        let is_set = std::env::var_os(name).is_some_and(|value| !value.is_empty())
            || settings.exports.contains_key(name);
        if is_set && settings.get(VERBOSE) > 0 {
            console::note(&format!("{name} is already set, so it is left alone"));
        }
        !is_set
    };
    if settings.get(USE_NVTX) && is_free(NVTX_VARIABLE) {
        command.env(NVTX_VARIABLE, agent.path()?);
    }
    if settings.get(USE_KOKKOSP) && is_free(kokkos::VARIABLE) && is_free(kokkos::OLD_VARIABLE) {
        match kokkos::variable_for(program, words) {
            Some(variable) => {
                let library = agent.path()?;
                // Kokkos takes even an empty variable for one that differs from the other.
                command.env_remove(kokkos::VARIABLE).env_remove(kokkos::OLD_VARIABLE).env(variable, library);
            }
            None if settings.get(VERBOSE) > 0 => {
                console::note("the job names a tool for Kokkos, so that is left alone")
            }
            None => {}
        }
    }
    Ok(())
}

/// Tells the agent where and when to write.
pub fn hand_over(
    command: &mut Command,
    settings: &Settings,
    identity: &Identity,
    schedule: &Schedule,
    stem: &Path,
) {
    // An older library on another host would take our start for a time of its own clock.
    let start = if schedule.window.start == schedule.started { 0 } else { schedule.window.start };
    let handover = Handover {
        run: identity.run,
        rank: identity.rank,
        window: start..schedule.window.end,
        avoid_counter: settings.get(STAMP_CLOCK) == "monotonic",
        boot_wall: identity.started_wall.saturating_sub(identity.started),
        mpi_bytes: (settings.get(MPI_EVENT_KIB) as u64) << 10,
        stem,
    };
    command.env(handover::VARIABLE, handover.encode());
}
