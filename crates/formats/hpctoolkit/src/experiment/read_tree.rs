//! Reads `experiment.xml` itself.

use std::io::BufRead;
use std::path::Path;

use foldhash::HashMap;
use perfloom_model::vocabulary::entry;
use perfloom_model::*;
use perfloom_symbols::xml::{self, Tag, hex};

use super::columns::Column;
use super::elements::{IDLE_ROOT, PARTIAL_ROOT, THREAD_ROOT};
use crate::source_copies::file_name;
use crate::sums::Siblings;

pub struct Node {
    /// The root has none, nor has the frame of an idle thread.
    pub context: Option<ContextId>,
    pub parent: Option<u32>,
    pub is_statement: bool,
}

/// A value that the XML itself holds.
pub struct Cell {
    pub node: u32,
    /// The id of the column.
    pub column: u32,
    pub value: f64,
}

/// A column whose values lie in the metric-db files.
pub struct ThreadColumn {
    /// How the names of those files start.
    pub file_prefix: String,
    /// The column's position within each of them.
    pub position: usize,
    pub column: Column,
}

/// Nodes go by their position in the file, from the root at 0.
#[derive(Default)]
pub struct ExperimentTree {
    pub has_tree: bool,
    pub title: String,
    pub nanoseconds_per_tick: u64,
    pub nodes: Vec<Node>,
    /// The nodes, by the ids that metric-db files and traces use.
    pub by_id: HashMap<u32, u32>,
    pub by_trace_id: HashMap<u32, u32>,
    /// The columns in the order of the file, each with its id.
    pub columns: Vec<(u32, Column)>,
    pub values: Vec<Cell>,
    pub thread_columns: Vec<ThreadColumn>,
}

/// What an element of the tree hands down to the elements inside it.
#[derive(Clone, Copy, Default)]
struct Enclosing {
    node: u32,
    context: Option<ContextId>,
    module: StrId,
    file: StrId,
}

struct Reader<'a> {
    builder: &'a mut Builder,
    directory: &'a Path,
    experiment: ExperimentTree,
    modules: HashMap<u32, StrId>,
    files: HashMap<u32, StrId>,
    /// The name and the address of each procedure, by its id.
    procedures: HashMap<u32, (String, u64)>,
    siblings: Siblings,
}

/// Returns what could be read, and the fault if the file could not be read to its end.
pub fn read(
    text: impl BufRead,
    directory: &Path,
    builder: &mut Builder,
) -> (ExperimentTree, Result<(), String>) {
    let root = Node { context: None, parent: None, is_statement: false };
    let experiment = ExperimentTree {
        nodes: vec![root],
        by_id: [(1, 0)].into_iter().collect(),
        nanoseconds_per_tick: 1000,
        ..ExperimentTree::default()
    };
    let (modules, files, procedures, siblings) = Default::default();
    let mut reader = Reader { builder, directory, experiment, modules, files, procedures, siblings };
    // An open element that lies outside the tree is `None`.
    let mut open: Vec<Option<Enclosing>> = Vec::new();
    // The file's elements nest as deep as the calls did, at a cost that follows their number.
    let outcome = xml::walk(text, None, |tag| match (tag, open.last().copied().flatten()) {
        (None, _) => drop(open.pop()),
        (Some(tag), Some(inside)) => open.push(Some(reader.node(tag, inside))),
        (Some(tag), None) => open.push(reader.declare(tag)),
    });
    (reader.experiment, outcome)
}

impl Reader<'_> {
    fn declare(&mut self, tag: &Tag) -> Option<Enclosing> {
        let (id, name, experiment) = (tag.number("i").unwrap_or(0), tag.text("n"), &mut self.experiment);
        match tag.name() {
            "Header" => experiment.title = name.into(),
            "Metric" if tag.text("v") != "derived" => {
                experiment.columns.extend(Column::parse(&name).map(|column| (id, column)))
            }
            "MetricDB" => {
                let file_prefix = tag.text("db-glob").split('*').next()?.to_owned();
                let position = tag.number("db-id")?;
                experiment.thread_columns.push(ThreadColumn {
                    file_prefix,
                    position,
                    column: Column::parse(&name)?,
                });
            }
            "TraceDB" => {
                experiment.nanoseconds_per_tick = 1_000_000_000u64.checked_div(tag.number("u")?)?.max(1)
            }
            "LoadModule" => drop(self.modules.insert(id, self.builder.intern(&name))),
            "File" => drop(self.files.insert(id, file_name(self.builder, self.directory, &name, true))),
            "Procedure" => drop(self.procedures.insert(id, (name.into(), hex(&tag.text("v")).unwrap_or(0)))),
            "SecCallPathProfileData" => {
                experiment.has_tree = true;
                return Some(Enclosing::default());
            }
            _ => {}
        }
        None
    }

    fn node(&mut self, tag: &Tag, outer: Enclosing) -> Enclosing {
        let kind = tag.name();
        if !matches!(kind, "PF" | "Pr" | "L" | "C" | "S") {
            let value = tag.number("n").zip(tag.number("v")).filter(|_| kind == "M");
            self.experiment.values.extend(value.map(|(column, value)| Cell {
                node: outer.node,
                column,
                value,
            }));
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
            // This pseudo-procedure only says that the lines inside are another file's, so its frame's cost
            // includes it.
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
        let ExperimentTree { nodes, by_id, by_trace_id, .. } = &mut self.experiment;
        let node = nodes.len() as u32;
        nodes.push(Node { context, parent: Some(outer.node), is_statement: kind == "S" });
        by_id.extend(tag.number::<u32>("i").map(|id| (id, node)));
        by_trace_id.extend(tag.number::<u32>("it").map(|id| (id, node)));
        Enclosing { node, context, module, file }
    }
}
