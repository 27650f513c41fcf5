//! A small input of each format, made without the corpus. Each is put into the directory given.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use perfloom_recording_codec::host::Identity;
use perfloom_recording_codec::{Record, chunk, file_header, gpu, naming, stack, stop};

use crate::hpctoolkit::generated::gpu_samples;
use crate::hpctoolkit::hpcprof;
use crate::hpctoolkit::writer::{MAIN, TIME, Thread, code, solver};
use crate::stack_profiles::writer::PerfFile;
use crate::support::{example, project, run};

pub fn saved(directory: &Path, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(directory).unwrap();
    fs::write(directory.join(name), bytes).unwrap();
    directory.join(name)
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packed.write_all(plain).unwrap();
    packed.finish().unwrap()
}

/// Unpacked, so that changes reach the reader.
pub fn plain_copy(file: &Path, directory: &Path) -> PathBuf {
    let (mut bytes, name) = (fs::read(file).unwrap(), file.file_name().unwrap().to_str().unwrap());
    if name.ends_with(".gz") {
        flate2::read::GzDecoder::new(std::mem::take(&mut bytes).as_slice()).read_to_end(&mut bytes).unwrap();
    }
    saved(directory, name.trim_end_matches(".gz"), bytes)
}

fn made(line: &str, input: &Path, directory: &Path) -> PathBuf {
    run(&format!("{line} -o"), &[&directory.join("made"), &input]).ok();
    directory.join("made")
}

/// Adds a file to the recording `directory`. Its chunk is left unsealed, as a killed writer's is, so
/// that no checksum keeps changes from the reader.
pub fn add_recorded(directory: &Path, pid: u32, records: &[Record]) {
    let writer = Identity {
        run: 1,
        rank: 0,
        host: "node".try_into().unwrap(),
        pid,
        started: 1000,
        started_wall: 1 << 60,
    };
    let mut body = Vec::new();
    [writer.record()].iter().chain(records).for_each(|record| record.encode(&mut body));
    let header = [chunk::MAGIC, (body.len() as u32).to_le_bytes(), [0; 4], [0; 4]];
    fs::create_dir_all(directory).unwrap();
    let (_, path) = naming::create(&directory.join(""), &writer, naming::CHUNKS).unwrap();
    fs::write(path, [&file_header()[..], header.as_flattened(), &body].concat()).unwrap();
}

fn monitored() -> Vec<Record<'static>> {
    let mut records = vec![
        Record::Fact { key: b"command", value: b"./app" },
        Record::Fact { key: b"cpu_affinity", value: b"0-3,8" },
        Record::Fact { key: b"memory_limit_bytes", value: b"9000000" },
        Record::Process { pid: 7, parent: 1, name: b"app" },
        Record::ThreadName { pid: 7, tid: 7, name: b"main" },
        Record::Gpu { number: 0, index: 0, is_granted: 1, capacity: 4 << 20, uuid: b"GPU-a", name: b"H1" },
    ];
    for step in 1..4 {
        let (time, cpu, rss) = (step * 1_000_000, step * 900_000, step << 20);
        records.extend([
            Record::JobSample {
                time,
                cpu,
                rss,
                virtual_size: rss,
                peak_rss: rss,
                processes: 1,
                threads: 1,
                active_threads: 1,
                minor_faults: step,
                major_faults: 0,
                context_switches: step,
                queued: step,
                read: step,
                written: step,
                storage_read: 0,
                storage_written: 0,
            },
            Record::ProcessSample { pid: 7, cpu, rss },
            Record::ThreadSample { pid: 7, tid: 7, cpu },
            Record::GpuSample {
                number: 0,
                time,
                is_held: 1,
                busy_percent: gpu::optional(Some(20 * step)),
                own_bytes: gpu::optional(Some(rss)),
                used_bytes: gpu::optional(Some(rss)),
                milliwatts: gpu::optional(None),
            },
        ]);
    }
    records.extend([Record::ProcessEnd { pid: 7 }, Record::Fact { key: b"exit_code", value: b"0" }]);
    records
}

