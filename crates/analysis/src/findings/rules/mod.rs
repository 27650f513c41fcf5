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

pub const ALL: [fn(&Run) -> Vec<Finding>; 15] = [
    memory_limit::check,
    leak::check,
    debug_build::check,
    small_tasks::check,
    slow_copies::check,
    slow_messages::check,
    oversubscription::check,
    blocked::check,
    mpi_wait::check,
    serial_phase::check,
    load_imbalance::check,
    idle_gpu::check,
    idle_time::check,
    idle_cores::check,
    critical_path::check,
];
