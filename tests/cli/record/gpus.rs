//! GPUs in `record`: NVIDIA's through a library made against the real header, and AMD's through a made-up sysfs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::programs::{Scratch, build};
use crate::readers::samples::saved;
use crate::support::*;

const MIB: i64 = 1 << 20;

/// The directory of the library.
static NVML: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let script = "import importlib.metadata as m; print(next(f for f in m.files('nvidia-nvml-dev') if f.name == 'nvml.h').locate().parent)";
    let headers = Outcome::of(Command::new(python()?).args(["-c", script])).ok().stdout;
    let flags = ["-shared", "-fPIC", "-isystem", headers.trim()].map(Into::into);
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("nvml");
    fs::create_dir_all(&directory).unwrap();
    fs::rename(build("cc", "tests/programs/fake_nvml.c", &flags), directory.join("libnvidia-ml.so.1"))
        .unwrap();
    Some(directory)
});

/// What a job's script can call. `use` opens the driver, and puts the shell's pid wherever `gpus` has a 1. `looks N`
/// waits until the GPUs have been looked at N times more.
const FUNCTIONS: &str = r#"
    use() { exec 7<dev/nvidiactl; sed "s/ 1 / ${1:-$$} /" busy >next; mv next gpus; }
    looks() { end=$(($(wc -c <looks) + $1)); while [ $(wc -c <looks) -lt $end ]; do sleep 0.05; done; }
"#;

/// A host whose GPUs are as `busy` says once the job calls `use`, and until then have none of the job's processes.
fn nvidia_host(busy: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let idle = |line: &&str| match line.split(' ').collect::<Vec<_>>()[..] {
        [kind, uuid, _, _, "1", _] => format!("{kind} {uuid} 0 0 0 0"),
        _ => line.to_string(),
    };
    let idle = Vec::from_iter(busy.iter().map(idle));
    for (name, text) in [("busy", busy.join("\n")), ("gpus", idle.join("\n")), ("looks", String::new())] {
        saved(scratch.directory.path(), name, text);
    }
    saved(&scratch.path("dev"), "nvidiactl", "");
    scratch
}

/// `variables` are `NAME=VALUE` with spaces between them. `wrapper` is a command to put in front.
fn record_within(wrapper: &str, scratch: &Scratch, variables: &str, script: &str) -> Outcome {
    let (here, mut record) = (scratch.directory.path(), isolated("env"));
    record.args(variables.split_whitespace()).args(wrapper.split_whitespace());
    record.args([
        PERFLOOM,
        "record",
        "-q",
        "--force",
        "-o",
        "out",
        "--",
        "sh",
        "-c",
        &format!("{FUNCTIONS}{script}"),
    ]);
    record.current_dir(here).env("PERFLOOM_GPU_ROOT", here).env("FAKE_NVML", here);
    Outcome::of(record.envs(NVML.iter().map(|directory| ("LD_LIBRARY_PATH", directory))))
}

/// The table `gpus` of the script.
#[track_caller]
fn record(scratch: &Scratch, variables: &str, script: &str) -> Vec<Row> {
    record_within("", scratch, variables, script).ok();
    table("gpus", &scratch.recording)
}

fn uuids(gpus: &[Row]) -> Vec<&str> {
    gpus.iter().map(|gpu| gpu.text("uuid")).collect()
}

fn messages(recording: &Path, rule: &str) -> String {
    let findings = table("findings", recording);
    findings.iter().filter(|row| row.text("rule") == rule).map(|row| row.text("message")).collect()
}

/// The highest value of each GPU's counter.
fn peaks(recording: &Path, counter: &str) -> Vec<f64> {
    let points = table("counters", recording);
    let peak = |gpu: &Row| {
        let own =
            points.iter().filter(|row| row.text("track") == gpu.text("track") && row.text("name") == counter);
        own.map(|row| row.float("value")).fold(0.0, f64::max)
    };
    table("gpus", recording).iter().map(peak).collect()
}

const ONE_OF_FOUR: [&str; 4] =
    ["gpu GPU-a 0 0 0 0", "gpu GPU-b 95 850 1 600", "gpu GPU-c 0 0 0 0", "gpu GPU-d 0 0 0 0"];

