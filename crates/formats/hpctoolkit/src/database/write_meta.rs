//! Writes `meta.db`. A context's id there is one more than its id in the profile.

use foldhash::HashMap;
use perfloom_input::CallPaths;
use perfloom_model::*;

use super::layout::{
    self, ENTRIES, HAS_ADDRESS, HAS_FUNCTION, HAS_LINE, Out, RELATIONS, count_and_size, section,
};
use super::metric_ids::{MetricIds, SCOPES};
use crate::source_copies::SourceReport;

/// A scope as its contexts give it.
#[derive(Clone, Copy, Default)]
struct Encoded {
    flags: u8,
    kind: u8,
    words: [u64; 4],
    length: u8,
}

pub fn bytes(
    paths: &CallPaths,
    title: &str,
    ids: &MetricIds,
    kinds: &[String],
    sources: &SourceReport,
    merge_names: bool,
) -> Vec<u8> {
    let mut out = Out::header(layout::META);
    let start = out.reserve(2);
    let texts = [out.text(title), out.text("Written by perfloom.")];
    out.set(start, &texts);
    out.end_section(section::GENERAL, start);

    let taken = out.at() - start;
    let start = out.reserve(2 + kinds.len());
    keep_texts_apart(&mut out, start, taken);
    let names: Vec<u64> = kinds.iter().map(|kind| out.text(kind)).collect();
    out.set(start, &[&[start + 16, kinds.len() as u64], &names[..]].concat());
    out.end_section(section::ID_NAMES, start);

    let taken = out.at() - start;
    metrics(&mut out, paths, ids, taken);
    let scopes = tables(&mut out, &paths.profile, sources, merge_names);
    tree(&mut out, &paths.profile, &scopes);
    out.0.extend(layout::META.footer);
    out.0
}

/// hpcviewer caches the texts of the first three sections by their offset within the section.
fn keep_texts_apart(out: &mut Out, start: u64, taken: u64) {
    out.0.resize(out.0.len().max((start + taken) as usize), 0);
}

fn metrics(out: &mut Out, paths: &CallPaths, ids: &MetricIds, taken: u64) {
    let start = out.reserve(4);
    keep_texts_apart(out, start, taken);
    let scope_names = SCOPES.map(|scope| out.text(scope.name()));
    let formulas: Vec<u64> = ids.partials.iter().map(|partial| out.text(partial.formula())).collect();
    let scopes = out.align();
    for (scope, name) in SCOPES.into_iter().zip(scope_names) {
        out.words(&[name, u16::from_le_bytes(scope.type_and_bit()).into()]);
    }
    let mut records = Vec::new();
    for (metric, &own) in paths.metrics.iter().zip(&ids.metrics).filter(|(metric, _)| !metric.is_derived()) {
        let (name, instances) = (out.text(&metric.name), out.align());
        let pointers = || own.scopes.iter().map(|&scope| scopes + 16 * scope as u64).enumerate();
        pointers().for_each(|(at, scope)| out.words(&[scope, u64::from(own.first) + at as u64]));
        let summaries = out.at();
        for (position, (partial, &formula)) in ids.partials.iter().zip(&formulas).enumerate() {
            for (at, scope) in pointers() {
                out.words(&[
                    scope,
                    formula,
                    u64::from(partial.combiner().number) | u64::from(ids.summary_id(own, position, at)) << 16,
                ]);
            }
        }
        let count = own.scopes.len() as u64;
        records.push([name, instances, summaries, count | (count * ids.partials.len() as u64) << 16]);
    }
    let array = out.align();
    out.words(records.as_flattened());
    let sizes = u32::from_le_bytes([32, 16, 24, 0]).into();
    out.set(start, &[array, count_and_size(records.len(), sizes), scopes, SCOPES.len() as u64 | 16 << 16]);
    out.end_section(section::METRICS, start);
}

/// An array of records, in which equal records are stored once.
struct Array<const N: usize> {
    start: u64,
    pointers: HashMap<[u64; N], u64>,
}

impl<const N: usize> Array<N> {
    fn begin(out: &mut Out) -> Self {
        Self { start: out.reserve(2), pointers: HashMap::default() }
    }

    /// A record that has the `key` of an earlier one is not added again.
    fn add(&mut self, out: &mut Out, key: [u64; N], record: [u64; N]) -> u64 {
        *self.pointers.entry(key).or_insert_with(|| {
            out.words(&record);
            out.at() - 8 * N as u64
        })
    }

    fn end(self, out: &mut Out, section: usize) {
        out.set(self.start, &[self.start + 16, count_and_size(self.pointers.len(), 8 * N as u64)]);
        out.end_section(section, self.start);
    }
}

/// What a scope refers to: the records of its module and its file, and the pointer to its name.
struct Texts {
    module: [u64; 2],
    file: [u64; 2],
    name: u64,
}

