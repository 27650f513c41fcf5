//! Stacks that only the job itself can take: by timers, and at a crash. A signal's handler copies the stack to
//! the recorder, which unwinds it. Whatever fails here leaves the job unsampled, and nothing worse.
//!
//! Each thread has a timer on its own CPU time. `duty` says what that samples in place of perf events. Its
//! signal is SIGURG, because nothing happens if it arrives where no handler is left. The job must not notice
//! it, so the handlers have a stack of their own, and `signal_calls` stands between the job and the C library
//! wherever the job could see the signal, a handler or that stack.

mod arrears;
mod between_ticks;
pub(crate) mod call_path;
mod clock;
mod connection;
mod context;
mod crash;
mod duty;
mod handler;
mod kernel_time;
mod libraries;
pub(crate) mod own_memory;
pub(crate) mod python;
mod real;
mod sample;
mod signal_calls;
mod start;
mod state;
mod stint;
pub(crate) mod threads;

#[cfg(feature = "mpi")]
pub(crate) use connection::ask_for_name;
#[cfg(target_env = "gnu")]
pub(crate) use start::start_once;
