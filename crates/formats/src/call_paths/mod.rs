//! What readers and writers of call paths share: stacks of addresses, their attribution to source,
//! and per-thread values that are fetched one thread at a time.

mod attribute;
mod in_order;
mod late;
mod stacks;
mod threads;

pub(crate) use attribute::{Attribution, Known, Place, UNREADABLE_DWARF};
pub(crate) use late::{attribute_again, find_sources};
pub(crate) use stacks::{Entry, Frame, FrameId, Module, Stacks};
pub use threads::CallPaths;
pub(crate) use threads::{MetricInfo, ThreadData};

use perfloom_model::{ContextId, Profile};

/// The frames of the stack that leads to `context`, innermost first. The entry is none of them.
pub(crate) fn frames_of(profile: &Profile, context: ContextId) -> impl Iterator<Item = ContextId> {
    profile.context_lineage(context).filter(|&context| profile.is_frame(context))
}
