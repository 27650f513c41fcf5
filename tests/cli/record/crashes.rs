use std::fs;
use std::time::{Duration, SystemTime};

use libc::SIGKILL;
use perfloom_recording_codec::chunk::{self, Chunks, Found};
use perfloom_recording_codec::host::Identity;
use perfloom_recording_codec::{Record, file_header, stop};

use crate::programs::{JOB, Running, Scratch, signal};
use crate::readers::exercise;
use crate::support::*;

#[test]
fn kill_9_of_the_job_the_recorder_or_both_loses_at_most_a_second() {
    let lost_by = |victim: &str| {
        let scratch = Scratch::new();
        let mut recorder = Running::start(&mut scratch.record("-q", &JOB, "grow=150 ready grow=500"));
        let job = recorder.ready();
        let killed_at = SystemTime::UNIX_EPOCH.elapsed().unwrap();
        signal(
            if victim == "job" {
                job
            } else if victim == "both" {
                -recorder.1
            } else {
                recorder.1
            },
            SIGKILL,
        );
        if victim == "recorder" {
            std::thread::sleep(Duration::from_millis(100));
            assert!(!read(format!("/proc/{job}/stat").as_ref()).contains(") Z"));
            signal(job, SIGKILL);
        }
        assert_eq!(recorder.finish().signal, Some(SIGKILL));

        let (figures, report) = (summary(&scratch.recording), scratch.report());
        let recorded_until =
            Duration::from_nanos((figures.int("epoch_ns") + figures.int("duration_ns")) as u64);
        assert!(
            report.contains("Post-mortem")
                && report.contains("It was growing by")
                && report.contains("MiB/s"),
            "{report}"
        );
        assert_eq!(report.contains("signal 9 (SIGKILL)"), victim == "job");
        assert_eq!(health(&scratch.recording).contains_key("unfinished_recording"), victim != "job");
        killed_at.saturating_sub(recorded_until)
    };
    assert!(lost_by("job").as_secs() < 1);
    // No recorder can write while it is off its core, which may happen in one run. Both lose the same otherwise.
    let losses = ["recorder", "both"].map(lost_by);
    assert!(losses.iter().any(|loss| loss.as_secs() < 1), "{losses:?}");
}

#[test]
fn every_prefix_loads_and_a_damaged_chunk_costs_only_itself() {
    let scratch = Scratch::new();
    // Without a sampler, as one that a busy machine holds up rightly puts `lost_samples` into `health`.
    Outcome::of(&mut scratch.record("-q --set USE_SAMPLING=off --process-freq 5", &JOB, "burn=1700 exit=0"))
        .ok();
    let (file, whole) = (&scratch.files()[0], summary(&scratch.recording));
    let bytes = fs::read(file).unwrap();

    let mut points = 0;
    for length in 0..=bytes.len() {
        fs::write(file, &bytes[..length]).unwrap();
        let inputs = perfloom_api::Inputs::find(std::slice::from_ref(&scratch.recording)).unwrap();
        let profile = inputs.read(&Default::default()).unwrap();
        assert!(
            profile.points.len() >= points && profile.health.is_empty() == (length == bytes.len()),
            "{length}"
        );
        points = profile.points.len();
        if length % 97 == 0 {
            exercise(&scratch.recording).unwrap();
        }
    }

    let starts = Chunks::of(&bytes).map(|found| {
        if let Found::Records(records) = found { records.as_ptr().addr() - bytes.as_ptr().addr() } else { 0 }
    });
    let starts: Vec<usize> = starts.collect();
    assert!(starts.len() > 4);
    // The last two chunks hold the last sample and the exit status, which nothing after them repeats.
    for &start in [0].iter().chain(&starts[..starts.len() - 2]) {
        let mut damaged = bytes.clone();
        damaged[start + 3] ^= 0xff;
        fs::write(file, damaged).unwrap();
        assert_eq!(health(&scratch.recording)["damaged_chunk"], 1);
        let figures = summary(&scratch.recording);
        assert!((figures.float("cpu_seconds") - whole.float("cpu_seconds")).abs() < 1e-6, "{start}");
        assert!(figures.has("exit_code") && figures.has("fill_factor_percent"), "{start}");
    }
}

