//! All that a release promises, as a line each. `tests/surface` has those of every release so far, and
//! none of them may go.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::CommandFactory;
use perfloom_analysis::diff::{Comparison, Kind, Side, Thresholds};
use perfloom_analysis::{Options, TABLES, findings};
use perfloom_model::Profile;
use perfloom_settings::{OUTPUT_KEYS, REGISTRY};
use regex::Regex;

use crate::{Cli, LINKS};

/// With this set, today's surface is first written as that of the package's version.
const WRITE_VARIABLE: &str = "WRITE_SURFACE";

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn source(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap()
}

/// The first group of each match, on one line. `^` is the start of any line.
fn matches(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(&format!("(?m){pattern}")).unwrap();
    pattern.captures_iter(text).map(|found| Vec::from_iter(found[1].split_whitespace()).join(" ")).collect()
}

fn commands() -> Vec<String> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let mut lines = Vec::from_iter(LINKS.map(|(link, command)| format!("link {link} {command}")));
    for command in program.get_subcommands() {
        let start = format!("command {}", command.get_name());
        for argument in command.get_arguments() {
            let longs = argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
            let names = (longs.map(|long| format!("--{long}")))
                .chain(argument.get_short().map(|short| format!("-{short}")))
                .chain(argument.get_index().map(|index| format!("argument-{index}")));
            let values = argument.get_action().takes_values().then(|| argument.get_possible_values());
            for name in names {
                lines.push(format!("{start} {name}"));
                let values = values.iter().flatten().flat_map(|value| value.get_name_and_aliases());
                lines.extend(values.map(|value| format!("{start} {name} {value}")));
            }
        }
        lines.push(start);
    }
    lines
}

fn tables() -> Vec<String> {
    let (profile, options, mut comparison) = (Profile::empty(), Options::default(), Comparison::default());
    [Side::Base, Side::New].into_iter().for_each(|side| comparison.add(side, &profile, None, &options));
    let changes = comparison.changes(Thresholds { fail_above: None, min_share: 0.0 }).table(&Kind::ALL);
    let tables =
        TABLES.iter().map(|table| (format!("table {}", table.name), (table.run)(&profile, &options)));
    let mut lines = Vec::from_iter(findings::rule_names().map(|name| format!("rule {name}")));
    for (start, rows) in tables.chain([("diff".to_owned(), changes)]) {
        let columns = rows.schema_ref().fields().iter();
        lines.extend(columns.map(|column| format!("{start} {} {}", column.name(), column.data_type())));
    }
    lines
}

fn settings() -> Vec<String> {
    let mut lines = Vec::from_iter(OUTPUT_KEYS.iter().map(|(key, _)| format!("key {key}")));
    for setting in REGISTRY {
        let start = format!("setting {}", setting.variable());
        lines.extend(setting.choices().iter().map(|choice| format!("{start} {choice}")));
        lines.push(start);
    }
    lines
}

fn exported_symbols() -> Vec<String> {
    let (_, library) = perfloom_sdk::FILES.iter().find(|file| file.0.ends_with(".so")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, library).unwrap();
    let listed = Command::new("nm").args(["-D", "--defined-only"]).arg(file.path()).output().unwrap();
    matches(r" [TDBRW] (\w+)$", &String::from_utf8(listed.stdout).unwrap())
}

fn c_prototypes() -> Vec<String> {
    matches(r"^(\w[\w ]* perfloom_\w+\([^;]*\));", &source("crates/sdk/files/perfloom.h"))
}

fn compiled_languages() -> Vec<String> {
    let [header, sprof, fortran] =
        ["perfloom.h", "SProf.hh", "perfloom.f90"].map(|name| source(&format!("crates/sdk/files/{name}")));
    let (sprof, _private) = sprof.split_once("private:").unwrap();
    let rust = |path| matches(r"^(pub fn [^{]*|(?:pub struct|macro_rules!) \w+)", &source(path));
    let parts = [
        ("file ", Vec::from_iter(perfloom_sdk::FILES.iter().map(|file| file.0.to_owned()))),
        ("cmake ", matches(r"add_library\((\S+)", &source("crates/sdk/files/perfloomConfig.cmake"))),
        ("symbol ", exported_symbols()),
        ("c ", c_prototypes()),
        ("c++ ", matches(r"^ *(class \w+|explicit Scope\([^)]*\)|#define PERFLOOM_SCOPE)", &header)),
        ("c++ SProf: ", matches(r"^ *static ([\w:* ]+\([^{]*\)) \{", sprof)),
        ("fortran ", matches(r"(perfloom_\w+)", &matches(r"^ *public ::(.*)", &fortran).join(" "))),
        ("rust ", rust("crates/stamp/src/lib.rs")),
        ("rust sprof: ", rust("crates/stamp/src/sprof/mod.rs")),
    ];
    let lines = parts.into_iter().flat_map(|(start, names)| {
        assert!(!names.is_empty(), "nothing was found for {start}");
        names.into_iter().map(move |name| format!("{start}{name}"))
    });
    lines.collect()
}

/// The names in `__all__`, their public methods, and the parameters of both.
fn python() -> Vec<String> {
    let public = matches(r#""(\w+)"[,\]]"#, &source("python/perfloom/__init__.py"));
    let text = source("python/perfloom/_profile.py") + &source("python/perfloom/_stamps.py");
    let definitions = Regex::new(r"(?ms)^class (\w+)|^(    )?def (\w+)\((.*?)\) ->").unwrap();
    let (mut lines, mut class) = (Vec::from_iter(public.iter().map(|name| format!("python {name}"))), None);
    for found in definitions.captures_iter(&text) {
        let is_indented = found.get(2).is_some();
        if !is_indented {
            class = found.get(1).map(|name| name.as_str().to_owned()).filter(|name| public.contains(name));
        }
        let Some(name) = found.get(3).map(|name| name.as_str().to_owned()) else { continue };
        let is_public_method = !name.starts_with('_') || (name.ends_with('_') && name != "__init__");
        let start = match &class {
            Some(class) if is_public_method => format!("python {class}.{name}"),
            None if !is_indented && public.contains(&name) => format!("python {name}"),
            _ => continue,
        };
        lines.extend(matches(r"(\w+):", &found[4]).iter().map(|parameter| format!("{start} {parameter}")));
        lines.push(start);
    }
    lines
}

#[test]
fn nothing_that_was_released_has_gone() {
    let today =
        BTreeSet::from_iter([commands(), tables(), settings(), compiled_languages(), python()].concat());
    if std::env::var_os(WRITE_VARIABLE).is_some() {
        let list = String::from_iter(today.iter().map(|line| format!("{line}\n")));
        fs::write(project(concat!("tests/surface/", env!("CARGO_PKG_VERSION"), ".txt")), list).unwrap();
    }
    let lists =
        Vec::from_iter(project("tests/surface").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(!lists.is_empty());
    for list in lists {
        let released = fs::read_to_string(&list).unwrap();
        let gone = Vec::from_iter(released.lines().filter(|&line| !today.contains(line)));
        assert!(gone.is_empty(), "{} promises these: {gone:#?}", list.display());
    }
}

#[test]
fn the_library_exports_its_header_and_the_hooks_of_nvtx_and_kokkos() {
    let mut exported = BTreeSet::from_iter(exported_symbols());
    exported.retain(|name| !name.starts_with("kokkosp_") && name != "InitializeInjectionNvtx2");
    assert_eq!(exported, BTreeSet::from_iter(matches(r"(\w+)\(", &c_prototypes().join("\n"))));
}
