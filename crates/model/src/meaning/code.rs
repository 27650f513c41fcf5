//! What the name and the module of a scope tell of how its code was built.

use crate::profile::Profile;
use crate::tables::Scope;
use crate::vocabulary::function;

/// How the file names of the libraries begin that perfloom loads into a job.
const AGENT_LIBRARY: &str = "libperfloom";

/// Whether the scope lies in a binary that its user could build again. That leaves out the kernel, the agent,
/// and code that was made at run time.
pub fn is_in_users_binary(profile: &Profile, scope: Scope) -> bool {
    let is_file = profile.strings[scope.module].starts_with('/');
    is_file && !is_in_agent(profile, scope)
}

pub fn is_in_agent(profile: &Profile, scope: Scope) -> bool {
    profile.base_name(scope.module).starts_with(AGENT_LIBRARY)
}

/// Whether the scope is a function for which its binary has no symbol.
pub fn lacks_symbol(profile: &Profile, scope: Scope) -> bool {
    profile.strings[scope.name].starts_with(function::WITHOUT_SYMBOL)
}
