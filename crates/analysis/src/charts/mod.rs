//! The data of the viewer's charts. Each has a bounded size, however long the run and however many its ranks.

pub mod activities;
mod columns;
pub mod files;
pub mod gpus;
pub mod memory;
#[cfg(test)]
mod tests;
pub mod traffic;
#[cfg(test)]
mod typescript;
