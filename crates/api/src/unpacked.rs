//! Where pipes are saved and packed inputs unpacked, for as long as they are needed.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use perfloom_input::{ReadError, scratch_path};
use perfloom_output::Scratch;

/// All inputs share one scratch directory, as a signal's handler can pass on only a few.
static SHARED: Mutex<Weak<Scratch>> = Mutex::new(Weak::new());

static COUNT: AtomicU64 = AtomicU64::new(0);

/// The place for the unpacked form of one input. All that is there is removed with it.
#[derive(Debug)]
pub(crate) struct Unpacked {
    /// Nothing is at this path at first. Its last part is the input's name, by which messages know it.
    pub path: PathBuf,
    _scratch: Arc<Scratch>,
}

impl Unpacked {
    pub fn of(input: &Path) -> Result<Self, ReadError> {
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let scratch = match shared.upgrade() {
            Some(scratch) => scratch,
            None => {
                let made = Scratch::within(&std::env::temp_dir(), scratch_path::PREFIX);
                Arc::new(made.map_err(ReadError::no_room(input))?)
            }
        };
        *shared = Arc::downgrade(&scratch);
        let numbered = scratch.path().join(COUNT.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir(&numbered).map_err(ReadError::no_room(input))?;
        Ok(Self { path: numbered.join(input.file_name().unwrap_or(OsStr::new("input"))), _scratch: scratch })
    }
}

impl Drop for Unpacked {
    fn drop(&mut self) {
        if let Some(numbered) = self.path.parent() {
            let _ = fs::remove_dir_all(numbered);
        }
    }
}