#[test]
fn a_job_that_is_given_four_and_uses_one_is_told_so() {
    let Some(_) = *NVML else { return };
    // The host has five. Slurm's numbers are the host's, and CUDA's count only those that the job may use.
    let scratch = nvidia_host(&[&["denied GPU-x 100 900 0 0"][..], &ONE_OF_FOUR].concat());
    let variables =
        "SLURM_JOB_ID=1 SLURM_JOB_END_TIME=4000000000 SLURM_JOB_GPUS=1,2,3,4 CUDA_VISIBLE_DEVICES=0,1,2,3";
    let gpus = record(&scratch, variables, "use; looks 20");
    assert_eq!(uuids(&gpus), ["GPU-a", "GPU-b", "GPU-c", "GPU-d"]);
    let used = &gpus[1];
    assert_eq!((used.int("rank"), used.int("gpu"), used.text("name")), (0, 1, "Made-up H1"));
    assert_eq!([used.int("peak_memory_bytes"), used.int("memory_bytes")], [600 * MIB, 900 * MIB]);
    assert!(
        (used.float("mean_power_watts") - 250.5).abs() < 1e-6 && used.float("busy_percent") > 50.0,
        "{used:?}"
    );
    assert_eq!(peaks(&scratch.recording, "gpu_busy"), [0.0, 95.0, 0.0, 0.0]);
    assert!(messages(&scratch.recording, "idle-gpu").contains("was given 4 GPUs and used 1"));
    assert!(
        messages(&scratch.recording, "memory-near-limit").contains("GPU 1 (Made-up H1) reached 850 MiB, 94%")
    );
    assert!(run("report", &[&scratch.recording]).ok().stdout.contains("1 of 4 used"));
    assert!(
        table("processes", &scratch.recording).iter().all(|row| !row.text("command").contains("gpu-monitor"))
    );
}

#[test]
fn without_a_scheduler_the_gpus_are_those_that_the_job_uses_or_picks() {
    let Some(_) = *NVML else { return };
    // Another user keeps the last one busy and full.
    let host = || nvidia_host(&[&ONE_OF_FOUR[..3], &["gpu GPU-d 100 900 4999999 900"]].concat());
    assert_eq!(uuids(&record(&host(), "", "use; looks 3")), ["GPU-b"]);

    let scratch = host();
    let script = "use $$; looks 3";
    let set_inside = format!("CUDA_VISIBLE_DEVICES=GPU-b,3 exec sh -c '{FUNCTIONS}{script}'");
    assert_eq!(uuids(&record(&scratch, "", &set_inside)), ["GPU-b", "GPU-d"]);
    assert_eq!(peaks(&scratch.recording, "gpu_busy"), [95.0, 0.0]);
    assert_eq!(peaks(&scratch.recording, "gpu_memory_in_use")[1], 0.0);
}

#[test]
fn a_job_that_uses_no_gpu_and_was_granted_none_has_none() {
    let Some(_) = *NVML else { return };
    let scratch = nvidia_host(&["gpu GPU-a 0 0 0 0", "gpu GPU-b 100 900 4999999 900"]);
    // It opens the driver, as a library does that only asks whether there is a GPU.
    assert_eq!(record(&scratch, "CUDA_VISIBLE_DEVICES=0,1", "sleep 0.5; exec 7<dev/nvidiactl; looks 4"), []);
    assert_eq!(
        messages(&scratch.recording, "idle-gpu") + &messages(&scratch.recording, "memory-near-limit"),
        ""
    );
}

#[test]
fn without_a_driver_or_if_turned_off_nothing_is_started_or_loaded() {
    let Some(_) = *NVML else { return };
    let scratch = nvidia_host(&ONE_OF_FOUR);
    // The recorder's other children are the job and the witness. A helper that has only just started has no name yet.
    let helpers = |variables: &str| {
        let script = "cat /proc/$PPID/task/$PPID/children";
        let variables = format!("PBS_JOBID=1 CUDA_VISIBLE_DEVICES=0 {variables}");
        record_within("", &scratch, &variables, script).ok().stdout.split_whitespace().count() - 2
    };
    assert_eq!([helpers("PERFLOOM_USE_GPUS=off"), helpers("PERFLOOM_GPU_ROOT=dev")], [0, 0]);
    assert!(!scratch.path("loaded").exists());
    assert_eq!(helpers(""), 1);
}

#[test]
fn parts_of_a_gpu_have_memory_and_no_busy_time() {
    let Some(_) = *NVML else { return };
    let devices = ["cut GPU-a 0 0 0 0", "part MIG-p 0 0 0 0", "part MIG-q 0 300 1 280", "part MIG-r 0 0 0 0"];
    let gpus = record(
        &nvidia_host(&devices),
        "PBS_JOBID=1 CUDA_VISIBLE_DEVICES=MIG-q,MIG-GPU-a/3/0",
        "use; looks 3",
    );
    assert_eq!(uuids(&gpus), ["MIG-q", "MIG-r"]);
    let cells = ["name", "busy_percent", "mean_power_watts"].map(|column| gpus[0].text(column));
    assert_eq!((cells, gpus[0].int("peak_memory_bytes")), (["Made-up H1 MIG 1g", "", ""], 280 * MIB));
}

#[test]
fn in_a_container_the_gpu_that_gains_a_process_is_the_jobs() {
    let container = "unshare --user --map-root-user --pid --fork --mount-proc";
    if NVML.is_none()
        || !is_allowed(isolated("env").args(container.split(' ')).arg("true"), "a PID namespace")
    {
        return;
    }
    let scratch =
        nvidia_host(&["gpu GPU-a 100 900 4999999 900", "gpu GPU-b 95 850 1 600", "gpu GPU-c 0 0 0 0"]);
    // The driver is open for a whole look before the GPU has the process, as its start takes a while.
    record_within(container, &scratch, "", "looks 2; exec 7<dev/nvidiactl; looks 2; use 4999998; looks 3")
        .ok();
    let gpus = table("gpus", &scratch.recording);
    assert_eq!((uuids(&gpus), gpus[0].int("peak_memory_bytes")), (vec!["GPU-b"], 850 * MIB));
}

