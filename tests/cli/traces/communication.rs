//! What traces say of messages and collectives.

use serde_json::json;

use super::*;

/// Rank 0 copies 4,096 bytes, which a flow takes to rank 1. Both then reduce 1,000 numbers of two bytes.
fn two_ranks(directory: &Path) {
    for rank in 0..2 {
        let slice = |name: &str, category: &str, tid: u32, time: i64, args| json!({"ph": "X", "name": name, "cat": category, "pid": 1, "tid": tid, "ts": time, "dur": 10, "args": args});
        let flow = |phase: &str, tid: u32, time: i64| json!({"ph": phase, "bp": "e", "name": "m", "cat": "m", "id": 1, "pid": 1, "tid": tid, "ts": time});
        let mut events = match rank {
            0 => vec![slice("Memcpy PtoP", "gpu_memcpy", 7, 100, json!({"bytes": 4096})), flow("s", 7, 105)],
            _ => vec![slice("receive", "", 1, 120, json!({})), flow("f", 1, 125)],
        };
        let details =
            json!({"Process Group Name": "3", "In msg nelems": 1000, "dtype": "BFloat16", "Seq": 1});
        events.push(slice("ncclDevKernel_AllReduce_Sum_bf16_RING_LL", "kernel", 7, 200, details));
        events.push(slice("MPI_Barrier", "", 1, 300, json!({})));
        let trace = json!({"traceEvents": events, "distributedInfo": {"rank": rank}});
        fs::write(directory.join(format!("rank{rank}.json")), trace.to_string()).unwrap();
    }
}

#[test]
fn sizes_and_communicators_are_read_and_survive_an_export() {
    let (traces, exports) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    two_ranks(traces.path());
    let export = exports.path().join("export.json");
    run("export --format chrome", &[&traces.path(), &"-o", &export]).ok();
    for input in [traces.path(), &export] {
        let [pair] = &table("messages", input)[..] else { panic!("{input:?}") };
        assert_eq!(["from_rank", "to_rank", "bytes"].map(|column| pair.int(column)), [0, 1, 4096]);
        let expected = "rank,communicator,operation,count,bytes,total_ns\n0,,barrier,1,,10000\n\
                        0,3,all-reduce,1,2000,10000\n1,,barrier,1,,10000\n1,3,all-reduce,1,2000,10000\n";
        assert_eq!(run("table collectives --format csv", &[&input]).ok().stdout, expected);
    }
}
