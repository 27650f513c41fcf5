//! Turns stacks of addresses into contexts. Each address is resolved once, however often it occurs.

use std::ops::Range;

use foldhash::HashMap;
use perfloom_input::stream::source_name;
use perfloom_model::*;
use perfloom_symbols::{Chain, DwarfLoss, LinkKind, Resolver, Unavailable, tell_apart};
use rayon::prelude::*;

use crate::stacks::{Code, Module, Stacks};

const DIFFERENT_BINARY: Defect = Defect {
    kind: "different_binary",
    description: "the binary is not the build that was measured, so its code has no names; \
                  -R OLD=NEW can point to the right one",
};

const BAD_STRUCTURE: Defect = Defect {
    kind: "unreadable_structure",
    description: "the structure file could not be read to its end; what came before was used",
};

pub const UNREADABLE_DWARF: Defect = Defect {
    kind: vocabulary::UNREADABLE_DWARF,
    description: "a binary's debug information is damaged, lacks its .dwo, .dwp or dwz file, or unpacks beyond the \
                  limit, so some of its code has no lines or names; build it again",
};

/// Addresses from here on are the kernel's. The kernel interrupts its caller at any instruction.
const KERNEL_SPACE: u64 = 1 << 63;

/// What the input itself says of a module's addresses.
#[derive(Default)]
pub struct KnownNames {
    /// A chain for each address that was asked for.
    pub chains: Vec<Chain>,
    /// Whether these are all the names there are, because there is no binary to ask about the rest.
    pub is_complete: bool,
    /// The addresses are only numbers for names, and the module is shown as this.
    pub logical_module: Option<String>,
}

/// The contexts that a frame became.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Place {
    /// The context of the frame's function.
    pub first: ContextId,
    /// The context of the frame's line, or else of the innermost thing that is known.
    pub full: ContextId,
}

pub struct Attribution<'a> {
    pub resolver: &'a Resolver,
    pub known: &'a (dyn Fn(&Module, &[u64]) -> Option<KnownNames> + Sync),
    /// Gives some functions of a module another name.
    pub rename: fn(module: &str, function: &str) -> Option<String>,
    /// Whether the instructions of one line are kept apart.
    pub keep_statements: bool,
}

/// The addresses that were seen in a module.
#[derive(Default)]
struct SeenAddresses {
    addresses: Vec<u64>,
    /// Whether each address is that of a call, and not only of a sample.
    is_call: Vec<bool>,
}

#[derive(Default)]
struct Resolved {
    known: KnownNames,
    unavailable: Option<Unavailable>,
    dwarf_loss: Option<DwarfLoss>,
}

/// Returns the distinct addresses of each module, and the position of each frame's address among those.
fn distinct_addresses(stacks: &Stacks) -> (Vec<SeenAddresses>, Vec<u32>) {
    let mut seen: Vec<SeenAddresses> = stacks.modules.iter().map(|_| SeenAddresses::default()).collect();
    let mut index: HashMap<(u32, u64), u32> = HashMap::default();
    let mut positions = vec![0; stacks.frames.len()];
    for (id, frame) in stacks.frames.iter().enumerate() {
        let Some(parent) = frame.parent() else { continue };
        positions[id] = *index.entry((frame.module, frame.address)).or_insert_with(|| {
            let seen = &mut seen[frame.module as usize];
            seen.addresses.push(frame.address);
            seen.is_call.push(false);
            seen.addresses.len() as u32 - 1
        });
        let caller = stacks.frames[parent as usize];
        if caller.parent().is_some() && frame.address < KERNEL_SPACE {
            let callers_position = positions[parent as usize] as usize;
            seen[caller.module as usize].is_call[callers_position] = true;
        }
    }
    (seen, positions)
}

