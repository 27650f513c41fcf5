//! Tests of the built program, run as a user would run it.

mod clocks;
mod diff;
mod findings;
mod hazards;
mod help;
mod hpctoolkit;
mod legion;
mod mantid;
mod manual;
mod mutations;
mod outputs;
mod programs;
mod ranks;
mod record;
mod sampling;
mod settings;
mod sprof;
mod stamps;
mod store;
mod support;
mod traces;
mod usage;
mod viewer;
