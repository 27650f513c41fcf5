//! Reads a recording again for the viewer, while its job still runs.

use std::path::PathBuf;

use perfloom_analysis::Options;
use perfloom_api::{FrontEnd, Inputs, Loader};
use perfloom_input::ReadOptions;
use perfloom_model::Selection;
use perfloom_recorder::directory::has_recorders;
use perfloom_serve::server::Growing;
use perfloom_serve::{Look, Viewer};

pub struct Followed {
    paths: Vec<PathBuf>,
    selection: Selection,
    options: Options,
    reading: ReadOptions,
    /// The directories in which recorders' locks were seen. Those of other hosts may not be.
    locked: Vec<PathBuf>,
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
                locked: paths.iter().filter(|path| path.is_dir() && has_recorders(path)).cloned().collect(),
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
        "--nodes"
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

    fn has_ended(&self) -> bool {
        !self.locked.is_empty() && !self.locked.iter().any(|directory| has_recorders(directory))
    }
}
