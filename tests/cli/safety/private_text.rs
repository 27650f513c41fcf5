//! Whose text gets into outputs, and how much of it.

use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use perfloom_model::source_files::IncludedDirectory;
use perfloom_model::{Detail, store};

use super::{SOURCE, profile_naming, put, run_in, set_mode, tree};
use crate::programs::Scratch;
use crate::support::{Outcome, command, isolated, project, read};
use crate::viewer::Served;

/// The JSON of all that a page holds.
fn answers(page: &Path) -> String {
    let text = read(page);
    let (_, lines) = text.split_once("<script id=\"answers\" type=\"text/plain\">\n").unwrap();
    let mut all = String::new();
    for line in lines.split_once("</script>").unwrap().0.lines() {
        let packed = BASE64_STANDARD.decode(line.split_once(' ').unwrap().1).unwrap();
        flate2::read::DeflateDecoder::new(&packed[..]).read_to_string(&mut all).unwrap();
    }
    all
}

fn contents(top: &Path) -> String {
    let files = tree(top).into_iter().filter(|path| path.is_file());
    files.map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()).collect()
}

fn served(scratch: &Scratch, arguments: &str) -> String {
    let mut serve = command(&format!("serve --port 0 {arguments}"), &[]);
    let served = Served::start(serve.current_dir(scratch.directory.path()));
    let sources = (0..200).map(|file| format!("calls/source?file={file}"));
    let others = ["overview", "table/lines"].map(str::to_owned);
    sources.chain(others).map(|question| served.json(&question).to_string()).collect()
}

/// What each route gives for `arguments`, which are an input and any flags.
fn all_routes(scratch: &Scratch, arguments: &str) -> Vec<(&'static str, String)> {
    let outputs = tempfile::tempdir().unwrap();
    let printed = |line: &str| run_in(scratch, &format!("{line} {arguments}")).ok().stdout;
    let written = |line: &str| {
        let output = outputs.path().join(line.replace(' ', ""));
        printed(&format!("{line} -o {}", output.display()));
        output
    };
    vec![
        ("report", printed("report")),
        ("table", printed("table lines")),
        ("page", answers(&written("report"))),
        ("archive", answers(&written("archive").join("index.html"))),
        ("legacy", answers(&written("legacy").join("index.html"))),
        ("serve", served(scratch, arguments)),
        ("hpcprof", contents(&written("hpcprof"))),
        ("hpcprof", contents(&written("hpcprof --format xml"))),
    ]
}

#[track_caller]
fn assert_shown(scratch: &Scratch, arguments: &str, is_shown: bool) {
    for (route, text) in all_routes(scratch, arguments) {
        assert_eq!(text.contains("HOT_TEXT"), is_shown, "{route} of {arguments}");
        assert_eq!(text.contains("COLD_TEXT"), is_shown && route == "hpcprof", "{route} of {arguments}");
    }
}

#[test]
fn of_a_source_only_the_database_holds_more_than_the_functions_with_cost() {
    let scratch = Scratch::new();
    profile_naming(&scratch, &put(&scratch, "code/app.F90", SOURCE, 0o644));
    assert_shown(&scratch, "in", true);
    let whole_function = r#"[{"firstLine":1,"lines":["int hot(void) {","    return HOT_TEXT;","}"]}]"#;
    assert!(served(&scratch, "in").contains(whole_function));
}

#[test]
fn any_other_file_is_shown_only_if_its_directory_is_named() {
    let scratch = Scratch::new();
    profile_naming(&scratch, &put(&scratch, "code/deep/notes.txt", SOURCE, 0o644));
    assert_shown(&scratch, "in -I code", false);
    assert!(run_in(&scratch, "report in").ok().stdout.contains("notes.txt is not shown"));
    assert_shown(&scratch, "in -I code/deep", true);
    assert_shown(&scratch, "in -I code/+ --nodes 0", true);

    // The permission is the user's, and does not travel with the data.
    run_in(&scratch, "import in -I code/deep -o run.loom").ok();
    run_in(&scratch, "archive in -I code/deep -o archive").ok();
    assert_shown(&scratch, "run.loom", false);
    assert_shown(&scratch, "archive", false);
    assert_shown(&scratch, "run.loom -I code/deep", true);
}

#[test]
fn a_link_is_judged_by_the_file_that_it_leads_to() {
    let scratch = Scratch::new();
    let key = put(&scratch, "secrets/id_rsa", SOURCE, 0o600);
    fs::create_dir_all(scratch.path("code/dir.c")).unwrap();
    symlink(&key, scratch.path("code/x.c")).unwrap();
    symlink(scratch.path("secrets"), scratch.path("code/linked")).unwrap();
    for name in ["code/x.c", "code/dir.c/../../secrets/id_rsa"] {
        profile_naming(&scratch, &scratch.path(name));
        assert_shown(&scratch, "in -I code/+", false);
    }
}

