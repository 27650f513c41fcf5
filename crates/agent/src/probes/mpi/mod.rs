//! MPI calls, seen by taking the names of MPI's functions in C and in Fortran.
//!
//! Every name leads to `intercept`, which passes the arguments on as words, whatever they are. Only for a library
//! that is known does it also read them. It never communicates, so ranks that are not recorded do no harm: the ranks'
//! records are matched by numbers that each can work out alone.

mod arguments;
mod budget;
mod calls;
mod communicators;
mod concealment;
mod intercept;
mod library;
mod log;
mod narrowing;
mod number_map;
mod python_sites;
mod requests;
mod serial;
mod signature;
mod sites;
mod symbols;
mod table;
mod this_thread;

pub(crate) use intercept::after_fork;
