//! How the page's address names a frame. Ids change while a recording grows, and these keys do not.

use perfloom_model::*;

/// All copies of a function have one key.
pub fn scope_key(profile: &Profile, scope: ScopeId) -> u32 {
    let mut sum = flate2::Crc::new();
    sum.update(profile.scope_title(scope).as_bytes());
    sum.update(profile.base_name(profile.scopes.module[scope]).as_bytes());
    sum.sum()
}

/// The keys of the flame graph's frames from its root down to `context`.
pub fn flame_keys(profile: &Profile, context: ContextId) -> Vec<u32> {
    let is_drawn =
        |&step: &ContextId| profile.is_frame(step) || profile.contexts.parent[step].get().is_none();
    let frames = profile.context_lineage(context).filter(is_drawn);
    let mut keys = Vec::from_iter(frames.map(|frame| scope_key(profile, profile.contexts.scope[frame])));
    keys.reverse();
    keys
}
