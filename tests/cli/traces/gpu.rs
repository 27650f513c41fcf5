//! GPU runs and runs of several ranks, small enough to solve by hand.

use super::*;

#[test]
fn the_critical_path_goes_through_the_device_and_ranges_are_not_busy() {
    let expected = [
        " startup 0",
        "aten::to running 10000",
        "cudaMemcpyAsync running 20000",
        "Memcpy HtoD (Pinned -> Device) deferred 25000",
        "Memcpy HtoD (Pinned -> Device) copying 200000",
        "gemm ready 205000",
        "gemm running 705000",
        "relu ready 710000",
        "relu running 800000",
        "cudaDeviceSynchronize waiting 810000",
        "aten::item running 1000000",
    ];
    assert_eq!(lines("critical-path", &gpu_step(), "name state end_ns"), expected);
    // 175 + 500 + 90 of 1000 us. The range `forward` would make it 775.
    assert_eq!(lines("utilization", &gpu_step(), "group busy_percent"), ["Threads 100", "GPU 0 76.5"]);
    assert_eq!(lines("copies", &gpu_step(), "channel count bytes busy_ns"), ["stream 7 1 4194304 175000"]);
    assert_eq!(lines("causes", &gpu_step(), "kind").iter().filter(|kind| *kind == "launch").count(), 3);
}

#[test]
fn a_launch_is_found_by_its_flow_alone() {
    let folder = Folder::new();
    let trace = r#"[{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":0,"dur":4},
        {"ph":"s","cat":"ac2g","name":"ac2g","id":1,"pid":9,"tid":9,"ts":0},
        {"ph":"X","cat":"kernel","name":"k","pid":0,"tid":"stream 7","ts":6,"dur":4},
        {"ph":"f","cat":"ac2g","name":"ac2g","id":1,"bp":"e","pid":0,"tid":"stream 7","ts":6}]"#;
    assert_eq!(
        lines("causes", &folder.file("t", trace), "kind cause_name time_ns"),
        ["launch cudaLaunchKernel 4000"]
    );
}

#[test]
fn the_critical_path_goes_through_a_backward_pass_on_another_thread() {
    let folder = Folder::new();
    let slice = |name: &str, tid, start, length| {
        format!(r#"{{"ph":"X","name":"{name}","pid":1,"tid":{tid},"ts":{start},"dur":{length}}}"#)
    };
    let step = |name| format!("autograd::engine::evaluate_function: {name}");
    let events = [
        slice("loss", 1, 0, 10),
        slice(&step("B"), 2, 11, 20),
        slice(&step("A"), 2, 31, 20),
        slice("update", 1, 53, 7),
    ];
    let mut running = table("critical-path", &folder.file("t", format!("[{}]", events.join(","))));
    running.retain(|row| row.text("state") == "running");
    assert_eq!(
        running.iter().map(|row| row.text("name")).collect::<Vec<_>>(),
        ["loss", &step("B"), &step("A"), "update"]
    );
}

fn rank(rank: u32, name: &str, (start, end): (u32, u32), (phase, time): (&str, u32)) -> String {
    let place = format!(r#""pid":{},"tid":1"#, rank + 10);
    format!(
        r#"{{"ph":"M","name":"process_name",{place},"args":{{"name":"rank {rank}"}}}},
        {{"ph":"X","name":"{name}",{place},"ts":{start},"dur":{}}},
        {{"ph":"{phase}","name":"message","id":"0x5","bp":"e",{place},"ts":{time}}}"#,
        end - start
    )
}

#[test]
fn a_flow_between_ranks_is_a_message_in_one_file_or_in_two() {
    let (together, apart) = (Folder::new(), Folder::new());
    let (sender, receiver) = (rank(0, "send", (0, 30), ("s", 30)), rank(1, "receive", (5, 50), ("f", 42)));
    together.file("both", format!("[{sender},{receiver}]"));
    apart.file("a", format!("[{sender}]"));
    apart.file("b", format!("[{receiver}]"));
    for run in [together.path(), apart.path()] {
        assert_eq!(lines("messages", run, "from_rank to_rank count max_latency_ns"), ["0 1 1 12000"]);
        assert_eq!(lines("clocks", run, "rank"), ["0", "1"]);
        let path = lines("critical-path --no-align", run, "name state end_ns");
        assert_eq!(path[1..], ["send running 30000", "receive waiting 50000"]);
        assert!(losses(run).is_empty());
    }
}

#[test]
fn sampled_frames_are_call_paths_and_no_part_of_the_busy_time() {
    let path = project("tests/data/traces/made-rocprof-sys-style.db");
    // Each thread has stacks for 40 ms.
    assert!(
        table("threads", &path).iter().map(|row| row.float("total")).all(|total| (total - 0.04).abs() < 1e-9)
    );
    assert_eq!(lines("threads", &path, "name"), ["Thread 0", "Thread 1"]);
    let tracks = table("tracks", &path);
    for span in table("spans", &path) {
        let is_counted = !tracks[span.int("track") as usize].text("group").is_empty();
        assert_eq!(is_counted, span.text("category") != "timer_sampling");
    }
}
