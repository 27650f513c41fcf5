//! The viewer on generated stores: how its costs grow from 1 to 10 million spans, and panning with
//! 4,096 tracks.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use perfloom_model::*;

use crate::measure::{at_most, figure, median};
use crate::perfloom;

const ROUNDS: usize = 5;

/// Each thread runs steps of ten spans, three deep, whose lengths are scattered.
fn generate(directory: &Path, threads: u32, spans: u32) -> PathBuf {
    let mut builder = Builder::new("generated");
    let labels: Vec<LabelId> =
        (0..40).map(|name| builder.label(&format!("phase {name}"), "span", Role::WORK)).collect();
    let clock = builder.clock(Rank(0));
    let (mut seed, process) = (1u64, builder.process(None, "generated", clock));
    let mut random = move |below: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % below
    };
    for thread in 0..threads {
        let (track, mut now) =
            (builder.track(process, TrackKind::THREAD, &format!("thread {thread}"), "Threads"), 0);
        for _ in 0..spans / threads / 10 {
            let step = builder.span(track, labels[0], Logged(now), Logged(now));
            for _ in 0..3 {
                let phase = builder.span(track, labels[1 + random(9)], Logged(now), Logged(now));
                builder.set_parent(phase, step);
                for _ in 0..2 {
                    let start = now + random(2_000) as Nanos;
                    now = start + random(50_000) as Nanos;
                    let leaf = builder.span(track, labels[10 + random(30)], Logged(start), Logged(now));
                    builder.set_parent(leaf, phase);
                }
                builder.spans.end[phase.index()] = Logged(now);
            }
            builder.spans.end[step.index()] = Logged(now);
            now += random(40_000) as Nanos;
        }
    }
    let store = directory.join(format!("{threads}-{spans}.loom"));
    std::fs::create_dir(&store)
        .and_then(|()| store::write(&builder.finish().unwrap(), &[], &store))
        .expect("the store is written");
    store
}

struct Server {
    child: Child,
    url: String,
    start_ms: f64,
}

impl Server {
    fn start(store: &Path) -> Self {
        let started = Instant::now();
        let child =
            perfloom("serve --port 0").arg(store).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = child.expect("the server starts");
        let first_line = child.stdout.take().and_then(|out| BufReader::new(out).lines().next()?.ok());
        Self { child, url: first_line.expect("an address"), start_ms: started.elapsed().as_secs_f64() * 1e3 }
    }

    /// What it holds itself, without the pages of the store, which the kernel may drop at any time.
    fn own_mib(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).expect("it runs");
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse::<f64>().ok());
        kib.expect("the kernel says") / 1024.0
    }

    /// Of the tiles of the first lanes at every zoom, around three times. Each is the median of its rounds.
    fn slowest_tile_ms(&self) -> f64 {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let ask = |question: &str| {
            let response = agent.get(format!("{}api/{question}", self.url)).call();
            response.and_then(|mut response| response.body_mut().read_to_vec()).expect("an answer")
        };
        let scene: serde_json::Value = serde_json::from_slice(&ask("scene")).expect("a scene");
        let [root, duration] = ["rootShift", "duration"].map(|key| scene[key].as_u64().expect("a number"));
        let mut slowest = 0f64;
        for (lane, shift) in (1..4).flat_map(|lane| (0..=root).map(move |shift| (lane, shift))) {
            for time in [duration / 7, duration / 2, duration / 10 * 9] {
                slowest = slowest.max(median_round(|| {
                    let started = Instant::now();
                    ask(&format!("tiles?keys={lane}.0.{shift}.{}", time >> shift >> 8));
                    started.elapsed().as_secs_f64() * 1e3
                }));
            }
        }
        slowest
    }

    /// The figures that `viewer/bench/browser.mjs` prints, if its tools are installed.
    fn in_browser(&self, task: &str) -> Option<Vec<f64>> {
        let viewer = Path::new(env!("CARGO_MANIFEST_DIR")).join("viewer");
        let output = Command::new("node")
            .arg(viewer.join("bench/browser.mjs"))
            .args([task, &self.url])
            .output()
            .ok()?;
        let text = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
        text.split_whitespace().map(|number| number.parse().ok()).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn median_round(mut measure: impl FnMut() -> f64) -> f64 {
    median((0..ROUNDS).map(|_| measure()).collect())
}

/// `None` if the browser's tools are not installed.
pub fn launch_to_paint_ms(store: &Path) -> Option<f64> {
    let server = Server::start(store);
    Some(server.start_ms + server.in_browser("overview")?[0])
}

pub fn run() {
    let scratch = tempfile::tempdir().expect("a scratch directory");
    let [small, large] = [1_000_000, 10_000_000].map(|spans| {
        let store = generate(scratch.path(), 16, spans);
        let (start_ms, server) = (median_round(|| Server::start(&store).start_ms), Server::start(&store));
        let (tile_ms, paint_ms) =
            (server.slowest_tile_ms(), server.in_browser("paint").map(|figures| figures[0]));
        let figures = [
            ("launch to address", Some(start_ms), "ms", false),
            ("first paint, from opening the address", paint_ms, "ms", true),
            ("first paint, from launch", paint_ms.map(|paint_ms| paint_ms + start_ms), "ms", true),
            ("slowest tile", Some(tile_ms), "ms", true),
            ("the server's own memory", Some(server.own_mib()), "MiB", true),
        ];
        println!("a store of {spans} spans on 16 threads");
        figures
            .iter()
            .for_each(|(what, value, unit, _)| value.iter().for_each(|&value| figure(what, value, unit)));
        figures
    });
    println!("10 million over 1 million spans");
    for ((what, small, _, has_target), (_, large, ..)) in small.into_iter().zip(large) {
        match small.zip(large) {
            Some((small, large)) if has_target => at_most(what, large / small, "x", 2.0),
            Some((small, large)) => figure(what, large / small, "x"),
            None => println!("  {what}: not measured; scripts/test installs the browser's tools"),
        }
    }

    let [few, many] = [16, 4096]
        .map(|threads| Server::start(&generate(scratch.path(), threads, threads * 2000)).in_browser("pan"));
    if let Some((few, many)) = few.zip(many) {
        println!("panning and scrolling, with 2,000 spans a track");
        for (tracks, figures) in [("16", few), ("4,096", many)] {
            figure(&format!("{tracks} tracks: from frame to frame, median"), figures[0], "ms");
            at_most(
                &format!("{tracks} tracks: from frame to frame, 95th percentile"),
                figures[1],
                "ms",
                34.0,
            );
        }
    }
}
