//! The JIT compilers and the thread pools that a job's binaries belong to.

use super::activities::starts_with_any;
use super::entries::EntryKind;
use crate::codes::{Activity, CodeKind, Mechanism, ScopeKind};
use crate::ids::{ContextId, Id, ScopeId};
use crate::profile::Profile;
use crate::tables::Scope;
use crate::vocabulary::function;

/// By how the file name of a runtime's binary begins, what makes it name the code that it compiles.
const JIT_SWITCHES: [(&[&str], &str); 4] = [
    (
        &["libjvm."],
        "start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer",
    ),
    (&["node", "libnode."], "start node with --perf-basic-prof --interpreted-frames-native-stack"),
    (&["libjulia"], "start julia with ENABLE_JITPROFILING=1 in its environment"),
    (&["libcoreclr."], "start .NET with DOTNET_PerfMapEnabled=1 in its environment"),
];

/// By how the file name of a mathematical library begins: its name, and the variable that sets its number of threads.
const MATH_LIBRARIES: [(&[&str], MathLibrary); 3] = [
    (OPENBLAS, MathLibrary { name: "OpenBLAS", variable: "OPENBLAS_NUM_THREADS" }),
    (&["libmkl_"], MathLibrary { name: "MKL", variable: "MKL_NUM_THREADS" }),
    (&["libblis"], MathLibrary { name: "BLIS", variable: "BLIS_NUM_THREADS" }),
];

const OPENBLAS: &[&str] = &["libopenblas", "libscipy_openblas"];

/// Above a thread's first function are at most this many frames of the C library and of the agent, and the root.
const THREAD_START_DEPTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MathLibrary {
    pub name: &'static str,
    pub variable: &'static str,
}

/// What to do so that the profile's JIT code gets names, if it shows which runtime made that.
pub fn jit_switch(profile: &Profile) -> Option<&'static str> {
    let binaries = || profile.scopes.rows().filter(|scope| scope.code == CodeKind::NATIVE);
    let is_there =
        |prefixes| binaries().any(|scope| starts_with_any(profile.base_name(scope.module), prefixes));
    JIT_SWITCHES.iter().find(|(prefixes, _)| is_there(prefixes)).map(|&(_, switch)| switch)
}

/// Whether the scope holds the JIT code that has no names.
pub fn is_unnamed_jit_code(profile: &Profile, scope: Scope) -> bool {
    let is_nameless =
        || scope.kind == ScopeKind::INSTRUCTION || &profile.strings[scope.name] == function::WITHOUT_BINARY;
    scope.code == CodeKind::JIT && is_nameless()
}

pub fn math_library(profile: &Profile, scope: Scope) -> Option<MathLibrary> {
    let file_name = profile.base_name(scope.module);
    MATH_LIBRARIES
        .iter()
        .find(|(prefixes, _)| starts_with_any(file_name, prefixes))
        .map(|&(_, library)| library)
}

/// The functions in which OpenBLAS's threads start, and then spin for work. A stripped library has no name for them,
/// so they are told by their place: the C library alone is above them, on a thread that is not the main one.
fn pool_loops(profile: &Profile) -> Vec<ScopeId> {
    let is_in_openblas = |scope: Scope| starts_with_any(profile.base_name(scope.module), OPENBLAS);
    if !profile.scopes.rows().any(is_in_openblas) {
        return Vec::new();
    }
    let starts_thread = |&context: &ContextId| {
        let above = profile.context_lineage(context).skip(1);
        let is_frame_or_root = |&it: &_| profile.is_frame(it) || profile.contexts.parent[it].get().is_none();
        let mut callers = above.filter(is_frame_or_root).take(THREAD_START_DEPTH);
        let first_outside = callers.find(|&caller| profile.scope_of(caller).is_system == 0);
        first_outside.is_some_and(|root| {
            profile.contexts.parent[root].get().is_none()
                && EntryKind::of(profile, root) == EntryKind::OtherThread
        })
    };
    let frames =
        profile.contexts.ids().filter(|&it| profile.is_frame(it) && is_in_openblas(profile.scope_of(it)));
    frames.filter(starts_thread).map(|frame| profile.contexts.scope[frame]).collect()
}

pub(super) fn mark_pool_loops(profile: &mut Profile) {
    let loops = pool_loops(profile);
    if loops.is_empty() {
        return;
    }
    let (mut activities, mut mechanisms) =
        (profile.scopes.activity.to_vec(), profile.scopes.mechanism.to_vec());
    for scope in loops {
        activities[scope.index()] = Activity::THREAD_WAIT;
        mechanisms[scope.index()] = Mechanism::SPIN;
    }
    profile.scopes.activity = activities.into();
    profile.scopes.mechanism = mechanisms.into();
}
