//! Telling apart the functions of one binary that have one name, such as two `static` ones in two files.
//!
//! Tables, flame graphs and comparisons all go by a function's name. So each gets the end of its file's path
//! after its name, as in `setup [mesh.c]`.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::{Chain, Link, LinkKind};

/// The endings of files that are compiled by themselves.
const UNIT_ENDINGS: [&str; 12] =
    ["c", "cc", "cpp", "cxx", "cu", "f", "for", "f90", "f95", "f03", "f08", "rs"];

/// A function by its name and the file that declares it.
pub type Declared = (Arc<str>, Arc<str>);

pub fn with_file(name: &str, file: &str) -> String {
    format!("{name} [{file}]")
}

fn is_declared_function(link: &Link) -> bool {
    matches!(link.kind, LinkKind::Function | LinkKind::Inlined) && link.line > 0 && !link.file.is_empty()
}

/// Without `.` and `..`. The file need not be on this machine.
fn normalized(path: &str) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in Path::new(path).components().filter(|part| *part != Component::CurDir) {
        if part != Component::ParentDir || !plain.pop() {
            plain.push(part);
        }
    }
    plain
}

/// One function of some name.
struct Definition {
    path: PathBuf,
    line: u32,
    /// The ways in which its file was recorded.
    spellings: Vec<Arc<str>>,
}

impl Definition {
    /// A header may be reached through links, or be copied, so there its base name and the line are enough.
    fn is_at(&self, path: &Path, line: u32) -> bool {
        let ending = path.extension().unwrap_or_default();
        let is_header = !UNIT_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known));
        self.path == path || (is_header && self.line == line && self.path.file_name() == path.file_name())
    }

    /// The shortest end of its path that none of the others has.
    fn label(&self, all: &[Self]) -> PathBuf {
        let parts: Vec<Component> = self.path.components().collect();
        let ends = (0..parts.len()).rev().map(|start| PathBuf::from_iter(&parts[start..]));
        let is_own = |end: &PathBuf| all.iter().filter(|other| other.path.ends_with(end)).count() == 1;
        ends.into_iter().find(is_own).unwrap_or_else(|| self.path.clone())
    }
}

/// More functions of one name than this are told apart by their whole paths, which takes no comparing.
const MOST_COMPARED: usize = 256;

/// Renames the functions in `chains` whose name another has, there or among `others`. Those in `public` keep
/// theirs, as the rest of the program knows them by it.
pub(crate) fn tell_apart_with(chains: &mut [Chain], others: &[Link], public: &HashSet<Declared>) {
    let mut by_name: HashMap<&Arc<str>, HashMap<&Arc<str>, u32>> = HashMap::default();
    for link in chains.iter().flatten().chain(others).filter(|link| is_declared_function(link)) {
        by_name.entry(&link.name).or_default().entry(&link.file).or_insert(link.line);
    }
    let mut renamed: HashMap<Declared, Arc<str>> = HashMap::default();
    for (&name, files) in &by_name {
        // Each rank names what it has sampled, so one may have met a namesake where another has not.
        if let Some((bare, end)) = name.strip_suffix(']').and_then(|name| name.rsplit_once(" [")) {
            for &file in files.keys().filter(|file| normalized(file).ends_with(end)) {
                renamed.insert((bare.into(), file.clone()), name.clone());
            }
        }
    }
    for (&name, files) in by_name.iter().filter(|(_, files)| files.len() > 1) {
        let mut files = Vec::from_iter(files);
        files.sort_unstable();
        let is_compared = files.len() <= MOST_COMPARED;
        let mut definitions: Vec<Definition> = Vec::new();
        for (&file, &line) in files {
            let path = normalized(file);
            match definitions.iter_mut().take_while(|_| is_compared).find(|known| known.is_at(&path, line)) {
                Some(known) => known.spellings.push(file.clone()),
                None => definitions.push(Definition { path, line, spellings: vec![file.clone()] }),
            }
        }
        for definition in definitions.iter().filter(|_| definitions.len() > 1) {
            let label = if is_compared { definition.label(&definitions) } else { definition.path.clone() };
            let full: Arc<str> = with_file(name, &label.to_string_lossy()).into();
            let keys = definition.spellings.iter().map(|file| (name.clone(), file.clone()));
            renamed.extend(keys.filter(|key| !public.contains(key)).map(|key| (key, full.clone())));
        }
    }
    if renamed.is_empty() {
        return;
    }
    for link in chains.iter_mut().flatten().filter(|link| is_declared_function(link)) {
        if let Some(full) = renamed.get(&(link.name.clone(), link.file.clone())) {
            link.name = full.clone();
        }
    }
}

/// Gives each function in `bare_names` its bare name, unless another function in `chains` would have that too.
pub(crate) fn shorten(chains: &mut [Chain], bare_names: &HashMap<Arc<str>, Arc<str>>) {
    let names: HashSet<Arc<str>> = chains.iter().flatten().map(|link| link.name.clone()).collect();
    let mut bearers: HashMap<&str, usize> = HashMap::default();
    for name in &names {
        *bearers.entry(bare_names.get(name).unwrap_or(name)).or_default() += 1;
    }
    for link in chains.iter_mut().flatten() {
        if let Some(bare) = bare_names.get(&link.name).filter(|&bare| bearers[&**bare] == 1) {
            link.name = bare.clone();
        }
    }
}

#[test]
fn a_bare_name_is_given_only_where_it_merges_nothing() {
    let bare_names =
        [("a::f()", "f"), ("b::f()", "f"), ("a::g()", "g")].map(|(full, bare)| (full.into(), bare.into()));
    let mut chains = [["a::f()", "b::f()", "a::g()"].map(|name| Link::function(name, 0)).to_vec()];
    shorten(&mut chains, &HashMap::from_iter(bare_names));
    assert_eq!(Vec::from_iter(chains[0].iter().map(|link| &*link.name)), ["a::f()", "b::f()", "g"]);
}

/// Tells namesakes apart in chains of one binary that were found apart, as by the ranks of a job.
pub fn tell_apart(chains: &mut [Chain]) {
    tell_apart_with(chains, &[], &HashSet::default());
}

#[test]
fn only_different_functions_of_one_name_get_their_files() {
    let names = |functions: &[(&str, &str, u32)]| {
        let link = |&(name, file, line): &(&str, &str, u32)| Link {
            file: file.into(),
            line,
            ..Link::function(name, 0)
        };
        let mut chains: Vec<Chain> = functions.iter().map(|function| vec![link(function)]).collect();
        tell_apart(&mut chains);
        chains.iter().map(|chain| chain[0].name.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(
        names(&[("f", "/s/a.c", 1), ("f", "/s/b.c", 1), ("g", "/s/b.c", 2)]),
        ["f [a.c]", "f [b.c]", "g"]
    );
    assert_eq!(names(&[("f", "/s/io/u.c", 1), ("f", "/s/mesh/u.c", 1)]), ["f [io/u.c]", "f [mesh/u.c]"]);
    assert_eq!(names(&[("f", "/s/x/../a.c", 1), ("f", "/s/a.c", 1)]), ["f", "f"]);
    assert_eq!(names(&[("f", "/s/a.h", 3), ("f", "/installed/a.h", 3)]), ["f", "f"]);
    assert_eq!(names(&[("f [a.c]", "/s/a.c", 1), ("f", "/s/a.c", 1)]), ["f [a.c]", "f [a.c]"]);
}
