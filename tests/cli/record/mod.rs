//! `record`, on real processes.

mod crashes;
mod ending;
mod force;
mod from_outside;
mod gpus;
mod launchers;
mod memory;
mod output;
mod processes;
mod real_programs;
mod shortages;
mod signals;
mod slurm;
mod totals;
mod unnoticed;