#[test]
fn a_file_that_cannot_grow_stops_the_recording_and_never_the_job() {
    let scratch = Scratch::new();
    let limited = format!(
        "ulimit -f 2; exec {PERFLOOM} record --process-freq 200 -o out {} burn=1200 exit=6",
        JOB.display()
    );
    let outcome = Outcome::of(isolated("sh").args(["-c", &limited]).current_dir(scratch.directory.path()));
    assert_eq!(
        (outcome.code, outcome.stderr.matches("the recording has stopped").count()),
        (Some(6), 1),
        "{outcome:?}"
    );
    assert!(summary(&scratch.recording).float("cpu_seconds") > 0.0);
}

/// A real kill would need a control group of the test's own, so this recording is made by hand.
#[test]
fn an_out_of_memory_kill_is_named_with_the_limit_and_the_rate() {
    let writer = Identity {
        run: 1,
        rank: 0,
        host: "node".try_into().unwrap(),
        pid: 7,
        started: 0,
        started_wall: 1 << 60,
    };
    let mut records = Vec::new();
    writer.record().encode(&mut records);
    for (key, value) in [("memory_limit_bytes", "1073741824"), ("exit_signal", "9"), ("oom_killed", "1")] {
        Record::Fact { key: key.as_bytes(), value: value.as_bytes() }.encode(&mut records);
    }
    // At the last look the process is still listed, and its memory has gone.
    for second in 0..=11u64 {
        let (time, rss) = (second * 1_000_000_000, (second % 11 * 100) << 20);
        let [
            virtual_size,
            peak_rss,
            minor_faults,
            major_faults,
            context_switches,
            queued,
            read,
            written,
            storage_read,
            storage_written,
        ] = [0; 10];
        let (cpu, processes, threads, active_threads) = (time, 1, 1, 1);
        Record::JobSample {
            time,
            cpu,
            rss,
            virtual_size,
            peak_rss,
            processes,
            threads,
            active_threads,
            minor_faults,
            major_faults,
            context_switches,
            queued,
            read,
            written,
            storage_read,
            storage_written,
        }
        .encode(&mut records);
    }
    Record::Stop { time: 11_000_000_000, reason: stop::ENDED }.encode(&mut records);
    let mut file = file_header().to_vec();
    chunk::write_sealed(&records, &mut file);
    let scratch = Scratch::new();
    fs::write(scratch.path("made"), &file).unwrap();

    let report = run("report", &[&scratch.path("made")]).ok().stdout;
    for line in
        ["out-of-memory killer did it", "1000 MiB, 97.7% of the limit of 1.00 GiB", "growing by 100 MiB/s"]
    {
        assert!(report.contains(line), "{report}");
    }
    let counters = table("counters", &scratch.path("made"));
    let last_size = counters.iter().rfind(|row| row.text("name") == "rss").unwrap();
    assert_eq!(last_size.float("value"), f64::from(1000 << 20));
    let trimmed =
        run("table summary --start-trim 2500000 --stop-trim 4000000 --format csv", &[&scratch.path("made")])
            .stdout;
    assert!(
        trimmed.contains("cpu_seconds,1.5\n") && trimmed.contains(&format!("peak_rss_bytes,{}\n", 400 << 20)),
        "{trimmed}"
    );

    file[12] = 2;
    fs::write(scratch.path("made"), &file).unwrap();
    run("report", &[&scratch.path("made")]).fails_with(1, &["version 2", "upgrade"]);
}

#[test]
fn a_death_after_the_recorded_window_gets_no_figures() {
    let scratch = Scratch::new();
    let said = Outcome::of(&mut scratch.record("--duration 0.1", &JOB, "grow=40 rest=1000 raise=9")).stderr;
    assert!(
        said.contains("signal 9") && said.contains("no more is known") && !said.contains("Memory peaked"),
        "{said}"
    );
}

#[test]
fn an_attached_job_that_is_killed_gets_a_post_mortem() {
    let scratch = Scratch::new();
    let mut job = Running::start(isolated(&*JOB).args(["ready", "listen", "raise=9"]));
    let recorder =
        Running::start(&mut command(&format!("record --pid {} -o", job.ready()), &[&scratch.recording]));
    scratch.wait_until_watched();
    job.proceed();
    assert!(recorder.finish().ok().stderr.contains("killed by signal 9"));
}
