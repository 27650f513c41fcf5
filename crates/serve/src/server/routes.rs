//! Hands a request to the page's own answers, or to the other viewer's protocol.

use super::answer::{Answer, BINARY, Query};
use super::protocol::Question;
use super::state::Server;

impl Server {
    pub(super) fn route(&self, path: &str, query: &str) -> Answer {
        match path.strip_prefix("api/") {
            Some(question) => self.answer_page(question, Query(query)),
            None => {
                let heavy = |work: &mut (dyn FnMut() + Send)| self.heavy(|_| work());
                let question =
                    Question { profile: &self.viewer.run.profile, path, query: Query(query), heavy: &heavy };
                Ok((BINARY, self.protocol.answer(&question)?))
            }
        }
    }
}
