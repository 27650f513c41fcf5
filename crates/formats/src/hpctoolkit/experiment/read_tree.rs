//! Reads `experiment.xml` itself.

use std::io::BufRead;
use std::path::Path;

use foldhash::HashMap;
use perfloom_model::vocabulary::entry;
use perfloom_model::*;
use perfloom_symbols::xml::{self, Tag, hex};

use super::columns::Column;
use super::{IDLE_ROOT, PARTIAL_ROOT, THREAD_ROOT};
use crate::hpctoolkit::source_copies::file_name;
use crate::hpctoolkit::sums::Siblings;

pub struct Node {
    /// The root has none, nor has the frame of an idle thread.
    pub context: Option<ContextId>,
    pub parent: Option<u32>,
    pub is_statement: bool,
}

/// Nodes go by their position in the file, from the root at 0.
#[derive(Default)]
pub struct Experiment {
    pub has_tree: bool,
    pub title: String,
    pub nanoseconds_per_tick: u64,
    pub nodes: Vec<Node>,
    /// By the ids that metric-db files and traces use.
    pub by_id: HashMap<u32, u32>,
    pub by_trace_id: HashMap<u32, u32>,
    /// In the order of the file, each with its id.
    pub columns: Vec<(u32, Column)>,
    /// Each with its node and its column's id.
    pub values: Vec<(u32, u32, f64)>,
    /// Each with the start of its files' names and its position in them.
    pub thread_columns: Vec<(String, usize, Column)>,
}

#[derive(Clone, Copy, Default)]
struct Inside {
    node: u32,
    context: Option<ContextId>,
    module: StrId,
    file: StrId,
}

struct Reader<'a> {
    builder: &'a mut Builder,
    directory: &'a Path,
    experiment: Experiment,
    modules: HashMap<u32, StrId>,
    files: HashMap<u32, StrId>,
    /// With their addresses.
    procedures: HashMap<u32, (String, u64)>,
    siblings: Siblings,
}

/// Also says why the file could not be read to its end, if so.
pub fn read(text: impl BufRead, directory: &Path, builder: &mut Builder) -> (Experiment, Result<(), String>) {
    let root = Node { context: None, parent: None, is_statement: false };
    let experiment = Experiment {
        nodes: vec![root],
        by_id: [(1, 0)].into_iter().collect(),
        nanoseconds_per_tick: 1000,
        ..Experiment::default()
    };
    let (modules, files, procedures, siblings) = Default::default();
    let mut reader = Reader { builder, directory, experiment, modules, files, procedures, siblings };
    // `None` outside the tree.
    let mut open: Vec<Option<Inside>> = Vec::new();
    // Its elements nest as deep as the calls did, at a cost that follows their number.
    let outcome = xml::walk(text, None, |tag| match (tag, open.last().copied().flatten()) {
        (None, _) => drop(open.pop()),
        (Some(tag), Some(inside)) => open.push(Some(reader.node(tag, inside))),
        (Some(tag), None) => open.push(reader.declare(tag)),
    });
    (reader.experiment, outcome)
}

impl Reader<'_> {
    fn declare(&mut self, tag: &Tag) -> Option<Inside> {
        let (id, name, experiment) = (tag.number("i").unwrap_or(0), tag.text("n"), &mut self.experiment);
        match tag.name() {
            "Header" => experiment.title = name.into(),
            "Metric" if tag.text("v") != "derived" => {
                experiment.columns.extend(Column::parse(&name).map(|column| (id, column)))
            }
            "MetricDB" => {
                let start = tag.text("db-glob").split('*').next()?.to_owned();
                experiment.thread_columns.push((start, tag.number("db-id")?, Column::parse(&name)?));
            }
            "TraceDB" => {
                experiment.nanoseconds_per_tick = 1_000_000_000u64.checked_div(tag.number("u")?)?.max(1)
            }
            "LoadModule" => drop(self.modules.insert(id, self.builder.intern(&name))),
            "File" => drop(self.files.insert(id, file_name(self.builder, self.directory, &name, true))),
            "Procedure" => drop(self.procedures.insert(id, (name.into(), hex(&tag.text("v")).unwrap_or(0)))),
            "SecCallPathProfileData" => {
                experiment.has_tree = true;
                return Some(Inside::default());
            }
            _ => {}
        }
        None
    }

    fn node(&mut self, tag: &Tag, outer: Inside) -> Inside {
        let kind = tag.name();
        if !matches!(kind, "PF" | "Pr" | "L" | "C" | "S") {
            let value = tag.number("n").zip(tag.number("v")).filter(|_| kind == "M");
            self.experiment.values.extend(value.map(|(column, value)| (outer.node, column, value)));
            return outer;
        }
        // An attribute is an id in its table, or else the name itself.
        let mut named = |key, table: &HashMap<u32, StrId>, inherited| match tag.text(key) {
            text if text.is_empty() => inherited,
            text => text
                .parse()
                .ok()
                .and_then(|id| table.get(&id).copied())
                .unwrap_or_else(|| self.builder.intern(&text)),
        };
        let (module, file) = (named("lm", &self.modules, outer.module), named("f", &self.files, outer.file));
        let listed = tag.number("n").and_then(|id| self.procedures.get(&id)).cloned();
        let (name, address) = listed.unwrap_or_else(|| (tag.text("n").into(), 0));
        let line = Scope { kind: ScopeKind::LINE, file, line: tag.line(), ..Scope::default() };
        let function =
            Scope { kind: ScopeKind::FUNCTION, name: self.builder.intern(&name), module, address, ..line };
        let parent = match (outer.node, name.as_str()) {
            (0, IDLE_ROOT) => None,
            (0, THREAD_ROOT) => Some(self.builder.entry(entry::OTHER_THREAD)),
            (0, PARTIAL_ROOT) => Some(self.builder.entry(entry::UNKNOWN)),
            (0, _) => Some(self.builder.entry(entry::MAIN_THREAD)),
            _ => outer.context,
        };
        let (scope, relation) = match (kind, name.as_str()) {
            ("PF", _) => (function, Relation::CALL),
            // It only says that the lines inside are another file's, so its frame's cost includes it.
            ("Pr", "<inline>") => (function, Relation::LEXICAL),
            ("Pr", name) if !name.is_empty() => (function, Relation::INLINED),
            ("L", _) => (
                Scope { kind: ScopeKind::LOOP, module, address: hex(&tag.text("v")).unwrap_or(0), ..line },
                Relation::LEXICAL,
            ),
            _ => (line, Relation::LEXICAL),
        };
        let id = self.builder.scope(scope);
        let context = parent.map(|parent| match scope.kind {
            ScopeKind::LINE => self.builder.step(parent, Step::new(relation, id)),
            _ => self.siblings.add(self.builder, parent, relation, id),
        });
        let Experiment { nodes, by_id, by_trace_id, .. } = &mut self.experiment;
        let node = nodes.len() as u32;
        nodes.push(Node { context, parent: Some(outer.node), is_statement: kind == "S" });
        by_id.extend(tag.number::<u32>("i").map(|id| (id, node)));
        by_trace_id.extend(tag.number::<u32>("it").map(|id| (id, node)));
        Inside { node, context, module, file }
    }
}
