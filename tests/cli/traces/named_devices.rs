//! GPUs in the traces of tools other than PyTorch on CUDA. Each sample has the shape that its tool writes.

use super::*;

fn process(pid: &str, name: &str) -> String {
    format!(r#"{{"ph":"M","name":"process_name","pid":{pid},"args":{{"name":"{name}"}}}}"#)
}

fn thread(pid: &str, tid: &str, name: &str) -> String {
    format!(r#"{{"ph":"M","name":"thread_name","pid":{pid},"tid":{tid},"args":{{"name":"{name}"}}}}"#)
}

/// `more` has any further members, each with a comma in front.
fn slice(name: &str, (pid, tid): (&str, &str), (start, length): (u32, u32), more: &str) -> String {
    format!(r#"{{"ph":"X","name":"{name}","pid":{pid},"tid":{tid},"ts":"{start}","dur":"{length}"{more}}}"#)
}

fn flow(phase: &str, (pid, tid): (&str, &str), time: u32) -> String {
    format!(r#"{{"ph":"{phase}","bp":"e","cat":"c","name":"n","id":1,"pid":{pid},"tid":{tid},"ts":{time}}}"#)
}

/// In each sample the host works for 100 us, and launches a kernel `gemm` of 30 us and a copy of 10.
#[track_caller]
fn assert_has_device(events: &[String], device: &str, launcher: &str) {
    let folder = Folder::new();
    let path = folder.file("trace.json", format!("[{}]", events.join(",")));
    let mut streams = table("tracks", &path);
    streams.retain(|track| track.text("kind") == "gpu-stream");
    assert!(streams.iter().all(|stream| stream.text("group") == device), "{streams:?}");
    let is_on_stream = |span: &&Row| streams.iter().any(|stream| stream.int("track") == span.int("track"));
    assert_eq!(table("spans", &path).iter().filter(is_on_stream).map(length).sum::<i64>(), 40_000);
    assert_eq!(lines("copies", &path, "count busy_ns"), ["1 10000"]);
    assert_eq!(lines("causes", &path, "kind cause_name")[0], format!("launch {launcher}"));
    assert!(lines("findings", &path, "rule").contains(&"idle-gpu".to_owned()));
    assert!(losses(&path).is_empty());
}

#[test]
fn tensorflow_and_jax() {
    let id = r#","args":{"correlation_id":"4"}"#;
    let events = [
        process("1", "/device:GPU:2"),
        thread("1", "13", "Stream #13(Compute)"),
        thread("1", "14", "Stream #14(MemcpyH2D)"),
        thread("1", "99", "XLA Modules"),
        process("701", "/host:CPU"),
        slice("train", ("701", "5"), (1, 100), ""),
        slice("gemm", ("701", "5"), (10, 5), id),
        slice("gemm", ("1", "13"), (20, 30), id),
        slice("MemcpyH2D", ("1", "14"), (60, 10), ""),
        slice("jit_step", ("1", "99"), (20, 70), ""),
    ];
    assert_has_device(&events, "GPU 2", "gemm");
}

#[test]
fn rocprof() {
    let events = [
        process("2", "CPU HIP API"),
        process("1", "COPY"),
        process("8", "GPU2"),
        slice("main", ("2", "5"), (1, 100), ""),
        slice("hipLaunchKernel", ("2", "5"), (10, 5), ""),
        slice("gemm", ("8", "0"), (20, 30), ""),
        slice("CopyHostToDevice", ("1", "0"), (60, 10), ""),
        flow("s", ("2", "5"), 12),
        flow("t", ("8", "0"), 20),
    ];
    assert_has_device(&events, "GPU 2", "hipLaunchKernel");
}

#[test]
fn rpd() {
    let (host, queue) = ((r#""77""#, r#""77""#), (r#""2""#, r#""0""#));
    let events = [
        process(queue.0, "GPU2"),
        slice("main", host, (1, 100), ""),
        slice("hipLaunchKernel", host, (10, 5), ""),
        slice("gemm", queue, (20, 30), r#","args":{"desc":"KernelExecution"}"#),
        slice("CopyHostToDevice", queue, (60, 10), r#","args":{"desc":"CopyHostToDevice"}"#),
        slice("main", queue, (19, 52), r#","args":{"desc":"UserMarker frame: 2 ops"}"#),
        flow("s", host, 12),
        flow("f", queue, 20),
    ];
    assert_has_device(&events, "GPU 2", "hipLaunchKernel");
}

#[test]
fn pytorch_on_xpu_and_mtia() {
    let cases = [
        ("xpu_runtime", "urEnqueueKernelLaunch", "kernel", ("gpu_memcpy", "Memcpy M2D")),
        ("mtia_runtime", "runFunction", "mtia_ccp_events", ("mtia_ccp_events", "dma_request")),
    ];
    for (runtime, launch, kernel, (copy_category, copy)) in cases {
        let of = |category: &str, id: u32| format!(r#","cat":"{category}","args":{{"correlation":{id}}}"#);
        let events = [
            slice("main", ("77", "77"), (1, 100), ""),
            slice(launch, ("77", "77"), (10, 5), &of(runtime, 1)),
            slice("gemm", ("2", "7"), (20, 30), &of(kernel, 1)),
            slice(copy, ("2", "7"), (60, 10), &of(copy_category, 2)),
        ];
        assert_has_device(&events, "GPU 2", launch);
    }
}
