//! The rules, in the order in which they are asked. Their names are a promise, as tables' are.

mod allocation_churn;
mod blocked;
pub mod busy_machine;
mod critical_path;
mod debug_build;
mod gil;
mod hang;
mod idle_cores;
mod idle_gpu;
mod idle_time;
mod leak;
mod load_imbalance;
mod memory_growth;
mod memory_limit;
mod monitored_gpus;
mod mpi_transfer;
mod mpi_waiting;
mod oversubscription;
mod region_imbalance;
mod serial_phase;
mod slow_copies;
mod slow_imports;
mod slow_messages;
mod slow_stage;
mod small_io;
mod small_tasks;
mod spinning_threads;
mod stuck_threads;
mod text_output;
mod time_in_mpi;
mod time_limit;

use super::finding::Finding;
use super::run::Run;

pub struct Rule {
    pub check: fn(&Run) -> Vec<Finding>,
    /// The names that its findings may have.
    pub names: &'static [&'static str],
}

pub const ALL: &[Rule] = &[
    Rule { check: memory_limit::check, names: &["memory-near-limit"] },
    Rule { check: time_limit::check, names: &["time-near-limit"] },
    Rule { check: hang::check, names: &["hang"] },
    Rule { check: stuck_threads::check, names: &["hang"] },
    Rule { check: leak::check, names: &["leak"] },
    Rule { check: debug_build::check, names: &["debug-build"] },
    Rule { check: allocation_churn::check, names: &["allocation-churn"] },
    Rule { check: small_tasks::check, names: &["small-tasks"] },
    Rule { check: slow_copies::check, names: &["slow-copies"] },
    Rule { check: slow_messages::check, names: &["slow-messages"] },
    Rule { check: slow_imports::check, names: &["slow-imports"] },
    Rule { check: gil::check, names: &["gil"] },
    Rule { check: spinning_threads::check, names: &["spinning-threads"] },
    Rule { check: slow_stage::check, names: &["slow-stage"] },
    Rule { check: busy_machine::check, names: &["busy-machine", "oversubscription"] },
    Rule { check: oversubscription::check, names: &["oversubscription"] },
    Rule { check: small_io::check, names: &["small-io"] },
    Rule { check: text_output::check, names: &["text-output"] },
    Rule { check: blocked::check, names: &["blocked-on-io", "blocked-on-locks"] },
    Rule { check: mpi_transfer::check, names: &["small-messages", "blocked-on-mpi"] },
    Rule { check: mpi_waiting::check, names: &["load-imbalance", "serialization"] },
    Rule { check: time_in_mpi::check, names: &["blocked-on-mpi"] },
    Rule { check: serial_phase::check, names: &["serial-phase"] },
    Rule { check: load_imbalance::check, names: &["load-imbalance"] },
    Rule { check: region_imbalance::check, names: &["load-imbalance"] },
    Rule { check: idle_gpu::check, names: &["idle-gpu"] },
    Rule { check: monitored_gpus::check, names: &["idle-gpu"] },
    Rule { check: idle_time::check, names: &["idle-time"] },
    Rule { check: idle_cores::check, names: &["idle-cores"] },
    Rule { check: critical_path::check, names: &["critical-path"] },
];