/// A second of thread 7 at the end of a stack of `depth` calls of `down`.
pub fn sampled(depth: u64) -> Vec<Record<'static>> {
    let first = u64::from(stack::FIRST_FRAME);
    let mut records = vec![
        Record::Metric { id: 0, period: 1, unit: 0.5, name: TIME.as_bytes() },
        Record::Module { id: 0, path: b"/opt/app", build_id: b"id" },
        Record::SampledThread { pid: 7, tid: 7, name: b"main", program: b"/opt/app" },
        Record::Text { id: 0, text: b"down" },
        Record::Text { id: 1, text: b"app.c" },
        Record::Place { module: 0, address: 0x110, links: 2 },
        Record::Link { kind: 0, name: 0, file: 1, line: 10, address: 0x100 },
        Record::Link { kind: 3, name: 0, file: 1, line: 11, address: 0 },
    ];
    records.extend((first..first + depth).map(|id| {
        let parent = if id == first { stack::MAIN_THREAD.into() } else { id - 1 };
        Record::Frame { id, parent, module: 0, address: 0x110 }
    }));
    records.push(Record::Samples { pid: 7, tid: 7, time: 2000 });
    records.extend([Record::Sample { after: 1000, frame: first + depth - 1, metric: 0, amount: 0 }; 2]);
    records
}

fn stamped() -> Vec<Record<'static>> {
    vec![
        Record::Thread { tid: 7, depth: 0 },
        Record::Anchor { time: 5000, tick_ns: 0.5 },
        Record::Name { slot: 0, category: b"user", text: b"step" },
        Record::Begin { ticks: 10, slot: 0 },
        Record::ShortBegin { ticks: 10, slot: 0 },
        Record::Stamp { ticks: 30, slot: 0, virtual_size: 8192, rss: 4096, meta: b"n=1" },
        Record::ShortEnd { ticks: 20 },
        Record::RangeBegin { ticks: 50, slot: 0, id: 1, on_thread: 1 },
        Record::RangeBegin { ticks: 55, slot: 0, id: 2, on_thread: 0 },
        Record::Counter { ticks: 60, slot: 0, value: 2.5 },
        Record::RangeEnd { ticks: 70, id: 1 },
        Record::PastStamp { wall: (1 << 60) + 100, slot: 0, virtual_size: 0, rss: 0, meta: b"" },
        Record::End { ticks: 90 },
    ]
}

pub fn recording(directory: &Path) -> PathBuf {
    let recording = directory.join("recording");
    for mut records in [monitored(), sampled(3), stamped()] {
        records.push(Record::Stop { time: 4_000_000, reason: stop::ENDED });
        add_recorded(&recording, 7, &records);
    }
    recording
}

/// A directory with a recording and a trace, which between them fill nearly every table.
fn mixed(directory: &Path) -> PathBuf {
    let recording = recording(directory);
    chrome(&recording);
    recording
}

/// Its larger tables have bytes that no checksum covers.
pub fn store(directory: &Path) -> PathBuf {
    let inputs = mixed(directory);
    legion(&inputs);
    made("import", &inputs, directory)
}

pub fn measurements(directory: &Path) -> PathBuf {
    solver(&directory.join("measurements"), 1)
}

pub fn dense_measurements(directory: &Path) -> PathBuf {
    let mut thread = Thread::new(&[TIME]);
    let main = thread.node(MAIN, 1, 0x111, &[1.0]);
    thread.node(main, 1, 0x200, &[2.0]);
    thread.node(main, 0, code(b"GPU Sync"), &[3.0]);
    saved(directory, "app.hpcrun", thread.dense(2, 20, false))
}

pub fn gpu_measurements(directory: &Path) -> PathBuf {
    let measurements = directory.join("measurements");
    gpu_samples(&measurements);
    measurements
}

