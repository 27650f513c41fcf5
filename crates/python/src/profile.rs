//! Reading a profile, and its tables and page.

use std::path::PathBuf;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use perfloom_analysis::{Options, RangeSpec, TABLES, warnings};
use perfloom_formats::{Inputs, ReadError, ReadOptions};
use perfloom_model::{Nanos, Selection, TIME_LIMIT, Team};
use perfloom_serve::{Look, Viewer, page};
use perfloom_sql::Tables;
use perfloom_symbols::{Locator, SymbolOptions};
use pyo3::exceptions::{PyKeyError, PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// Runs `work` without the interpreter's lock. Its threads end with it, so that a later fork is safe.
fn in_parallel<T: Send>(python: Python, jobs: usize, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs).build();
    let threads = threads.map_err(|cause| PyOSError::new_err(format!("cannot start threads: {cause}")))?;
    Ok(python.detach(|| threads.install(work)))
}

fn exception(error: ReadError) -> PyErr {
    match &error {
        ReadError::Unreadable { cause, .. } => std::io::Error::new(cause.kind(), error.to_string()).into(),
        _ => PyValueError::new_err(error.to_string()),
    }
}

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
    /// The text of the file.
    ranges: Option<String>,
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
    tables: Tables,
    jobs: usize,
    #[pyo3(get)]
    warnings: Vec<String>,
}

#[pyfunction]
pub fn load(python: Python, paths: Vec<PathBuf>, request: Request) -> PyResult<Loaded> {
    let (selection, options, jobs) = (request.selection()?, request.options()?, request.jobs);
    let read_options = request.read_options()?;
    let names_sources =
        request.foreign || request.structure.len() + request.include.len() + request.replace_path.len() > 0;
    let read = || {
        let whole = Inputs::find(&paths)?.read(&read_options)?;
        let trims = selection.start.is_some() || selection.stop.is_some();
        let unaligned = (trims && !selection.unaligned)
            .then(|| Selection { unaligned: true, ..selection.clone() }.apply(whole.clone()));
        let profile = selection.apply(whole);

        let mut warnings = profile.frame.notes.clone();
        warnings.extend(warnings::of_selection(&profile, &selection, &Team::default(), "`nodes`"));
        if names_sources && profile.contexts.is_empty() {
            warnings.push("the options for names and sources have no effect without call paths".into());
        }
        warnings.extend(warnings::of_content(&profile, &options));
        Ok(Loaded { tables: Tables { profile, unaligned, options }, jobs, warnings })
    };
    in_parallel(python, jobs, read)?.map_err(exception)
}

#[pymethods]
impl Loaded {
    fn table(&self, python: Python, name: &str) -> PyResult<Batch> {
        let table = TABLES.iter().find(|table| table.name == name);
        let table =
            table.ok_or_else(|| PyKeyError::new_err(format!("no table {name}; `.tables` lists them")))?;
        in_parallel(python, self.jobs, || Batch(self.tables.whole(table)))
    }

    fn page(&self, python: Python, title: String, budget_bytes: usize) -> PyResult<String> {
        let write = || {
            let Tables { profile, options, .. } = &self.tables;
            let viewer = Viewer::new(profile.clone(), options.clone(), Look { title, ..Look::default() });
            let mut page = Vec::new();
            page::write(&viewer, budget_bytes, &mut page).map(|_| page)
        };
        Ok(String::from_utf8(in_parallel(python, self.jobs, write)??)?)
    }
}

#[pyclass(frozen, module = "perfloom._native")]
pub struct Batch(RecordBatch);

#[pymethods]
impl Batch {
    #[getter]
    fn rows(&self) -> usize {
        self.0.num_rows()
    }

    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.0.schema_ref().fields().iter().map(|field| field.name().as_str()).collect()
    }

    /// A capsule of Arrow's C stream interface. Each shares the batch's buffers, and keeps them alive.
    fn stream<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let reader = RecordBatchIterator::new([Ok(self.0.clone())], self.0.schema());
        PyCapsule::new_with_value(python, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }
}