#[test]
fn pipes_and_devices_are_not_opened() {
    let scratch = Scratch::new();
    nix::unistd::mkfifo(&scratch.path("pipe.c"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    symlink("/dev/zero", scratch.path("zero.c")).unwrap();
    for name in ["pipe.c", "zero.c"] {
        profile_naming(&scratch, &scratch.path(name));
        assert_shown(&scratch, "in -I .", false);
    }
}

#[test]
fn a_store_cannot_vouch_for_a_path() {
    let scratch = Scratch::new();
    let source = put(&scratch, "code/app.c", "int other;", 0o644);
    let key = put(&scratch, "id_rsa", SOURCE, 0o600);
    profile_naming(&scratch, &source);
    run_in(&scratch, "import in -o honest.loom").ok();

    let mut profile = store::open(&scratch.path("honest.loom"), Detail::Full).unwrap();
    let file = profile.sources.file[0];
    profile.set_sources(&[(file, key.to_str().unwrap().to_owned())]).unwrap();
    profile.frame.source_access.included.push(IncludedDirectory { path: "/".into(), is_recursive: true });
    fs::create_dir(scratch.path("crafted.loom")).unwrap();
    store::write(&profile, &[], &scratch.path("crafted.loom")).unwrap();
    assert_shown(&scratch, "crafted.loom", false);
}

#[test]
fn foreign_also_holds_for_the_paths_in_a_store() {
    let scratch = Scratch::new();
    profile_naming(&scratch, &put(&scratch, "code/app.c", SOURCE, 0o644));
    run_in(&scratch, "import in -o in/run.loom").ok();
    assert!(run_in(&scratch, "table lines in/run.loom").ok().stdout.contains("HOT_TEXT"));
    assert!(!run_in(&scratch, "table lines in/run.loom --foreign").ok().stdout.contains("HOT_TEXT"));
}

#[test]
fn a_server_without_a_token_shows_only_what_everyone_may_read() {
    // The directories above the tests' own may be private.
    let scratch = Scratch::new();
    let public = tempfile::tempdir_in("/tmp").unwrap();
    let source = public.path().join("app.c");
    fs::write(&source, SOURCE).unwrap();
    profile_naming(&scratch, &source);
    for (directory_mode, file_mode, is_shown) in
        [(0o755, 0o644, true), (0o755, 0o640, false), (0o700, 0o644, false)]
    {
        set_mode(public.path(), directory_mode);
        set_mode(&source, file_mode);
        assert_eq!(served(&scratch, "in --no-token").contains("HOT_TEXT"), is_shown);
        assert!(served(&scratch, "in").contains("HOT_TEXT"));
    }
}

#[test]
fn a_recorded_program_cannot_name_the_users_notes_as_its_source() {
    let scratch = Scratch::new();
    put(&scratch, "notes.txt", "HOT_TEXT\nHOT_TEXT\n", 0o600);
    let mut compile = isolated("cc");
    compile.args(["-O2", "-g", "-o", "job"]).arg(project("tests/programs/names_a_file.c"));
    Outcome::of(compile.current_dir(scratch.directory.path())).ok();
    let summary = run_in(&scratch, "record -o out -- ./job").ok().stderr;
    assert!(summary.contains("notes.txt") && !summary.contains("HOT_TEXT"), "{summary}");
    assert!(!answers(&scratch.path("out/report.html")).contains("HOT_TEXT"));
    assert!(!contents(&scratch.recording).contains("HOT_TEXT"));
    assert_shown(&scratch, "out", false);
}

#[test]
fn the_index_of_a_store_has_no_source_text_and_a_server_adds_it() {
    let scratch = Scratch::new();
    profile_naming(&scratch, &put(&scratch, "app.c", SOURCE, 0o600));
    run_in(&scratch, "import in --index always -o run.loom").ok();
    let index = std::fs::read(scratch.path("run.loom/index")).unwrap();
    let header_end = 8 + usize::from_le_bytes(index[..8].try_into().unwrap());
    let answers = String::from_utf8(zstd::decode_all(&index[header_end..]).unwrap()).unwrap();
    assert!(answers.contains("app.c") && !answers.contains("HOT_TEXT"), "{answers}");

    let served = Served::start(&mut command("serve --port 0", &[&scratch.path("run.loom")]));
    crate::support::wait_for(|| served.json("overview?").to_string().contains("HOT_TEXT"));
}
