//! The job's memory, with each shared page counted once.
//!
//! The kernel's cheap counts include a shared page in every process, and its exact ones are too costly to
//! read often. So a ledger carries the sharing from sample to sample, and rare readings correct it:
//!
//! - A forked child shares what it has in common with its parent, and what either adds later is its own. A
//!   family counts what it shares once.
//! - Of files and shared memory, each process is charged its proportional part. The parts add up to the whole
//!   also across the ranks of a host, whose recorders know nothing of each other. Where one rank's reading is
//!   outdated by another's growth, the reader of the recording sets that right.
//! - The pages of perfloom's own agent are taken off first.
//!
//! In doubt the ledger takes the lower figure, since a later reading can raise a peak but cannot take one back.

mod agent;
mod budget;
pub mod footprint;
pub mod ledger;
mod rollup;