impl Attribution<'_> {
    /// Adds the contexts of all frames to `builder`.
    pub fn run(&self, stacks: &Stacks, builder: &mut Builder) -> Vec<Place> {
        let (seen, positions) = distinct_addresses(stacks);
        let resolved: Vec<Resolved> =
            stacks.modules.par_iter().zip(&seen).map(|(module, seen)| self.resolve(module, seen)).collect();
        self.report(stacks, &resolved, builder);

        let mut steps = Vec::new();
        let mut step_ranges: Vec<Vec<Range<usize>>> = Vec::with_capacity(stacks.modules.len());
        for ((module, seen), Resolved { known, .. }) in stacks.modules.iter().zip(&seen).zip(&resolved) {
            step_ranges.push(self.add_module_steps(builder, module, &seen.addresses, known, &mut steps));
        }

        let mut places: Vec<Place> = Vec::with_capacity(stacks.frames.len());
        for (frame, &position) in stacks.frames.iter().zip(&positions) {
            let Some(parent) = frame.parent() else {
                let entry = builder.entry(frame.entry_name());
                places.push(Place { first: entry, full: entry });
                continue;
            };
            let caller = stacks.frames[parent as usize];
            // Only an address in a binary is the same in every process, and can tell two calls apart.
            let is_in_binary = |module: usize| {
                stacks.modules[module].code == Code::Native && resolved[module].known.logical_module.is_none()
            };
            let has_site = caller.parent().is_some() && is_in_binary(caller.module as usize);
            let site = if has_site { caller.address } else { 0 };
            let steps = &steps[step_ranges[frame.module as usize][position as usize].clone()];
            let first = builder.step(places[parent as usize].full, Step { site, ..steps[0] });
            let full = steps[1..].iter().fold(first, |parent, &step| builder.step(parent, step));
            places.push(Place { first, full });
        }
        places
    }

    /// Appends the steps of all of a module's addresses, and returns where those of each address lie.
    fn add_module_steps(
        &self,
        builder: &mut Builder,
        module: &Module,
        addresses: &[u64],
        known: &KnownNames,
        steps: &mut Vec<Step>,
    ) -> Vec<Range<usize>> {
        let path = known.logical_module.as_ref().unwrap_or(&module.path);
        let mut ranges = Vec::with_capacity(addresses.len());
        for (&address, chain) in addresses.iter().zip(&known.chains) {
            let start = steps.len();
            match &module.code {
                Code::Native => self.add_steps(builder, CodeKind::NATIVE, path, address, chain, steps),
                Code::Jit { .. } => self.add_steps(builder, CodeKind::JIT, path, address, chain, steps),
                Code::Interpreted { function, first_line } => {
                    let line = u32::try_from(address).unwrap_or(0);
                    steps.extend(interpreted_steps(builder, function, path, *first_line, line));
                }
            }
            ranges.push(start..steps.len());
        }
        ranges
    }

    /// A structure file answers first, then the input, then the binary, then a debug file by itself. JIT code has
    /// only the input.
    fn resolve(&self, module: &Module, SeenAddresses { addresses, is_call }: &SeenAddresses) -> Resolved {
        if addresses.is_empty() {
            return Resolved::default();
        }
        let unknown = || KnownNames { chains: vec![Chain::new(); addresses.len()], ..KnownNames::default() };
        let known = match module.code {
            Code::Interpreted { .. } => None,
            Code::Native | Code::Jit { .. } => (self.known)(module, addresses),
        };
        let mut resolved = Resolved { known: known.unwrap_or_else(unknown), ..Resolved::default() };
        if module.code != Code::Native {
            return resolved;
        }
        let chains = &mut resolved.known.chains;
        if let Some(structure) = self.resolver.structure(&module.path) {
            for (chain, &address) in chains.iter_mut().zip(addresses) {
                let found = structure.chain(address);
                if !found.is_empty() {
                    *chain = found;
                }
            }
            return resolved;
        }
        let locator = &self.resolver.locator;
        let unnamed: Vec<usize> = (0..chains.len()).filter(|&at| chains[at].is_empty()).collect();
        let mut build_id = module.build_id.clone();
        if !unnamed.is_empty() && !resolved.known.is_complete && !module.path.is_empty() {
            let with_kinds = addresses.iter().zip(is_call);
            let calls: Vec<u64> =
                with_kinds.filter_map(|(&address, &is_call)| is_call.then_some(address)).collect();
            match Resolver::binary(locator.candidates(&module.path), &module.build_id, &calls) {
                Ok(binary) => {
                    build_id = binary.build_id().to_vec();
                    let asked: Vec<u64> = unnamed.iter().map(|&at| addresses[at]).collect();
                    let (found, loss) = self.resolver.chains(binary, &module.path, &asked);
                    for (at, chain) in unnamed.into_iter().zip(found) {
                        chains[at] = chain;
                    }
                    resolved.dwarf_loss = loss;
                }
                Err(why) => resolved.unavailable = Some(why),
            }
        }
        // A debug package may have been installed since the job ran, or a server may have the build.
        let has_lines = chains.iter().flatten().any(|link| link.kind == LinkKind::Line);
        if !has_lines
            && resolved.dwarf_loss.is_none()
            && let Some(debug) = locator.debug_file(&build_id)
        {
            let (found, loss) = self.resolver.chains(debug, &module.path, addresses);
            for (chain, found) in chains.iter_mut().zip(found).filter(|(_, found)| !found.is_empty()) {
                *chain = found;
            }
            resolved.unavailable = None;
            resolved.dwarf_loss = loss;
        }
        if resolved.known.logical_module.is_none() {
            tell_apart(chains);
        }
        resolved
    }

    /// Appends the steps from a caller down to `address`. There is always at least one step, and the first is a call.
    pub fn add_steps(
        &self,
        builder: &mut Builder,
        code: CodeKind,
        path: &str,
        address: u64,
        chain: &Chain,
        steps: &mut Vec<Step>,
    ) {
        let module = builder.intern(path);
        if chain.is_empty() {
            let scope = builder.scope(Scope {
                kind: ScopeKind::INSTRUCTION,
                module,
                address,
                code,
                ..Scope::default()
            });
            steps.push(Step::new(Relation::CALL, scope));
        }
        for (depth, link) in chain.iter().enumerate() {
            let name = builder.intern((self.rename)(path, &link.name).as_deref().unwrap_or(&link.name));
            let (kind, file, line) = (ScopeKind::FUNCTION, builder.intern(&link.file), link.line);
            // A JIT compiler puts one function at many addresses, which must not make it many functions.
            let link_address = if code == CodeKind::JIT { 0 } else { link.address };
            let scope =
                Scope { kind, name, module, file, line, address: link_address, code, ..Scope::default() };
            let (scope, relation, site) = match link.kind {
                LinkKind::Function => (scope, Relation::CALL, 0),
                LinkKind::Inlined => (Scope { address: 0, ..scope }, Relation::INLINED, link_address),
                LinkKind::Loop => (Scope { kind: ScopeKind::LOOP, ..scope }, Relation::LEXICAL, 0),
                LinkKind::Line => {
                    let site = if self.keep_statements && depth + 1 == chain.len() { address } else { 0 };
                    (
                        Scope { kind: ScopeKind::LINE, file, line, code, ..Scope::default() },
                        Relation::LEXICAL,
                        site,
                    )
                }
            };
            let relation = if depth == 0 { Relation::CALL } else { relation };
            steps.push(Step { scope: builder.scope(scope), relation, site, element: link.element });
        }
    }

    fn report(&self, stacks: &Stacks, resolved: &[Resolved], builder: &mut Builder) {
        let modules = || stacks.modules.iter().map(|module| module.path.as_str()).zip(resolved);
        let unavailable =
            modules().filter_map(|(path, resolved)| Some((path, resolved.unavailable.as_ref()?)));
        report_unavailable(self.resolver, unavailable, builder);
        modules().for_each(|(path, resolved)| report_dwarf(path, resolved.dwarf_loss, builder));
        let used: Vec<&str> = modules()
            .filter(|(_, resolved)| !resolved.known.chains.is_empty())
            .map(|(path, _)| path)
            .collect();
        builder.frame.notes.extend(self.resolver.locator.complaints());
        report_structures(self.resolver, &used, builder);
    }
}

