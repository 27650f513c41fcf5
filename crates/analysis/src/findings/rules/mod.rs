//! The rules, in the order in which they are asked. Their names are a promise, as tables' are.

mod blocked;
mod critical_path;
mod debug_build;
mod idle_cores;
mod idle_gpu;
mod idle_time;
mod leak;
mod load_imbalance;
mod memory_limit;
mod mpi_wait;
mod oversubscription;
mod serial_phase;
mod slow_copies;
mod slow_messages;
mod small_tasks;

use super::{Finding, Run};

type Check = fn(&Run) -> Vec<Finding>;

/// Each with the names that its findings may have.
pub const ALL: [(Check, &[&str]); 15] = [
    (memory_limit::check, &["memory-near-limit"]),
    (leak::check, &["leak"]),
    (debug_build::check, &["debug-build"]),
    (small_tasks::check, &["small-tasks"]),
    (slow_copies::check, &["slow-copies"]),
    (slow_messages::check, &["slow-messages"]),
    (oversubscription::check, &["oversubscription"]),
    (blocked::check, &["blocked-on-io", "blocked-on-locks"]),
    (mpi_wait::check, &["blocked-on-mpi"]),
    (serial_phase::check, &["serial-phase"]),
    (load_imbalance::check, &["load-imbalance"]),
    (idle_gpu::check, &["idle-gpu"]),
    (idle_time::check, &["idle-time"]),
    (idle_cores::check, &["idle-cores"]),
    (critical_path::check, &["critical-path"]),
];
