//! The names that OpenMP's compilers and runtimes use.

use super::activities::{OPENMP_RUNTIMES, SYSTEM_LIBRARIES, starts_with_any};

const AGENT: &str = "libperfloom";

/// GCC and Clang name a body after the function that holds it, with one of these and a number.
const BODY_MARKS: [&str; 3] = ["._omp_fn.", ".omp_outlined", ".omp_task_entry"];

/// How the names of a runtime's functions begin.
const RUNTIME_FUNCTIONS: [&str; 3] = ["__kmp", "GOMP_", "omp_set_"];

/// A demangler writes such a mark as a clone's.
const CLONE_MARK: &str = " [clone ";

/// What a binary is to an OpenMP program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryRole {
    Runtime,
    /// perfloom's own library in the job.
    Agent,
    System,
    Program,
}

impl LibraryRole {
    pub fn of(file_name: &str) -> Self {
        if starts_with_any(file_name, OPENMP_RUNTIMES) {
            Self::Runtime
        } else if file_name.starts_with(AGENT) {
            Self::Agent
        } else if starts_with_any(file_name, SYSTEM_LIBRARIES) {
            Self::System
        } else {
            Self::Program
        }
    }
}

/// The name of the function in whose source a region's body stands. Any other name is left as it is. It is empty
/// for a body of an older Clang, which does not say.
pub fn enclosing_function(name: &str) -> String {
    let before_mark =
        BODY_MARKS.iter().find_map(|mark| name.split_once(mark)).map_or(name, |(before, _)| before);
    before_mark.strip_suffix(CLONE_MARK).unwrap_or(before_mark).to_owned()
}

pub fn is_runtime_function(name: &str) -> bool {
    starts_with_any(name, &RUNTIME_FUNCTIONS)
}

#[test]
fn a_body_is_named_after_the_function_that_holds_it() {
    let names = ["relax._omp_fn.0", "Grid::relax(int) [clone ._omp_fn.12]", "relax", ".omp_outlined..3"];
    assert_eq!(names.map(enclosing_function), ["relax", "Grid::relax(int)", "relax", ""]);
}
