//! The JSON and XML syntaxes: a `settings` node, under any roots, with a node per setting.

use quick_xml::Reader;
use quick_xml::events::Event;
use serde_json::Value;

use crate::limits;

/// Nodes under `settings` that are no settings.
const BOOKKEEPING: [&str; 3] = ["cereal_class_version", "command_line", "environment"];

pub struct Entry {
    pub line: usize,
    pub key: String,
    pub value: String,
}

/// A line, or 0, and what is wrong there.
pub type Fault = (usize, String);

/// A generated file lists a default with its value, and leaves it free until someone edits that.
fn entry(
    line: usize,
    key: &str,
    value: Option<String>,
    default: Option<String>,
) -> Option<Result<Entry, Fault>> {
    match value {
        _ if BOOKKEEPING.contains(&key) => None,
        None => Some(Err((line, format!("{key} has no value")))),
        value if value == default => None,
        Some(value) => Some(Ok(Entry { line, key: key.to_owned(), value })),
    }
}

fn no_settings() -> Fault {
    (0, "there is no settings section; `perfloom avail -G` writes an example".to_owned())
}

fn json_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(items.iter().filter_map(json_text).collect::<Vec<_>>().join(",")),
        Value::Null | Value::Object(_) => None,
        other => Some(other.to_string()),
    }
}

fn json_settings(value: &Value) -> Option<&serde_json::Map<String, Value>> {
    let members = value.as_object()?;
    members.get("settings").and_then(Value::as_object).or_else(|| members.values().find_map(json_settings))
}

pub fn json(text: &str) -> Result<Vec<Entry>, Fault> {
    let root: Value = serde_json::from_str(text)
        .map_err(|error| (error.line(), format!("this is not valid JSON: {error}")))?;
    // The parser keeps no positions, so a key's line is the first on which it is quoted.
    let mut lines = std::collections::HashMap::new();
    for (number, line) in (1..).zip(text.lines()) {
        for word in line.split('"') {
            lines.entry(word).or_insert(number);
        }
    }
    let entries = json_settings(&root).ok_or_else(no_settings)?.iter().filter_map(|(key, node)| {
        let line = lines.get(key.as_str()).copied().unwrap_or(0);
        entry(line, key, json_text(node.get("value").unwrap_or(node)), json_text(&node["default"]))
    });
    let mut entries: Vec<Entry> = entries.collect::<Result<_, _>>()?;
    entries.sort_by_key(|entry| entry.line);
    Ok(entries)
}

#[derive(Default)]
struct Element {
    name: String,
    line: usize,
    text: String,
    children: Vec<Element>,
}

impl Element {
    /// Returns an element without a name, which holds the root.
    fn parse(text: &str) -> Result<Self, Fault> {
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_at = |position: u64| 1 + line_ends.partition_point(|&end| (end as u64) < position);
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let (mut current, mut outer) = (Self::default(), Vec::new());
        loop {
            let line = line_at(reader.buffer_position());
            let invalid =
                |problem: &dyn ToString| (line, format!("this is not valid XML: {}", problem.to_string()));
            match reader.read_event().map_err(|error| invalid(&error))? {
                Event::Start(_) if outer.len() == limits::NESTING => {
                    return Err((
                        line,
                        format!("its elements nest beyond the limit of {} levels", limits::NESTING),
                    ));
                }
                Event::Start(tag) => {
                    let inner = Self { name: tag.local_name().as_ref().to_owned(), line, ..Self::default() };
                    outer.push(std::mem::replace(&mut current, inner));
                }
                Event::End(_) => {
                    let inner = std::mem::replace(&mut current, outer.pop().unwrap_or_default());
                    current.children.push(inner);
                }
                Event::Text(text) => current.text += &text.xml10_content(),
                Event::CData(text) => current.text += &text.xml10_content(),
                Event::GeneralRef(name) => {
                    let written = format!("&{};", &*name);
                    current.text +=
                        &quick_xml::escape::unescape(&written).map_err(|error| invalid(&error))?;
                }
                Event::Eof if outer.is_empty() => return Ok(current),
                Event::Eof => return Err(invalid(&format!("{} is not closed", current.name))),
                _ => {}
            }
        }
    }

    fn descendant(&self, name: &str) -> Option<&Self> {
        self.children
            .iter()
            .find_map(|child| if child.name == name { Some(child) } else { child.descendant(name) })
    }

    /// The text of a child, or its items with commas between them.
    fn part(&self, name: &str) -> Option<String> {
        let part = self.children.iter().find(|child| child.name == name)?;
        let items = part.children.iter().map(|item| item.text.as_str()).filter(|text| !text.is_empty());
        let items: Vec<&str> = items.collect();
        Some(if items.is_empty() { part.text.clone() } else { items.join(",") })
    }
}

pub fn xml(text: &str) -> Result<Vec<Entry>, Fault> {
    let document = Element::parse(text)?;
    let nodes = document.descendant("settings").ok_or_else(no_settings)?.children.iter();
    nodes.filter_map(|node| entry(node.line, &node.name, node.part("value"), node.part("default"))).collect()
}
