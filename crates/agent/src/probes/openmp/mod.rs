//! OpenMP's parallel regions, and the waits inside them.
//!
//! GCC's runtime has no interface for tools, so `gomp` takes the place of its functions. LLVM's and Intel's
//! runtimes report through `ompt`. They have GCC's functions too, whose calls are passed on unmeasured.
//!
//! No event is written. Each thread keeps totals in place in a mapped chunk, so the file grows with the places
//! in the program and not with the run.

mod bodies;
mod gomp;
mod ompt;
mod regions;
mod routes;
mod runtime;
mod tallies;
mod threads;

pub use tallies::before_exit;
pub use threads::after_fork;
