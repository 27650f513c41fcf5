//! `record` under a real Slurm of one node.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::programs::{JOB, Scratch};
use crate::support::*;

struct Slurm {
    configuration: String,
    /// It stops the daemons when its input closes, which is when the tests end.
    _keeper: Child,
}

static SLURM: LazyLock<Slurm> = LazyLock::new(|| {
    let mut keeper = isolated(project("scripts/with-slurm"));
    keeper.args(["sh", "-c", "echo $SLURM_CONF; cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut keeper = keeper.stderr(Stdio::null()).spawn().unwrap();
    let configuration =
        BufReader::new(keeper.stdout.take().unwrap()).lines().next().expect("Slurm did not start");
    Slurm { configuration: configuration.unwrap(), _keeper: keeper }
});

/// A directory in which to submit jobs.
struct Cluster(Scratch);

impl Cluster {
    fn new() -> Option<Self> {
        on_path("slurmctld")?;
        is_allowed(isolated("sh").args(["-c", "[ $(id -u) = 0 ]"]), "starting Slurm, which takes root")
            .then(|| Self(Scratch::new()))
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = isolated(words.next().unwrap());
        command.args(words).env("SLURM_CONF", &SLURM.configuration).current_dir(self.0.directory.path());
        command.env("perfloom", PERFLOOM).env("job", &*JOB);
        command
    }

    /// Returns the job's id.
    fn submit(&self, flags: &str, script: &str) -> String {
        fs::write(self.0.path("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
        let line = format!("sbatch --parsable --open-mode=append -o log {flags} script");
        Outcome::of(&mut self.command(&line)).ok().stdout.trim().to_owned()
    }

    /// Waits until the job has left the queue, and returns its log. Slurm looks at time limits twice a minute.
    fn finish(&self, job: &str) -> String {
        let started = Instant::now();
        while !Outcome::of(&mut self.command(&format!("squeue --noheader --jobs {job}")))
            .ok()
            .stdout
            .is_empty()
        {
            assert!(started.elapsed() < Duration::from_secs(300), "job {job} does not end");
            std::thread::sleep(Duration::from_millis(300));
        }
        read(&self.0.path("log"))
    }

    /// How each rank of a recording ended.
    fn ends(&self, recording: &str) -> Vec<String> {
        let end = |job: &Row| format!("{}/{}", job.text("exit_code"), job.text("exit_signal"));
        table("jobs", &self.0.path(recording)).iter().map(end).collect()
    }
}

#[test]
fn a_batch_script_gets_its_report_and_each_step_a_directory() {
    let Some(cluster) = Cluster::new() else { return };
    let script = "$perfloom record -o out $job burn=50 exit=3; echo status $?
        srun -n 4 $perfloom record -o out $job burn=50
        srun -n 2 $perfloom record -o out $job exit=4; echo status $?
        srun -n 1 $perfloom record -o out $job exit=0";
    let log = cluster.finish(&cluster.submit("-n 4", script));
    for line in ["Recording: ", "status 3", "status 4", "report out\n", "report out.1\n", "report out.2\n"] {
        assert!(log.contains(line), "no {line:?} in {log}");
    }
    assert_eq!(cluster.ends("out"), ["3/"]);
    assert_eq!(cluster.ends("out.1"), ["0/"; 4]);
    assert_eq!(cluster.ends("out.2"), ["4/"; 2]);
    assert_eq!(cluster.ends("out.3"), ["0/"]);
    assert!(!health(&cluster.0.path("out")).contains_key("missing_ranks"));
}

#[test]
fn the_tasks_of_an_array_that_share_a_name_all_run_and_are_kept_apart() {
    let Some(cluster) = Cluster::new() else { return };
    let script = "srun $perfloom record -o out $job rest=300 exit=$SLURM_ARRAY_TASK_ID";
    cluster.finish(&cluster.submit("--array 1-3 -n 2", script));
    let mut tasks = ["out", "out.1", "out.2"].map(|recording| cluster.ends(recording));
    tasks.sort();
    assert_eq!(tasks, [["1/"; 2], ["2/"; 2], ["3/"; 2]]);
}

#[test]
fn a_requeued_job_runs_again_and_both_attempts_can_be_reported() {
    let Some(cluster) = Cluster::new() else { return };
    let script = "[ -n \"$SLURM_RESTART_COUNT\" ] || steps='ready rest=200000'
        srun $perfloom record -o out $job burn=50 $steps";
    let job = cluster.submit("--requeue -n 2", script);
    wait_for(|| fs::read_to_string(cluster.0.path("log")).is_ok_and(|log| log.lines().count() == 2));
    Outcome::of(&mut cluster.command(&format!("scontrol requeue {job}"))).ok();
    let log = cluster.finish(&job);
    assert!(log.contains("earlier recording") && log.contains("perfloom report out.1"), "{log}");
    assert_eq!(cluster.ends("out"), ["/15"; 2]);
    assert_eq!(cluster.ends("out.1"), ["0/"; 2]);
    assert!(!cluster.0.report().contains("ended it"));
    assert!(run("report", &[&cluster.0.recording]).ok().stderr.contains("out.1"));
}

#[test]
fn at_the_time_limit_the_job_gets_its_signal_once_and_is_recorded_to_its_end() {
    let Some(cluster) = Cluster::new() else { return };
    let job =
        cluster.submit("--time 5", "exec $perfloom record -o out $job catch=15 ready caught=1000 exit=9");
    wait_for(|| fs::read_to_string(cluster.0.path("log")).is_ok_and(|log| !log.is_empty()));
    // A limit has whole minutes, and the end can be moved to any second.
    Outcome::of(&mut cluster.command(&format!("scontrol update JobId={job} EndTime=now+3"))).ok();
    let log = cluster.finish(&job);
    assert!(log.contains("DUE TO TIME LIMIT") && log.lines().any(|line| line == "1"), "{log}");
    assert_eq!(cluster.ends("out"), ["9/"]);
    assert!(
        log.contains("Post-mortem: the job exited with 9") && log.contains("Slurm's time limit, at"),
        "{log}"
    );
}

#[test]
fn the_limits_are_known_without_a_control_group() {
    let Some(cluster) = Cluster::new() else { return };
    let script = "srun -n 2 $perfloom record -o out $job burn=50 rest=2000";
    cluster.finish(&cluster.submit("-n 2 --mem-per-cpu 300 --time 5", script));
    let facts = table("facts", &cluster.0.recording);
    let fact = |key| facts.iter().find(|row| row.text("key") == key).expect(key).int("value");
    assert_eq!(fact("memory_limit_bytes"), 600 << 20);
    assert!((240..=300).contains(&(fact("time_limit_ns") / 1_000_000_000)), "{facts:?}");
    assert_eq!(table("processes", &cluster.0.recording).len(), 2);
}

#[test]
fn a_kill_for_memory_is_named_though_it_takes_the_recorder_too() {
    let Some(cluster) = Cluster::new() else { return };
    let log = cluster
        .finish(&cluster.submit("--mem 200", "srun $perfloom record -o out $job grow=300 rest=100000"));
    assert!(log.contains("xceeded"), "{log}");
    let report = cluster.0.report();
    assert!(report.contains("Slurm's memory limit of 200 MiB most likely ended it"), "{report}");
    assert!(report.contains("memory-near-limit") && !report.contains("time limit"), "{report}");
}

#[test]
fn in_front_of_srun_every_task_is_recorded_and_one_report_follows() {
    let Some(cluster) = Cluster::new() else { return };
    let script =
        "mkdir bin work; ln -s $job bin/app; ln -s $job work/inner; export PERFLOOM_OUTPUT_PREFIX=set
        $perfloom record -- srun -ln3 --chdir work --export=NONE inner burn=50 exit=4; echo status $?
        PATH=$PWD/bin:$PATH $perfloom record -q -o out -- srun --ntasks 2 app exit=0
        $perfloom record -q -o out -- srun -n 1 $job exit=0";
    let log = cluster.finish(&cluster.submit("-n 3", script));
    assert!(
        log.contains("status 4") && log.contains("3 ranks") && log.matches("Recording: ").count() == 1,
        "{log}"
    );
    assert_eq!(cluster.ends("perfloom-inner-output"), ["4/"; 3]);
    assert_eq!(cluster.ends("out"), ["0/"; 2], "{log}");
    assert_eq!(cluster.ends("out.1"), ["0/"]);
    assert!(
        cluster.0.files().iter().all(|file| file
            .file_name()
            .unwrap()
            .as_encoded_bytes()
            .starts_with(b"set-"))
    );
}

#[test]
fn srun_with_its_programs_in_a_file_runs_as_typed() {
    let Some(cluster) = Cluster::new() else { return };
    let script =
        "echo '0-1 /bin/echo task %t' > programs; $perfloom record -o out -- srun --multi-prog programs";
    let log = cluster.finish(&cluster.submit("-n 2", script));
    assert!(log.contains("task 0") && log.contains("task 1") && log.lines().count() == 3, "{log}");
    assert!(log.contains("`perfloom record -o out --` before each program") && !cluster.0.recording.exists());
}
