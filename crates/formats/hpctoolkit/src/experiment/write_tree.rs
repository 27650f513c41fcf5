//! Writes `experiment.xml` itself. Numbers keep all their digits.

use std::io::{self, Write};

use foldhash::HashMap;
use perfloom_model::vocabulary::function::WITHOUT_SYMBOL;
use perfloom_model::*;

use super::document::{Document, escaped};
use super::elements::{Element, IDLE_ROOT, ROOT, Role, root_name};
use super::metric_table::MetricTable;
use crate::trace::TraceTimes;

/// Deeper nodes are not indented further, or the file would grow with the square of the depth.
const DEEPEST_INDENT: usize = 100;

/// The tables of modules, files and procedures, and the static scopes, which share one range of ids.
#[derive(Default)]
struct Tables {
    ids: HashMap<(Table, String), u32>,
    texts: [String; 3],
    statics: HashMap<StaticScope, u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Table {
    Modules,
    Files,
    Procedures,
}

/// What the elements have in common that stand for one place in the source.
#[derive(PartialEq, Eq, Hash)]
struct StaticScope {
    procedure: u32,
    scope: ScopeId,
    /// This tells apart the elements that one scope can become.
    tag_code: u32,
}

/// Where a pair of inclusive and exclusive values belongs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ValueKey {
    pub node: u32,
    /// A position in [`Document::quantities`].
    pub quantity: u32,
}

/// The tag of the entries of each [`Table`].
const TABLES: [&str; 3] = ["LoadModule", "File", "Procedure"];

/// What a scope's elements refer to.
#[derive(Clone, Copy)]
struct Ids {
    module: u32,
    file: u32,
    procedure: u32,
}

/// An element whose end tag is still to be written.
struct OpenElement {
    node: u32,
    tag: &'static str,
    /// The ids of the innermost frame at this element.
    frame: Ids,
}

impl Tables {
    fn next_id(&self) -> u32 {
        (2 + self.ids.len() + self.statics.len()) as u32
    }

    /// Returns the id of the entry that has `key`, which is added if it is new.
    fn entry(&mut self, table: Table, key: String, name: &str, attributes: &str) -> u32 {
        let next = self.next_id();
        *self.ids.entry((table, key)).or_insert_with(|| {
            self.texts[table as usize] += &format!(
                "    <{} i=\"{next}\" n=\"{}\"{attributes}/>\n",
                TABLES[table as usize],
                escaped(name)
            );
            next
        })
    }

    fn of(
        &mut self,
        name: &str,
        module: &str,
        file: &str,
        address: u64,
        feature: u8,
        document: &Document,
    ) -> Ids {
        let file = match document.sources.copied.get(file) {
            Some(copy) => format!("./{copy}"),
            None if !file.is_empty() => file.to_owned(),
            None if module.is_empty() => "<unknown file>".to_owned(),
            None => format!("<unknown file> [{}]", base_name(module)),
        };
        let module = if module.is_empty() { "<unknown load module>" } else { module };
        let (module, file) = (
            self.entry(Table::Modules, module.to_owned(), module, ""),
            self.entry(Table::Files, file.clone(), &file, ""),
        );
        let key =
            format!("{module} {file} {} {name}", if document.options.merge_names { 0 } else { address });
        let feature = if feature == 0 { String::new() } else { format!(" f=\"{feature}\"") };
        Ids {
            module,
            file,
            procedure: self.entry(Table::Procedures, key, name, &format!("{feature} v=\"{address:#x}\"")),
        }
    }

    fn of_scope(&mut self, id: ScopeId, document: &Document) -> Ids {
        let profile = &document.paths.profile;
        let scope = profile.scopes.get(id);
        let (module, file) = (&profile.strings[scope.module], &profile.strings[scope.file]);
        let (name, feature) = match scope.kind {
            ScopeKind::ENTRY => (root_name(profile, scope).to_owned(), 4),
            ScopeKind::INSTRUCTION => {
                (format!("{WITHOUT_SYMBOL} {:#x} [{}]", scope.address, base_name(module)), 0)
            }
            ScopeKind::FUNCTION => (profile.strings[scope.name].to_owned(), u8::from(module.is_empty())),
            _ => (String::new(), 0),
        };
        let address = if module.is_empty() || name.is_empty() { 0 } else { scope.address };
        self.of(&name, module, file, address, feature, document)
    }

    fn static_scope(&mut self, key: StaticScope) -> u32 {
        let next = self.next_id();
        *self.statics.entry(key).or_insert(next)
    }
}

struct StartTag {
    tag: &'static str,
    /// All attributes but the element's id.
    attributes: String,
    /// The ids of the innermost frame at this element.
    frame: Ids,
}

