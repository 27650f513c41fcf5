//! What each call path says about the time that is spent at its end.

use perfloom_model::meaning::allocators::is_allocator;
use perfloom_model::meaning::code::lacks_symbol;
use perfloom_model::*;

use super::time_use::TimeUse;
use crate::calls::OwnCode;

#[derive(Clone, Copy)]
pub struct PathSummary {
    pub(super) time_use: TimeUse,
    pub(super) activity: Activity,
    /// The innermost frame that is neither the system's nor a runtime's.
    pub own_frame: Option<ContextId>,
    /// The innermost frame that the user wrote, which leaves out installed libraries and packages too. Where the user
    /// wrote none, it is the library's frame that tells most.
    pub users_frame: Option<ContextId>,
    /// The frame at which `time_use` began, such as a call of `MPI_Wait`. Work has none.
    pub call: Option<ContextId>,
    /// Whether the path has interpreted or JIT code.
    pub is_interpreted: bool,
    /// Whether an interpreter is loading a module.
    pub is_importing: bool,
    /// Whether the context is work that a parallel runtime handed out.
    pub is_in_parallel_region: bool,
    pub(super) is_in_system_library: bool,
    /// Whether the context stands in for time without samples, of whose use nothing is known.
    pub is_unplaced: bool,
}

impl PathSummary {
    const ROOT: Self = Self {
        time_use: TimeUse::Work,
        activity: Activity::COMPUTE,
        own_frame: None,
        users_frame: None,
        call: None,
        is_interpreted: false,
        is_importing: false,
        is_in_parallel_region: false,
        is_in_system_library: false,
        is_unplaced: false,
    };

    /// The activity of a thread at the path's end. It may be known to be on a core, known to be blocked, or neither.
    pub(super) fn activity_while(&self, is_running: bool, is_blocked: bool) -> Activity {
        match self.time_use {
            _ if self.is_unplaced => Activity::UNKNOWN,
            TimeUse::Work if is_blocked && self.activity == Activity::COMPUTE => Activity::SLEEP,
            TimeUse::Sleep | TimeUse::EmptyQueue | TimeUse::FullQueue if is_running => Activity::COMPUTE,
            _ => self.activity,
        }
    }

    /// Extends the path by `frame`. The outermost call says what is going on, as only a parallel runtime calls the
    /// program back.
    fn enter(&mut self, profile: &Profile, frame: ContextId) {
        let scope = profile.scope_of(frame);
        self.is_interpreted |= scope.code != CodeKind::NATIVE;
        self.is_importing |= scope.mechanism == Mechanism::IMPORT;
        self.is_in_system_library = scope.is_system != 0;
        let inner = TimeUse::of(scope.activity, scope.mechanism);
        match (self.time_use, inner) {
            (_, TimeUse::Work) => return self.enter_work(profile, frame, scope),
            (TimeUse::Work, _)
            | (TimeUse::Runtime, TimeUse::Lock)
            | (TimeUse::EmptyQueue | TimeUse::FullQueue, TimeUse::Gil)
            | (TimeUse::Mpi, TimeUse::MpiSetup) => self.call = Some(frame),
            // Only the descriptor says whether a call such as `read` is for a file.
            (TimeUse::Io | TimeUse::Sleep, TimeUse::EmptyQueue | TimeUse::FullQueue) => {}
            (TimeUse::Io, _) if scope.mechanism == Mechanism::REMOTE => {}
            _ => return,
        }
        (self.time_use, self.activity) = (inner, scope.activity);
    }

    fn enter_work(&mut self, profile: &Profile, frame: ContextId, scope: Scope) {
        // A runtime that is linked into a stripped binary has nameless functions of its own, which are no callbacks.
        let is_of_runtime = |call: ContextId| {
            profile.scope_of(call).module == scope.module
                && lacks_symbol(profile, scope)
                && scope.module != StrId::EMPTY
        };
        let may_call_back = matches!(self.time_use, TimeUse::Work | TimeUse::Runtime | TimeUse::Spin);
        if may_call_back && scope.is_system == 0 && !self.call.is_some_and(is_of_runtime) {
            self.is_in_parallel_region |= self.time_use == TimeUse::Runtime;
            if self.activity != Activity::MEMORY {
                self.activity = Activity::COMPUTE;
            }
            (self.time_use, self.own_frame, self.call) = (TimeUse::Work, Some(frame), None);
        }
        if self.time_use == TimeUse::Work && is_allocator(profile, scope) {
            self.activity = Activity::MEMORY;
        }
    }
}

/// A context comes after its parent, so one pass extends each parent's summary.
pub(super) fn summarize_paths(profile: &Profile, own_code: &OwnCode) -> Vec<PathSummary> {
    let mut paths: Vec<PathSummary> = Vec::with_capacity(profile.contexts.len());
    for context in profile.contexts.ids() {
        let Some(parent) = profile.contexts.parent[context].get() else {
            paths.push(PathSummary::ROOT);
            continue;
        };
        let mut path = paths[parent.index()];
        if profile.scope_of(context).mechanism == Mechanism::UNPLACED {
            path.is_unplaced = true;
        } else if profile.is_frame(context) {
            path.enter(profile, context);
            path.users_frame =
                own_code.place_of(profile, context).map(|place| place.frame).or(path.own_frame);
        }
        paths.push(path);
    }
    paths
}

/// For each context, what a thread does while `metric` has a cost there, as far as the call path tells.
pub fn path_activities(profile: &Profile, metric: MetricId) -> Vec<Activity> {
    let kind = profile.metrics.kind[metric];
    let activity = |path: PathSummary| {
        path.activity_while(kind == MetricKind::CPU_TIME, kind == MetricKind::BLOCKED_TIME)
    };
    summarize_paths(profile, &OwnCode::of(profile)).into_iter().map(activity).collect()
}
