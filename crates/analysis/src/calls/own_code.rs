//! The line of the program's own code from which a call path goes into the libraries that serve it.

use perfloom_model::meaning::code::lacks_symbol;
use perfloom_model::meaning::files::is_library_code;
use perfloom_model::meaning::languages::has_standard_name;
use perfloom_model::meaning::runtimes::math_library;
use perfloom_model::*;

use super::frames;

/// A line of the program's own, or a function where the line is not known.
#[derive(Clone, Copy)]
pub struct OwnPlace {
    pub context: ContextId,
    /// The call of `function` within which `context` lies.
    pub frame: ContextId,
    pub function: ScopeId,
    pub file: StrId,
    /// 0 if it is not known.
    pub line: u32,
}

/// A library's line is given only where no caller is the program's, as in an application that is an installed package.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    /// A function without a symbol says less than any caller that has one.
    Nameless,
    Library,
    Program,
}

pub struct OwnCode {
    frames: Vec<Option<ContextId>>,
    /// For each context, the nearest one at or above it that lies in the program's own code.
    nearest: Vec<Option<(Owner, ContextId)>>,
}

impl OwnCode {
    pub fn of(profile: &Profile) -> Self {
        let ownership = |scope: Scope| {
            let is_plain_work = scope.activity == Activity::COMPUTE && scope.mechanism == Mechanism::PLAIN;
            let is_code = scope.is_system == 0 && is_plain_work;
            let is_library = || {
                is_library_code(profile, scope)
                    || has_standard_name(profile, scope)
                    || math_library(profile, scope).is_some()
            };
            is_code.then(|| match lacks_symbol(profile, scope) && scope.file == StrId::EMPTY {
                true => Owner::Nameless,
                false if is_library() => Owner::Library,
                false => Owner::Program,
            })
        };
        let owners = Vec::from_iter(profile.scopes.rows().map(ownership));
        let frames = frames(profile);
        let mut nearest: Vec<Option<(Owner, ContextId)>> = Vec::with_capacity(frames.len());
        for (context, frame) in profile.contexts.ids().zip(&frames) {
            let owner = frame.and_then(|frame| owners[profile.contexts.scope[frame].index()]);
            let above = profile.contexts.parent[context].get().and_then(|parent| nearest[parent.index()]);
            // Compiled code below a script is some package's, unless it was built with lines.
            let is_below_script =
                above.is_some_and(|(_, it)| profile.scope_of(it).code == CodeKind::INTERPRETED);
            let is_opaque = |frame: ContextId| {
                let Scope { code, file, .. } = profile.scope_of(frame);
                code == CodeKind::NATIVE && file == StrId::EMPTY
            };
            let owner = owner.map(|it| {
                if is_below_script && frame.is_some_and(is_opaque) { it.min(Owner::Library) } else { it }
            });
            // A context's id is higher than those of its callers.
            nearest.push(above.max(owner.map(|owner| (owner, context))));
        }
        Self { frames, nearest }
    }

    pub fn place_of(&self, profile: &Profile, context: ContextId) -> Option<OwnPlace> {
        let (_, context) = self.nearest[context.index()]?;
        let Scope { file, line, .. } = profile.scope_of(context);
        let frame = self.frames[context.index()]?;
        Some(OwnPlace { context, frame, function: profile.contexts.scope[frame], file, line })
    }

    /// Whether the place of `context` is the program's, and not a library's that stands in for want of one.
    pub fn reaches_program(&self, context: ContextId) -> bool {
        self.nearest[context.index()].is_some_and(|(owner, _)| owner == Owner::Program)
    }
}

#[test]
fn the_standard_library_is_not_the_programs_even_without_lines() {
    let mut builder = Builder::default();
    let path = ["main", "std::vector<int> ranked<int>(int)", "void std::sort<int*>(int*, int*)"];
    path.into_iter().fold(builder.entry("main thread"), |parent, name| {
        let name = builder.intern(name);
        let scope = builder.scope(Scope { kind: ScopeKind::FUNCTION, name, ..Scope::default() });
        builder.step(parent, Step::new(Relation::CALL, scope))
    });
    let profile = builder.finish().unwrap();
    let place = OwnCode::of(&profile).place_of(&profile, profile.contexts.ids().last().unwrap()).unwrap();
    assert_eq!(profile.scope_title(place.function), path[1]);
}
