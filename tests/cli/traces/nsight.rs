//! Nsight Systems' exports: real ones against SQLite's sums, and a made-up one that can be solved by hand.

use rusqlite::Connection;

use super::*;
use crate::readers::samples;

fn changed(folder: &Folder, name: &str, statements: &str) -> PathBuf {
    let path = folder.path().join(name);
    fs::rename(samples::nsight(folder.path()), &path).unwrap();
    Connection::open(&path).unwrap().execute_batch(statements).unwrap();
    path
}

#[test]
fn real_exports_give_the_figures_that_sqlite_counts() {
    let cases = [
        ("h100_2gpu_1s", [3_442, 44_829_522, 904, 110_318_980_178]),
        ("mfu_2gpu_before", [4_010, 535_200_650, 1_020, 8_046_134_544]),
        ("mfu_2gpu_after", [3_587, 488_835_406, 904, 7_195_376_896]),
    ];
    for (name, expected) in cases {
        let Some(path) = corpus(&format!("nsys/{name}.sqlite")) else { return };
        let profile = crate::readers::load(&path).unwrap();
        let of_category = |category: &'static str| {
            let profile = &profile;
            profile.spans.ids().filter(move |&span| {
                &profile.strings[profile.labels.category[profile.spans.label[span]]] == category
            })
        };
        let time: i64 =
            of_category("kernel").map(|span| profile.spans.end[span] - profile.spans.start[span]).sum();
        let bytes: u64 = of_category("gpu_memcpy").map(|span| profile.size_of(span).unwrap()).sum();
        let found = [
            of_category("kernel").count() as u64,
            time as u64,
            of_category("gpu_memcpy").count() as u64,
            bytes,
        ];
        assert_eq!((found, profile.ranks().len(), profile.health.len()), (expected, 2, 0), "{name}");
    }
}

#[test]
fn the_diff_of_a_real_pair_names_the_kernel_that_became_shorter() {
    let Some(folder) = corpus("nsys") else { return };
    let [before, after] = ["before", "after"].map(|side| folder.join(format!("mfu_2gpu_{side}.sqlite")));
    // Each launch takes as long as before, and the second file's window has fewer of them.
    let text = run("diff", &[&before, &after]).ok().stdout;
    assert!(text.contains("faster   flash_fwd_kernel (68 to 60 calls)"), "{text}");
    let total = |path: &Path| {
        table("names", path)
            .iter()
            .find(|row| row.text("name") == "flash_fwd_kernel")
            .unwrap()
            .int("total_ns")
    };
    // The manual of the tool that the files come with gives 31.56 ms.
    assert_eq!((total(&before) - total(&after) + 5_000) / 10_000, 3156);
}

const WITHOUT_MPI: &str = "DROP TABLE MPI_RANKS; DROP TABLE MPI_P2P_EVENTS; DROP TABLE MPI_START_WAIT_EVENTS;
    DROP TABLE MPI_COLLECTIVES_EVENTS;";

#[test]
fn the_critical_path_follows_launches_events_and_the_awaited_stream() {
    let folder = Folder::new();
    let path = changed(&folder, "cuda", WITHOUT_MPI);
    let expected = [
        "cudaLaunchKernel running 100",
        "solve running 6000",
        "reduce running 8000",
        "cudaStreamSynchronize waiting 8100",
        "step running 9000",
    ];
    assert_eq!(lines("critical-path", &path, "name state end_ns")[1..], expected);
    assert_eq!(summary(&path).int("ranks"), 2);
    assert_eq!(lines("copies", &path, "count bytes busy_ns"), ["1 4096 500"]);
    assert_eq!(lines("marks", &path, "name time_ns meta"), ["ready 500 payload=4"]);
    // Half of the 5,900 ns of `solve` go, if no other kernel takes its place on the path.
    let path = changed(
        &folder,
        "alone",
        &format!("{WITHOUT_MPI} DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE streamId = 9"),
    );
    let prediction = run("whatif --speedup solve=2 --format csv", &[&path]).ok().stdout;
    assert_eq!(rows(&prediction, b',')[0].int("predicted_ns"), 9000 - 2950);
}

#[test]
fn messages_are_paired_in_one_file_or_in_a_file_for_each_rank() {
    let (together, apart) = (Folder::new(), Folder::new());
    changed(&together, "both", "");
    for pid in [100, 200] {
        let of_threads = [
            "NVTX_EVENTS",
            "CUPTI_ACTIVITY_KIND_RUNTIME",
            "MPI_RANKS",
            "MPI_P2P_EVENTS",
            "MPI_START_WAIT_EVENTS",
            "MPI_COLLECTIVES_EVENTS",
        ];
        let of_devices = ["CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_MEMCPY"];
        let tables = of_threads
            .map(|table| (table, "globalTid"))
            .into_iter()
            .chain(of_devices.map(|table| (table, "globalPid")));
        let others =
            tables.map(|(table, id)| format!("DELETE FROM {table} WHERE ({id} >> 24) & 0xffffff != {pid};"));
        changed(&apart, &pid.to_string(), &others.collect::<String>());
    }
    for run in [together.path(), apart.path()] {
        assert_eq!(lines("messages", run, "from_rank to_rank count bytes"), ["1 0 2 88"]);
        let calls = lines("mpi-calls", run, "rank call count wait_ns");
        // The wait begins at 2,200 ns, and the last of its two messages is sent at 10,100.
        assert!(calls.contains(&"0 MPI_Waitall 1 7900".to_owned()), "{calls:?}");
        assert!(calls.contains(&"1 MPI_Allreduce 1 100".to_owned()), "{calls:?}");
        assert!(losses(run).is_empty());
    }
}

#[test]
fn nothing_of_the_environment_reaches_the_profile() {
    use perfloom_team::Portable;
    let folder = Folder::new();
    let bytes = crate::readers::load(&samples::nsight(folder.path())).unwrap().to_bytes();
    let has = |text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    assert!(has("solve<float>") && !has("hunter2"));
}

#[test]
fn versions_and_losses_are_those_that_the_file_states() {
    let folder = Folder::new();
    let older =
        "ALTER TABLE META_DATA_EXPORT RENAME TO EXPORT_META_DATA; UPDATE EXPORT_META_DATA SET value =";
    assert_eq!(summary(&changed(&folder, "2023", &format!("{older} '3.1.9'"))).int("ranks"), 2);
    run("report", &[&changed(&folder, "later", &format!("{older} '4.0.0'"))])
        .fails_with(1, &["version 4.0.0"]);
    let dropped = "CREATE TABLE DIAGNOSTIC_EVENT (text);
        INSERT INTO DIAGNOSTIC_EVENT VALUES ('Profiling has started.'), ('Some CUDA events were dropped.')";
    assert_eq!(losses(&changed(&folder, "dropped", dropped)), ["lost_events 1"]);
}

#[test]
fn a_report_is_refused_with_the_command_that_exports_it() {
    let folder = Folder::new();
    let report =
        folder.file("report.nsys-rep", "NVIDIA Tegra Profiler Report 2026@2@1@210v0.\n\x0bLocal (CLI)");
    for input in [&report, folder.path()] {
        run("report", &[&input]).fails_with(1, &["report.nsys-rep", "nsys export --type sqlite"]);
    }
    samples::nsight(folder.path());
    assert!(losses(folder.path()).is_empty());
    fs::copy(&report, folder.path().join("other.nsys-rep")).unwrap();
    assert_eq!(losses(folder.path()), ["unreadable_file 1"]);
}
