//! From a runtime's symbol to the function as its source has it. All compiled versions of one function get one name.

use crate::{Link, demangle};

/// What V8 puts before the names of JavaScript's functions.
const V8_KINDS: [&str; 5] = ["JS:", "LazyCompile:", "Function:", "Script:", "Eval:"];

/// The marks of V8's compilers.
const V8_TIERS: [char; 4] = ['~', '^', '+', '*'];

/// What `python -X perf` puts before the name of a function.
pub const PYTHON_STUB: &str = "py::";

/// What Julia puts before a method's name, and before that of its wrappers.
const JULIA_METHODS: [&str; 3] = ["julia_", "japi1_", "japi3_"];
const JULIA_WRAPPER: &str = "jfptr_";

/// The namespace of the wrapper through which Python calls a function of Numba's, and the prefix of the one for C.
const NUMBA_PYTHON_WRAPPER: &str = "cpython";
const NUMBA_C_WRAPPER: &str = "cfunc.";

pub fn function(symbol: &str) -> Link {
    let name = || julia(symbol).or_else(|| numba(symbol)).unwrap_or_else(|| demangle(symbol));
    javascript(symbol).or_else(|| python(symbol)).unwrap_or_else(|| Link::function(&name(), 0))
}

/// As in `JS:*step /app/main.js:12:15`.
fn javascript(symbol: &str) -> Option<Link> {
    let rest = V8_KINDS.iter().find_map(|kind| symbol.strip_prefix(kind))?.trim_start_matches(V8_TIERS);
    let mut from_end = rest.rsplitn(3, ':');
    let (_column, line, rest) = (from_end.next()?, from_end.next()?.parse().ok()?, from_end.next()?);
    // Both a name and a path may have spaces.
    let space = rest.find(" /").or_else(|| rest.find(" file:")).or_else(|| rest.rfind(' '))?;
    let (name, file) = (rest[..space].trim_end_matches('\''), &rest[space + 1..]);
    let function = Link::function(if name.is_empty() { "(anonymous)" } else { name }, 0);
    Some(Link { file: file.strip_prefix("file://").unwrap_or(file).into(), line, ..function })
}

/// As in `py::Solver.step:/app/main.py`.
fn python(symbol: &str) -> Option<Link> {
    let (name, file) = symbol.strip_prefix(PYTHON_STUB)?.split_once(':')?;
    Some(Link { file: file.into(), ..Link::function(name, 0) })
}

/// As in `julia_step_123`.
fn julia(symbol: &str) -> Option<String> {
    let (numbered, number) = symbol.rsplit_once('_')?;
    number.parse::<u64>().ok()?;
    let method = JULIA_METHODS.iter().find_map(|prefix| numbered.strip_prefix(prefix));
    method.map(str::to_owned).or_else(|| Some(format!("{} (wrapper)", numbered.strip_prefix(JULIA_WRAPPER)?)))
}

/// Numba mangles as C++ does, with a version as the first tag: `_ZN8__main__4stepB2v1B38c8tJ...Ed`.
fn numba(symbol: &str) -> Option<String> {
    if let Some(wrapped) = symbol.strip_prefix(NUMBA_C_WRAPPER).filter(|it| it.starts_with('_')) {
        return Some(numba(wrapped)? + " (wrapper)");
    }
    let mut rest = symbol.strip_prefix("_ZN")?;
    let mut parts = Vec::new();
    while let Some(part) = identifier(&mut rest) {
        parts.push(unescaped(part));
    }
    rest = rest.strip_prefix('B')?;
    identifier(&mut rest)?.strip_prefix('v')?.parse::<u64>().ok()?;
    let is_wrapper = parts.first()? == NUMBA_PYTHON_WRAPPER;
    // Python's own frames do not name the main module either.
    let is_shown = |part: &&str| *part != "__main__";
    let shown: Vec<&str> =
        parts[usize::from(is_wrapper)..].iter().map(String::as_str).filter(is_shown).collect();
    Some(shown.join(".") + if is_wrapper { " (wrapper)" } else { "" })
}

/// Takes a length and that many bytes from the front of `text`.
fn identifier<'a>(text: &mut &'a str) -> Option<&'a str> {
    let (length, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
    let (identifier, rest) = rest.split_at_checked(length.parse().ok()?)?;
    *text = rest;
    Some(identifier)
}

/// Numba writes the brackets of `<locals>` and `<lambda>` in hexadecimal.
fn unescaped(part: &str) -> String {
    let inner = part.strip_prefix("_3c").and_then(|rest| rest.strip_suffix("_3e"));
    inner.map_or_else(|| part.to_owned(), |inner| format!("<{inner}>"))
}

#[test]
fn each_runtime_reads_as_its_source() {
    for (symbol, name, file, line) in [
        ("JS:*spin /tmp/my app/a.js:1:14", "spin", "/tmp/my app/a.js", 1),
        ("LazyCompile:~get size node:internal/url:40:2", "get size", "node:internal/url", 40),
        ("JS:^ file:///app/a.mjs:3:1", "(anonymous)", "/app/a.mjs", 3),
        ("Builtin:ArrayPush", "Builtin:ArrayPush", "", 0),
        ("py::Solver.step:/app/a.py", "Solver.step", "/app/a.py", 0),
        ("long App.step(int)", "long App.step(int)", "", 0),
        ("julia_time_step!_123", "time_step!", "", 0),
        ("jfptr_step_124", "step (wrapper)", "", 0),
        ("_ZN8__main__4stepB2v1B4c8tJEd", "step", "", 0),
        ("_ZN7cpython4grid4make12_3clocals_3e1fB3v12B4c8tJEx", "grid.make.<locals>.f (wrapper)", "", 0),
        ("_ZN3geo4normEd", "geo::norm(double)", "", 0),
    ] {
        let link = function(symbol);
        assert_eq!((&*link.name, &*link.file, link.line), (name, file, line));
    }
}
