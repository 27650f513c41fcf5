//! Calls on files in runs that are small enough to work out by hand.

use perfloom_model::vocabulary::{entry, metric};
use perfloom_model::*;

use crate::Options;
use crate::findings::verdict;
use crate::sketch::lines;

const SECOND: Nanos = 1_000_000_000;

/// One thread, whose time is given by call path.
struct Job {
    builder: Builder,
    job: TrackId,
    thread: TrackId,
}

impl Job {
    fn new() -> Self {
        let mut builder = Builder::new("sketch");
        let clock = builder.clock(Rank(0));
        let job = builder.process(None, "job", clock);
        let thread = builder.track(job, TrackKind::THREAD, "main", "");
        Self { builder, job, thread }
    }

    /// `main:3 save:12 write` is a call path, whose functions without a line are the C library's.
    fn context(&mut self, path: &str) -> ContextId {
        let builder = &mut self.builder;
        let mut context = builder.entry(entry::MAIN_THREAD);
        for frame in path.split(' ') {
            let (name, line) =
                frame.split_once(':').map_or((frame, 0), |(name, line)| (name, line.parse().unwrap()));
            let module = if line == 0 { "/lib/libc.so.6" } else { "/bin/app" };
            let [name, module, file] = [name, module, "app.c"].map(|text| builder.intern(text));
            let function =
                builder.scope(Scope { kind: ScopeKind::FUNCTION, name, module, ..Scope::default() });
            context = builder.step(context, Step::new(Relation::CALL, function));
            if line > 0 {
                let line = builder.scope(Scope { kind: ScopeKind::LINE, file, line, ..Scope::default() });
                context = builder.step(context, Step::new(Relation::LEXICAL, line));
            }
        }
        context
    }

    fn spends(mut self, metric: &str, seconds: f64, path: &str) -> Self {
        let (context, metric) = (self.context(path), self.builder.named_metric(metric, ""));
        self.builder.costs.push(Cost { track: self.thread, metric, context, value: seconds });
        self
    }

    /// That many calls take a second, and are sampled once on each of `paths`.
    fn calls(
        mut self,
        file: &str,
        kind: FileKind,
        operation: FileOperation,
        [calls, size]: [u64; 2],
        paths: &[&str],
    ) -> Self {
        let (track, path, least_size) = (self.job, self.builder.intern(file), size / 4096 * 4096);
        let bytes = calls * size;
        self.builder.file_totals.push(FileTotal {
            track,
            path,
            kind,
            operation,
            least_size,
            calls,
            bytes,
            duration: SECOND,
        });
        for call_path in paths {
            let context = self.context(call_path).into();
            let sample = FileSample { track, path, operation, least_size, context, ..FileSample::default() };
            self.builder.file_samples.push(FileSample {
                calls: 1.0,
                bytes: size as f64,
                duration: 1,
                ..sample
            });
        }
        self
    }

    fn findings(self) -> Vec<(&'static str, Nanos, String)> {
        let findings = verdict(&self.builder.finish().unwrap(), &Options::default()).findings;
        findings.into_iter().map(|finding| (finding.rule, finding.cost as Nanos, finding.message)).collect()
    }
}

fn working() -> Job {
    Job::new().spends(metric::CPU_TIME, 2.0, "main:3 solve:20")
}

#[track_caller]
fn assert_only(job: Job, rule: &str, words: &str) {
    let found = job.findings();
    assert!(
        matches!(&found[..], [(name, SECOND, message)] if *name == rule && message.contains(words)),
        "{found:?}"
    );
}

#[test]
fn exact_totals_are_divided_among_lines_as_the_samples_are() {
    let paths = ["main:4 save:12 fwrite", "main:5 save:12 fwrite", "main:6 save:12", "main:7"];
    let job = Job::new().calls("/out", FileKind::FILE, FileOperation::WRITE, [400, 8], &paths);
    let profile =
        job.calls("/out", FileKind::FILE, FileOperation::OPEN, [1, 0], &[]).builder.finish().unwrap();
    assert_eq!(lines(&super::table(&profile)), ["0,/out,1,0,400,0,3200,2000000000,file,0,0,0,1000000000,0"]);
    let rows = lines(&super::call_sites_table(&profile));
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row.rsplit_once(',').unwrap().0)),
        [
            "0,/out,open,,,,,1,0,1000000000",
            "0,/out,write,0,save,app.c,12,300,2400,750000000",
            "0,/out,write,0,main,app.c,7,100,800,250000000"
        ]
    );
}