fn describe(
    element: Element,
    node: u32,
    ids: &[Ids],
    frame: Ids,
    tables: &mut Tables,
    document: &Document,
) -> StartTag {
    let (profile, options) = (&document.paths.profile, document.options);
    let context = profile.contexts.get(element.context);
    // A wrapper lies where its context is called from.
    let place = context.parent.get().filter(|_| element.role == Role::Wrapper).unwrap_or(element.context);
    let Context { scope, element: structure_id, .. } = profile.contexts.get(place);
    let (own, Scope { kind, line, address, .. }) = (ids[scope.index()], profile.scopes.get(scope));
    let Ids { module, file, procedure } = own;
    let range = |address: u64| {
        (options.addresses && address != 0)
            .then(|| format!(" v=\"{{[{address:#x}-{:#x})}}\"", address.wrapping_add(1)))
    };
    let (tag, mut text, frame) = match (element.role, context.relation, kind) {
        (Role::Statement, ..) => {
            let address = match kind {
                ScopeKind::INSTRUCTION => address,
                ScopeKind::LINE => context.site,
                _ => 0,
            };
            let trace_id = document.is_traced[element.context.index()].then(|| format!(" it=\"{node}\""));
            ("S", range(address).into_iter().chain(trace_id).collect(), frame)
        }
        (Role::Wrapper, Relation::CALL, _) => ("C", format!(" v=\"{:#x}\"", context.site), frame),
        (Role::Wrapper, ..) => {
            let nameless = tables.entry(Table::Procedures, String::new(), "", " v=\"0\"");
            ("Pr", format!(" lm=\"{}\" f=\"{file}\" n=\"{nameless}\" a=\"1\"", frame.module), frame)
        }
        (.., ScopeKind::LOOP) => ("L", format!(" f=\"{file}\" v=\"{address:#x}\""), frame),
        (_, relation, _) => {
            let is_frame = relation == Relation::CALL || kind == ScopeKind::ENTRY;
            let text = format!(
                " lm=\"{module}\" f=\"{file}\" n=\"{procedure}\"{}",
                range(address).unwrap_or_default()
            );
            if is_frame { ("PF", text, own) } else { ("Pr", text + " a=\"1\"", own) }
        }
    };
    if options.structure_ids && structure_id != 0 {
        text += &format!(" str=\"{structure_id}\"");
    }
    let is_procedure = element.role == Role::Own && kind != ScopeKind::LOOP;
    let tag_code = u32::from(element.role != Role::Own) + u32::from(tag == "Pr");
    let static_id = if is_procedure {
        procedure
    } else {
        tables.static_scope(StaticScope { procedure: frame.procedure, scope, tag_code })
    };
    StartTag { tag, attributes: format!(" s=\"{static_id}\" l=\"{line}\"{text}"), frame }
}

pub fn write(
    document: &Document,
    spreads: &HashMap<ValueKey, [Spread; 2]>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut tables = Tables::default();
    let ids: Vec<Ids> =
        document.paths.profile.scopes.ids().map(|scope| tables.of_scope(scope, document)).collect();
    let idle = tables.of(IDLE_ROOT, "", "", 0, 3, document);
    tables.entry(Table::Procedures, String::new(), "", " v=\"0\"");
    let (metrics, title) = (MetricTable::of(document), escaped(document.title));
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<HPCToolkitExperiment version=\"2.2\">")?;
    writeln!(
        out,
        "<Header n=\"{title}\">\n  <Info/>\n</Header>\n<SecCallPathProfile i=\"0\" n=\"{title}\">\n<SecHeader>"
    )?;
    out.write_all(metrics.header.as_bytes())?;
    if let Some(TraceTimes { first, last }) = document.times {
        let times = format!("db-min-time=\"{first}\" db-max-time=\"{last}\"");
        writeln!(
            out,
            "  <TraceDBTable>\n    <TraceDB i=\"0\" u=\"1000000000\" db-glob=\"*.hpctrace\" {times} db-header-sz=\"32\"/>\n  </TraceDBTable>"
        )?;
    }
    for (name, text) in TABLES.iter().zip(&tables.texts) {
        writeln!(out, "  <{name}Table>\n{text}  </{name}Table>")?;
    }
    writeln!(out, "  <Info/>\n</SecHeader>\n<SecCallPathProfileData>")?;

    let mut keys: Vec<&ValueKey> = spreads.keys().collect();
    keys.sort_unstable();
    let mut keys = keys.into_iter().peekable();
    let mut values_of = |node: u32, is_statement: bool| {
        let mut text = String::new();
        while let Some(key) = keys.next_if(|key| key.node == node) {
            metrics.add_values(key.quantity as usize, &spreads[key], is_statement, &mut text);
        }
        text
    };
    writeln!(out, "{}", values_of(ROOT, false))?;
    let indent = |depth: usize| {
        if document.options.indent { "  ".repeat(depth.min(DEEPEST_INDENT)) } else { String::new() }
    };
    let mut open: Vec<OpenElement> = Vec::new();
    for (node, &element) in (ROOT + 1..).zip(&document.elements.list) {
        while let Some(OpenElement { tag, .. }) = open.pop_if(|last| last.node != element.parent) {
            writeln!(out, "{}</{tag}>", indent(open.len()))?;
        }
        let frame = open.last().map_or(idle, |last| last.frame);
        let StartTag { tag, attributes, frame } = describe(element, node, &ids, frame, &mut tables, document);
        writeln!(
            out,
            "{}<{tag} i=\"{node}\"{attributes}>{}",
            indent(open.len()),
            values_of(node, tag == "S")
        )?;
        open.push(OpenElement { node, tag, frame });
    }
    while let Some(OpenElement { tag, .. }) = open.pop() {
        writeln!(out, "{}</{tag}>", indent(open.len()))?;
    }
    if let Some(node) = document.idle {
        let Ids { module, file, procedure } = idle;
        writeln!(
            out,
            "<PF i=\"{}\" s=\"{procedure}\" l=\"0\" lm=\"{module}\" f=\"{file}\" n=\"{procedure}\">",
            node - 1
        )?;
        writeln!(out, "<S i=\"{node}\" s=\"{}\" l=\"0\" it=\"{node}\"/>\n</PF>", tables.next_id())?;
    }
    writeln!(out, "</SecCallPathProfileData>\n</SecCallPathProfile>\n</HPCToolkitExperiment>")?;
    out.flush()
}
