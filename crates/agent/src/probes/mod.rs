//! The sources of events. To add one, write a module that calls `events`, and list it here.

#[cfg(feature = "shared-library")]
mod c_sprof;
#[cfg(feature = "shared-library")]
mod c_stamps;
#[cfg(feature = "shared-library")]
mod c_text;
#[cfg(all(feature = "preload", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod files;
#[cfg(all(feature = "preload", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod heap;
#[cfg(feature = "shared-library")]
mod kokkos;
#[cfg(all(feature = "mpi", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod mpi;
#[cfg(feature = "shared-library")]
mod nvtx;
#[cfg(all(feature = "preload", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod openmp;
pub mod sprof;
#[cfg(all(feature = "preload", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod stubs;
#[cfg(all(feature = "preload", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) mod timer;