#[test]
fn only_many_small_calls_on_a_real_file_are_small_io() {
    let writes =
        |kind, calls| working().calls("/out", kind, FileOperation::WRITE, calls, &["main:4 save:12"]);
    let words = "100,000 writes of 8 B on /out (1.00 s), mostly from save at app.c:12";
    assert_only(writes(FileKind::FILE, [100_000, 8]), "small-io", words);
    assert_eq!(writes(FileKind::FILE, [100_000, 8192]).findings(), []);
    assert_eq!(writes(FileKind::FILE, [500, 8]).findings(), []);
    assert_eq!(writes(FileKind::PIPE, [100_000, 8]).findings(), []);
}

#[test]
fn small_calls_on_many_files_name_the_line_of_most_and_not_that_of_the_slowest_file() {
    let reads = |job: Job, file: &str, operation, path| {
        job.calls(file, FileKind::FILE, operation, [10_000, 8], &[path])
    };
    let mut job = Job::new().spends(metric::CPU_TIME, 30.0, "main:3 solve:20");
    for number in 0..20 {
        job = reads(job, &format!("/in{number}"), FileOperation::READ, "main:4 load:12");
    }
    for operation in [FileOperation::READ, FileOperation::WRITE] {
        job = reads(job, "/odd", operation, "main:5 prepare:30");
    }
    let found = job.findings();
    let words = "They went to 21 files, such as /odd, mostly from load at app.c:12.";
    assert!(matches!(&found[..], [("small-io", _, message)] if message.ends_with(words)), "{found:?}");
}

#[test]
fn a_wait_names_its_file_and_line_and_is_not_told_twice() {
    let waiting = |operation, calls| {
        let job = working().spends(metric::BLOCKED_TIME, 1.0, "main:4 save:12 fsync");
        job.calls("/out", FileKind::FILE, operation, calls, &["main:4 save:12"])
    };
    let words = "5,000 syncs on /out (1.00 s), mostly from save at app.c:12";
    assert_only(waiting(FileOperation::SYNC, [5000, 0]), "blocked-on-io", words);
    assert_only(waiting(FileOperation::WRITE, [5000, 8]), "small-io", "5,000 writes");
}

#[test]
fn calls_that_wait_cost_their_time_in_the_kernel_too_and_calls_that_only_copy_cost_nothing() {
    let saving = |blocked: f64| {
        let job = working().spends(metric::CPU_TIME, 1.0 - blocked, "main:4 save:12 write");
        let job = job.spends(metric::BLOCKED_TIME, blocked, "main:4 save:12 write");
        job.calls("/out", FileKind::FILE, FileOperation::WRITE, [100, 1 << 20], &["main:4 save:12"])
    };
    assert_eq!(saving(0.01).findings(), []);
    assert_only(saving(0.2), "blocked-on-io", "100 writes of 1.00 MiB on /out");
}

#[test]
fn text_output_leaves_out_the_writing_and_names_the_file_that_is_written_beside_it() {
    let job = working()
        .spends(metric::CPU_TIME, 1.0, "main:4 dump:30 snprintf")
        .spends(metric::CPU_TIME, 0.2, "main:4 dump:31 fprintf write")
        .calls("/text", FileKind::FILE, FileOperation::WRITE, [256, 4096], &["main:4 dump:31 fprintf"])
        .calls("/binary", FileKind::FILE, FileOperation::WRITE, [9999, 4096], &["main:5 save:12"]);
    assert_only(
        job,
        "text-output",
        "mostly in dump at app.c:30. It seems to go to /text, which got 1.00 MiB",
    );
}
