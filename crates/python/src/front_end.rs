//! Running perfloom's work from Python: its threads, its warnings and its errors.

use std::io;
use std::sync::{Mutex, PoisonError};

use perfloom_api::{Error, FrontEnd};
use perfloom_input::ReadError;
use perfloom_output::OutputError;
use perfloom_resources::threads::{Count, start_pool};
use pyo3::exceptions::{PyFileExistsError, PyOSError, PyValueError};
use pyo3::prelude::*;

/// Keeps what there is to tell, for the package to pass to `warnings.warn`.
#[derive(Default)]
pub struct Warnings {
    texts: Mutex<Vec<String>>,
    given_symbol_option: Option<&'static str>,
}

impl Warnings {
    pub fn new(given_symbol_option: Option<&'static str>) -> Self {
        Self { given_symbol_option, ..Self::default() }
    }

    pub fn into_texts(self) -> Vec<String> {
        self.texts.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FrontEnd for Warnings {
    fn note(&self, text: &str) {
        self.warn(text);
    }

    fn warn(&self, text: &str) {
        self.texts.lock().unwrap_or_else(PoisonError::into_inner).push(text.to_owned());
    }

    fn rank_option(&self) -> &'static str {
        "`nodes`"
    }

    fn given_symbol_option(&self) -> Option<&'static str> {
        self.given_symbol_option
    }
}

pub fn exception(error: Error) -> PyErr {
    // The kind of the cause chooses the subclass of `OSError`.
    let os_error = |cause: &io::Error, text: String| PyErr::from(io::Error::new(cause.kind(), text));
    let text = error.to_string();
    match &error {
        Error::Read(ReadError::Unreadable { cause, .. }) => os_error(cause, text),
        Error::Read(_) | Error::Lacking { .. } | Error::Output(OutputError::Stdout) => {
            PyValueError::new_err(text)
        }
        Error::Output(OutputError::Unwritable { source, .. } | OutputError::Failed { source, .. }) => {
            os_error(source, format!("{text}: {source}"))
        }
        // What remains are the refusals to replace something.
        Error::Output(_) => PyFileExistsError::new_err(text.replace(" --force ", " force=True ")),
    }
}

/// Runs `work` without the interpreter's lock. Its threads end with it, so that a later fork is safe.
pub fn in_parallel<T: Send>(python: Python, jobs: usize, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    perfloom_api::bound_memory(None, None);
    let threads = start_pool(Count::of_jobs(jobs)).map_err(|cause| PyOSError::new_err(cause.to_string()))?;
    Ok(python.detach(|| threads.install(work)))
}
