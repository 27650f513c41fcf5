//! What the server keeps between requests.

use std::sync::{Arc, Mutex, PoisonError};

use perfloom_analysis::calls::CostlyCode;

use super::protocol::Protocol;
use crate::calls::Tree;
use crate::tables::Sorted;
use crate::viewer::Viewer;

/// What was made for one heavy request, and is likely to serve the next.
#[derive(Default)]
pub struct Kept {
    pub overview: Option<Vec<u8>>,
    pub critical_path: Option<Vec<u8>>,
    pub tree: Option<Tree>,
    pub costly_code: Option<CostlyCode>,
    pub table: Option<(&'static str, Sorted)>,
    pub table_sizes: Option<Vec<u8>>,
}

/// One reading of the profile, with what answers questions about it.
pub struct Server {
    pub viewer: Viewer,
    /// The global pool counts on the main thread, which is busy with the sockets.
    pub pool: Arc<rayon::ThreadPool>,
    pub kept: Mutex<Kept>,
    pub protocol: Box<dyn Protocol>,
}

impl Server {
    /// Runs work that reads the whole profile. One runs at a time, and tiles do not wait for it.
    pub fn heavy<T: Send>(&self, work: impl FnOnce(&mut Kept) -> T + Send) -> T {
        let kept = &mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        self.pool.install(|| work(kept))
    }
}
