//! Turns stacks of addresses into contexts. Each address is resolved once, however often it occurs.

use std::ops::Range;

use foldhash::HashMap;
use perfloom_model::*;
use perfloom_symbols::{Chain, DwarfLoss, Kind, Resolver, Unavailable};
use rayon::prelude::*;

use super::{Module, Stacks};
use crate::stream::source_name;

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
    kind: "unreadable_dwarf",
    description: "a binary's debug information is damaged, or unpacks beyond the limit, so some of its code \
                  has no lines or names; build it again",
};

/// Addresses from here on are the kernel's. It interrupts its caller at any instruction.
const KERNEL_SPACE: u64 = 1 << 63;

/// What the input itself says of a module's addresses.
#[derive(Default)]
pub struct Known {
    /// One for each address that was asked for.
    pub chains: Vec<Chain>,
    /// There is no binary to ask about the rest.
    pub is_all: bool,
    /// The addresses are only numbers for names, and the module is shown as this.
    pub logical_module: Option<String>,
}

/// What a frame became.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Place {
    /// Its function.
    pub first: ContextId,
    /// Its line, or else the innermost thing that is known.
    pub full: ContextId,
}

pub struct Attribution<'a> {
    pub resolver: &'a Resolver,
    pub known: &'a (dyn Fn(&Module, &[u64]) -> Option<Known> + Sync),
    /// Gives some functions of a module another name.
    pub rename: fn(module: &str, function: &str) -> Option<String>,
    /// Keep the instructions of one line apart.
    pub keep_statements: bool,
}

/// The addresses that were seen in a module.
#[derive(Default)]
struct Seen {
    addresses: Vec<u64>,
    is_call: Vec<bool>,
}

#[derive(Default)]
struct Resolved {
    known: Known,
    unavailable: Option<Unavailable>,
    dwarf_loss: Option<DwarfLoss>,
}

