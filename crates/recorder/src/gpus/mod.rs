//! The use, memory and power of a job's GPUs.
//!
//! A driver can take seconds to answer, hang in the kernel or crash, and NVIDIA's library starts programs of its own.
//! So only a helper process touches it (`serve`), and the recorder never waits for that (`helper`). `ownership`
//! decides which GPUs are the job's.

mod amd;
mod driver;
mod helper;
mod nvidia;
mod ownership;
mod serve;
mod vendor;
mod visibility;

pub use helper::GpuHelper;
pub use serve::{NAME, serve};
