use crate::Origin;

#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct SettingsError {
    pub origin: Origin,
    pub problem: String,
}

impl Origin {
    pub(crate) fn error(&self, problem: impl ToString) -> SettingsError {
        SettingsError { origin: self.clone(), problem: problem.to_string() }
    }
}