impl Attribution<'_> {
    /// Adds the contexts of all frames to `builder`.
    pub fn run(&self, stacks: &Stacks, builder: &mut Builder) -> Vec<Place> {
        let mut seen: Vec<Seen> = stacks.modules.iter().map(|_| Seen::default()).collect();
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
                seen[caller.module as usize].is_call[positions[parent as usize] as usize] = true;
            }
        }
        let resolved: Vec<Resolved> =
            stacks.modules.par_iter().zip(&seen).map(|(module, seen)| self.resolve(module, seen)).collect();
        self.report(stacks, &resolved, builder);

        let mut steps = Vec::new();
        let ranges: Vec<Vec<Range<usize>>> = (stacks.modules.iter().zip(&seen).zip(&resolved))
            .map(|((module, seen), Resolved { known, .. })| {
                let path = known.logical_module.as_ref().unwrap_or(&module.path);
                let range = |(&address, chain)| {
                    let start = steps.len();
                    self.add_steps(builder, path, address, chain, &mut steps);
                    start..steps.len()
                };
                seen.addresses.iter().zip(&known.chains).map(range).collect()
            })
            .collect();

        let mut places: Vec<Place> = Vec::with_capacity(stacks.frames.len());
        for (frame, &position) in stacks.frames.iter().zip(&positions) {
            let Some(parent) = frame.parent() else {
                let entry = builder.entry(frame.entry_name());
                places.push(Place { first: entry, full: entry });
                continue;
            };
            let caller = stacks.frames[parent as usize];
            let is_code =
                caller.parent().is_some() && resolved[caller.module as usize].known.logical_module.is_none();
            let site = if is_code { caller.address } else { 0 };
            let steps = &steps[ranges[frame.module as usize][position as usize].clone()];
            let first = builder.step(places[parent as usize].full, Step { site, ..steps[0] });
            places.push(Place {
                first,
                full: steps[1..].iter().fold(first, |parent, &step| builder.step(parent, step)),
            });
        }
        places
    }

    /// A structure file answers first, then the input, then the binary.
    fn resolve(&self, module: &Module, Seen { addresses, is_call }: &Seen) -> Resolved {
        if addresses.is_empty() {
            return Resolved::default();
        }
        let unknown = || Known { chains: vec![Chain::new(); addresses.len()], ..Known::default() };
        let mut resolved = Resolved {
            known: (self.known)(module, addresses).unwrap_or_else(unknown),
            ..Resolved::default()
        };
        let chains = &mut resolved.known.chains;
        if let Some(structure) = self.resolver.structure(&module.path) {
            for (chain, found) in
                chains.iter_mut().zip(addresses.iter().map(|&address| structure.chain(address)))
            {
                if !found.is_empty() {
                    *chain = found;
                }
            }
            return resolved;
        }
        let open: Vec<usize> = (0..chains.len()).filter(|&at| chains[at].is_empty()).collect();
        if open.is_empty() || resolved.known.is_all || module.path.is_empty() {
            return resolved;
        }
        let calls: Vec<u64> =
            addresses.iter().zip(is_call).filter(|seen| *seen.1).map(|seen| *seen.0).collect();
        match Resolver::binary(self.resolver.locator.candidates(&module.path), &module.build_id, &calls) {
            Ok(binary) => {
                let asked: Vec<u64> = open.iter().map(|&at| addresses[at]).collect();
                let (found, loss) = binary.chains(&module.path, &asked, self.resolver.dwarf_limit);
                open.into_iter().zip(found).for_each(|(at, chain)| chains[at] = chain);
                resolved.dwarf_loss = loss;
            }
            Err(why) => resolved.unavailable = Some(why),
        }
        resolved
    }

    /// There is always at least one step, and the first is a call.
    pub fn add_steps(
        &self,
        builder: &mut Builder,
        path: &str,
        address: u64,
        chain: &Chain,
        steps: &mut Vec<Step>,
    ) {
        let module = builder.intern(path);
        if chain.is_empty() {
            let scope =
                builder.scope(Scope { kind: ScopeKind::INSTRUCTION, module, address, ..Scope::default() });
            steps.push(Step::new(Relation::CALL, scope));
        }
        for (depth, link) in chain.iter().enumerate() {
            let name = builder.intern((self.rename)(path, &link.name).as_deref().unwrap_or(&link.name));
            let (kind, file, line) = (ScopeKind::FUNCTION, builder.intern(&link.file), link.line);
            let scope = Scope { kind, name, module, file, line, address: link.address };
            let (scope, relation, site) = match link.kind {
                Kind::Function => (scope, Relation::CALL, 0),
                Kind::Inlined => (Scope { address: 0, ..scope }, Relation::INLINED, link.address),
                Kind::Loop => (Scope { kind: ScopeKind::LOOP, ..scope }, Relation::LEXICAL, 0),
                Kind::Line => {
                    let site = if self.keep_statements && depth + 1 == chain.len() { address } else { 0 };
                    (Scope { kind: ScopeKind::LINE, file, line, ..Scope::default() }, Relation::LEXICAL, site)
                }
            };
            let relation = if depth == 0 { Relation::CALL } else { relation };
            steps.push(Step { scope: builder.scope(scope), relation, site, element: link.element });
        }
    }

    fn report(&self, stacks: &Stacks, resolved: &[Resolved], builder: &mut Builder) {
        let (mut missing, mut used) = (Vec::new(), Vec::new());
        for (module, resolved) in stacks.modules.iter().zip(resolved) {
            used.extend((!resolved.known.chains.is_empty()).then_some(module.path.as_str()));
            match &resolved.unavailable {
                Some(Unavailable::Different(path)) => {
                    let mut losses = Losses::default();
                    losses.note(DIFFERENT_BINARY);
                    builder.report(&source_name(path), &losses);
                }
                Some(Unavailable::Missing) if !self.resolver.locator.is_foreign() => {
                    missing.push(module.path.as_str())
                }
                _ => {}
            }
            report_dwarf(&module.path, resolved.dwarf_loss, builder);
        }
        if let Some(first) = missing.first() {
            let others =
                if missing.len() > 1 { format!(" and {} more", missing.len() - 1) } else { String::new() };
            builder.frame.notes.push(format!(
                "cannot find {first}{others}, so that code has no names; say where it is with -R OLD=NEW or -I DIR"
            ));
        }
        report_structures(self.resolver, &used, builder);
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
