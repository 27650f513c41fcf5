//! Where a binary or a source file lies today, given the path that was recorded for it.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use perfloom_model::source_files::{IncludedDirectory, SourceAccess};
use walkdir::WalkDir;

use crate::Replacement;
use crate::debuginfod::Debuginfod;

#[derive(Clone, Debug, Default)]
pub struct Locator {
    replacements: Vec<Replacement>,
    includes: Vec<PathBuf>,
    /// Files outside `homes` are not to be opened.
    foreign: bool,
    /// The directories of the input. Relative paths count from them.
    homes: Vec<PathBuf>,
    /// The files below `includes`, by name. It is made when first needed.
    included: Arc<OnceLock<HashMap<OsString, Vec<PathBuf>>>>,
    /// Only one that serves an input has it. The recorder's never does, so it asks no server.
    pub(crate) debuginfod: Option<Arc<Debuginfod>>,
}

impl Locator {
    pub fn new(mut replacements: Vec<Replacement>, includes: Vec<PathBuf>, foreign: bool) -> Self {
        replacements.sort_by_key(|rule| Reverse(rule.length()));
        Self { replacements, includes, foreign, ..Self::default() }
    }

    /// The locator for one input, which lies in the directories `homes`.
    pub fn with_homes(&self, homes: &[PathBuf]) -> Self {
        Self {
            homes: homes.iter().filter_map(|home| home.canonicalize().ok()).collect(),
            debuginfod: Debuginfod::from_environment().filter(|_| !self.foreign).map(Arc::new),
            ..self.clone()
        }
    }

    /// A sentence for each debuginfod server that has failed.
    pub fn complaints(&self) -> Vec<String> {
        self.debuginfod.iter().flat_map(|servers| servers.complaints()).collect()
    }

    pub fn is_foreign(&self) -> bool {
        self.foreign
    }

    /// Whether the user said where to look.
    pub fn has_rules(&self) -> bool {
        !self.replacements.is_empty() || !self.includes.is_empty()
    }

    /// The directory that an `-I` names, and whether all below it is meant too.
    pub fn included_directory(include: &Path) -> (&Path, bool) {
        match include.parent().filter(|_| include.ends_with("+") || include.ends_with("*")) {
            Some(parent) if parent.as_os_str().is_empty() => (Path::new("."), true),
            Some(parent) => (parent, true),
            None => (include, false),
        }
    }

    /// Lets the text of any file be shown that lies where an `-I` says.
    pub fn source_access(&self) -> SourceAccess {
        let resolve = |include: &PathBuf| {
            let (directory, is_recursive) = Self::included_directory(include);
            Some(IncludedDirectory { path: directory.canonicalize().ok()?, is_recursive })
        };
        SourceAccess {
            is_for_store: false,
            included: self.includes.iter().filter_map(resolve).collect(),
            only_public: false,
            is_foreign: self.foreign,
        }
    }

    fn index(&self) -> HashMap<OsString, Vec<PathBuf>> {
        let mut index: HashMap<OsString, Vec<PathBuf>> = HashMap::default();
        for (directory, is_deep) in
            self.includes.iter().rev().map(|include| Self::included_directory(include))
        {
            let walk = WalkDir::new(directory).follow_links(true).sort_by_file_name();
            let entries = walk.max_depth(if is_deep { usize::MAX } else { 1 }).into_iter().flatten();
            for entry in entries.filter(|entry| entry.file_type().is_file()) {
                index.entry(entry.file_name().to_owned()).or_default().push(entry.into_path());
            }
        }
        index
    }

    /// The path as each `-R` that matches rewrites it, whether or not a file is there.
    pub fn rewritten(&self, recorded: &str) -> impl Iterator<Item = PathBuf> {
        self.replacements.iter().filter_map(move |rule| rule.apply(Path::new(recorded)))
    }

    /// The files that `-I` and `-R` offer for the path, best first.
    pub fn redirected(&self, recorded: &str) -> Vec<PathBuf> {
        let rewritten: Vec<PathBuf> = self.rewritten(recorded).collect();
        let wanted = rewritten.first().map_or(Path::new(recorded), PathBuf::as_path);
        let index = self.included.get_or_init(|| self.index());
        let mut found = wanted.file_name().and_then(|name| index.get(name)).cloned().unwrap_or_default();
        found.sort_by_cached_key(|path| {
            let path = std::path::absolute(path).unwrap_or_default();
            let ends = path.components().rev().zip(wanted.components().rev());
            Reverse(ends.take_while(|(ours, theirs)| ours == theirs).count())
        });
        self.allowed(found.into_iter().chain(rewritten))
    }

    /// The files that may be the one recorded, best first.
    pub fn candidates(&self, recorded: &str) -> Vec<PathBuf> {
        let homes = if recorded.starts_with('/') { &[][..] } else { &self.homes };
        let as_recorded = homes.iter().map(|home| home.join(recorded)).chain([recorded.into()]);
        [self.redirected(recorded), self.allowed(as_recorded)].concat()
    }

    /// Those of `paths` that may be opened, without their links. Only regular files may: opening a pipe or
    /// a device that a profile names could hang.
    pub fn allowed(&self, paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        let is_at_home = |path: &PathBuf| self.homes.iter().any(|home| path.starts_with(home));
        let files = paths.filter(|path| path.is_file()).filter_map(|path| path.canonicalize().ok());
        files.filter(|path| !self.foreign || is_at_home(path)).collect()
    }
}

#[test]
fn the_included_file_with_the_longest_common_end_wins() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path().canonicalize().unwrap();
    for directory in ["one/io", "one/mesh", "two"] {
        std::fs::create_dir_all(root.join(directory)).unwrap();
        std::fs::write(root.join(directory).join("util.c"), "").unwrap();
    }
    std::os::unix::fs::symlink(&root, root.join("one/cycle")).unwrap();
    let best = |includes: &[&str], recorded| {
        let locator = Locator::new(Vec::new(), includes.iter().map(|path| root.join(path)).collect(), false);
        locator.candidates(recorded).first().map(|path| path.strip_prefix(&root).unwrap().to_owned())
    };
    assert_eq!(best(&["one/+", "two"], "/gone/mesh/util.c"), Some("one/mesh/util.c".into()));
    assert_eq!(best(&["one/*", "two"], "/gone/util.c"), Some("two/util.c".into()));
    assert_eq!(best(&["one"], "/gone/mesh/util.c"), None);
}
