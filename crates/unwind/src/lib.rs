//! From a thread's registers and a copy of its stack to its frames, by the binaries' unwind tables.
//!
//! It knows no source of samples. Where the sampled process still lives, its pid lets the unwinder read
//! beyond the copy and find binaries that have been deleted. Without one, only the copy is used.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod address_space;
mod binaries;
mod frame;
mod jit;
mod mapping;
mod memory;
mod prologue;
mod rules;
mod search;
mod table_entry;
mod table_index;
mod tables;
mod unwinder;

pub use address_space::{AddressSpace, Place};
pub use binaries::{Binaries, Binary, NO_BINARY, own_vdso};
pub use frame::{IS_SUPPORTED, Registers};
pub use jit::{JitAccount, JitCode};
pub use mapping::{Mapping, parse_maps};
pub use memory::{Stack, living_thread, read_process};
pub use unwinder::{PreservedRegisters, Subject, Unwinder};
