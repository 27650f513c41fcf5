//! Reads `meta.db`.

use std::cell::Cell;
use std::path::Path;

use foldhash::HashMap;
use perfloom_input::MetricInfo;
use perfloom_model::limits::{DATABASE_TEXT, Limit};
use perfloom_model::*;

use super::layout::{ENTRIES, HAS_ADDRESS, HAS_FUNCTION, HAS_LINE, META, RELATIONS, section, section_of};
use crate::bytes::Bytes;
use crate::measurements::UNKNOWN_FUNCTION;
use crate::source_copies::file_name;
use crate::sums::Siblings;

pub struct Node {
    pub context: ContextId,
    pub parent: u32,
    pub is_lexical: bool,
}

#[derive(Default)]
pub struct Meta {
    pub title: String,
    pub kinds: Vec<String>,
    /// The nodes of the tree, by their ids in the file.
    pub nodes: HashMap<u32, Node>,
    /// For each metric, whether its values are read from the inclusive scope. That is the less
    /// exact way, as more must be subtracted.
    pub is_inclusive: Vec<bool>,
    /// The one scope of each metric that is read, by its id in threads and in the summary.
    pub thread_ids: HashMap<u16, MetricId>,
    pub summary_ids: HashMap<u16, MetricId>,
}

/// One metric in one propagation scope.
struct ScopeInstance {
    scope_name: String,
    /// The pointer to the scope's record.
    scope: u64,
    /// The number that labels the values of threads.
    id: u16,
}

/// The children of one node, which are still to be read.
struct Family<'a> {
    records: Bytes<'a>,
    parent: u32,
    parent_context: ContextId,
}

struct Reader<'a> {
    file: &'a [u8],
    directory: &'a Path,
    builder: &'a mut Builder,
    /// The modules, files and functions that have been read, by their pointers.
    modules: HashMap<u64, StrId>,
    files: HashMap<u64, StrId>,
    functions: HashMap<u64, ScopeId>,
    /// Any number of pointers may lead into one long text, so their sum is bounded like unpacked data.
    text_left: Cell<u64>,
    met_limit: Cell<Option<Limit>>,
}

/// The error is the limit that the file exceeds, or `None` if the file is damaged.
pub fn read(file: &[u8], directory: &Path, builder: &mut Builder) -> Result<Meta, Option<Limit>> {
    let (modules, files, functions, met_limit) = Default::default();
    let text_left = Cell::new(limits::most_unpacked(file.len() as u64));
    let mut reader = Reader { file, directory, builder, modules, files, functions, text_left, met_limit };
    reader.sections().ok_or(reader.met_limit.get())
}

