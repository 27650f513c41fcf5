//! Command lines as users type them. A `^` marks each place where the tool must go.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{LaunchCommand, Reason, Surroundings};

/// A machine with a stand-in for each kind of launcher, and the directory `mpich` with another `mpirun`.
struct Machine {
    root: TempDir,
    variable: Option<&'static str>,
    tool: &'static str,
}

impl Machine {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("mpich")).unwrap();
        for (name, content) in [
            ("mpirun", "\x7fELF libopen-rte.so.40"),
            ("mpirun.openmpi", "\x7fELF %s%sprterun"),
            ("mpiexec", "\x7fELF HYDRA build details:"),
            ("mpich/mpirun", "\x7fELF HYDRA build details:"),
            ("mpirun-intel", "#!/bin/sh\nexport I_MPI_MPIRUN=\"mpirun\""),
            ("mpirun.site", "#!/bin/sh\nexec orterun -n $1 $2"),
            ("mpiexec.pals", "\x7fELF"),
            ("srun", ""),
            ("jsrun", "\x7fELF libopen-rte.so.3"),
        ] {
            fs::write(root.path().join(name), content).unwrap();
        }
        Self { root, variable: None, tool: "/bin/tool" }
    }

    #[track_caller]
    fn assert_places(&self, marked: &str) {
        let typed = words(&marked.replace("^ ", ""));
        let rewritten = LaunchCommand::read(&typed, self).unwrap().expect(marked).with_tool(&["--"]);
        assert_eq!(rewritten.words, words(&marked.replace('^', "/bin/tool --")));
        assert!(rewritten.variables.is_empty(), "{marked}");
    }

    #[track_caller]
    fn reason(&self, line: &str) -> Reason {
        LaunchCommand::read(&words(line), self).expect_err(line).reason
    }
}

impl Surroundings for Machine {
    fn variable(&self, name: &str) -> Option<OsString> {
        (self.variable == Some(name)).then(|| "1".into())
    }

    fn locate(&self, program: &OsStr, search_path: Option<&OsStr>) -> Option<PathBuf> {
        Some(self.root.path().join(search_path.unwrap_or_default()).join(program))
            .filter(|path| path.exists())
    }

    fn tool(&self) -> &Path {
        self.tool.as_ref()
    }
}

fn words(line: &str) -> Vec<OsString> {
    line.split(' ').map(Into::into).collect()
}

#[test]
fn the_tool_goes_before_each_program_of_open_mpi() {
    let machine = Machine::new();
    for line in [
        "mpirun ^ app",
        "mpirun -np 4 --oversubscribe -x A=b -H a,b ^ ./app -n 3 --path x",
        "mpirun --mca btl self -mca pml ob1 --map-by ppr:2:node -wdir app ^ app",
        "mpirun.openmpi --np=2 --oversub --hostf hosts --prtemca a b ^ app",
        "mpirun -n 1 -- ^ -app",
        "mpirun -n 1 ^ ocean a:b : -n 2 --wdir x ^ air -v : ^ ice",
    ] {
        machine.assert_places(line);
    }
}

#[test]
fn the_tool_goes_before_each_program_of_hydra() {
    let machine = Machine::new();
    for line in [
        "mpiexec -l -n 4 --ppn=2 -f hosts ^ app -n 1",
        "mpiexec -genv A b -env C=d -genv=E=f -genv=G h -genv I j=k ^ app",
        "mpirun-intel -s all -perhost 2 -print-rank-map ^ app",
        "mpiexec -n 1 ^ java A : -n 2 -wdir x ^ b",
    ] {
        machine.assert_places(line);
    }
}

#[test]
fn the_tool_goes_before_each_program_of_srun() {
    let machine = Machine::new();
    for line in [
        "srun -n4 -N 2 -lvc8 -lu -J app --mem=1G --mem-per-cpu 1G ^ app --multi-prog",
        "srun --exclusive ^ user",
        "srun --exclusive=user -K -K1 -I ^ 5",
        "srun --part debug --cpus-per-t=2 --unbuf --time 5 -D x -- ^ app",
        "srun -n1 : -n2 ^ air : -n 3 ^ ice",
    ] {
        machine.assert_places(line);
    }
}

