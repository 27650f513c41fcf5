//! The paths of inputs that were unpacked, and how they are shown.
//!
//! Such an input lies at `PREFIX*/NUMBER/NAME`, where `NAME` is that of the file that the user gave. So its path alone
//! says what to call it, even once it is gone.

use std::path::Path;

/// How the name of the scratch directory for inputs starts.
pub const PREFIX: &str = ".perfloom-input-";

/// What a user knows `path` by, such as `run.tar/rank0.json`.
pub fn shown(path: &Path) -> &Path {
    let mut parts = path.iter();
    match parts.any(|part| part.as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        true => parts.next().map_or(path, |_number| parts.as_path()),
        false => path,
    }
}

#[test]
fn only_the_scratch_directory_is_taken_off() {
    assert_eq!(shown(Path::new("/tmp/.perfloom-input-aB/0/run.tar/a.json")), Path::new("run.tar/a.json"));
    assert_eq!(shown(Path::new("/tmp/0/a.json")), Path::new("/tmp/0/a.json"));
}
