//! Profiles at several sizes.

use std::path::PathBuf;

use perfloom_analysis::scaling::{self, Mode};
use perfloom_api::Error;
use pyo3::prelude::*;

use crate::front_end::{exception, in_parallel};
use crate::outputs::Spared;
use crate::profile::Loaded;
use crate::table::Table;

/// The runs that have been added so far.
#[pyclass(module = "perfloom._native")]
pub struct Study {
    study: scaling::Study,
    spared: Spared,
    jobs: usize,
}

/// What a study came to.
#[pyclass(frozen, get_all, module = "perfloom._native")]
pub struct Studied {
    text: String,
    page: String,
    warnings: Vec<String>,
    sizes: Table,
    functions: Table,
}

#[pyfunction]
pub fn study(weak: bool, jobs: usize) -> Study {
    let study = scaling::Study::new(if weak { Mode::Weak } else { Mode::Strong });
    Study { study, spared: Spared::default(), jobs }
}

#[pymethods]
impl Study {
    fn add(&mut self, python: Python, run: &Loaded, size: Option<u32>) -> PyResult<()> {
        self.spared.join(&run.spared);
        let add = || perfloom_api::scaling::add(&mut self.study, &run.name, &run.tables.profile, size);
        in_parallel(python, self.jobs, add)?.map_err(exception)
    }

    fn result(&self) -> PyResult<Studied> {
        let scaling = perfloom_api::scaling::result(&self.study).map_err(exception)?;
        let mut page = Vec::new();
        scaling.write_page(&mut page)?;
        Ok(Studied {
            text: scaling.text(false),
            page: String::from_utf8(page)?,
            warnings: scaling.warnings(),
            sizes: Table::of([scaling.size_table()]),
            functions: Table::of([scaling.function_table()]),
        })
    }

    /// Returns the warnings.
    fn write_page(&self, path: PathBuf, force: bool) -> PyResult<Vec<String>> {
        let write = || -> Result<Vec<String>, Error> {
            let scaling = perfloom_api::scaling::result(&self.study)?;
            let restriction =
                self.spared.destination(&path, None, force)?.write_file(|out| scaling.write_page(out))?;
            Ok(restriction.iter().map(ToString::to_string).collect())
        };
        write().map_err(exception)
    }
}
