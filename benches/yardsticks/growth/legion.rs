//! Legion logs of any size, in which each task waits for its neighbour's last, by a message and a copy.

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../../../tests/cli/legion/writer.rs"]
mod writer;

use std::path::Path;

use writer::Cell::*;
use writer::LogWriter;

const STEP_NS: u64 = 200_000;

fn log(rank: u64, ranks: u64, steps: u64) -> LogWriter {
    let mut log = LogWriter::new("1.0");
    let processor = |index: u64| 0x1d << 56 | rank << 40 | index;
    let memory = |rank: u64| 0x1e << 56 | rank << 40;
    let event = |rank: u64, step: u64, which: u64| 1 << 63 | rank << 47 | (8 * step + which) << 20 | 1;
    let (number, count) = (U32(rank as u32), U32(ranks as u32));
    let machine =
        [("node_id", number), ("num_nodes", count), ("hostname", Text("host")), ("process_id", U32(9))];
    log.record("MachineDesc", &machine).numbers("ZeroTime", "zero_time=0").numbers("MaxDimDesc", "max_dim=2");
    log.numbers("MemDesc", &format!("mem_id={} kind=2 capacity=1000000", memory(rank)));
    for (index, kind) in [(0, 3), (1, 2), (2, 2)] {
        log.numbers("ProcDesc", &format!("proc_id={} kind={kind}", processor(index)));
    }
    for task in 0..20 {
        let name = format!("kernel_{task}");
        log.record("TaskKind", &[("task_id", U32(task)), ("name", Text(&name)), ("overwrite", U8(1))]);
    }
    for (kind, name) in [(0, "Trigger Ready"), (1, "Remote Trigger")] {
        log.record("MetaDesc", &[("kind", U32(kind)), ("message", U8(kind as u8)), ("name", Text(name))]);
    }
    let (neighbour, utility) = ((rank + 1) % ranks, processor(0));
    for step in 1..=steps {
        let (at, op, jitter) = (step * STEP_NS, step * ranks + rank, (step * 7919 + rank * 104_729) % 30_000);
        let [message, meta, copy, merged, task] = [0, 1, 2, 3, 4].map(|which| event(rank, step, which));
        let [own, theirs] = [rank, neighbour].map(|rank| event(rank, step - 1, 4));
        let times = |start: u64, stop: u64| {
            format!("create={at} ready={0} start={0} stop={1}", at + start, at + stop)
        };
        let [task_id, cpu] = [step % 20, processor(1 + step % 2)];
        let records = [
            ("OperationInstance", format!("op_id={op} parent_id=0 kind=0 provenance=0")),
            (
                "MessageInfo",
                format!(
                    "op_id={op} lg_id=1 proc_id={utility} spawn={} {} creator={theirs} critical=0 fevent={message}",
                    at - 9_000,
                    times(1_000, 5_000)
                ),
            ),
            (
                "MetaInfo",
                format!(
                    "op_id={op} lg_id=0 proc_id={utility} {} creator={message} critical={message} fevent={meta}",
                    times(6_000, 15_000)
                ),
            ),
            (
                "CopyInfo",
                format!(
                    "op_id={op} size=8192 {} creator={meta} critical={meta} fevent={copy}",
                    times(16_000, 30_000)
                ),
            ),
            (
                "CopyInstInfo",
                format!(
                    "src={} dst={} src_fid=1 dst_fid=1 src_inst=0 dst_inst=0 fevent={copy} num_hops=1 indirect=0",
                    memory(neighbour),
                    memory(rank)
                ),
            ),
            (
                "EventMergerInfo",
                format!("result={merged} fevent={meta} performed={} pre0={copy} pre1={own}", at + 10_000),
            ),
            (
                "TaskInfo",
                format!(
                    "op_id={op} task_id={task_id} variant_id=1 proc_id={cpu} {} creator={meta} critical={merged} fevent={task}",
                    times(31_000, 150_000 + jitter)
                ),
            ),
        ];
        records.iter().for_each(|(kind, fields)| _ = log.numbers(kind, fields));
    }
    log
}

/// A task comes with six other records.
pub fn logs(directory: &Path, ranks: u64, tasks_each: u64) {
    std::fs::create_dir(directory).expect("a scratch directory");
    let scratch = tempfile::tempdir_in(directory).expect("a scratch directory");
    for rank in 0..ranks {
        let written = log(rank, ranks, tasks_each).save(&scratch);
        std::fs::rename(written, directory.join(format!("prof_{rank}"))).expect("a scratch file");
    }
}
