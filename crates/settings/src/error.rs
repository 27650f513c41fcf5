use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    /// A line of 0 is the file as a whole.
    File(PathBuf, usize),
    Environment,
    Flag,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::File(path, 0) => write!(f, "{}", path.display()),
            Self::File(path, line) => write!(f, "{}:{line}", path.display()),
            Self::Environment => f.write_str("environment"),
            Self::Flag => f.write_str("command line"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct SettingsError {
    pub origin: Origin,
    pub problem: String,
    /// A file could not be read, which is no fault of the words that named it.
    pub is_unreadable: bool,
}

impl Origin {
    pub(crate) fn error(&self, problem: impl ToString) -> SettingsError {
        SettingsError { origin: self.clone(), problem: problem.to_string(), is_unreadable: false }
    }
}
