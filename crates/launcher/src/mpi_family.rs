//! Which kind of MPI library can talk to the launcher.

use crate::launchers::{HYDRA, MPI_LAUNCHERS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MpiFamily {
    OpenMpi,
    /// Intel's, Cray's and MVAPICH have its binary interface too.
    Mpich,
}

impl MpiFamily {
    /// The likelier comes first. A scheduler's own launcher serves both, but Open MPI needs PMIx of it.
    pub fn likely(is_set: impl Fn(&str) -> bool) -> &'static [Self] {
        let [open_mpi, ..] = &MPI_LAUNCHERS;
        if is_set(open_mpi.rank) {
            &[Self::OpenMpi]
        } else if HYDRA.mark.is_some_and(&is_set) {
            &[Self::Mpich]
        } else if is_set("PMIX_RANK") {
            &[Self::OpenMpi, Self::Mpich]
        } else {
            &[Self::Mpich, Self::OpenMpi]
        }
    }
}
