//! Reading a profile, and its tables and page.

use std::path::PathBuf;

use perfloom_analysis::{Options, RangeSpec, TABLES};
use perfloom_api::{
    EXPORT_FORMATS, Error, Export, ExportFormat, FrontEnd, Inputs, Loader, Tables, table_named, title_of,
};
use perfloom_input::ReadOptions;
use perfloom_model::{Nanos, Selection, TIME_LIMIT};
use perfloom_serve::{Look, Viewer, page};
use perfloom_sql::TableRows;
use perfloom_symbols::{Locator, SymbolOptions};
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;

use crate::front_end::{Warnings, exception, in_parallel};
use crate::outputs::Spared;
use crate::table::Table;

/// The options of `perfloom.load`, which has checked their ranges. Times are microseconds.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    start_trim: Option<f64>,
    stop_trim: Option<f64>,
    nodes: Option<String>,
    call_threshold: f64,
    message_threshold: Option<f64>,
    align: bool,
    /// The text of the file at `ranges_path`.
    ranges: Option<String>,
    ranges_path: Option<PathBuf>,
    junctures: Vec<String>,
    disk_log_in_bytes: bool,
    structure: Vec<PathBuf>,
    include: Vec<PathBuf>,
    replace_path: Vec<String>,
    foreign: bool,
    jobs: usize,
}

fn nanoseconds(microseconds: f64) -> Nanos {
    ((microseconds * 1e3).round() as Nanos).min(TIME_LIMIT)
}

impl Request {
    fn selection(&self) -> PyResult<Selection> {
        Ok(Selection {
            start: self.start_trim.map(nanoseconds),
            stop: self.stop_trim.map(nanoseconds),
            ranks: self.nodes.as_deref().map(str::parse).transpose().map_err(PyValueError::new_err)?,
            call_threshold: nanoseconds(self.call_threshold),
            unaligned: !self.align,
            ..Selection::default()
        })
    }

    fn options(&self) -> PyResult<Options> {
        let (defaults, ranges) = (Options::default(), self.ranges.as_deref().map(RangeSpec::parse));
        if ranges.as_ref().is_some_and(Vec::is_empty) {
            return Err(PyValueError::new_err(
                "no line of `ranges` names a range; write them as BEGIN:END ## LABEL",
            ));
        }
        let slow_message = self.message_threshold.map_or(defaults.slow_message, nanoseconds);
        Ok(Options { slow_message, ranges, junctures: self.junctures.clone(), ..defaults })
    }

    fn given_symbol_option(&self) -> Option<&'static str> {
        let options = [
            ("`structure`", !self.structure.is_empty()),
            ("`include`", !self.include.is_empty()),
            ("`replace_path`", !self.replace_path.is_empty()),
            ("`foreign`", self.foreign),
        ];
        options.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }

    fn read_options(&self) -> PyResult<ReadOptions> {
        let replacements = self.replace_path.iter().map(|text| text.parse().map_err(PyValueError::new_err));
        let symbols = SymbolOptions {
            structure_files: self.structure.clone(),
            locator: Locator::new(replacements.collect::<PyResult<_>>()?, self.include.clone(), self.foreign),
            ..SymbolOptions::default()
        };
        Ok(ReadOptions { symbols, disk_log_in_bytes: self.disk_log_in_bytes, ..ReadOptions::default() })
    }
}

#[pyclass(frozen, module = "perfloom._native")]
pub struct Loaded {
    pub tables: Tables,
    /// What errors call the run: its first path.
    pub name: String,
    pub spared: Spared,
    jobs: usize,
    #[pyo3(get)]
    title: String,
    #[pyo3(get)]
    warnings: Vec<String>,
}

/// `paths` must not be empty.
#[pyfunction]
pub fn load(python: Python, paths: Vec<PathBuf>, request: Request) -> PyResult<Loaded> {
    let warnings = Warnings::new(request.given_symbol_option());
    let loader = Loader {
        selection: request.selection()?,
        options: request.options()?,
        reading: request.read_options()?,
        front_end: &warnings,
    };
    let mut spared = Spared::default();
    spared.add(request.structure.iter().chain(&request.ranges_path).map(PathBuf::as_path));
    let read = || -> Result<Tables, Error> {
        let inputs = Inputs::find(&paths)?;
        spared.add(inputs.paths());
        Ok(loader.tables(&inputs, &Vec::from_iter(TABLES))?)
    };
    let tables = in_parallel(python, request.jobs, read)?.map_err(exception)?;
    Ok(Loaded {
        tables,
        name: paths[0].to_string_lossy().into_owned(),
        spared,
        jobs: request.jobs,
        title: title_of(&paths),
        warnings: warnings.into_texts(),
    })
}

#[pymethods]
impl Loaded {
    fn table(&self, python: Python, name: &str) -> PyResult<Table> {
        let unknown = || PyKeyError::new_err(format!("no table {name}; `.tables` lists them"));
        let table = table_named(name).ok_or_else(unknown)?;
        in_parallel(python, self.jobs, || Table::of(self.tables.batches(table)))
    }

    /// Returns the warnings.
    fn export(
        &self,
        python: Python,
        path: PathBuf,
        format: &str,
        metric: Option<&str>,
        force: bool,
    ) -> PyResult<Vec<String>> {
        let Some(format) = ExportFormat::named(format) else {
            let names: Vec<&str> = EXPORT_FORMATS.iter().map(|format| format.name).collect();
            return Err(PyValueError::new_err(format!(
                "no format {format}; give one of {}",
                names.join(", ")
            )));
        };
        if metric.is_some() {
            format.check_metric("`metric`").map_err(PyValueError::new_err)?;
        }
        let warnings = Warnings::default();
        let write = || -> Result<(), Error> {
            let destination = self.spared.destination(&path, format.directory_kind(), force)?;
            let export = Export::new(format, &self.tables, metric, &self.name, &warnings)?;
            if let Some(restriction) = export.write(destination)? {
                warnings.note(&restriction.to_string());
            }
            Ok(())
        };
        in_parallel(python, self.jobs, write)?.map_err(exception)?;
        Ok(warnings.into_texts())
    }

    fn page(&self, python: Python, budget_bytes: usize) -> PyResult<String> {
        let write = || {
            let Tables { profile, options, .. } = &self.tables;
            let viewer = Viewer::new(
                profile.clone(),
                options.clone(),
                Look { title: self.title.clone(), ..Look::default() },
            );
            let mut page = Vec::new();
            page::write(&viewer, budget_bytes, &mut page).map(|_| page)
        };
        Ok(String::from_utf8(in_parallel(python, self.jobs, write)??)?)
    }
}