#[test]
fn a_driver_that_hangs_crashes_or_refuses_costs_only_its_own_figures() {
    let Some(_) = *NVML else { return };
    let hang =
        "until [ -s hung ]; do sleep 0.05; done; until grep -qa 'no answe[r]' out/*; do sleep 0.1; done";
    let faults = [
        ("hang-loading", hang, "no answer"),
        ("hang", hang, "no answer"),
        ("crash", "until grep -qa 'has die[d]' out/*; do sleep 0.1; done", "has died"),
        ("refuse", "until grep -qa 'status 1[8]' out/*; do sleep 0.1; done", "status 18"),
    ];
    std::thread::scope(|scope| {
        for (fault, script, words) in faults {
            scope.spawn(move || {
                // The recording holds command lines too, which the brackets keep `grep` from finding.
                let scratch = nvidia_host(&ONE_OF_FOUR);
                saved(scratch.directory.path(), "wait", script);
                let variables = format!("PBS_JOBID=1 CUDA_VISIBLE_DEVICES=1 FAKE_NVML_FAULT={fault}");
                assert_eq!(record_within("", &scratch, &variables, "use; . ./wait; exit 7").code, Some(7));
                let losses = table("health", &scratch.recording);
                let told =
                    |row: &Row| row.text("kind") == "unread_gpus" && row.text("description").contains(words);
                assert!(losses.iter().any(told), "{fault}: {losses:?}");
                assert_eq!(table("jobs", &scratch.recording)[0].int("exit_code"), 7);
                if let Ok(pid) = fs::read_to_string(scratch.path("hung")) {
                    wait_for(|| fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty());
                }
            });
        }
    });
}

#[test]
fn amd_gpus_are_read_from_sysfs() {
    let scratch = Scratch::new();
    let put = |path: &str, text: String| {
        let (directory, name) = path.rsplit_once('/').unwrap();
        saved(&scratch.path(directory), name, text + "\n");
    };
    put("dev/kfd", String::new());
    put("sys/class/kfd/kfd/topology/nodes/0/gpu_id", "0".into());
    // The nodes are in the order of their numbers. The container lacks the device file of the second.
    for (node, minor, busy) in [(2, 128, 0), (3, 129, 100), (9, 130, 80), (10, 131, 0)] {
        let (topology, device) = (
            format!("sys/class/kfd/kfd/topology/nodes/{node}"),
            format!("sys/class/drm/renderD{minor}/device"),
        );
        put(&format!("{topology}/gpu_id"), format!("{node}00"));
        let properties = format!(
            "simd_count 440\ngfx_target_version 90010\ndrm_render_minor {minor}\nunique_id {}",
            0xab00 + node
        );
        put(&format!("{topology}/properties"), properties);
        put(&format!("{device}/gpu_busy_percent"), busy.to_string());
        put(&format!("{device}/mem_info_vram_used"), (10 * MIB * busy).to_string());
        put(&format!("{device}/mem_info_vram_total"), (2000 * MIB).to_string());
        put(
            &format!("{device}/hwmon/hwmon4/power1_{}", if node == 9 { "input" } else { "average" }),
            "91000000".into(),
        );
        if node != 3 {
            put(&format!("dev/dri/renderD{minor}"), String::new());
        }
    }
    put("sys/class/drm/renderD130/device/product_name", "Instinct MI0".into());
    saved(scratch.directory.path(), "wait", "until grep -qa 'MI[0]' out/*; do sleep 0.1; done; sleep 1.5");
    let script = "own=sys/class/kfd/kfd/proc/$$; mkdir -p $own; echo 0 >$own/vram_200; echo 5000 >$own/vram_900; exec 7<dev/kfd; . ./wait";
    let gpus = record(&scratch, "ROCR_VISIBLE_DEVICES=1,GPU-000000000000ab0a", script);
    assert_eq!(uuids(&gpus), ["GPU-000000000000ab09", "GPU-000000000000ab0a"]);
    assert_eq!([gpus[0].text("name"), gpus[1].text("name")], ["Instinct MI0", "AMD gfx90a"]);
    assert_eq!(
        ["gpu", "peak_memory_bytes", "memory_bytes"].map(|column| gpus[0].int(column)),
        [1, 5000, 2000 * MIB]
    );
    let peaks = ["gpu_busy", "gpu_power", "gpu_memory_in_use"].map(|name| peaks(&scratch.recording, name)[0]);
    assert_eq!(peaks, [80.0, 91.0, 800.0 * MIB as f64]);
}
