//! `record`, on real processes.

mod crashes;
mod output;
mod signals;
mod totals;
