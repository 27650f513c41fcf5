//! What readers and writers of call paths share: stacks of addresses, and their attribution to source.
//!
//! This crate is internal to perfloom: its Rust interface may change in any release.

mod attribute;
mod late;
mod stacks;

use perfloom_model::{ContextId, Profile};

pub use attribute::{Attribution, KnownNames, Place, UNREADABLE_DWARF, report_dwarf, report_unavailable};
pub use late::{attribute_again, find_sources};
pub use stacks::{Code, Entry, Frame, FrameId, Module, Stacks};

/// The frames of the stack that leads to `context`, innermost first. The entry is not a frame, and is left out.
#[inline]
pub fn frames_of(profile: &Profile, context: ContextId) -> impl Iterator<Item = ContextId> {
    profile.context_lineage(context).filter(|&context| profile.is_frame(context))
}
