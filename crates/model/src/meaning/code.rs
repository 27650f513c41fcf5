//! What the name and the module of a scope tell of how its code was built.

use std::borrow::Cow;

use super::files::is_library_code;
use super::python_files::{is_library, is_standard_library, package_of};
use crate::codes::{CodeKind, ScopeKind};
use crate::ids::StrId;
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

/// Whether the user wrote the code of the scope, as far as its place tells. Interpreted code is unless it is installed,
/// and so is all JIT code and all native code outside the system's libraries.
pub fn is_users_code(profile: &Profile, scope: Scope) -> bool {
    match scope.code {
        CodeKind::INTERPRETED => !is_library(&profile.strings[scope.file]),
        _ => scope.is_system == 0 && scope.kind != ScopeKind::ENTRY,
    }
}

/// The package or the library that a scope's code belongs to. The user's own code has none.
pub fn library_of(profile: &Profile, scope: Scope) -> Option<Cow<'_, str>> {
    let (path, module) = (&profile.strings[scope.module], profile.base_name(scope.module));
    if let Some(package) = package_of(path) {
        Some(package.into())
    } else if is_standard_library(path) {
        Some("Python's library".into())
    } else if !is_users_code(profile, scope)
        || is_library_code(profile, Scope { file: StrId::EMPTY, ..scope })
    {
        Some(if module.is_empty() { "system" } else { module }.into())
    } else {
        is_library_code(profile, scope).then(|| format!("headers in {module}").into())
    }
}
