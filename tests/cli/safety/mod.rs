//! No command leaks a file, deletes one of the user's, or ends badly when it runs out of something.

mod force;
mod large_inputs;
mod modes;
mod private_text;
mod running_out;
mod terminal;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::programs::Scratch;
use crate::support::{Outcome, command};

/// In [`profile_naming`], line 2 of this has all the cost.
const SOURCE: &str = "int hot(void) {\n    return HOT_TEXT;\n}\nint cold(void) {\n    return COLD_TEXT;\n}\n";

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Writes `text` into a file with `mode`, and makes the directories above it.
fn put(scratch: &Scratch, name: &str, text: &str, mode: u32) -> PathBuf {
    let path = scratch.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    set_mode(&path, mode);
    path
}

/// Writes the profile `in/experiment.xml`, which says that `file` holds [`SOURCE`].
fn profile_naming(scratch: &Scratch, file: &Path) {
    let file = file.display();
    let text = format!(
        r#"<HPCToolkitExperiment version="2.1"><Header n="app"/><SecCallPathProfile i="0" n="app"><SecHeader>
        <MetricTable><Metric i="0" n="CPUTIME (sec):Sum (I)"/><Metric i="1" n="CPUTIME (sec):Sum (E)"/></MetricTable>
        </SecHeader><SecCallPathProfileData>
        <PF i="2" n="hot" lm="app" f="{file}" l="1"><S i="3" l="2"><M n="0" v="1"/><M n="1" v="1"/></S></PF>
        <PF i="4" n="cold" lm="app" f="{file}" l="4"><S i="5" l="5"/></PF>
        </SecCallPathProfileData></SecCallPathProfile></HPCToolkitExperiment>"#
    );
    put(scratch, "in/experiment.xml", &text, 0o644);
}

/// Runs the words of `line` in the scratch directory.
fn run_in(scratch: &Scratch, line: &str) -> Outcome {
    Outcome::of(command(line, &[]).current_dir(scratch.directory.path()))
}

/// `top` and everything below it, in order.
fn tree(top: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(top).sort_by_file_name().into_iter();
    entries.map(|entry| entry.unwrap().into_path()).collect()
}
