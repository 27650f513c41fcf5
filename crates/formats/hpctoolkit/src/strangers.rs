//! Finds other programs' profiles among those of an MPI job.
//!
//! `hpcrun` measures every process, and files one that never calls MPI under rank 0. That may be a shell, a launcher's
//! daemon, or a tool that a rank starts.

use std::collections::{BTreeMap, BTreeSet};

use perfloom_model::base_name;

use crate::identity::ThreadInfo;

pub struct Strangers {
    /// Whether each thread is another program's.
    pub is_apart: Vec<bool>,
    pub note: Option<String>,
}

impl Strangers {
    /// In a job of several programs each has ranks of its own. So a program is a stranger only if it says that it is
    /// no rank, or if all its ranks are also those of the program that has the most.
    pub fn among(threads: &[&ThreadInfo]) -> Self {
        let program = |thread: &ThreadInfo| base_name(&thread.program).to_owned();
        let mut ranks: BTreeMap<String, BTreeSet<u64>> = BTreeMap::new();
        for thread in threads {
            ranks.entry(program(thread)).or_default().extend(thread.identity.get("RANK"));
        }
        let of_job = ranks.values().max_by_key(|ranks| ranks.len()).cloned().unwrap_or_default();
        ranks.retain(|_, ranks| ranks.len() < of_job.len() && ranks.is_subset(&of_job));
        let names: Vec<&str> = ranks.keys().map(String::as_str).collect();
        let note = (!names.is_empty()).then(|| {
            format!(
                "the profiles of {} are of no MPI rank, so they are kept apart from the ranks",
                names.join(", ")
            )
        });
        Self { is_apart: threads.iter().map(|thread| ranks.contains_key(&program(thread))).collect(), note }
    }
}
