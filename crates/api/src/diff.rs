//! Comparing runs.

use std::io::{self, Write};

use perfloom_analysis::Options;
use perfloom_analysis::diff::{Changes, Comparison, Side, Thresholds};
use perfloom_model::Profile;

use crate::error::Error;
use crate::metric;

/// The fraction that a percentage such as `10%` or `10` stands for.
pub fn parse_share(text: &str) -> Result<f64, String> {
    let number = text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>().ok();
    let Some(percent) = number.filter(|percent| (0.0..1e9).contains(percent)) else {
        return Err("give a percentage, such as 10%".to_owned());
    };
    if percent > 0.0 && percent < 1.0 && !text.ends_with('%') {
        let as_fraction = (percent * 1e8).round() / 1e6;
        return Err(format!("this could be {percent}% or {as_fraction}%; write the % sign"));
    }
    Ok(percent / 100.0)
}

/// As [`parse_share`], for the limit of a gate, which cannot be zero.
pub fn parse_limit(text: &str) -> Result<f64, String> {
    let limit = parse_share(text)?;
    if limit > 0.0 { Ok(limit) } else { Err("give more than 0%".to_owned()) }
}

/// Takes runs one at a time, and keeps only their totals, so that no two profiles need be in memory.
pub struct Diff {
    thresholds: Thresholds,
    metric: Option<String>,
    comparison: Comparison,
    base_names: Vec<String>,
    new_names: Vec<String>,
}

impl Diff {
    /// `metric` is the name of the metric to compare call paths by, or the start of it.
    pub fn new(thresholds: Thresholds, metric: Option<String>) -> Self {
        let comparison = Comparison::default();
        Self { thresholds, metric, comparison, base_names: Vec::new(), new_names: Vec::new() }
    }

    /// Errors and the page call the run `name`.
    pub fn add(&mut self, side: Side, name: &str, profile: &Profile, options: &Options) -> Result<(), Error> {
        let metric = match self.metric.as_deref() {
            Some(wanted) => Some(metric::chosen(profile, Some(wanted), name)?[0]),
            None => None,
        };
        self.comparison.add(side, profile, metric, options);
        match side {
            Side::Base => self.base_names.push(name.to_owned()),
            Side::New => self.new_names.push(name.to_owned()),
        }
        Ok(())
    }

    /// Each side must have a run.
    pub fn changes(&self) -> Changes<'_> {
        self.comparison.changes(self.thresholds.clone())
    }

    /// Writes the page with the summary and the differential flame graphs of `changes`.
    pub fn write_page(&self, changes: &Changes, out: &mut impl Write) -> io::Result<()> {
        let (base, new) = (self.base_names.join(", "), self.new_names.join(", "));
        changes.write_page([&base, &new], &changes.outcome(), out)
    }
}
