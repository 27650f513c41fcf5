//! Call-stack sampling. Perf events and the agent deliver stacks and news of the job's processes; a thread of the
//! recorder unwinds them at once, and writes each distinct stack only once.

mod armed;
mod blocked;
mod event;
mod files;
mod gaps;
mod heap;
mod job;
mod kernel_time;
mod log;
mod mpi_calls;
mod names;
mod overlap;
mod pass_through;
mod pause;
mod perf;
mod perf_memory;
mod perf_records;
mod perf_ring;
mod perf_sharing;
mod pipe_peers;
mod plan;
mod processes;
mod program_starts;
mod python;
mod snapshot;
mod sources;
mod strays;
mod stretches;
mod system_call;
mod thinning;
mod timer;
mod waits;
mod worker;

pub use armed::{Armed, Sampler};
pub use plan::{Method, Plan};
pub use snapshot::{Unseen, snapshot};