/// The call of an interpreted function, and the line that it is at.
fn interpreted_steps(
    builder: &mut Builder,
    function: &str,
    path: &str,
    first_line: u32,
    line: u32,
) -> [Step; 2] {
    let (name, file) = (builder.intern(function), builder.intern(path));
    let in_file = Scope { file, code: CodeKind::INTERPRETED, ..Scope::default() };
    let function =
        builder.scope(Scope { kind: ScopeKind::FUNCTION, name, module: file, line: first_line, ..in_file });
    let line = builder.scope(Scope { kind: ScopeKind::LINE, line, ..in_file });
    [Step::new(Relation::CALL, function), Step::new(Relation::LEXICAL, line)]
}

/// Says which modules have no names, as their binaries are missing or are other builds.
pub fn report_unavailable<'a>(
    resolver: &Resolver,
    modules: impl Iterator<Item = (&'a str, &'a Unavailable)>,
    builder: &mut Builder,
) {
    let mut missing = Vec::new();
    for (module, why) in modules {
        match why {
            Unavailable::Different(path) => {
                let mut losses = Losses::default();
                losses.note(DIFFERENT_BINARY);
                builder.report(&source_name(path), &losses);
            }
            Unavailable::Missing => missing.push(module),
        }
    }
    if let Some(first) = missing.first().filter(|_| !resolver.locator.is_foreign()) {
        let others =
            if missing.len() > 1 { format!(" and {} more", missing.len() - 1) } else { String::new() };
        builder.frame.notes.push(format!(
            "cannot find {first}{others}, so that code has no names; say where it is with -R OLD=NEW or -I DIR"
        ));
    }
}

pub fn report_dwarf(module: &str, loss: Option<DwarfLoss>, builder: &mut Builder) {
    let name = base_name(module);
    match loss {
        Some(DwarfLoss::TooLarge) => builder
            .frame
            .notes
            .push(format!("{name} has no lines, as it is too large; raise --dwarf-max-size")),
        Some(DwarfLoss::Unreadable) => {
            let mut losses = Losses::default();
            losses.note(UNREADABLE_DWARF);
            builder.report(name, &losses);
        }
        None => {}
    }
}

/// Says which structure files were damaged, or describe none of `modules`.
pub fn report_structures(resolver: &Resolver, modules: &[&str], builder: &mut Builder) {
    builder.frame.notes.extend(resolver.unused_structures(modules));
    for (path, fault) in &resolver.faults {
        let mut losses = Losses::default();
        losses.add(BAD_STRUCTURE, 1, || fault.clone());
        builder.report(&source_name(path), &losses);
    }
}
