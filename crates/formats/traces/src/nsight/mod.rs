//! The SQLite files that `nsys export` makes of Nsight Systems' reports.
//!
//! Such a file also holds the job's environment, command line and output. None of those tables is opened.

mod cuda;
mod mpi;
mod nvtx;
mod report;

use std::path::{Path, PathBuf};

use memchr::memmem;
use perfloom_input::{Division, Foreign, Format, ReadError, ReadOptions};
use perfloom_model::{Detail, Profile};

use crate::capture::Capture;
use crate::defects::{self, tells_of_loss};
use crate::files::read_all;
use crate::sqlite::{Database, MAGIC};
use report::{Report, STRINGS};

const FORMAT_NAME: &str = "Nsight Systems export";

/// How a `.nsys-rep` starts, and a `.qdrep` of the years before.
const REPORT_MAGIC: &[u8] = b"NVIDIA Tegra Profiler Report";

/// The tables that have the version of the schema, now and until 2023.
const VERSION_TABLES: [&str; 2] = ["META_DATA_EXPORT", "EXPORT_META_DATA"];

/// The tables of events that are not read, with what each holds.
const UNREAD_TABLES: [(&str, &str); 9] = [
    ("COMPOSITE_EVENTS", "CPU samples"),
    ("OSRT_API", "calls of the C library"),
    ("GPU_METRICS", "GPU metrics"),
    ("CUBLAS_EVENTS", "calls of cuBLAS"),
    ("CUDNN_EVENTS", "calls of cuDNN"),
    ("CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH", "OpenACC's constructs"),
    ("OPENMP_EVENT_KIND_PARALLEL", "OpenMP's regions"),
    ("VULKAN_API", "calls of Vulkan"),
    ("OPENGL_API", "calls of OpenGL"),
];

pub struct NsightExport;

impl Format for NsightExport {
    fn name(&self) -> &'static str {
        FORMAT_NAME
    }

    fn recognises(&self, head: &[u8]) -> bool {
        head.starts_with(MAGIC) && memmem::find(head, format!("CREATE TABLE {STRINGS}").as_bytes()).is_some()
    }

    fn recognises_file(&self, path: &Path, head: &[u8]) -> bool {
        // The list of tables moves to the file's end when it outgrows the first page.
        head.starts_with(MAGIC) && Database::open(path).is_ok_and(|database| database.has(STRINGS))
    }

    fn read(&self, files: &[PathBuf], options: &ReadOptions) -> Result<Profile, ReadError> {
        read_all(files, options, read)
    }

    fn foreign(&self, head: &[u8]) -> Option<Foreign> {
        head.starts_with(REPORT_MAGIC).then_some(Foreign {
            what: "an Nsight Systems report",
            advice: "run `nsys export --type sqlite` on it, and give the .sqlite file",
        })
    }

    fn usual_endings(&self) -> &'static [&'static str] {
        &[".nsys-rep"]
    }

    fn needs_plain_file(&self) -> bool {
        true
    }

    fn division(&self, _: Detail) -> Division {
        Division::Gathered
    }
}

/// Columns are found by their names, so only a new major version may mean something else by them.
fn check_version(database: &mut Database, path: &Path) -> Result<(), ReadError> {
    let mut version = String::new();
    for table in VERSION_TABLES {
        database.rows(table, ["name", "value"], |[name, value]| {
            if name.text() == "EXPORT_SCHEMA_VERSION" {
                version = value.text().into_owned();
            }
        });
    }
    match version.split('.').next() {
        Some("" | "2" | "3") => Ok(()),
        _ => Err(ReadError::invalid(
            path,
            format!("Nsight Systems' schema version {} is not known", version.escape_debug()),
            "perfloom reads versions 2 and 3",
        )),
    }
}

fn read(path: &Path, options: &ReadOptions) -> Result<Vec<Capture>, ReadError> {
    let mut database = Database::open(path)?;
    check_version(&mut database, path)?;
    let mut report = Report::new(&mut database, Capture::new(FORMAT_NAME, path, options));
    nvtx::read(&mut database, &mut report);
    cuda::read(&mut database, &mut report);
    mpi::read(&mut database, &mut report);
    let mut capture = report.finish(&mut database);

    database.rows("DIAGNOSTIC_EVENT", ["text"], |[text]| {
        capture.losses.add(defects::LOST_EVENTS, tells_of_loss(&text.text()).into(), String::new);
    });
    let unread = UNREAD_TABLES.iter().filter(|(table, _)| database.has_rows(table));
    let unread: Vec<&str> = unread.map(|&(_, what)| what).collect();
    if !unread.is_empty() {
        capture
            .builder
            .frame
            .notes
            .push(format!("not read from Nsight Systems' export: {}", unread.join(", ")));
    }
    database.report(&mut capture.losses);
    if capture.is_empty() && capture.losses.is_empty() {
        let advice = "trace them with `nsys profile --trace cuda,nvtx,mpi`";
        return Err(ReadError::invalid(path, "it has no events of CUDA, NVTX or MPI", advice));
    }
    options.progress.add(database.bytes);
    Ok(vec![capture])
}
