//! The one writer. Each thread appends records to a chunk of the process's file, through a shared mapping.

pub mod buffer;
pub mod chunk;
pub mod clock;
pub mod file;
pub mod pool;
