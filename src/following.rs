//! Reads a recording again for the viewer, while its job still runs.

use std::path::PathBuf;
use std::time::Duration;

use perfloom_analysis::Options;
use perfloom_api::{FrontEnd, Inputs, Loader};
use perfloom_input::ReadOptions;
use perfloom_model::Selection;
use perfloom_recorder::directory::{has_recorders, holds_recording};
use perfloom_serve::server::Growing;
use perfloom_serve::{Look, Viewer};

use crate::console;

const CHECK_PERIOD: Duration = Duration::from_millis(200);

/// In front of a launcher, `record` has its directory before any rank has started, which may take minutes.
pub fn wait_for_first_rank(paths: &[PathBuf]) {
    for path in paths {
        let is_starting = || has_recorders(path) && !holds_recording(path);
        if is_starting() {
            console::note(&format!("{}: waiting for the job's first rank to start", path.display()));
        }
        while is_starting() {
            std::thread::sleep(CHECK_PERIOD);
        }
    }
}

pub struct Followed {
    paths: Vec<PathBuf>,
    selection: Selection,
    options: Options,
    reading: ReadOptions,
}

impl Followed {
    /// `None` if some input cannot be read twice, as a pipe cannot.
    pub fn of(paths: &[PathBuf], loader: &Loader) -> Option<Box<dyn Growing>> {
        paths.iter().all(|path| path.is_dir() || path.is_file()).then(|| {
            Box::new(Self {
                paths: paths.to_vec(),
                selection: loader.selection.clone(),
                options: loader.options.clone(),
                reading: loader.reading.clone(),
            }) as Box<dyn Growing>
        })
    }
}

/// The first reading has warned on the terminal. What the later ones find is on the page.
struct Silent;

impl FrontEnd for Silent {
    fn note(&self, _: &str) {}

    fn warn(&self, _: &str) {}

    fn rank_option(&self) -> &'static str {
        "--ranks"
    }

    fn given_symbol_option(&self) -> Option<&'static str> {
        None
    }
}

impl Growing for Followed {
    fn read(&self) -> Result<Viewer, String> {
        let loader = Loader {
            selection: self.selection.clone(),
            options: self.options.clone(),
            reading: self.reading.clone(),
            front_end: &Silent,
        };
        // Ranks and processes that have started since have files of their own.
        let inputs = Inputs::find(&self.paths).map_err(|error| error.to_string())?;
        Viewer::load(&loader, &inputs, Look::for_inputs(&self.paths)).map_err(|error| error.to_string())
    }

    fn has_recorders(&self) -> bool {
        self.paths.iter().any(|path| has_recorders(path))
    }
}
