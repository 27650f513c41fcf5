//! What perf events pin, and on which CPUs they listen.

use super::*;

static MANY_CPUS: LazyLock<PathBuf> = LazyLock::new(|| {
    build("cc", "tests/programs/many_cpus.c", &["-shared", "-fPIC", "-ldl"].map(Into::into))
});

/// Records on `own` of a host's 512 CPUs. Returns the sampler, and how many MiB the recorder had in rings.
fn on_large_host(own: u32, variables: &[(&str, &str)]) -> (String, u64) {
    let scratch = Scratch::new();
    let script = format!("ulimit -Sn 1024; exec {PERFLOOM} record -q -o out sh -c 'cat /proc/$PPID/maps'");
    let mut record = isolated("sh");
    record.args(["-c", &script]).env("LD_PRELOAD", &*MANY_CPUS).current_dir(scratch.directory.path());
    record.env("FAKE_CPUS", "512").env("FAKE_OWN", own.to_string()).envs(variables.iter().copied());
    let bytes = |line: &str| {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        u64::from_str_radix(end, 16).unwrap() - u64::from_str_radix(start, 16).unwrap()
    };
    let maps = Outcome::of(&mut record).ok().stdout;
    let pinned: u64 = maps.lines().filter(|line| line.contains("perf_event")).map(bytes).sum();
    (summary(&scratch.recording).text("sampler").to_owned(), pinned >> 20)
}

#[test]
fn rings_follow_the_jobs_size_and_all_ranks_of_a_host_share_one_bound() {
    if !samplers().contains(&"perf") {
        return;
    }
    assert_eq!(on_large_host(1, &[]), ("perf".to_owned(), 2));
    assert!(on_large_host(508, &[]).1 <= 258);
    let ranks = |count| [("OMPI_COMM_WORLD_RANK", "0"), ("OMPI_COMM_WORLD_LOCAL_SIZE", count)];
    let (sampler, pinned) = on_large_host(1, &ranks("16"));
    assert!(sampler == "perf" && pinned <= 2, "{sampler} {pinned}");
    assert_eq!(on_large_host(256, &ranks("256")), ("timer".to_owned(), 0));
}

#[test]
fn a_job_that_moves_to_another_cpu_is_followed() {
    let allowed = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0)).unwrap();
    let cpus: Vec<_> =
        (0..1024).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).map(|cpu| cpu.to_string()).collect();
    if cpus.len() < 2 || !samplers().contains(&"perf") {
        return announce_skip("following a job takes two CPUs and perf events");
    }
    let scratch = Scratch::new();
    let mut record = isolated("taskset");
    record.args(["-c", &cpus[0], PERFLOOM, "record", "-q", "-o"]).arg(&scratch.recording);
    Outcome::of(record.args(["taskset", "-c", &cpus[1]]).arg(&*SPLIT).args(["threads=2", "split=0.8"])).ok();
    // Were it not followed, the threads would have samples for only their first 0.1 s.
    assert_roughly(seconds_in_rounds(&Functions::of("", &scratch.recording)), 1.6);
}
