//! The text syntax: `KEY = value`, comments, and `$` variables.

use std::collections::HashMap;

use crate::limits::VALUE_BYTES;

pub enum Line<'a> {
    Entry {
        key: &'a str,
        value: &'a str,
    },
    /// `$NAME = value`, or with `exported`, `$env:NAME = value`.
    Variable {
        name: &'a str,
        value: &'a str,
        exported: bool,
    },
}

/// `None` for a blank line or a comment. The value is as written.
pub fn split(line: &str) -> Option<Line<'_>> {
    let line = Some(line.trim()).filter(|line| !line.is_empty() && !line.starts_with('#'))?;
    let (key, rest) = line.split_at(line.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(line.len()));
    let value = rest.trim_start().strip_prefix('=').unwrap_or(rest).trim_start();
    Some(match key.strip_prefix('$') {
        Some(name) => Line::Variable {
            name: name.trim_start_matches("env:"),
            value,
            exported: name.starts_with("env:"),
        },
        None => Line::Entry { key, value },
    })
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The text that a written value stands for. In double quotes it has JSON's escapes.
pub fn evaluate(
    written: &str,
    variables: &HashMap<String, String>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<String, String> {
    if !written.starts_with('"') {
        let starts_comment = |at: &usize| *at == 0 || written[..*at].ends_with(char::is_whitespace);
        let end = written.match_indices('#').map(|(at, _)| at).find(starts_comment).unwrap_or(written.len());
        return expand(written[..end].trim_end(), variables, environment);
    }
    let mut strings = serde_json::Deserializer::from_str(written).into_iter::<String>();
    let text = strings.next().and_then(Result::ok);
    let rest = written[strings.byte_offset()..].trim_start();
    let text = text.filter(|_| rest.is_empty() || rest.starts_with('#'));
    let unclosed = || format!("{written} is not one closed string; write \\\\ for a backslash in quotes");
    expand(&text.ok_or_else(unclosed)?, variables, environment)
}

/// Replaces variables. `$$` is a dollar.
fn expand(
    mut rest: &str,
    variables: &HashMap<String, String>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<String, String> {
    let too_long = || Err(format!("the value is beyond the limit of {} KiB", VALUE_BYTES >> 10));
    if rest.len() > VALUE_BYTES {
        return too_long();
    }
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        text += before;
        let take_name = |from: &'_ str| from.find(|c| !is_name_character(c)).unwrap_or(from.len());
        let (name, tail) = after.split_at(take_name(after));
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let variable = |name: &str| {
            variables.get(name).ok_or_else(|| {
                format!("${name} is not defined above; for the environment's, write $env:{name}")
            })
        };
        rest = match (braced, name.to_ascii_lowercase().as_str(), tail.chars().next()) {
            (Some((name, tail)), ..) => {
                text += variable(name)?;
                tail
            }
            (_, "env", Some(':')) => {
                let (name, tail) = tail[1..].split_at(take_name(&tail[1..]));
                text += &environment(name).unwrap_or_default();
                tail
            }
            (_, "", Some('$')) => {
                text += "$";
                &tail[1..]
            }
            // An output key, or a dollar that starts no name.
            (_, "env" | "cfg", Some('{')) | (_, "", _) => {
                text += "$";
                after
            }
            _ => {
                text += variable(name)?;
                tail
            }
        };
        if text.len() > VALUE_BYTES {
            return too_long();
        }
    }
    Ok(text + rest)
}

/// How to write `text` so that [`evaluate`] gives it back.
pub fn quote(text: &str) -> String {
    let is_plain = text.trim() == text && !text.contains(|c: char| c.is_control() || "#\"".contains(c));
    let text = text.replace('$', "$$");
    if is_plain { text } else { serde_json::Value::from(text).to_string() }
}
