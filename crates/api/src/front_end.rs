//! How the user is spoken to.

use std::time::Duration;

use perfloom_input::Progress;
use perfloom_model::Profile;

use crate::inputs::Inputs;

/// The command line or Python. Nothing in this crate prints; it tells the front end.
pub trait FrontEnd: Sync {
    /// Something that the user may want to know.
    fn note(&self, text: &str);

    /// Something that makes the result less than what was asked for.
    fn warn(&self, text: &str);

    /// What the user calls the option that selects ranks.
    fn rank_option(&self) -> &'static str;

    /// What the user calls one of the options for names and sources that were given, if any was.
    fn given_symbol_option(&self) -> Option<&'static str>;

    /// Runs `read`, which advances `progress` up to the total bytes of `inputs`.
    fn watch_reading(&self, _inputs: &Inputs, _progress: &Progress, read: &mut dyn FnMut()) {
        read();
    }

    /// Is called once for each profile that has been read, before any warning about it.
    fn has_read(&self, _inputs: &Inputs, _profile: &Profile, _took: Duration) {}
}
