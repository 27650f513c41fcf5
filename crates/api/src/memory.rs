//! Telling the allocator how much memory the process may use.

use perfloom_resources::spill::{self, Allowance};

/// From now on, large data beyond a budget goes into unnamed files. The budget is `wanted` bytes, unless the
/// process's limits allow less. `warn` is told if no file can be had.
pub fn bound_memory(wanted: Option<u64>, warn: Option<fn(&str)>) {
    spill::start(Allowance { wanted, of_group: perfloom_recorder::limits::own_group_memory_limit(), warn });
}