pub fn database(directory: &Path) -> PathBuf {
    hpcprof("", &measurements(directory), directory)
}

pub fn experiment(directory: &Path) -> PathBuf {
    hpcprof("-f xml -M sum,thread", &measurements(directory), directory)
}

/// OTF2's own library wrote it, from `tests/data/otf2/make.py`.
pub fn otf2(directory: &Path) -> PathBuf {
    let (original, copy) = (project("tests/data/otf2/made"), directory.join("otf2"));
    for part in ["", "traces"] {
        let entries = original.join(part).read_dir().unwrap().map(|entry| entry.unwrap().path());
        for file in entries.filter(|path| path.is_file()) {
            plain_copy(&file, &copy.join(part));
        }
    }
    copy
}

pub fn otf2_export(directory: &Path) -> PathBuf {
    let inputs = mixed(directory);
    legion_text(&inputs);
    made("export --format otf2", &inputs, directory)
}

pub fn rocprofv3(directory: &Path) -> PathBuf {
    plain_copy(&project("tests/data/traces/made-rocprofv3-style.db"), directory)
}

pub fn rocprof_sys(directory: &Path) -> PathBuf {
    plain_copy(&project("tests/data/traces/made-rocprof-sys-style.db"), directory)
}

pub fn rpd(directory: &Path) -> PathBuf {
    let statements = "PRAGMA page_size = 512;
        CREATE TABLE rocpd_metadata (tag, value);
        INSERT INTO rocpd_metadata VALUES ('schema_version', '2');
        CREATE TABLE rocpd_string (id, string);
        INSERT INTO rocpd_string VALUES (1, 'hipLaunchKernel'), (2, 'gemm'), (3, 'KernelExecution');
        CREATE TABLE rocpd_api (id, pid, tid, start, end, apiName_id, args_id);
        INSERT INTO rocpd_api VALUES (1, 7, 7, 100, 200, 1, 0);
        CREATE TABLE rocpd_op (id, gpuId, queueId, start, end, description_id, opType_id);
        INSERT INTO rocpd_op VALUES (1, 0, 1, 250, 900, 2, 3);
        CREATE TABLE rocpd_api_ops (api_id, op_id);
        INSERT INTO rocpd_api_ops VALUES (1, 1);
        CREATE TABLE rocpd_monitor (deviceType, deviceId, monitorType, start, value);
        INSERT INTO rocpd_monitor VALUES ('gpu', 0, 'power', 300, '75');";
    let path = directory.join("trace.rpd");
    rusqlite::Connection::open(&path).unwrap().execute_batch(statements).unwrap();
    path
}

pub fn nsight(directory: &Path) -> PathBuf {
    let path = directory.join("report.sqlite");
    let statements = fs::read_to_string(project("tests/data/traces/nsight.sql")).unwrap();
    rusqlite::Connection::open(&path).unwrap().execute_batch(&statements).unwrap();
    path
}

pub fn rocpd_export(directory: &Path) -> PathBuf {
    made("export --format rocpd", &mixed(directory), directory)
}

pub fn perfetto(directory: &Path) -> PathBuf {
    plain_copy(&project("tests/data/traces/sdk-default-clock.proto"), directory)
}

pub fn perfetto_export(directory: &Path) -> PathBuf {
    made("export --format perfetto", &mixed(directory), directory)
}

pub fn chrome(directory: &Path) -> PathBuf {
    plain_copy(&project("examples/traces/gpu-step.json"), directory)
}

pub fn chrome_export(directory: &Path) -> PathBuf {
    made("export --format chrome", &mixed(directory), directory)
}

pub fn legion(directory: &Path) -> PathBuf {
    plain_copy(&example().join("prof_1.gz"), directory)
}

