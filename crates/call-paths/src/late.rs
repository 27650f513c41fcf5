//! What `-S`, `-I` and `-R` do to a profile that already has its contexts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use foldhash::HashMap;
use perfloom_model::*;
use perfloom_symbols::{Chain, Locator, Resolver, SymbolOptions};
use rayon::prelude::*;

use super::Attribution;
use super::attribute::{report_dwarf, report_structures};

/// Names the code that a database or a store left as addresses. Neither says which build it saw,
/// so only the binaries that the user points to are opened.
pub fn attribute_again(profile: Profile, options: &SymbolOptions) -> Result<Profile, TooManyRows> {
    if profile.contexts.is_empty() || (options.structure_files.is_empty() && !options.locator.has_rules()) {
        return Ok(profile);
    }
    let resolver = Resolver::new(options, &[]);
    let mut is_call = vec![false; profile.scopes.len()];
    for parent in profile.contexts.parent.iter().filter_map(|parent| parent.get()) {
        is_call[profile.contexts.scope[parent].index()] = true;
    }
    let mut unnamed: BTreeMap<&str, Vec<ScopeId>> = BTreeMap::new();
    let is_address_in_binary = |&scope: &ScopeId| {
        profile.scopes.kind[scope] == ScopeKind::INSTRUCTION && profile.scopes.code[scope] == CodeKind::NATIVE
    };
    for scope in profile.scopes.ids().filter(is_address_in_binary) {
        unnamed.entry(&profile.strings[profile.scopes.module[scope]]).or_default().push(scope);
    }
    let address = |scope: &ScopeId| profile.scopes.address[*scope];
    let resolve = |(module, scopes): (&&str, &Vec<ScopeId>)| {
        let addresses: Vec<u64> = scopes.iter().map(address).collect();
        let calls: Vec<u64> = scopes.iter().filter(|scope| is_call[scope.index()]).map(address).collect();
        match resolver.structure(module) {
            Some(structure) => (addresses.iter().map(|&address| structure.chain(address)).collect(), None),
            None => Resolver::binary(resolver.locator.redirected(module), &[], &calls)
                .map_or((Vec::new(), None), |binary| resolver.chains(binary, module, &addresses)),
        }
    };
    let (chains, dwarf_losses): (Vec<Vec<Chain>>, Vec<_>) = unnamed.par_iter().map(resolve).unzip();
    let found: HashMap<ScopeId, Chain> = (unnamed.values().zip(chains))
        .flat_map(|(scopes, chains)| scopes.iter().copied().zip(chains))
        .filter(|(_, chain)| !chain.is_empty())
        .collect();

    let attribution =
        Attribution { resolver: &resolver, known: &|_, _| None, rename: |_, _| None, keep_statements: false };
    let mut steps = Vec::new();
    // The builder exists only inside the callback, so its first call reports the losses.
    let mut unreported = Some(unnamed.into_keys().collect::<Vec<_>>());
    let (named, _) = profile.rebuild_call_tree(|builder, old, mut context| {
        if let Some(modules) = unreported.take() {
            report_structures(&resolver, &modules, builder);
            for (module, &loss) in modules.iter().zip(&dwarf_losses) {
                report_dwarf(module, loss, builder);
            }
        }
        let caller = profile.contexts.parent[old].get().map(|parent| profile.contexts.scope[parent]);
        if let Some(caller) = caller.filter(|caller| found.contains_key(caller)) {
            context.site = address(&caller);
        }
        let scope = profile.contexts.scope[old];
        let Some((chain, parent)) = found.get(&scope).zip(context.parent.get()) else {
            return builder.context(context);
        };
        steps.clear();
        attribution.add_steps(
            builder,
            CodeKind::NATIVE,
            &profile.strings[profile.scopes.module[scope]],
            address(&scope),
            chain,
            &mut steps,
        );
        steps[0].site = context.site;
        steps.iter().fold(parent, |parent, &step| builder.step(parent, step))
    })?;
    Ok(named)
}

/// Looks for each source file: first where the user points, then where the input keeps a copy,
/// then where it was recorded.
pub fn find_sources(profile: &mut Profile, locator: &Locator) -> Result<(), TooManyRows> {
    if profile.scopes.is_empty() {
        return Ok(());
    }
    let copies = profile.found_sources();
    let files: BTreeSet<StrId> =
        profile.scopes.file.iter().copied().filter(|&file| file != StrId::EMPTY).collect();
    let find = |&file: &StrId| {
        let recorded = &profile.strings[file];
        let copy = || locator.allowed(copies.get(&file).map(PathBuf::from).into_iter()).pop();
        let path = locator.redirected(recorded).into_iter().next().or_else(copy);
        let path = path.or_else(|| locator.candidates(recorded).into_iter().next())?;
        Some((file, path.into_os_string().into_string().ok()?))
    };
    let found: Vec<(StrId, String)> = files.par_iter().filter_map(find).collect();
    profile.frame.source_access = locator.source_access();
    profile.set_sources(&found)
}
