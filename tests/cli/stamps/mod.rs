//! The stamp library, inside real programs.

mod agent;
mod languages;
mod survival;

use std::path::Path;

use crate::support::table;

/// Each span as `category:path/of/names`, in order.
fn paths(recording: &Path) -> Vec<String> {
    let spans = table("spans", recording);
    let mut paths: Vec<String> = Vec::new();
    for span in &spans {
        let above =
            span.text("parent").parse().map_or(String::new(), |parent: usize| paths[parent].clone() + "/");
        paths.push(above + span.text("name"));
    }
    spans.iter().zip(paths).map(|(span, path)| format!("{}:{path}", span.text("category"))).collect()
}

fn count(recording: &Path, name: &str) -> i64 {
    table("names", recording).iter().filter(|row| row.text("name") == name).map(|row| row.int("count")).sum()
}
