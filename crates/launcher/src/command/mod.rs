//! Finding the programs in a launcher's command line, so that a tool can be put in front of each.
//!
//! A word in the wrong place would break the job. So whatever is not known for certain is a [`Doubt`].

mod doubt;
mod family;
mod launch_command;
mod options;
mod syntax;
#[cfg(test)]
mod tests;
mod wrappers;

pub use doubt::{Doubt, Reason};
pub use launch_command::{LaunchCommand, Rewritten, Surroundings};
