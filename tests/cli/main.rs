//! Tests of the built program, run as a user would run it.

mod legion;
mod mutations;
mod store;
mod support;
mod usage;