/// Writes the strings, modules, files and functions.
fn tables(out: &mut Out, profile: &Profile, sources: &SourceReport, merge_names: bool) -> Vec<Encoded> {
    let start = out.align();
    let mut texts: HashMap<&str, u64> = HashMap::default();
    let mut text = |text| *texts.entry(text).or_insert_with(|| out.text(text));
    let parts: Vec<Texts> = (profile.scopes.rows())
        .map(|Scope { kind, name, module, file, .. }| {
            let [name, module, file] = [name, module, file].map(|id| &profile.strings[id]);
            let has_module = !module.is_empty() || matches!(kind, ScopeKind::LOOP | ScopeKind::INSTRUCTION);
            let module = if has_module { text(module) } else { 0 };
            let file = match sources.copied.get(file) {
                Some(copy) => [1, text(copy)],
                None if !file.is_empty() => [0, text(file)],
                None if matches!(kind, ScopeKind::LOOP | ScopeKind::LINE) => [0, text("???")],
                None => [0, 0],
            };
            Texts { module: [0, module], file, name: text(name) }
        })
        .collect();
    out.end_section(section::STRINGS, start);

    let mut paths = |section, record: fn(&Texts) -> [u64; 2]| {
        let mut array = Array::begin(out);
        let pointer = |record: [u64; 2]| if record[1] == 0 { 0 } else { array.add(out, record, record) };
        let pointers: Vec<u64> = parts.iter().map(record).map(pointer).collect();
        array.end(out, section);
        pointers
    };
    let (modules, files) =
        (paths(section::MODULES, |parts| parts.module), paths(section::FILES, |parts| parts.file));
    let mut functions = Array::begin(out);
    let encode = |(at, Scope { kind, line, address, .. }): (usize, Scope)| {
        let (name, module, file, line) = (parts[at].name, modules[at], files[at], u64::from(line));
        match kind {
            ScopeKind::ENTRY => Encoded { flags: 0, kind: 0, words: [name, 0, 0, 0], length: 0 },
            ScopeKind::LOOP => Encoded {
                flags: HAS_LINE | HAS_ADDRESS,
                kind: 1,
                words: [file, line, module, address],
                length: 4,
            },
            ScopeKind::LINE => Encoded { flags: HAS_LINE, kind: 2, words: [file, line, 0, 0], length: 2 },
            ScopeKind::INSTRUCTION => {
                Encoded { flags: HAS_ADDRESS, kind: 3, words: [module, address, 0, 0], length: 2 }
            }
            _ => {
                let record = [name, module, if module == 0 { 0 } else { address }, file, line];
                let key = if merge_names { [name, module, 0, file, 0] } else { record };
                let function = functions.add(out, key, record);
                Encoded { flags: HAS_FUNCTION, kind: 0, words: [function, 0, 0, 0], length: 1 }
            }
        }
    };
    let scopes = profile.scopes.rows().enumerate().map(encode).collect();
    functions.end(out, section::FUNCTIONS);
    scopes
}

fn tree(out: &mut Out, profile: &Profile, scopes: &[Encoded]) {
    let contexts = &profile.contexts;
    let size = |context: Context| 32 + 8 * u64::from(scopes[context.scope.index()].length);
    let (mut family_sizes, mut entry_count) = (vec![0u64; contexts.len()], 0);
    for context in contexts.rows() {
        match context.parent.get() {
            Some(parent) => family_sizes[parent.index()] += size(context),
            None => entry_count += 1,
        }
    }
    let start = out.reserve(2 + 4 * entry_count + family_sizes.iter().sum::<u64>() as usize / 8);
    out.set(start, &[start + 16, entry_count as u64 | 32 << 16]);
    // A family is the children of one context, which lie together. These offsets say where the next entry, the
    // next family and each context's next child go.
    let (mut next_entry, mut next_family) = (start + 16, start + 16 + 32 * entry_count as u64);
    let mut next_child = vec![0; contexts.len()];
    for (at, context) in contexts.rows().enumerate() {
        let (id, family_size, scope) = (at as u64 + 1, family_sizes[at], &scopes[context.scope.index()]);
        let family = if family_size == 0 { 0 } else { next_family };
        next_child[at] = family;
        next_family += family_size;
        let Some(parent) = context.parent.get() else {
            let name = &profile.strings[profile.scopes.name[context.scope]];
            let kind = ENTRIES.iter().position(|entry| *entry == name).unwrap_or(0) as u64;
            out.set(next_entry, &[family_size, family, id | kind << 32, scope.words[0]]);
            next_entry += 32;
            continue;
        };
        let relation = RELATIONS.iter().position(|&relation| relation == context.relation).unwrap_or(1) as u8;
        let fields = u64::from(u32::from_le_bytes([scope.flags, relation, scope.kind, scope.length]));
        let place = &mut next_child[parent.index()];
        out.set(
            *place,
            &[family_size, family, id | fields << 32, (context.relation == Relation::LEXICAL).into()],
        );
        out.set(*place + 32, &scope.words[..scope.length.into()]);
        *place += size(context);
    }
    out.end_section(section::CONTEXTS, start);
}
