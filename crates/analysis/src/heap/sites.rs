//! The line that an allocation is known by: the innermost of its call path that the user can change.

use std::borrow::Cow;

use perfloom_model::meaning::activities::start_of_program;
use perfloom_model::meaning::allocators::{allocates_for_caller, is_allocator};
use perfloom_model::meaning::python_files::is_library;
use perfloom_model::*;

use crate::units::{fitted, fitted_name};

/// A longer name is cut, so that a message stays a few lines.
const NAME_WIDTH: usize = 80;

/// How many callers a path is shown with.
const CALLERS_SHOWN: usize = 4;

#[derive(Clone, Copy)]
pub struct Site {
    /// The function, or the root of a path that has none.
    pub frame: ContextId,
    /// The context within it from which the path goes on, which is a line where those are known.
    pub place: ContextId,
}

/// What sites have in common that differ only in their callers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SiteKey {
    function: ScopeId,
    line: (StrId, u32),
}

impl Site {
    pub fn function(self, profile: &Profile) -> Cow<'_, str> {
        profile.scope_title(profile.contexts.scope[self.frame])
    }

    /// Its file and line. The line is 0 if it is not known.
    pub fn line(self, profile: &Profile) -> (StrId, u32) {
        let Scope { file, line, .. } = profile.scope_of(self.place);
        (file, if self.place == self.frame { 0 } else { line })
    }

    pub fn key(self, profile: &Profile) -> SiteKey {
        SiteKey { function: profile.contexts.scope[self.frame], line: self.line(profile) }
    }

    /// As in `mesh.c:40`, or empty.
    pub fn place_text(self, profile: &Profile) -> String {
        match self.line(profile) {
            (_, 0) => String::new(),
            (file, line) => format!("{}:{line}", fitted(profile.base_name(file), NAME_WIDTH)),
        }
    }

    /// As in `halo at mesh.c:40`.
    pub fn title(self, profile: &Profile) -> String {
        let function = fitted_name(&self.function(profile), NAME_WIDTH);
        match self.place_text(profile) {
            place if place.is_empty() => function,
            place => format!("{function} at {place}"),
        }
    }

    /// The nearest functions of the program that lead to it, innermost first.
    pub fn callers(self, profile: &Profile) -> Vec<String> {
        let above = profile.context_lineage(self.frame).skip(1);
        let frames = above.filter(|&it| profile.contexts.parent[it].get().is_some() && profile.is_frame(it));
        let mut frames: Vec<(Cow<str>, Scope)> = frames
            .map(|it| (profile.scope_title(profile.contexts.scope[it]), profile.scope_of(it)))
            .collect();
        let own = self.function(profile);
        let outermost_first = frames.iter().rev().map(|(name, _)| &**name).chain([&*own]);
        frames.truncate(frames.len().saturating_sub(start_of_program(outermost_first)));
        frames.retain(|&(_, scope)| !allocates_for_caller(profile, scope));
        frames.dedup_by(|a, b| a.0 == b.0);
        frames.iter().take(CALLERS_SHOWN).map(|(name, _)| fitted_name(name, NAME_WIDTH)).collect()
    }

    /// As in `halo at mesh.c:40 (called from step < main)`.
    pub fn path(self, profile: &Profile) -> String {
        match self.callers(profile) {
            callers if callers.is_empty() => self.title(profile),
            callers => format!("{} (called from {})", self.title(profile), callers.join(" < ")),
        }
    }
}

/// How well a frame names what is allocated within it. The innermost of the best kind is the site.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Root,
    /// An allocator, or a library of the system.
    Helper,
    Compiled,
    /// Interpreted code that comes with its interpreter, that was installed, or that is the user's own.
    Standard,
    Package,
    Script,
}

/// A frame's standing, and what that is below interpreted code. There, compiled code is mostly an extension's, which
/// says less than the script's line, unless the user has built it.
fn standings(profile: &Profile, scope: Scope) -> [Standing; 2] {
    let is_installed = is_library(&profile.strings[scope.module]);
    match (scope.code == CodeKind::INTERPRETED, allocates_for_caller(profile, scope)) {
        (true, true) => [Standing::Standard; 2],
        (true, false) if is_installed => [Standing::Package; 2],
        (true, false) => [Standing::Script; 2],
        (false, true) => [Standing::Helper; 2],
        (false, false) if is_installed || scope.line == 0 => [Standing::Compiled; 2],
        (false, false) => [Standing::Compiled, Standing::Script],
    }
}

/// The site of each context.
pub struct Sites(Vec<(Site, Standing)>);

impl Sites {
    /// A context comes after its parent, so one pass does.
    pub fn new(profile: &Profile) -> Self {
        let mut sites: Vec<(Site, Standing)> = Vec::new();
        let mut known: Vec<Option<[Standing; 2]>> = vec![None; profile.scopes.len()];
        // What an allocator calls is a part of it, even if the program supplies that code.
        let allocators = Vec::from_iter(profile.scopes.rows().map(|scope| is_allocator(profile, scope)));
        let mut is_in_allocator = vec![false; profile.contexts.len()];
        for context in profile.contexts.ids() {
            let (here, scope) = (Site { frame: context, place: context }, profile.contexts.scope[context]);
            let Some(parent) = profile.contexts.parent[context].get() else {
                sites.push((here, Standing::Root));
                continue;
            };
            let (site, best) = sites[parent.index()];
            let is_below_allocator = is_in_allocator[parent.index()];
            is_in_allocator[context.index()] = is_below_allocator || allocators[scope.index()];
            sites.push(if is_below_allocator && best > Standing::Helper {
                (site, best)
            } else if profile.is_frame(context) {
                let both =
                    known[scope.index()].get_or_insert_with(|| standings(profile, profile.scopes.get(scope)));
                let own = both[usize::from(best > Standing::Compiled)];
                if own >= best { (here, own) } else { (site, best) }
            } else if site.place == parent {
                (Site { place: context, ..site }, best)
            } else {
                (site, best)
            });
        }
        Self(sites)
    }

    pub fn of(&self, context: ContextId) -> Site {
        self.0[context.index()].0
    }
}
