//! Tests of the built program, run as a user would run it.

mod clocks;
mod depth;
mod diff;
mod findings;
mod hazards;
mod help;
mod hpctoolkit;
mod legion;
mod mantid;
mod manual;
mod outputs;
mod programs;
mod ranks;
mod readers;
mod record;
mod released;
mod sampling;
mod settings;
mod sprof;
mod stamps;
mod store;
mod support;
mod traces;
mod usage;
mod viewer;
