//! The Python functions that have been sampled. Each is a module of the recording, whose addresses are its lines.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use perfloom_recording_codec::Record;

use super::qualified_names::Outline;
use crate::procfs;
use crate::sampler::log::Log;

/// No binary has an id from here on.
const FIRST_MODULE: u32 = 1 << 30;

/// A job can compile new functions without end. Once their names take this much, all further ones count as one.
const MOST_NAME_BYTES: usize = 32 << 20;
const FURTHER_FUNCTIONS: &[u8] = b"(further Python functions)";

#[derive(Default)]
pub struct Functions {
    /// By first line, name and file, as one string of bytes.
    modules: HashMap<Vec<u8>, u32>,
    key: Vec<u8>,
    name_bytes: usize,
    /// Whether the job has an interpreter that does not qualify its functions' names.
    pub lacks_qualified_names: bool,
    outlines: HashMap<PathBuf, Outline>,
}

/// Python keeps a file's path as it was given. What is no file has a name such as `<string>`.
fn absolute_path(file: &[u8], pid: u32) -> PathBuf {
    let path = Path::new(OsStr::from_bytes(file));
    let directory = || std::fs::read_link(procfs::directory(pid) + "/cwd").ok();
    let found = path.is_relative().then(directory).flatten().map(|directory| directory.join(path));
    found.filter(|found| found.is_file()).unwrap_or_else(|| path.to_owned())
}

impl Functions {
    /// The id of a function's module. One that is new is described in `log`.
    pub fn module(&mut self, name: &[u8], file: &[u8], first_line: u32, pid: u32, log: &mut Log) -> u32 {
        self.key.clear();
        [&first_line.to_le_bytes(), name, &[0], file]
            .into_iter()
            .for_each(|part| self.key.extend_from_slice(part));
        if let Some(&module) = self.modules.get(&self.key) {
            return module;
        }
        if self.name_bytes > MOST_NAME_BYTES && (name, file, first_line) != (FURTHER_FUNCTIONS, &[], 0) {
            return self.module(FURTHER_FUNCTIONS, &[], 0, pid, log);
        }
        let (module, path) = (FIRST_MODULE + self.modules.len() as u32, absolute_path(file, pid));
        self.modules.insert(self.key.clone(), module);
        self.name_bytes += self.key.len() + size_of::<(Vec<u8>, u32)>();

        let mut qualified = Vec::new();
        if self.lacks_qualified_names && !name.contains(&b'.') {
            let outline = self.outlines.entry(path.clone()).or_insert_with(|| Outline::of_file(&path));
            qualified.extend(outline.prefix_at(first_line).bytes());
        }
        qualified.extend(name);
        let (id, file, first_line) = (module.into(), path.as_os_str().as_bytes(), first_line.into());
        log.put(Record::PythonFunction { id, name: &qualified, file, first_line });
        module
    }
}
