//! Which threads' stacks begin at each root of the call tree.

use crate::ids::ContextId;
use crate::profile::Profile;
use crate::vocabulary::entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    MainThread,
    OtherThread,
    /// The stacks lack their outer frames, so they may be any thread's.
    Unknown,
}

impl EntryKind {
    /// `root` is a context without a parent.
    pub fn of(profile: &Profile, root: ContextId) -> Self {
        match &profile.strings[profile.scope_of(root).name] {
            entry::MAIN_THREAD => Self::MainThread,
            entry::OTHER_THREAD => Self::OtherThread,
            _ => Self::Unknown,
        }
    }
}
