//! `metrics/default.yaml`: how hpcviewer makes its columns from the summary.

use perfloom_input::MetricInfo;
use perfloom_model::Visibility;

use super::formula::{apply, to_yaml};
use super::metric_ids::{MetricIds, Partial, ValueScope};
use crate::options::Statistics;

/// A JSON string is a YAML string too, if it has none of the characters that only YAML forbids.
fn quoted(text: &str) -> String {
    serde_json::Value::from(
        text.replace(|c: char| c > '~' && c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "?"),
    )
    .to_string()
}

fn anchor(metric: usize, partial: Partial, scope: ValueScope) -> String {
    format!("m{metric}-{}-{}", partial as u8, scope.name())
}

/// One variant of a metric. `expression` gives its value in a scope, if it has one there.
fn variant(
    name: &str,
    has_percent: bool,
    expression: impl Fn(ValueScope) -> Option<String>,
) -> Option<String> {
    let line = |key: &str, scope| expression(scope).map(|value| format!("            {key}: {value}\n"));
    let inclusive =
        line("standard", ValueScope::Execution).map(|lines| format!("          inclusive:\n{lines}"));
    let exclusive = line("custom", ValueScope::LexAware).zip(line("standard", ValueScope::Function));
    let exclusive = exclusive.map(|(custom, standard)| format!("          exclusive:\n{custom}{standard}"));
    let formulas: String = [inclusive, exclusive].into_iter().flatten().collect();
    if formulas.is_empty() {
        return None;
    }
    let render = if has_percent { "[number, percent]" } else { "[number]" };
    Some(format!("      {name}:\n        render: {render}\n        formula:\n{formulas}"))
}

fn statistic(name: &str, input: impl Fn(Partial) -> String) -> String {
    let mean = || apply("/", &[&input(Partial::Sum), &input(Partial::Count)]);
    let deviation = || {
        let mean_square = apply("/", &[&input(Partial::Squares), &input(Partial::Count)]);
        let variance = apply("-", &[&mean_square, &apply("^", &[&mean(), "2"])]);
        // Rounding must not make the variance of equal values negative.
        apply("sqrt", &[&apply("max", &["0", &variance])])
    };
    match name {
        "Mean" => mean(),
        "StdDev" => deviation(),
        "CfVar" => apply("/", &[&deviation(), &mean()]),
        "Min" => input(Partial::Min),
        "Max" => input(Partial::Max),
        _ => input(Partial::Sum),
    }
}

pub fn text(metrics: &[MetricInfo], ids: &MetricIds, wanted: Statistics) -> String {
    let (mut inputs, mut roots) = (String::new(), String::new());
    let input = |metric: usize, partial, scope| {
        ids.metrics[metric].scopes.contains(&scope).then(|| format!("*{}", anchor(metric, partial, scope)))
    };
    for (at, (metric, own)) in metrics.iter().zip(&ids.metrics).enumerate() {
        let (name, has_function) = (quoted(&metric.name), own.scopes.contains(&ValueScope::Function));
        for &partial in &ids.partials {
            for &scope in
                own.scopes.iter().rev().filter(|&&scope| scope != ValueScope::Point || !has_function)
            {
                inputs += &format!(
                    "\n  - &{}\n    metric: {name}\n    scope: {}\n    formula: {}\n    combine: {}",
                    anchor(at, partial, scope),
                    scope.name(),
                    quoted(partial.formula()),
                    partial.combiner().name
                );
            }
        }
        let variants: String = if metric.is_derived() {
            let operand = |name: &str, scope| {
                input(metrics.iter().position(|other| other.name == name)?, Partial::Sum, scope)
            };
            variant("\"\"", !metric.no_percent, |scope| {
                to_yaml(&metric.formula, &|name| operand(name, scope))
            })
            .unwrap_or_default()
        } else {
            let of = |name| {
                variant(name, name == "Sum" && !metric.no_percent, |scope| {
                    own.scopes
                        .contains(&scope)
                        .then(|| statistic(name, |partial| input(at, partial, scope).unwrap_or_default()))
                })
            };
            wanted.names().filter_map(of).collect()
        };
        if variants.is_empty() || metric.visibility == Visibility::NEVER {
            continue;
        }
        let description =
            if metric.description.is_empty() { name.clone() } else { quoted(&metric.description) };
        roots += &format!("\n  - name: {name}\n    description: {description}\n");
        if metric.visibility == Visibility::ON_REQUEST {
            roots += "    visible by default: false\n";
        }
        if metric.is_derived() && !metric.format.is_empty() {
            roots += &format!("    format: {}\n", quoted(&metric.format));
        }
        roots += &format!("    variants:\n{}", variants.trim_end());
    }
    let list = |items: String| if items.is_empty() { " []".to_owned() } else { items };
    format!("version: 0\ninputs:{}\nroots:{}\n", list(inputs), list(roots))
}
