//! How the server answers another viewer, whose requests it does not know itself.

use perfloom_model::Profile;

use super::answer::{Query, Refusal};

/// Answers the requests that are not the page's own. They have passed the same guard.
pub trait Protocol: Send + Sync {
    /// The body of the response, which is sent as binary data.
    fn answer(&self, question: &Question) -> Result<Vec<u8>, Refusal>;
}

/// One request, with the profile that it is about.
pub struct Question<'a> {
    pub profile: &'a Profile,
    /// What follows the token, without a slash in front.
    pub path: &'a str,
    pub query: Query<'a>,
    pub(super) heavy: &'a dyn Fn(&mut (dyn FnMut() + Send)),
}

impl Question<'_> {
    /// Runs work that reads the whole profile, in turn with the page's own such work.
    pub fn heavy<T: Send>(&self, work: impl Fn(&Profile) -> T + Sync) -> T {
        let profile = self.profile;
        let mut result = None;
        (self.heavy)(&mut || result = Some(work(profile)));
        result.expect("the server has run the work")
    }
}
