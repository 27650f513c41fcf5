//! The stamp library. Text that is not valid Unicode is mended, as a stamp must not fail its program.

use perfloom_agent::details::Details;
use perfloom_agent::events;
use perfloom_agent::name::Name;
use pyo3::prelude::*;
use pyo3::types::PyString;

fn named<T: Default>(name: &Bound<PyString>, record: impl FnOnce(Name) -> T) -> T {
    if events::is_recording() {
        record(Name::copied(name.to_string_lossy().as_bytes()))
    } else {
        T::default()
    }
}

#[pyfunction]
pub fn begin(name: &Bound<PyString>) {
    named(name, events::begin);
}

#[pyfunction]
pub fn end() {
    events::end();
}

/// Returns the id that ends it.
#[pyfunction]
pub fn begin_range(name: &Bound<PyString>, on_thread: bool) -> u64 {
    named(name, |name| events::begin_range(name, on_thread, &Details::NONE))
}

#[pyfunction]
pub fn end_range(id: u64) {
    events::end_range(id);
}

#[pyfunction]
pub fn counter(name: &Bound<PyString>, value: f64) {
    named(name, |name| events::counter(name, value));
}

#[pyfunction]
pub fn stamp(name: &Bound<PyString>, meta: &Bound<PyString>) {
    named(name, |name| events::stamp(name, meta.to_string_lossy().as_bytes()));
}
