use crate::Origin;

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
