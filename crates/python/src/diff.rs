//! Comparing profiles.

use std::path::PathBuf;

use perfloom_analysis::diff::{ChangeKind, GateTarget, Outcome, Side, Thresholds};
use perfloom_api::Error;
use perfloom_api::diff::{Diff, parse_limit, parse_share};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::front_end::{exception, in_parallel};
use crate::outputs::Spared;
use crate::profile::Loaded;
use crate::table::Table;

/// The runs that have been added so far.
#[pyclass(module = "perfloom._native")]
pub struct Comparison {
    diff: Diff,
    spared: Spared,
    jobs: usize,
}

/// What a comparison came to.
#[pyclass(frozen, get_all, module = "perfloom._native")]
pub struct Compared {
    outcome: &'static str,
    headline: Option<String>,
    reasons: Vec<String>,
    text: String,
    table: Table,
}

#[pyfunction]
pub fn compare(
    fail_above: Option<&str>,
    fail_on: Vec<String>,
    strict: bool,
    min_share: &str,
    metric: Option<String>,
    jobs: usize,
) -> PyResult<Comparison> {
    let refused = |keyword: &str, problem: String| PyValueError::new_err(format!("{keyword}: {problem}"));
    let target = |name: &String| GateTarget::named(name).map_err(|problem| refused("fail_on", problem));
    let thresholds = Thresholds {
        fail_above: fail_above
            .map(parse_limit)
            .transpose()
            .map_err(|problem| refused("fail_above", problem))?,
        min_share: parse_share(min_share).map_err(|problem| refused("min_share", problem))?,
        fail_on: fail_on.iter().map(target).collect::<PyResult<_>>()?,
        is_strict: strict,
    };
    Ok(Comparison { diff: Diff::new(thresholds, metric), spared: Spared::default(), jobs })
}

#[pymethods]
impl Comparison {
    fn add(&mut self, python: Python, is_base: bool, run: &Loaded) -> PyResult<()> {
        let side = if is_base { Side::Base } else { Side::New };
        self.spared.join(&run.spared);
        let add = || self.diff.add(side, &run.name, &run.tables.profile, &run.tables.options);
        in_parallel(python, self.jobs, add)?.map_err(exception)
    }

    fn result(&self, python: Python) -> PyResult<Compared> {
        in_parallel(python, self.jobs, || {
            let changes = self.diff.changes();
            let outcome = changes.outcome();
            let headline = changes.headline(&outcome);
            let (outcome, reasons) = match outcome {
                Outcome::Passed(caveats) => ("passed", caveats),
                Outcome::Failed(culprits) => ("failed", culprits),
                Outcome::Undecided(reason) => ("undecided", vec![reason]),
            };
            let (text, table) =
                (changes.text(&ChangeKind::ALL), Table::of([changes.table(&ChangeKind::ALL)]));
            Compared { outcome, headline, reasons, text, table }
        })
    }

    fn page(&self, python: Python) -> PyResult<String> {
        let write = || {
            let mut page = Vec::new();
            self.diff.write_page(&self.diff.changes(), &mut page).map(|()| page)
        };
        Ok(String::from_utf8(in_parallel(python, self.jobs, write)??)?)
    }

    /// Returns the warnings.
    fn write_page(&self, python: Python, path: PathBuf, force: bool) -> PyResult<Vec<String>> {
        let write = || -> Result<Vec<String>, Error> {
            let destination = self.spared.destination(&path, None, force)?;
            let restriction =
                destination.write_file(|out| self.diff.write_page(&self.diff.changes(), out))?;
            Ok(restriction.iter().map(ToString::to_string).collect())
        };
        in_parallel(python, self.jobs, write)?.map_err(exception)
    }
}