pub fn legion_text(directory: &Path) -> PathBuf {
    let records = [
        "Machine Desc 0 1 node 1 7",
        "Zero Time 1790000000000000000",
        "Prof Proc Desc 1d00000000000001 2",
        "Prof Mem Desc 1e00000000000000 2 1048576",
        "Prof Task Kind 1 solve 1",
        "Prof Task Variant 1 1 solve",
        "Prof Runtime Call Desc 3 Map Region",
        "Prof Backtrace Desc 5 in solve\n  in main",
        "Prof Operation 1 0 2 0",
        "Prof Task Info 1 1 1 1d00000000000001 10 20 30 900 0 0 8000000000000001",
        "Prof Task Wait Info 1 1 1 100 500 510 8000000000000002",
        "Prof Event Wait Info 1d00000000000001 8000000000000001 8000000000000002 0 5",
        "Prof Runtime Call Info 3 1d00000000000001 40 60 8000000000000001",
        "Prof Task Info 2 1 1 1d00000000000001 50 60 110 490 8000000000000001 0 8000000000000002",
        "Index Space Rect Desc 4 2 0 0 9 9",
        "Prof Inst Timeline 8000000000000003 4000000000000001 1e00000000000000 800 1 55 58 800 8000000000000001",
        "Physical Inst Region Desc 8000000000000003 4 1 1",
        "Prof Fill Info 1 800 60 61 62 70 8000000000000001 0 8000000000000004",
        "Prof Fill Inst Info 1e00000000000000 1 8000000000000003 8000000000000004",
        "Calibration Err 0",
    ];
    let lines = records.map(|record| format!("[0 - 7f00]    0.363383 {{3}}{{legion_prof}}: {record}\n"));
    saved(directory, "prof_0.txt", "The job's own output\n".to_owned() + &lines.concat())
}

pub fn mantid(directory: &Path) -> PathBuf {
    for name in ["algotimeregister.out", "mantidprofile.txt", "mantiddisk.txt"] {
        plain_copy(&project("examples/mantid").join(name), &directory.join("logs"));
    }
    directory.join("logs")
}

pub fn sprof(directory: &Path) -> PathBuf {
    plain_copy(&project("examples/sprof/SProf.txt"), directory)
}

pub fn archive(directory: &Path) -> PathBuf {
    made("archive --levels 1", &legion_text(directory), directory)
}

/// Without our copy of the whole profile, an archive is read as Legion Prof's own are.
pub fn archive_tiles(directory: &Path) -> PathBuf {
    let archive = archive(directory);
    fs::remove_file(archive.join("profile.loom.tar.zst")).unwrap();
    archive
}

pub fn packed_archive(directory: &Path) -> PathBuf {
    let (archive, mut tar) = (archive_tiles(directory), tar::Builder::new(Vec::new()));
    tar.mode(tar::HeaderMode::Deterministic);
    tar.append_path_with_name(archive.join("info"), "archive/info").unwrap();
    tar.append_dir_all("archive/slot_meta_tile", archive.join("slot_meta_tile")).unwrap();
    saved(directory, "archive.tar.zst", zstd::encode_all(&tar.into_inner().unwrap()[..], 1).unwrap())
}

pub fn perf_file(directory: &Path) -> PathBuf {
    saved(directory, "perf.data", PerfFile::shell_and_child().as_file())
}

pub fn packed_perf_stream(directory: &Path) -> PathBuf {
    saved(directory, "perf.data", PerfFile::shell_and_child().packed(true).as_stream())
}

pub fn pprof(directory: &Path) -> PathBuf {
    let packed = directory.join("profile.pb.gz");
    fs::rename(made("export --format pprof", &measurements(directory), directory), &packed).unwrap();
    plain_copy(&packed, directory)
}

pub fn folded(directory: &Path) -> PathBuf {
    let lines = [
        "# Comments and blank lines are allowed.\n",
        "main;solve;operator new(unsigned long)_[i] 10",
        "main;solve 2",
        "main;read;vfs_read_[k] 3",
        "run (heat.py:30);step (heat.py:12) 40",
        "main;solve;operator new(unsigned long)_[i] 5\n",
    ];
    saved(directory, "app.folded", lines.join("\n"))
}
