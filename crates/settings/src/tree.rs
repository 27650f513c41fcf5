//! The JSON and XML syntaxes: a `settings` node, under any roots, with a node per setting.

use serde_json::Value;

/// Nodes under `settings` that are no settings.
const BOOKKEEPING: [&str; 3] = ["cereal_class_version", "command_line", "environment"];

/// Our own files are five deep. The XML parser recurses, so deeper ones are refused before it runs.
const XML_DEPTH_LIMIT: usize = 128;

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

pub fn xml(text: &str) -> Result<Vec<Entry>, Fault> {
    let tags = text.split('<').skip(1).filter(|tag| !tag.starts_with(['?', '!']) && !tag.contains("/>"));
    let mut depths = tags.scan(0usize, |depth, tag| {
        *depth = if tag.starts_with('/') { depth.saturating_sub(1) } else { *depth + 1 };
        Some(*depth)
    });
    if depths.any(|depth| depth > XML_DEPTH_LIMIT) {
        return Err((0, format!("its elements nest more than {XML_DEPTH_LIMIT} deep")));
    }
    let document = roxmltree::Document::parse(text)
        .map_err(|error| (error.pos().row as usize, format!("this is not valid XML: {error}")))?;
    let settings =
        document.descendants().find(|node| node.has_tag_name("settings")).ok_or_else(no_settings)?;
    let line_starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let entries = settings.children().filter(|node| node.is_element()).filter_map(|node| {
        let part = |name: &str| {
            let part = node.children().find(|child| child.has_tag_name(name))?;
            let items: Vec<&str> =
                part.children().filter(|item| item.is_element()).filter_map(|item| item.text()).collect();
            Some(if items.is_empty() { part.text().unwrap_or_default().to_owned() } else { items.join(",") })
        };
        let line = 1 + line_starts.partition_point(|&at| at < node.range().start);
        entry(line, node.tag_name().name(), part("value"), part("default"))
    });
    entries.collect()
}