#[test]
fn wrappers_are_stepped_over_and_their_path_chooses_the_launcher() {
    let machine = Machine::new();
    for line in [
        "env -u A B=c /usr/bin/time -vf %e timeout -k 1 60 nice -n 5 nohup mpirun -n 2 ^ app",
        "stdbuf -oL taskset -c 0-3 numactl --interleave=all srun ^ app",
        "salloc -N2 -t 5 srun -n 8 ^ app",
        "env PATH=mpich mpirun -s all ^ app",
    ] {
        machine.assert_places(line);
    }
}

#[test]
fn what_starts_no_ranks_is_no_launch() {
    let machine = Machine::new();
    for line in [
        "app mpirun -n 2 x",
        "mpirunner x",
        "mpirun --version",
        "mpiexec -n",
        "srun --mpi=list",
        "orterun absent",
        "time grep srun log",
        "env -i app",
        "timeout",
    ] {
        assert!(matches!(LaunchCommand::read(&words(line), &machine), Ok(None)), "{line}");
    }
}

#[test]
fn nothing_is_guessed() {
    let machine = Machine::new();
    let unknown = |option: &str| Reason::UnknownOption(option.into());
    for (line, reason) in [
        ("srun --plugin=secret app", unknown("--plugin")),
        ("srun --ntasks-per 2 app", unknown("--ntasks-per")),
        ("srun -ly app", unknown("-ly")),
        ("srun - app", unknown("-")),
        ("srun --label=yes app", unknown("--label")),
        ("srun -J : app", unknown("-J with the value :")),
        ("mpiexec -n 1 a : -new 1 b", unknown("-new")),
        ("mpiexec --hostf hosts app", unknown("--hostf")),
        ("mpiexec -n 1 -- app", unknown("--")),
        ("env -C x mpirun app", unknown("-C")),
        ("srun --multi tasks", Reason::ProgramsInFile("--multi".into())),
        ("mpiexec -configfile tasks", Reason::ProgramsInFile("-configfile".into())),
        ("srun --bcast app", Reason::SpecialStart("--bcast".into())),
        ("env SLURM_BCAST=x srun app", Reason::SpecialStart("SLURM_BCAST".into())),
        ("mpirun --path bin app", Reason::SpecialStart("--path".into())),
        ("mpirun.site 2 app", Reason::UnknownLauncher),
        ("mpiexec.pals -n 2 app", Reason::UnknownLauncher),
        ("jsrun -n 2 app", Reason::UnknownLauncher),
    ] {
        assert_eq!(machine.reason(line), reason, "{line}");
    }
}

#[test]
fn open_mpis_hook_settles_a_doubt_unless_it_could_change_the_job() {
    let machine = Machine::new();
    for line in [
        "mpirun --app tasks",
        "mpirun --new 1 app",
        "mpirun -qn 2 app",
        "mpirun --dvm x app",
        "mpirun java A",
    ] {
        let typed = words(line);
        let rewritten = LaunchCommand::read(&typed, &machine).unwrap().unwrap().with_tool(&["a", "--"]);
        assert_eq!(rewritten.words, typed);
        assert_eq!(rewritten.variables[0], ("OMPI_MCA_orte_fork_agent", "/bin/tool a --".into()));
    }
    let in_file = Reason::ProgramsInFile("--app".into());
    assert_eq!(machine.reason("mpirun --app tasks --preload-binary"), in_file);
    assert_eq!(machine.reason("mpirun --mca orte_fork_agent gdb --app tasks"), in_file);
    for machine in [
        Machine { variable: Some("OMPI_MCA_orte_fork_agent"), ..Machine::new() },
        Machine { tool: "/my bin/tool", ..Machine::new() },
    ] {
        assert_eq!(machine.reason("mpirun --app tasks"), in_file);
    }
}

#[test]
fn words_that_are_not_utf_8_stay_as_they_are() {
    let bytes = |bytes: &[u8]| OsString::from_vec(bytes.to_vec());
    let typed = [b"srun".as_slice(), b"--chdir=\xff", b"-J\xfe", b"./\xfd", b"\xfc", b":", b"b"].map(bytes);
    let command = LaunchCommand::read(&typed, &Machine::new()).unwrap().unwrap();
    assert_eq!(command.application(), &typed[3..5]);
    let tool = words("/bin/tool");
    assert_eq!(command.with_tool(&[]).words, [&typed[..3], &tool, &typed[3..6], &tool, &typed[6..]].concat());
}
