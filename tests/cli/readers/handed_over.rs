//! Inputs that are compressed, packed or piped. Python's own modules make them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use perfloom_model::limits;
use tempfile::TempDir;

use super::mutations::{for_changes, for_cuts};
use super::samples::{self, saved};
use crate::support::*;
use crate::traces::losses;

/// A working directory, and a `TMPDIR` that must be empty after every command.
struct Desk {
    files: TempDir,
    temporary: TempDir,
}

impl Desk {
    fn new() -> Option<Self> {
        on_path("python3")?;
        Some(Self { files: tempfile::tempdir().unwrap(), temporary: tempfile::tempdir().unwrap() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.files.path().join(name)
    }

    fn python(&self, program: &str) {
        let program = format!("import bz2, gzip, io, lzma, shutil, tarfile, zipfile\n{program}");
        Outcome::of(isolated("python3").current_dir(self.files.path()).args(["-c", &program])).ok();
    }

    fn is_tidy(&self) -> bool {
        self.temporary.path().read_dir().unwrap().next().is_none()
    }

    /// Runs a line of the shell, in which `perfloom` is the program.
    #[track_caller]
    fn shell(&self, line: &str) -> Outcome {
        let line = format!("perfloom() {{ '{}' \"$@\"; }}; {line}", env!("CARGO_BIN_EXE_perfloom"));
        let mut shell = isolated("bash");
        shell.current_dir(self.files.path()).env("TMPDIR", self.temporary.path()).args(["-c", &line]);
        let outcome = Outcome::of(&mut shell);
        assert!(self.is_tidy(), "{line}");
        outcome
    }

    /// Two ranks of SProf in the directory `run`.
    fn stamps(&self) {
        let stamps = fs::read(project("examples/sprof/SProf.txt")).unwrap();
        (0..2).for_each(|rank| _ = saved(&self.path("run"), &format!("SProf.rank{rank}.txt"), &stamps));
    }

    /// The endings of the compressed copies that it makes of the file `name`.
    fn compress(&self, name: &str) -> [&'static str; 4] {
        self.python(&format!(
            "for ending, module in ('gz', gzip), ('xz', lzma), ('bz2', bz2):
                open('{name}.' + ending, 'wb').write(module.compress(open('{name}', 'rb').read()))"
        ));
        let packed = zstd::encode_all(&fs::read(self.path(name)).unwrap()[..], 1).unwrap();
        fs::write(self.path(&format!("{name}.zst")), packed).unwrap();
        ["gz", "xz", "bz2", "zst"]
    }
}

#[test]
fn every_compression_gives_what_the_plain_file_gives() {
    let Some(desk) = Desk::new() else { return };
    let samples: [fn(&Path) -> PathBuf; 5] =
        [samples::chrome, samples::perfetto, samples::legion_text, samples::rpd, samples::nsight];
    for sample in samples {
        fs::rename(sample(desk.files.path()), desk.path("plain")).unwrap();
        let expected = desk.shell("perfloom table spans plain").ok();
        for ending in desk.compress("plain") {
            let found = desk.shell(&format!("perfloom table spans plain.{ending}")).ok();
            assert_eq!((&found.stdout, &found.stderr), (&expected.stdout, &expected.stderr), "{ending}");
        }
    }
}

#[test]
fn a_file_beside_its_compressed_copies_counts_once() {
    let Some(desk) = Desk::new() else { return };
    fs::rename(samples::chrome(desk.files.path()), desk.path("t.json")).unwrap();
    desk.compress("t.json");
    let all = desk.shell("perfloom table spans .").ok();
    assert_eq!(all.stdout, desk.shell("perfloom table spans t.json").ok().stdout);
    assert!(
        all.stderr.contains("is a copy of ./t.json, so only that was read; likewise for 3 more"),
        "{all:?}"
    );
}

#[test]
fn a_packed_run_gives_what_its_directory_gives() {
    let Some(desk) = Desk::new() else { return };
    desk.stamps();
    samples::otf2(&desk.path("deep/er"));
    samples::store(&desk.path("inputs"));
    fs::rename(desk.path("inputs/made"), desk.path("store")).unwrap();
    for (top, directory) in [("run", "run"), ("deep", "deep/er/otf2"), ("store", "store")] {
        desk.python(&format!(
            "for kind in 'tar', 'gztar', 'zip': shutil.make_archive('packed', kind, '.', '{top}')"
        ));
        fs::write(
            desk.path("packed.tar.zst"),
            zstd::encode_all(&fs::read(desk.path("packed.tar")).unwrap()[..], 1).unwrap(),
        )
        .unwrap();
        let tables = |input: &str| {
            desk.shell(&format!("perfloom table tracks {input} && perfloom table marks {input}")).ok().stdout
        };
        let expected = tables(directory);
        for packed in ["packed.tar", "packed.tar.gz", "packed.tar.zst", "packed.zip"] {
            assert_eq!(tables(packed), expected, "{top} as {packed}");
        }
    }
}

#[test]
fn two_packed_stamp_files_are_two_ranks_and_no_output_replaces_them() {
    let Some(desk) = Desk::new() else { return };
    desk.stamps();
    desk.python("shutil.make_archive('run', 'gztar', 'run')");
    assert_eq!(summary(&desk.path("run.tar.gz")).int("ranks"), 2);
    desk.shell("perfloom export --format chrome --force -o run.tar.gz run.tar.gz")
        .fails_with(1, &["run.tar.gz"]);
    assert_eq!(summary(&desk.path("run.tar.gz")).int("ranks"), 2);
}

#[test]
fn a_pack_of_different_formats_in_several_directories_is_refused() {
    let Some(desk) = Desk::new() else { return };
    samples::chrome(&desk.path("runs/a"));
    samples::sprof(&desk.path("runs/b"));
    desk.python("shutil.make_archive('runs', 'zip', 'runs')");
    desk.shell("perfloom report runs.zip").fails_with(1, &["runs.zip/a", "runs.zip/b", "name one"]);
}

#[test]
fn pipes_and_standard_input() {
    let Some(desk) = Desk::new() else { return };
    fs::rename(samples::nsight(desk.files.path()), desk.path("plain")).unwrap();
    desk.compress("plain");
    desk.python("shutil.make_archive('packed', 'zip', '.', 'plain')");
    let expected = desk.shell("perfloom table spans plain").ok().stdout;
    for line in ["cat plain | @ -", "@ - < plain.xz", "@ <(cat plain.gz)", "cat packed.zip | @ /dev/stdin"] {
        assert_eq!(desk.shell(&line.replace('@', "perfloom table spans")).ok().stdout, expected, "{line}");
    }
    desk.shell("perfloom report - < /dev/null").fails_with(1, &["error: stdin: the file is empty"]);
    desk.shell("yes 2> /dev/null | perfloom report -").fails_with(1, &["error: stdin: not a profile"]);
    desk.shell("cat plain | TMPDIR=missing perfloom report -").fails_with(1, &["stdin", "set TMPDIR"]);
}

#[test]
fn a_signal_leaves_nothing_of_a_pipe() {
    let Some(desk) = Desk::new() else { return };
    let mut reader =
        command("report -", &[]).env("TMPDIR", desk.temporary.path()).stdin(Stdio::piped()).spawn().unwrap();
    let mut pipe = reader.stdin.take().unwrap();
    pipe.write_all(b"[").unwrap();
    wait_for(|| {
        walkdir::WalkDir::new(desk.temporary.path()).into_iter().flatten().any(|it| it.file_type().is_file())
    });
    kill(Pid::from_raw(reader.id() as i32), Signal::SIGTERM).unwrap();
    assert!(!reader.wait().unwrap().success() && desk.is_tidy());
}

#[test]
fn nothing_is_unpacked_outside_the_scratch_directory() {
    let Some(desk) = Desk::new() else { return };
    desk.stamps();
    let outside = desk.path("outside");
    fs::create_dir(&outside).unwrap();
    // From the place of the members, four steps up lead to the parent of both of the desk's directories.
    let upwards = format!("../../../../{}/outside", desk.files.path().file_name().unwrap().display());
    desk.python(&format!(
        "
names = ['{upwards}/up', '{outside}/absolute', 'link/through', 'a/' * 65 + 'deep']
with tarfile.open('odd.tar', 'w') as packed:
    packed.add('run')
    for name, kind, target in ('link', tarfile.SYMTYPE, '{outside}'), ('run/hard', tarfile.LNKTYPE, '{upwards}/../run/SProf.rank0.txt'):
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, target
        packed.addfile(member)
    for name in names:
        packed.addfile(tarfile.TarInfo(name), io.BytesIO())
with zipfile.ZipFile('odd.zip', 'w') as packed:
    packed.write('run/SProf.rank0.txt')
    for name in names:
        packed.writestr(name, '')",
        outside = outside.display()
    ));
    for (packed, skipped) in [("odd.tar", 3), ("odd.zip", 1)] {
        let health =
            rows(&desk.shell(&format!("perfloom table health --format csv {packed}")).ok().stdout, b',');
        let found: Vec<_> =
            health.iter().map(|row| (row.text("kind"), row.int("count"), row.text("source"))).collect();
        assert_eq!(found, [("beyond_limit", 1, packed), ("skipped_member", skipped, packed)]);
    }
    assert_eq!(outside.read_dir().unwrap().count(), 0);
}

#[test]
fn what_unpacks_beyond_the_limit_is_refused() {
    let Some(desk) = Desk::new() else { return };
    let mut header = tar::Header::new_gnu();
    header.set_path("zeros").unwrap();
    header.set_size(128 << 20);
    header.set_cksum();
    let pack = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    for start in [header.as_bytes().to_vec(), fs::read(samples::rpd(desk.files.path())).unwrap()] {
        fs::write(desk.path("bomb"), [pack(&start), pack(&vec![0; 1 << 20]).repeat(128)].concat()).unwrap();
        desk.shell("perfloom report bomb").fails_with(1, &["bomb", &limits::UNPACKING.to_string()]);
    }
}

#[test]
fn a_damaged_pack_is_read_in_part_or_refused_by_its_name() {
    let Some(desk) = Desk::new() else { return };
    desk.stamps();
    desk.python("for kind in 'tar', 'xztar', 'bztar', 'zip': shutil.make_archive('packed', kind, 'run')");
    let whole = super::load(&desk.path("run")).unwrap().marks.len();
    for name in ["packed.tar", "packed.tar.xz", "packed.tar.bz2", "packed.zip"] {
        let check = |bytes: &[u8]| match super::load(&saved(&desk.path("changed"), name, bytes)) {
            Ok(profile) => assert!(profile.marks.len() <= whole),
            Err(error) => assert!(
                error.to_string().contains(name) && !error.to_string().contains(".perfloom-"),
                "{error}"
            ),
        };
        let bytes = fs::read(desk.path(name)).unwrap();
        for_cuts(&bytes, 30, check);
        for_changes(&bytes, 30, check);
    }
}

#[test]
fn a_file_that_looks_like_a_profile_and_cannot_be_read_is_named() {
    let scratch = tempfile::tempdir().unwrap();
    let directory = scratch.path();
    fs::rename(samples::chrome(directory), directory.join("rank0.json")).unwrap();
    for unrelated in ["notes.txt", "config.json"] {
        saved(directory, unrelated, "{}");
    }
    assert!(losses(directory).is_empty());
    saved(directory, "rank1.json", [0; 100]);
    saved(directory, "rank2.json", "");
    saved(directory, "rank10.json.gz", b"\x1f\x8b damaged");
    saved(directory, "other.pftrace", "no trace");
    std::os::unix::fs::symlink("gone", directory.join("rank3.json")).unwrap();
    let named = table("health", directory);
    let names: Vec<_> = named.iter().map(|row| row.text("source").rsplit('/').next().unwrap()).collect();
    assert_eq!(names, ["other.pftrace", "rank1.json", "rank10.json.gz", "rank2.json", "rank3.json"]);
    assert!(run("report", &[&directory]).ok().stderr.contains("other.pftrace and 4 more"));
}