impl Reader<'_> {
    fn sections(&mut self) -> Option<Meta> {
        let file = self.file;
        file.strip_suffix(META.footer)?;
        let mut meta =
            Meta { title: self.text(section_of(file, section::GENERAL)?.le64()?)?, ..Meta::default() };
        let mut names = section_of(file, section::ID_NAMES)?;
        let names = Bytes::at(file, names.le64()?)?.records(names.u8()?.into(), 8)?;
        meta.kinds =
            names.map(|mut name| Some(self.text(name.le64()?)?.replace(' ', "_"))).collect::<Option<_>>()?;
        self.metrics(&mut meta)?;
        self.tree(&mut meta)?;
        Some(meta)
    }

    fn text(&self, pointer: u64) -> Option<String> {
        let rest = if pointer == 0 { &[0] } else { Bytes::at(self.file, pointer)?.0 };
        let length = memchr::memchr(0, rest)?;
        if length > DATABASE_TEXT.most {
            self.met_limit.set(Some(DATABASE_TEXT));
            return None;
        }
        self.text_left.set(self.text_left.get().checked_sub(length as u64)?);
        Some(String::from_utf8_lossy(&rest[..length]).into_owned())
    }

    fn metrics(&mut self, meta: &mut Meta) -> Option<()> {
        let file = self.file;
        let mut header = section_of(file, section::METRICS)?;
        let (mut array, count) = (Bytes::at(file, header.le64()?)?, header.le32()?);
        let [size, instance_size, summary_size] = header.array()?.map(u64::from);
        // Metric ids have 16 bits, which bounds the work that a damaged file can ask for.
        let mut ids_left = 1usize << 17;
        for mut metric in array.records(count.into(), size)? {
            let (name, instances, summaries) = (self.text(metric.le64()?)?, metric.le64()?, metric.le64()?);
            let instances = Bytes::at(file, instances)?.records(metric.le16()?.into(), instance_size)?;
            let summaries = Bytes::at(file, summaries)?.records(metric.le16()?.into(), summary_size)?;
            ids_left = ids_left.checked_sub(1 + instances.len() + summaries.len())?;
            let instance = |mut bytes: Bytes| {
                let scope = bytes.le64()?;
                let scope_name = self.text(Bytes::at(file, scope)?.le64()?)?;
                Some(ScopeInstance { scope_name, scope, id: bytes.le16()? })
            };
            let instances: Vec<ScopeInstance> = instances.map(instance).collect::<Option<_>>()?;
            let [exclusive, inclusive] =
                ["function", "execution"].map(|name| instances.iter().find(|found| found.scope_name == name));
            let Some(&ScopeInstance { scope, id, .. }) = exclusive.or(inclusive) else { continue };
            let visibility = match (exclusive, inclusive) {
                (None, _) => Visibility::INCLUSIVE,
                (_, None) => Visibility::EXCLUSIVE,
                _ => Visibility::SHOWN,
            };
            let metric = MetricInfo { visibility, ..MetricInfo::named(&name) }.add_to(self.builder);
            if metric.index() < meta.is_inclusive.len() {
                continue;
            }
            meta.is_inclusive.push(exclusive.is_none());
            meta.thread_ids.insert(id, metric);
            for mut summary in summaries {
                let (of_scope, formula, [combiner, _]) = (summary.le64()?, summary.le64()?, summary.array()?);
                if of_scope == scope && combiner == 0 && self.text(formula)? == "$$" {
                    meta.summary_ids.insert(summary.le16()?, metric);
                }
            }
        }
        Some(())
    }

    fn tree(&mut self, meta: &mut Meta) -> Option<()> {
        let file = self.file;
        let mut header = section_of(file, section::CONTEXTS)?;
        let entries = Bytes::at(file, header.le64()?)?.records(header.le16()?.into(), header.u8()?.into())?;
        let children = |record: &mut Bytes| {
            let (size, pointer) = (record.le64()?, record.le64()?);
            Bytes::at(file, pointer)?.take(size).map(Bytes)
        };
        let mut families = Vec::new();
        for mut entry in entries {
            let (family, id, kind) = (children(&mut entry)?, entry.le32()?, entry.le16()?);
            let context = self.builder.entry(ENTRIES.get(usize::from(kind)).unwrap_or(&ENTRIES[0]));
            meta.nodes.insert(id, Node { context, parent: 0, is_lexical: false });
            families.push(Family { records: family, parent: id, parent_context: context });
        }
        let mut siblings = Siblings::default();
        while let Some(Family { records: mut family, parent, parent_context }) = families.pop() {
            while !family.0.is_empty() {
                let (own_family, id) = (children(&mut family)?, family.le32()?);
                let [flags, relation, kind, words] = family.array()?;
                family.take(8)?;
                let scope = self.scope(flags, kind, Bytes(family.take(8 * u64::from(words))?))?;
                let relation = RELATIONS.get(usize::from(relation)).copied().unwrap_or(Relation::CALL);
                let context = siblings.add(self.builder, parent_context, relation, scope);
                let node = Node { context, parent, is_lexical: relation == Relation::LEXICAL };
                // An id that comes twice means that the pointers form a cycle.
                if meta.nodes.insert(id, node).is_some() {
                    return None;
                }
                families.push(Family { records: own_family, parent: id, parent_context: context });
            }
        }
        Some(())
    }

    fn scope(&mut self, flags: u8, kind: u8, mut words: Bytes) -> Option<ScopeId> {
        let function = if flags & HAS_FUNCTION != 0 { Some(self.function(words.le64()?)?) } else { None };
        let mut scope = Scope::default();
        if flags & HAS_LINE != 0 {
            scope.file = self.source_file(words.le64()?)?;
            scope.line = words.le64()? as u32;
        }
        if flags & HAS_ADDRESS != 0 {
            scope.module = self.module(words.le64()?)?;
            scope.address = words.le64()?;
        }
        scope.kind = match (kind, function) {
            (1, _) => ScopeKind::LOOP,
            (2, _) => ScopeKind::LINE,
            (3, _) => ScopeKind::INSTRUCTION,
            (_, Some(function)) => return Some(function),
            (_, None) => {
                scope.name = self.builder.intern(UNKNOWN_FUNCTION);
                ScopeKind::FUNCTION
            }
        };
        Some(self.builder.scope(scope))
    }

    fn function(&mut self, pointer: u64) -> Option<ScopeId> {
        if let Some(&known) = self.functions.get(&pointer) {
            return Some(known);
        }
        let mut bytes = Bytes::at(self.file, pointer)?;
        let name = self.text(bytes.le64()?)?;
        let name = self.builder.intern(if name.is_empty() { UNKNOWN_FUNCTION } else { &name });
        let (module, address) = (self.module(bytes.le64()?)?, bytes.le64()?);
        let (file, line) = (self.source_file(bytes.le64()?)?, bytes.le32()?);
        let scope = self.builder.scope(Scope {
            kind: ScopeKind::FUNCTION,
            name,
            module,
            file,
            line,
            address,
            ..Scope::default()
        });
        self.functions.insert(pointer, scope);
        Some(scope)
    }

    /// The flags and the path of a module or a file.
    fn flagged_path(&self, pointer: u64) -> Option<(u64, String)> {
        let mut bytes = if pointer == 0 { Bytes(&[0; 16]) } else { Bytes::at(self.file, pointer)? };
        Some((bytes.le64()?, self.text(bytes.le64()?)?))
    }

    fn module(&mut self, pointer: u64) -> Option<StrId> {
        if !self.modules.contains_key(&pointer) {
            let (_, path) = self.flagged_path(pointer)?;
            self.modules.insert(pointer, self.builder.intern(&path));
        }
        self.modules.get(&pointer).copied()
    }

    fn source_file(&mut self, pointer: u64) -> Option<StrId> {
        if !self.files.contains_key(&pointer) {
            let (flags, path) = self.flagged_path(pointer)?;
            self.files.insert(pointer, file_name(self.builder, self.directory, &path, flags & 1 != 0));
        }
        self.files.get(&pointer).copied()
    }
}
