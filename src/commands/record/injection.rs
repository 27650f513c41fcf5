//! The environment that makes a launched job's stamps, NVTX ranges and Kokkos kernels reach us.

use std::path::{Path, PathBuf};
use std::process::Command;

use perfloom_record::Schedule;
use perfloom_recording::handover::{self, Handover};
use perfloom_recording::host::Identity;
use perfloom_settings::*;

use crate::console;

const NVTX_VARIABLES: &[&str] = &["NVTX_INJECTION64_PATH"];

/// Kokkos renamed its variable in 3.5, and accepts both if they agree.
const KOKKOS_VARIABLES: &[&str] = &["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"];

pub struct Injection {
    variables: Vec<(&'static str, PathBuf)>,
    avoid_counter: bool,
}

impl Injection {
    pub fn prepare(settings: &Settings) -> Self {
        // A tool that the user has chosen stays.
        let is_taken = |name: &&str| {
            std::env::var_os(name).is_some_and(|value| !value.is_empty())
                || settings.exports.contains_key(*name)
        };
        let wanted =
            [(settings.get(USE_NVTX), NVTX_VARIABLES), (settings.get(USE_KOKKOSP), KOKKOS_VARIABLES)];
        let mut names = Vec::new();
        for (_, variables) in wanted.into_iter().filter(|(is_wanted, _)| *is_wanted) {
            match variables.iter().find(|name| is_taken(name)) {
                Some(name) if settings.get(VERBOSE) > 0 => {
                    console::note(&format!("{name} is already set, so it is left alone"))
                }
                Some(_) => {}
                None => names.extend(variables),
            }
        }
        let library = (!names.is_empty()).then(perfloom_sdk::cached_library).transpose().unwrap_or_else(|cause| {
            console::warn(&format!("NVTX and Kokkos are not recorded, as the stamp library cannot be unpacked: {cause}; set XDG_CACHE_HOME"));
            None
        });
        Self {
            variables: names.into_iter().filter_map(|name| Some((name, library.clone()?))).collect(),
            avoid_counter: settings.get(STAMP_CLOCK) == "monotonic",
        }
    }

    pub fn apply(self, command: &mut Command, identity: &Identity, schedule: &Schedule, stem: &Path) {
        let Identity { run, rank, .. } = *identity;
        let window = schedule.window.clone();
        let handover =
            Handover { run, rank, window, avoid_counter: self.avoid_counter, stem: stem.to_owned() };
        command.envs(self.variables).env(handover::VARIABLE, handover.encode());
    }
}
