//! Reading Chrome's JSON, against Perfetto's trace processor, and writing the three trace formats.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use std::process::Command;

use crate::measure::{at_most, figure, medians};
use crate::perfloom;

/// One operator as PyTorch logs it: with its call, its kernel and the flow between those.
pub fn operator(out: &mut impl Write, id: u64) -> io::Result<u64> {
    let time =
        |after: u64| format!("{}.{:03}", 1_695_835_542_481_129 + id * 50 + after, (id * 7 + after) % 1000);
    let (kind, host, device) = (id * 31 % 200, r#""pid": 4100, "tid": 4100"#, r#""pid": 0, "tid": 7"#);
    let (start, called, ran, length) = (time(0), time(5), time(20), 3 + id % 25);
    writeln!(
        out,
        r#"{{"ph": "X", "cat": "cpu_op", "name": "aten::operator_{kind}", {host}, "ts": {start}, "dur": 30.125, "args": {{"External id": {id}, "Sequence number": {id}, "Input Dims": [[2048, {kind}], []], "Input type": ["float", "Scalar"]}}}},
{{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", {host}, "ts": {called}, "dur": 8.5, "args": {{"External id": {id}, "cbid": 211, "correlation": {id}}}}},
{{"ph": "s", "id": {id}, {host}, "ts": {called}, "cat": "ac2g", "name": "ac2g"}},
{{"ph": "X", "cat": "kernel", "name": "void at::native::elementwise_kernel<128, {kind}, float>(int, float*)", {device}, "ts": {ran}, "dur": {length}.25, "args": {{"External id": {id}, "device": 0, "stream": 7, "correlation": {id}, "registers per thread": 32, "warps per SM": 37.925926, "grid": [{kind}, 1, 1], "block": [128, 1, 1]}}}},
{{"ph": "f", "id": {id}, {device}, "ts": {ran}, "cat": "ac2g", "name": "ac2g", "bp": "e"}},"#
    )
    .map(|()| 5)
}

/// Nested calls without arguments, children first, as viztracer logs them.
fn calls(out: &mut impl Write, id: u64) -> io::Result<u64> {
    for depth in (0..4).rev() {
        let (tid, start, length, line) =
            (id % 4 + 1, id * 20 + depth, 17 - 3 * depth, (id * 13 + depth) % 300);
        let name = format!("step_{line} (solver.py:{line})");
        writeln!(
            out,
            r#"{{"pid":1,"tid":{tid},"ts":{start}.125,"ph":"X","dur":{length}.5,"cat":"fee","name":"{name}"}},"#
        )?;
    }
    Ok(4)
}

pub type Shape = fn(&mut BufWriter<File>, u64) -> io::Result<u64>;

/// Returns the number of events.
pub fn generate(path: &Path, shape: Shape, bytes: u64) -> io::Result<f64> {
    let (mut out, mut events) = (BufWriter::new(File::create(path)?), 0);
    writeln!(out, r#"{{"traceEvents": ["#)?;
    for id in 1.. {
        events += shape(&mut out, id)?;
        if id % 1000 == 0 && out.stream_position()? >= bytes {
            break;
        }
    }
    writeln!(out, r#"{{"ph": "M", "name": "process_name", "pid": 1, "args": {{"name": "python"}}}}]}}"#)?;
    // Otherwise the writing to disk would compete with the first runs.
    out.into_inner()?.sync_all().map(|()| events as f64)
}

pub fn run() {
    let (root, scratch) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().expect("a scratch directory"));
    let (trace, tools) = (scratch.path().join("trace.json"), root.join("target/tools/python/bin"));
    let ours = |line: &str| {
        let mut command = perfloom(line);
        command.arg(&trace).current_dir(scratch.path());
        command
    };
    // `health` needs the whole model, and `names` only the times.
    let (whole, times) = ("table health", "table names");
    for (name, shape) in [("PyTorch's", operator as Shape), ("viztracer's", calls)] {
        let events = generate(&trace, shape, 100_000_000).expect("room for the trace");
        println!("100 MB of Chrome JSON in {name} style, {events} events");
        let small = if tools.join("viztracer").exists() {
            let mut judge = Command::new(root.join("tests/judges/perfetto-query"));
            judge
                .arg(&trace)
                .env("PATH", format!("{}:{}", tools.display(), std::env::var("PATH").unwrap_or_default()));
            let [judge, whole, times] = medians(5, [judge, ours(whole), ours(times)]);
            figure("perfetto-query", judge.seconds, "s");
            figure("perfetto-query, peak memory", judge.peak_mib, "MiB");
            for (what, cost) in [("the whole model", whole), ("times only", times)] {
                figure(what, cost.seconds, "s");
                at_most(what, cost.seconds / judge.seconds, "x its time", 0.1);
                at_most(
                    &format!("{what}, peak memory"),
                    cost.peak_mib / judge.peak_mib,
                    "x its memory",
                    0.333,
                );
            }
            whole
        } else {
            println!("  perfetto-query was not timed; scripts/test installs what it needs");
            medians(3, [ours(whole)])[0]
        };
        let formats = ["perfetto", "chrome", "rocpd"];
        let exports =
            medians(1, formats.map(|format| ours(&format!("export --format {format} -o {format}"))));
        for (format, cost) in formats.iter().zip(exports) {
            figure(&format!("export --format {format}"), cost.seconds, "s");
            figure(&format!("export --format {format}, peak memory"), cost.peak_mib, "MiB");
            std::fs::remove_file(scratch.path().join(format)).expect("the export exists");
        }

        let growth = generate(&trace, shape, 1_000_000_000).expect("room for the trace") / events;
        let [large] = medians(3, [ours(whole)]);
        figure("1 GB, the whole model", large.seconds, "s");
        at_most("time per event, 1 GB over 100 MB", large.seconds / small.seconds / growth, "x", 1.25);
        at_most("memory per event, 1 GB over 100 MB", large.peak_mib / small.peak_mib / growth, "x", 1.25);
    }
}
